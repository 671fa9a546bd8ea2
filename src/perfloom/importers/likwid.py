"""The `likwid` format: the CSV of `likwid-perfctr -O` or `likwid-mpirun -O`, or a folder.

The default objective is `time`, with one best point for each region and event group.

Give what `likwid-perfctr -O` or `likwid-mpirun -O` wrote. A folder of runs takes its parameters
from their paths, as for perf.

Each region and event group is a point, with one figure for all threads: the longest time, the sum
of counts, volumes and rates, and the mean of the other metrics. The uncore's clock is the mean of
the threads that have it. LIKWID's STAT tables are not used, as they add up ratios too. The time is
taken from the row that has most digits.
"""

import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Value
from perfloom.importers.cells import as_number, decimal_mark, is_number
from perfloom.importers.delimited import split_lines
from perfloom.importers.roles import defines_problem, unit_in
from perfloom.importers.rows import Imported, Row, described, merged, tabulate
from perfloom.importers.run_names import files_in, labels_of
from perfloom.importers.source import Unreadable, expecting, quote, read_text, reading

TITLE = re.compile(r'(?mi)^"?TABLE"? *([,;\t|]).*Group \d+ (Raw|Metric)')
_KIND = re.compile(r"(?i)Group \d+ (Raw|Metric)( STAT)?")
_COUNT = re.compile(r"\d{1,6}(\.\d+)?([eE]\+?0?\d)?")
_HEADING = re.compile(r"Counter$|(HWThread|Core) \d")
_HEADERS = {"event": 2, "metric": 1, "region info": 1}
_TIMES = _MARKED, _METRIC = "RDTSC Runtime [s]", "Runtime (RDTSC) [s]"
# Below this many seconds, a metric's four decimals leave one digit.
_ROUNDED = 0.001
_ADDITIVE = re.compile(r"(?i).*/s|[kmg]?(bytes?|flops?)|[jw]")
_TOO_SHORT = (
    "LIKWID has rounded times under a millisecond to one digit. Measure a marked region (-m), "
    "whose time has two more."
)
_ABSENT = re.compile(r"(?i)-|-?nan|-?inf|nil|")
_NO_EVENT = ("", "TSC", "CTR")
_INFO = {"cpu name:": "cpu", "cpu type:": "type", "cpu clock:": "clock"}


@dataclass(frozen=True)
class _Line:
    number: int
    name: str
    # The register, for an event.
    counter: str
    # One for each hardware thread.
    cells: list[str]


@dataclass
class _Measurement:
    """One group of events, on one region or on the whole run."""

    region: str
    group: str
    machine: dict[str, Value]
    threads: int = 0
    lines: list[_Line] = field(default_factory=list)


def read_likwid(path: Path, spec: ImportStudy) -> Imported:
    files = files_in(path)
    labels, named = labels_of(files, path)
    rows, events, machines, left_out = [], dict[str, None](), {}, dict[str, None]()
    warnings: dict[str, None] = {}
    for file, label in zip(files, labels, strict=True):
        with reading(file), expecting("the output of LIKWID"):
            found = _measurements(read_text(file, spec.encoding))
            cells = [(line.number, c) for each in found for line in each.lines for c in line.cells]
            mark = spec.decimal or decimal_mark(cells)
            measured = [(each, _samples(each, mark)) for each in found]
        for each, samples in measured:
            left_out |= {line.name: None for line in each.lines if line.name not in samples}
            events |= {line.name: None for line in each.lines if line.counter not in _NO_EVENT}
            machines[str(each.machine)] = each.machine
            columns = {"threads": each.threads, **label, "group": each.group}
            columns |= described({"region": each.region, "machine": each.machine.get("cpu")})
            # A row of the raw table has seven digits, a marker's six decimals, and a metric four.
            is_raw = any(line.counter == "TSC" for line in each.lines)
            order = [name for name in (_TIMES[::-1] if is_raw else _TIMES) if name in samples]
            times = [samples.pop(name) for name in order]
            if order == [_METRIC] and not is_raw and 5e-5 <= times[0][0] < _ROUNDED:
                warnings[_TOO_SHORT] = None
            rows.append(Row(columns, ({"time": times[0]} if times else {}) | samples))
    points, table = tabulate(merged(rows))
    parameters = [c for c in dict.fromkeys([*named, "region", "group", "threads"]) if c in points]
    metrics = list(table["metric"].unique())
    if left_out:
        warnings[f"No total over the threads can be given for {', '.join(left_out)}."] = None
    return Imported(
        points,
        table,
        parameters,
        # Groups that take turns in one run each see only a part of its time.
        problem=["region", "group", *filter(defines_problem, named)],
        counters=[name for name in events if name in metrics and not name.startswith("PWR_")],
        units={name: unit for name in metrics if (unit := _unit(name))},
        warnings=[*warnings],
        machines=[{"name": each["cpu"], **each} for each in machines.values() if "cpu" in each],
        details={"collector": "LIKWID"},
    )


def _measurements(text: str) -> list[_Measurement]:
    if not (title := TITLE.search(text)):
        way_out = "Record with `likwid-perfctr -O`, or check the study's `format`."
        raise Unreadable(f"it holds no table of LIKWID. {way_out}")
    machine: dict[str, Value] = {}
    found: list[_Measurement] = []
    # Each table says how many rows it has. What follows them may be the program's output. It may
    # have fewer if rows were deleted, but at the file's end that means it was cut off.
    due, leading, is_summary, number = 0, 0, False, 0
    for number, cells in split_lines(text, title[1], quoted=title[0].startswith('"')):
        while not cells[-1]:
            cells.pop()
        first = cells[0].lower()
        kinds = [(i, m) for i, cell in enumerate(cells) if (m := _KIND.fullmatch(cell))]
        if first == "struct":
            due = 0
        elif first in _INFO:
            machine = machine | {_INFO[first]: ",".join(cells[1:])}
        elif first == "table" and kinds and _COUNT.fullmatch(cells[-1]):
            at, kind = kinds[0]
            due, leading, is_summary = int(float(cells[-1])), 0, bool(kind[2])
            if not found or (kind[1].lower() == "raw" and not is_summary):
                region = ",".join(cells[1:at]).removeprefix("Region ")
                found.append(_Measurement(region, ",".join(cells[at + 1 : -1]), machine))
        elif due and first in _HEADERS:
            leading = _HEADERS[first]
            due += 2 * (first == "region info")
            if not is_summary:
                found[-1].threads = len(cells) - leading
        elif first in _HEADERS and cells[1:] and _HEADING.match(cells[1]):
            raise Unreadable("the TABLE line above is missing or damaged. Mend it.", number)
        elif due and leading:
            due -= 1
            if not is_summary:
                found[-1].lines.append(_line(number, cells, leading, found[-1].threads))
    if due or not found:
        raise Unreadable("a table ends before its last row. Get the whole output.", number)
    return found


def _line(number: int, cells: list[str], leading: int, threads: int) -> _Line:
    # From the right, as LIKWID puts no quotation marks around a name with a comma.
    head, values = cells[:-threads], cells[-threads:]
    is_sound = all(is_number(value) or _ABSENT.fullmatch(value) for value in values)
    if len(head) < leading or not is_sound or is_number(head[-1]):
        problem = f"{quote(cells[0])} has not one number for each thread. Get the whole output."
        raise Unreadable(problem, number)
    if leading == 2:
        return _Line(number, head[0], ",".join(head[1:]), values)
    return _Line(number, ",".join(head), "", values)


def _unit(name: str) -> str:
    """Some groups have no brackets, as in `DP MFLOP/s` and `Packed MUOPS/s`."""
    bare = re.search(r"\b[KMG]?[A-Za-z]+/s$", name)
    return unit_in(name) or (bare[0] if bare else "")


def _samples(measurement: _Measurement, mark: str) -> dict[str, list[float]]:
    """One figure for all threads. LIKWID's STAT tables add up ratios too, so they are not used."""
    samples: dict[str, list[float]] = {}
    for line in measurement.lines:
        values = [as_number(cell, mark) for cell in line.cells if is_number(cell)]
        # It is one thread's work over a whole socket's traffic.
        if not values or (measurement.threads > 1 and "operational intensity" in line.name.lower()):
            continue
        if line.name in _TIMES:
            total = max(values)
        elif line.counter.startswith(("TMP", "VTG")):
            total = statistics.fmean(values)
        elif line.counter or line.name == "call count" or _ADDITIVE.fullmatch(_unit(line.name)):
            total = sum(values)
        elif "uncore" in line.name.lower():
            # One thread of each socket has it, and the others a zero.
            total = statistics.fmean([*filter(None, values)] or [0])
        else:
            total = statistics.fmean(values)
        if line.counter and line.name in samples:
            # One event on several units, such as the memory channels.
            total += samples[line.name][0]
        samples[line.name] = [total]
    return samples
