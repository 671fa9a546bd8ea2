"""What several versions of one file have in common, and how another departs from that."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from perfloom.measure import outputs
from perfloom.measure.listings import MIDDLE

# A word, a number, a date or a time of day, or else one sign.
_TOKEN = re.compile(rb"(?:(?<!\w)[-+](?=\d))?\w+(?:(?:(?<=\d)[.:/-]|(?<=\d[eE])[-+])\d\w*)*|\S")
_DIGIT = re.compile(rb"\d")
_UNITS = {
    **dict.fromkeys([b"s", b"sec", b"secs", b"second", b"seconds"], 1.0),
    **dict.fromkeys([b"ms", b"msec", b"millisecond", b"milliseconds"], 1e-3),
    **dict.fromkeys([b"us", b"usec", b"microseconds"], 1e-6),
}
_AMOUNT = re.compile(rb"(\d+(?:\.(\d+))?)(%b)?" % b"|".join(_UNITS))
# These say that a run times itself, or a part of itself. "time" alone may be a result.
_STOPWATCH = {b"took", b"elapsed", b"wall", b"cpu", b"runtime"}
_LABELS = {*_STOPWATCH, b"time", b"seconds"}
_TIMED = re.compile(rb"\d ?(?:%b)\b|%b" % (b"|".join(_UNITS), b"|".join(_LABELS)), re.I)
_LATENCY = re.compile(rb"p\d[\d.]*(_?[mu]?s)?|\w*latency\w*", re.I)
# Lines on a load's timings that come and go: a percentile, or a remark with no number.
_STATISTICS = re.compile(rb"\s*[\d.]+%\s.*|\D*\b(median|deviation|reliable)\b\D*", re.I | re.S)
# So many numbers side by side, of which one varies, are a row of a table of timings.
_TABLE_ROW = 4
_MONTH = rb"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
# What stays the same all day around a time that varies: a date, a year or a zone.
_DATE = re.compile(
    rb"%b \d\d?\b|\b\d\d? %b|\b\d+([-/.])\d\d?\1\d+\b|\b20\d\d\b|[-+]\d\d:?[03]0\b"
    % (_MONTH, _MONTH)
)
_CLOCK = re.compile(rb"\d:(\d\d):\d\d|(?<!\d)(\d{10})(?!\d)")
# A binary file of which more than this share varies holds nothing that can be relied on.
_MOST_VARYING = 0.25
_MOST_SHOWN = 1000


class Span(NamedTuple):
    """The least and the most seconds that a run may say that it took."""

    low: float
    high: float


def tells_the_time(content: bytes) -> bool:
    """Whether it holds the present time, in any zone or in seconds since 1970."""
    now = time.time()
    return any(
        (now // 60 - int(found[1])) % 30 <= 1 if found[1] else abs(now - int(found[2])) < 120
        for found in _CLOCK.finditer(content)
    )


def _durations(tokens: Sequence[bytes], span: Span) -> set[int]:
    """The places of the numbers that are called a time, and are about as long as the run was."""
    words, found = [each.lower() for each in tokens], set()
    for at, word in enumerate(words):
        if not (amount := _AMOUNT.fullmatch(word)):
            continue
        before = {part for each in words[max(0, at - 3) : at] for part in each.split(b"_")}
        unit = _UNITS.get(amount[3] or b"".join(words[at + 1 : at + 2]))
        label = next((each for each in reversed(words[:at]) if each[:1].isalnum()), b"")
        if not unit and _LABELS & set(parts := label.split(b"_")):
            # As in "time_ms 310" or "elapsed: 0.31". A bare whole number may count anything.
            unit = _UNITS.get(parts[-1], 1.0 if amount[2] else None)
        value, step = float(amount[1]), 10.0 ** -len(amount[2] or b"")
        low = 0 if before & _STOPWATCH else span.low
        if unit and low <= (value + step) * unit and (value - step / 2) * unit <= span.high:
            found.add(at)
    return found


def _latencies(tokens: Sequence[bytes], varying: set[int]) -> set[int]:
    """The places of a load generator's timings, which may be too coarse to be seen to vary."""
    numbers = [at for at, each in enumerate(tokens) if _AMOUNT.fullmatch(each.lower())]
    found, row = set[int](), list[int]()
    for at in numbers:
        label = next((each for each in reversed(tokens[:at]) if each[:1].isalnum()), b"")
        unit = _AMOUNT.sub(rb"\3", tokens[at].lower()) or b"".join(tokens[at + 1 : at + 2]).lower()
        if unit in _UNITS or _LATENCY.fullmatch(label):
            found.add(at)
        row = [*row, at] if _AMOUNT.fullmatch(label.lower()) else [at]
        if len(row) >= _TABLE_ROW and varying & set(numbers):
            found.update(row)
    return found


class Line:
    """A line of which some words vary, or tell how long the run took."""

    def __init__(self, versions: Sequence[bytes], span: Span, is_load: bool = False) -> None:
        split = [_TOKEN.findall(each) for each in versions]
        self.tokens: list[bytes | None] = [*split[0]]
        self.is_ragged = len(set(map(len, split))) > 1
        self.timed = set[int]()
        if self.is_ragged:
            head, tail = _shared_ends(split)
            self.tokens[head : len(self.tokens) - tail] = [None]
            return
        self.timed = _durations(split[0], span)
        for at, column in enumerate(zip(*split, strict=True)):
            # A shorter time may come in another unit.
            is_unit = at and self.tokens[at - 1] is None and column[0] in _UNITS
            if is_unit or len(set(column)) > 1:
                self.tokens[at] = None
        varying = {at for at, each in enumerate(self.tokens) if each is None}
        for at in _latencies(split[0], varying) if is_load else ():
            self.tokens[at] = None
        self.timed = {at for at in self.timed if self.tokens[at] is not None}

    @property
    def is_steady(self) -> bool:
        return None not in self.tokens and not self.timed

    @property
    def holds_a_result(self) -> bool:
        """The words around a time stamp show nothing. A number beside it does."""
        steady = (each for at, each in enumerate(self.tokens) if each and at not in self.timed)
        return bool(_DIGIT.search(_DATE.sub(b"", b" ".join(steady))))

    def fits(self, line: bytes, span: Span, tolerance: float | None) -> bool:
        got, wanted = _TOKEN.findall(line), self.tokens
        if len(got) != len(wanted) and wanted.count(None):
            # What varies may take more words or fewer, but a number that does not must be found.
            first, last = wanted.index(None), len(wanted) - wanted[::-1].index(None)
            if any(_DIGIT.search(each) for each in wanted[first:last] if each):
                return False
            wanted = [*wanted[:first], *[None] * (len(got) - len(wanted) + last - first)]
            wanted += self.tokens[last:]
        timed = self.timed and self.timed & _durations(got, span)
        return len(got) == len(wanted) and all(
            b is None or at in timed or (at - 1 in timed and a in _UNITS)
            or outputs.alike(a, b, tolerance)
            for at, (a, b) in enumerate(zip(got, wanted, strict=True))
        )  # fmt: skip


def _shared_ends(versions: Sequence[Sequence[object]]) -> tuple[int, int]:
    """The lengths of their common start, and of their common end after it."""
    head = outputs.common(*versions)
    return head, outputs.common(*(each[head:][::-1] for each in versions))


def _shape(line: bytes) -> bytes:
    return b" ".join(b"#" if _DIGIT.search(each) else each for each in _TOKEN.findall(line))


class Text:
    def __init__(
        self, versions: Sequence[bytes], span: Span, tolerance: float | None, is_load: bool = False
    ) -> None:
        """`is_load` says that it is what a server's client printed."""
        self.tolerance, self.is_load = tolerance, is_load
        split = [self._lines(each) for each in versions]
        # The kinds of line that come equally often in all, if the others do not.
        self.kept: set[bytes] | None = None
        if len(set(map(len, split))) > 1:
            first, *others = (Counter(_shape(line) for _, line in each) for each in split)
            self.kept = {s for s, count in first.items() if all(o[s] == count for o in others)}
        self.is_sorted = False
        numbered = [self._numbered(each) for each in split]
        lines = [[line for _, line in each] for each in numbered]
        if any(each != lines[0] for each in lines):
            # Threads print in any order. Then sorting leaves fewer lines that differ.
            self.is_sorted = _differing([sorted(each) for each in lines]) < _differing(lines)
            numbered = [self._numbered(each) for each in split]
        self.lines = numbered[0]
        self.loose: dict[int, Line] = {}
        may_vary = len(versions) > 1 or is_load or _TIMED.search(versions[0])
        for at, column in enumerate(zip(*numbered, strict=True) if may_vary else ()):
            texts = list(dict.fromkeys(line for _, line in column))
            varies = not all(outputs.alike(each, texts[0], tolerance) for each in texts)
            if varies or is_load or _TIMED.search(texts[0]):
                line = Line(texts if varies else texts[:1], span, is_load)
                if varies or not line.is_steady:
                    self.loose[at] = line
        self.middle = next((n for n, line in self.lines if line.startswith(MIDDLE)), None)

    def _lines(self, content: bytes) -> list[tuple[int, bytes]]:
        lines = enumerate(content.split(b"\n"), 1)
        return [each for each in lines if not (self.is_load and _STATISTICS.fullmatch(each[1]))]

    def _numbered(self, lines: list[tuple[int, bytes]]) -> list[tuple[int, bytes]]:
        found = [each for each in lines if self.kept is None or _shape(each[1]) in self.kept]
        return sorted(found, key=lambda each: each[1]) if self.is_sorted else found

    @property
    def holds_a_result(self) -> bool:
        return any(
            self.loose[at].holds_a_result if at in self.loose else line.strip()
            for at, (_, line) in enumerate(self.lines)
        )

    def left_out(self, name: str) -> list[str]:
        found = [f"the lines of {name} that come and go"] * (self.kept is not None)
        found += [f"the order of the lines of {name}"] * self.is_sorted
        if len(self.loose) > 3:
            return [*found, f"parts of {len(self.loose)} lines of {name}"]
        for at, line in self.loose.items():
            if (number := self.lines[at][0]) == self.middle:
                found.append(f"the middle of {name}")
            elif self.middle and number > self.middle:
                found.append(f"a line near the end of {name}")
            else:
                found.append(f"{'part of ' * line.holds_a_result}line {number} of {name}")
        return found

    def difference(self, content: bytes, span: Span, where: str) -> str:
        differing: list[outputs.Differing] = []
        pairs = zip_longest(self._numbered(self._lines(content)), self.lines, fillvalue=(0, None))
        for at, ((number, got), (place, wanted)) in enumerate(pairs):
            if outputs.alike(got, wanted, self.tolerance):
                continue
            loose = self.loose.get(at)
            if got is None or not (loose and loose.fits(got, span, self.tolerance)):
                differing.append((number or place, got, wanted))
            if len(differing) == _MOST_SHOWN:
                break
        if not differing:
            return ""
        if b"\0" in content:
            text = b"\n".join(line for _, line in self.lines)
            return f" It first differs at byte {outputs.common(content, text) + 1}{where}."
        if early := [each for each in differing if not self.middle or each[0] < self.middle]:
            return outputs.lines_shown(early, where, self.tolerance)
        return f" The difference lies beyond line {(self.middle or 1) - 1}{where}."


def _differing(versions: Sequence[Sequence[bytes]]) -> int:
    return sum(len(set(column)) > 1 for column in zip(*versions, strict=True))


class Binary:
    def __init__(self, versions: Sequence[bytes]) -> None:
        self.first = first = versions[0]
        # Of versions that differ in length, only the two ends can be set against each other.
        self.ends: tuple[bytes, bytes] | None = None
        self.varying = set[int]()
        if len(set(map(len, versions))) > 1:
            head, tail = _shared_ends(versions)
            # The bytes next to those that vary may have been equal by chance.
            self.ends = first[: max(0, head - 16)], first[len(first) - max(0, tail - 16) :]
            steady = sum(map(len, self.ends))
        else:
            for other in set(versions) - {first}:
                pairs = enumerate(zip(first, other, strict=True))
                self.varying.update(at for at, (a, b) in pairs if a != b)
            steady = len(first) - len(self.varying)
        unsteady = len(first) - steady
        self.holds_a_result = steady > 0 and unsteady <= max(16, _MOST_VARYING * len(first))
        self.middle = first.find(MIDDLE)

    def left_out(self, name: str) -> list[str]:
        if self.ends or len(self.varying) > 16:
            return [f"a part of {name}"]
        if self.middle >= 0 and self.varying & set(range(self.middle, self.middle + 24)):
            return [f"the middle of {name}"]
        count = len(self.varying)
        return [f"{count} byte{'s' * (count > 1)} of {name}"] * bool(count)

    def difference(self, content: bytes, span: Span, where: str) -> str:
        if not self.holds_a_result:
            return ""
        if self.ends:
            fits = content.startswith(self.ends[0]) and content.endswith(self.ends[1])
            return "" if fits else f" It differs in the steady part{where}."
        evened = bytearray(content)
        for at in self.varying:
            evened[at : at + 1] = self.first[at : at + 1]
        if evened == self.first and len(content) == len(self.first):
            return ""
        at = min(outputs.common(bytes(evened), self.first), len(content))
        if 0 <= self.middle <= at:
            return f" The difference lies beyond byte {self.middle - 1}{where}."
        return f" It first differs at byte {at + 1}{where}."
