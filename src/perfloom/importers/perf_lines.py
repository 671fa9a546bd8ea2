"""The lines of `perf stat` in each of its three forms: CSV, JSON and plain. Free of pandas."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from perfloom.importers.source import Unreadable, numbered_lines, quote

_ABSENT = "<not (?:counted|supported)>"
_PAIR = re.compile(r'"([\w-]+)" *: *(?:"([^"]*)"|([^\s"}]+?)(?=, |,"| *}))')
# perf's own ratios may take lines that hold no count.
_RATIO_ONLY = re.compile(r'\{(?!.*"counter-value").*\}|([\w.-]+[,;\t|]){0,3}[,;\t|]{3}.*')
_JSON_KEYS = {"value": "counter-value", "percent": "pcnt-running", "running": "event-runtime"}
_PLACES = ["cpu", "core", "cache", "cluster", "die", "socket", "node", "thread"]
_PLAIN_START = "Performance counter stats for"
_PLAIN_SECONDS = re.compile(r" *(\d+)([.,])(\d+) (?:\+- \S+ )?seconds (time elapsed|user|sys)")
_PLAIN_COUNT = re.compile(
    rf" *(?P<value>{_ABSENT}|\d[\d.,'’\u00a0\u202f]*) +(?:(?P<unit>msec|ns|Joules|MiB) +)?"
    r"(?P<event>[^\s#(]+)(?: .*?)?(?:\( *(?P<percent>\d+[.,]\d+)%\))? *"
)
_PLAIN_TIMES = {"time elapsed": "duration_time", "user": "user_time", "sys": "system_time"}
_MAX_LINE = 2000


@dataclass(frozen=True)
class Reading:
    event: str
    # As perf scaled it, or perf's words for why there is none.
    value: float | str
    unit: str
    # The share of the time for which the event had a register, and that time where perf gives it.
    coverage: float
    running: float
    # The time stamp under -I, and the CPU, socket or thread under -A and --per-*.
    interval: str = ""
    place: str = ""
    # Only the plain form says what was run.
    command: str = ""


def read_lines(text: str) -> Iterator[Reading | None]:
    """Each count in turn, and None where a new run starts."""
    if _PLAIN_START in text:
        yield from _plain_readings(text)
        return
    for number, raw in numbered_lines(text):
        line = raw.strip(" ")
        if line.startswith("# started on"):
            yield None
        # A line without a digit is a title or a note, and cannot have been a count.
        if (
            line.startswith("#")
            or _RATIO_ONLY.fullmatch(line[:_MAX_LINE])
            or not re.search(r"\d|<not", line)
        ):
            continue
        try:
            yield _reading(_json_fields(line) if line.startswith("{") else _csv_fields(line))
        except (KeyError, ValueError):
            raise _unreadable(number, line) from None


def _unreadable(number: int, line: str) -> Exception:
    return Unreadable(
        f"{quote(line.strip())} is not a whole count from `perf stat`. Delete the line, or "
        "record with `perf stat -x, -o FILE`, which keeps the program's output out.",
        number,
    )


def _reading(fields: dict[str, str]) -> Reading:
    value = fields["value"]
    coverage = _number(fields["percent"]) / 100
    return Reading(
        fields["event"],
        value.strip("<>") if re.fullmatch(_ABSENT, value) else _number(value),
        fields.get("unit", ""),
        min(coverage, 1.0),
        _number(fields["running"]) if "running" in fields else coverage,
        fields.get("interval", "").replace("summary", ""),
        fields.get("place", ""),
    )


def _number(text: str) -> float:
    if not re.fullmatch(r"\d{1,30}([.,]\d*)?", text):
        raise ValueError(text)
    return float(text.replace(",", "."))


def _json_fields(line: str) -> dict[str, str]:
    # Not json.loads: perf writes `nan`, and `100,00` in some locales.
    pairs = {key: text or bare for key, text, bare in _PAIR.findall(line[:_MAX_LINE])}
    place = " ".join(f"{key} {pairs[key]}" for key in _PLACES if key in pairs)
    return pairs | {ours: pairs[key] for ours, key in _JSON_KEYS.items()} | {"place": place}


def _csv_fields(line: str) -> dict[str, str]:
    """Nothing if the line is not a count. perf quotes nothing, so only its shape can tell."""
    # Quotation marks and padding are a spreadsheet's.
    line = re.sub(
        r" *([,;\t|]) *", r"\1", re.sub(r'(?<![^,;\t| ])"([^",]*)"', r"\1", line[:_MAX_LINE])
    )
    for pattern in _csv_patterns():
        if match := pattern.match(line):
            return {key: value for key, value in match.groupdict().items() if value is not None}
    return {}


@functools.cache
def _csv_patterns() -> list[re.Pattern[str]]:
    # The percentage always has two decimals, and so shows the locale's mark. A spreadsheet drops
    # them, and then the line must go on, or it could have been cut within the percentage.
    forms = [(r"\.", r"\.\d\d\b"), (",", r",\d\d\b"), (r"\.", r"(?:\.\d)?(?=[,;\t|])")]
    return [
        re.compile(
            rf"(?:(?P<interval>\d+\.\d{{9}}|summary){gap})?"
            # A socket, core or node comes with its number of CPUs.
            rf"(?:(?P<place>CPU\d+|[SN]\d+(?:-\w+)*{gap}\d+|[^{gap}]+-\d+){gap})?"
            rf"(?P<value>{_ABSENT}|\d+(?:{mark}\d+)?){gap}(?P<unit>[A-Za-z%][^{gap}]*|){gap}"
            rf"(?P<event>[^/{gap}]+(?:/[^/]*/[^{gap}]*)?){gap}(?:\d+{mark}\d+%{gap})?"
            rf"(?P<running>\d+){gap}(?P<percent>\d+{decimals})"
        )
        for mark, decimals in forms
        for gap in [",", ";", "\t", r"\|"]
    ]


def _plain_readings(text: str) -> Iterator[Reading | None]:
    """What perf prints by default, which may stand among the program's own output."""
    block: list[tuple[int, str]] | None = None
    command = ""
    for number, line in numbered_lines(text):
        if _PLAIN_START in line:
            if block is not None:
                break
            block = []
            named = re.search(r"for (?!process id|thread id)'(.*)'", line)
            command = named[1] if named else ""
            yield None
        elif seconds := _PLAIN_SECONDS.match(line):
            whole, mark, fraction, what = seconds.groups()
            # Only this line tells the locale's decimal mark from its thousands separator.
            counts = [_plain_count(*entry, mark) for entry in block or []]
            yield from (
                replace(count, command=command)
                for count in counts
                if count.event not in _PLAIN_TIMES.values()
            )
            yield Reading(
                _PLAIN_TIMES[what], float(f"{whole}.{fraction}"), "s", 1, 1, command=command
            )
            block = None
        elif block is not None and not line.lstrip().startswith(("#", "Topdown")):
            block.append((number, line))
    if block is not None:
        problem = 'the counts end without "seconds time elapsed". Get the whole output.'
        raise Unreadable(problem, number)


def _plain_count(number: int, line: str, mark: str) -> Reading:
    if not (match := _PLAIN_COUNT.fullmatch(line[:_MAX_LINE].replace("\t", " "))):
        raise _unreadable(number, line)
    fields = {"percent": "100"} | {k: v for k, v in match.groupdict().items() if v is not None}
    if not fields["value"].startswith("<"):
        fields["value"] = re.sub(rf"[^\d{mark}]", "", fields["value"])
    try:
        return _reading(fields)
    except ValueError:
        raise _unreadable(number, line) from None
