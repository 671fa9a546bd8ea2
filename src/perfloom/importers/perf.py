"""The `perf` format: the output of `perf stat`, or a folder of them.

The default objective is `time`.

`perf stat -x, -o FILE` is the best way to record. JSON (`-j`) and perf's default text are read too,
also with a decimal comma. In CSV and JSON, intervals (`-I`) and CPUs (`-A`, `--per-socket` and the
like) are added up. Runs of one command that were appended to one file are samples of one point.
`-r` gives one sample, since perf prints only the mean.

In a folder, each file is a point. Parts of its path such as `threads=4/size=1000.csv` become
parameters, if every file has the same ones. Files are samples of one point only if their names
differ in nothing but the number of a repeat, as `run1` and `run2` do.

- Events take the name of their PAPI preset where there is one, so `cycles` and `cycles:u` are
  `PAPI_TOT_CYC`. `duration_time` is `time`, and all times are in seconds.
- An event that is `<not supported>` or `<not counted>` has no value, and a warning names it.
- A multiplexed event has a second metric, such as `PAPI_TOT_CYC_coverage`, from 0 to 1.
- On a hybrid CPU, perf scales each core type's count to the whole run. For one task the counts are
  therefore weighted by the time on each type, and for a whole machine they are added. If the file
  does not show which it is, the event has no value. Each type's coverage is kept.
"""

# Free of pandas: the collectors read their own runs with it.

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.importers import source
from perfloom.importers.perf_lines import Reading, read_lines

_CORE_TYPE = re.compile(r"(cpu_(?:core|atom|lowpower)|armv\d\w+|apple_\w+_pmu)/(.+)/([a-zA-Z]*)")
_HARDWARE = re.compile(r"CPU\d|[SN]\d|(?!thread)[a-z]+ ")
_TIME = re.compile(r"\b((task|cpu)-clock|(duration|user|system)_time)\b")
_UNITS = {"msec": ("s", 1e-3), "ns": ("s", 1e-9), "Joules": ("J", 1.0)}
# perf may round each core type's share of the time down to a whole percent.
_ROUNDING = 0.03


@dataclass(frozen=True)
class Count:
    # None if the event was not counted, and then `reason` says why. Times are in seconds.
    value: float | None
    # The share of the run in which it was counted. Below 1, `value` is perf's extrapolation.
    coverage: float
    unit: str = ""
    reason: str = ""
    # On a hybrid CPU, what perf printed for each core type, by its full event name.
    parts: dict[str, "Count"] = field(default_factory=dict)


def parse_perf(text: str, path: Path, *, one_task: bool = False) -> list[dict[str, Count]]:
    """Each run's counts by perf's event name. `path` is only for messages.

    An event that comes again starts another run. `one_task` says that perf ran without -a,
    which its output does not always show.
    """
    return [counts for _, counts in parse_commands(text, path, one_task=one_task)]


def parse_commands(
    text: str, path: Path, *, one_task: bool = False
) -> list[tuple[str, dict[str, Count]]]:
    """As `parse_perf`, with each run's command, or "" where the file does not name it."""
    runs: list[dict[tuple[str, str, str], Reading]] = [{}]
    with source.reading(path):
        for reading in read_lines(text):
            key = (reading.event, reading.interval, reading.place) if reading else None
            if key is None or key in runs[-1]:
                runs.append({})
            if key and reading:
                runs[-1][key] = reading
    if not any(runs):
        raise UserError(f"{path} holds no counts from `perf stat`. Check the study's `format`.")
    readings = [list(run.values()) for run in runs if run]
    return [(run[0].command, _totals(run, one_task)) for run in readings]


def _totals(readings: list[Reading], one_task: bool) -> dict[str, Count]:
    # --summary repeats the intervals as a total.
    readings = [reading for reading in readings if not reading.interval] or readings
    events: dict[str, dict[tuple[str, str], list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for reading in readings:
        match = _CORE_TYPE.fullmatch(reading.event)
        name = ":".join(filter(None, match.groups()[1:])) if match else reading.event
        events[name][reading.interval, reading.place].append(reading)
    shares = [
        sum(reading.coverage for reading in types if isinstance(reading.value, float))
        for cells in events.values()
        for types in cells.values()
        if len(types) > 1
    ]
    # A task is on one core type at a time, so its shares add up to 100% at most.
    placed = any(_HARDWARE.match(reading.place) for reading in readings)
    machine_wide = not one_task and (placed or max(shares, default=0) > 1 + _ROUNDING)
    known = one_task or machine_wide or max(shares, default=1) >= 1 - _ROUNDING
    totals = {}
    for name, cells in events.items():
        total = _sum([_across_types(types, machine_wide, known) for types in cells.values()])
        by_type = defaultdict(list)
        for reading in (reading for types in cells.values() for reading in types):
            by_type[reading.event].append(_count(reading))
        parts = {event: _sum(counts) for event, counts in by_type.items() if event != name}
        coverage = 0.0 if total.value is None else total.coverage
        totals[name] = replace(total, coverage=coverage, parts=parts)
    return totals


def _unit(reading: Reading) -> str:
    """perf 6.17 prints times as nanoseconds with no unit, and perf 3 its clocks as milliseconds."""
    if reading.unit or not _TIME.search(reading.event):
        return reading.unit
    if isinstance(reading.value, str) or "clock" not in reading.event:
        return "ns"
    # A clock counts the time for which it ran, which perf gives in nanoseconds, if at all.
    if reading.running > 1:
        return "msec" if reading.value * 1e3 < reading.running else "ns"
    return "ns" if reading.value.is_integer() else "msec"


def _count(reading: Reading) -> Count:
    written = _unit(reading)
    unit, scale = _UNITS.get(written, (written, 1.0))
    if isinstance(reading.value, float):
        return Count(reading.value * scale, reading.coverage, unit)
    # "Not counted" at 100% means that the task slept, or was on another CPU: nothing was missed.
    idle = reading.value == "not counted" and reading.coverage == 1
    return Count(None, float(idle), unit, reading.value)


def _sum(counts: list[Count]) -> Count:
    values = [count.value for count in counts if count.value is not None]
    if not values:
        return counts[0]
    return Count(sum(values), min(count.coverage for count in counts), counts[0].unit)


def _across_types(types: list[Reading], machine_wide: bool, known: bool) -> Count:
    counts = [_count(reading) for reading in types]
    counted = [
        (count, count.value, reading.running)
        for count, reading in zip(counts, types, strict=True)
        if count.value is not None
    ]
    running = sum(time for *_, time in counted)
    if len(types) == 1 or machine_wide or not running:
        return _sum(counts)
    if not known:
        reason = (
            "multiplexed on each core type, and the file does not show whether their counts add "
            "up; record fewer events at once"
        )
        return Count(None, 0.0, counts[0].unit, reason)
    # perf scales each type's count as if the task had spent its whole run there.
    value = sum(scaled * time / running for _, scaled, time in counted)
    coverage = sum(count.coverage for count, *_ in counted)
    return Count(value, 1.0 if coverage >= 1 - _ROUNDING else coverage, counts[0].unit)
