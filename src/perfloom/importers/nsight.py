"""The `nsight` format: the raw page or the details page of Nsight Compute, from `ncu --csv`.

The default objective is `time`, with one best point for each kernel and number of threads.

Give what `ncu --csv` printed, for the details page or with `--page raw`. The profiler's messages
and the program's output may stand around it.

Each launch is a sample of its kernel, block and grid. Units lose their prefixes, so `usecond`
becomes seconds and `Gbyte/second` bytes a second. With `--print-summary`, a kernel's average is its
only sample.
"""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Value
from perfloom.importers.cells import as_number, decimal_mark, is_number
from perfloom.importers.rows import Imported, Row, described, merged, tabulate
from perfloom.importers.source import expecting
from perfloom.importers.tool_tables import records

_WHAT = "the CSV of Nsight Compute"
_LAUNCH = [
    "ID",
    "Process ID",
    "Process Name",
    "Host Name",
    "Block Size",
    "Grid Size",
    "Device",
    "CC",
]
_DETAILS = [
    "Section Name",
    "Body Item Label",
    "Metric Name",
    "Metric Unit",
    "Metric Value",
    "Average",
]
# The profiler's own messages, and the program's output, which has neither quotes nor several cells.
_NOISE = r'==[A-Z]+==|(?!\s*"|(?:[^\n,;\t|]*[,;\t|]){3}|[\d\s.]*[,;\t|]|.*(?i:kernel.name))'
_TIMES = ["gpu__time_duration.sum", "Duration", "Duration (gpu__time_duration.sum)"]
_TIMES += ["gpu__time_duration.avg"]
_ATTRIBUTE = "device__attribute_"
# The profiler scales each value to suit its size, and its Kbyte is 1,000 bytes.
_SCALED = re.compile(r"([num]?)(s|second)|([KMGTP]?)(byte|hz|Hz|cycle|inst|sector|request)")
_PREFIXES = dict(zip(["n", "u", "m", "", *"KMGTP"], range(-9, 16, 3), strict=True))
_BASES = {"second": "s", "byte": "bytes", "hz": "Hz"}

# A section, a name and a unit.
Metric = tuple[str, str, str]


@dataclass
class _Launch:
    about: dict[str, str]
    # The line and the text of each value.
    cells: dict[Metric, tuple[int, str]] = field(default_factory=dict)


def read_nsight(text: str, spec: ImportStudy) -> Imported:
    launches = _launches(text)
    cells = [cell for launch in launches for cell in launch.cells.values()]
    mark = spec.decimal or decimal_mark(cells, grouped=True)
    # A value that is missing may have no unit, and would pass for another metric of that name.
    names = _names(
        list({m: None for each in launches for m, (_, c) in each.cells.items() if is_number(c)})
    )
    machines = [_machine(launch) for launch in launches]
    with expecting(_WHAT):
        rows = [_row(launch, names, mark) for launch in launches]
    points, samples = tabulate(merged(rows))
    units = {name: _base_unit(unit)[0] for (_, _, unit), name in names.items()}
    errors = dict.fromkeys(re.findall(r"(?m)^==ERROR== (.*)", text))
    warnings = [f"Nsight Compute reported: {error}" for error in list(errors)[:5]]
    if any("Average" in launch.about for launch in launches):
        warnings.append(
            "The file is a summary, so each kernel's average is its only sample. Leave out "
            "--print-summary for a sample of each launch."
        )
    programs = {launch.about.get("Process Name", "") for launch in launches}
    return Imported(
        points,
        samples,
        [name for name in ("kernel", "block", "grid", "threads", "device") if name in points],
        # A launch with more threads did more work.
        problem=["kernel", "threads"],
        # Times would give a model its answer.
        counters=[name for name, unit in units.items() if unit != "s"],
        units=units,
        warnings=warnings,
        program=programs.pop() if len(programs) == 1 else "",
        machines=list({str(machine): machine for machine in machines if machine}.values()),
        details={"collector": "Nsight Compute"},
    )


def _launches(text: str) -> list[_Launch]:
    launches: list[_Launch] = []
    units: dict[str, str] = {}
    aside = 0
    for line, row in records(text, _WHAT, ["Kernel Name"], _LAUNCH + _DETAILS, _NOISE):
        with expecting("a whole row of Nsight Compute", line):
            if "Metric Name" in row:
                _add_detail(launches, line, row)
            elif launches and not units and (len(row) == aside or row.get("ID", "")[:1].isalpha()):
                # With --print-details all, some sections print a small table of their own.
                aside = len(row)
            elif not row["Kernel Name"]:
                units = row
            else:
                if len(row) < len(units) or not any("__" in name for name in row):
                    raise ValueError("some of its cells are missing")
                if not units:
                    raise ValueError("the row of units under the header is missing")
                cells = {("", k, units[k]): (line, _bare(v)) for k, v in row.items() if "__" in k}
                launches.append(_Launch({k: v for k, v in row.items() if "__" not in k}, cells))
    return launches


def _add_detail(launches: list[_Launch], line: int, row: dict[str, str]) -> None:
    # A row without a metric holds the profiler's advice.
    if not row["Metric Name"]:
        return
    section = row.get("Body Item Label") or row.get("Section Name", "")
    metric = (section, row["Metric Name"], row["Metric Unit"])
    is_same = launches and all(
        row.get(name) == launches[-1].about.get(name) for name in ["Kernel Name", *_LAUNCH]
    )
    value = _bare(row["Average"] if "Average" in row else row["Metric Value"])
    # Without ids, only a metric that comes again shows that another launch has begun.
    if not is_same or (metric in launches[-1].cells and metric == next(iter(launches[-1].cells))):
        launches.append(_Launch(row))
    launches[-1].cells[metric] = (line, value)


def _bare(cell: str) -> str:
    """Without a metric's instances, which follow its total in brackets."""
    return re.sub(r"(?<=\d) [({].*", "", cell)


@cache
def _base_unit(unit: str) -> tuple[str, float]:
    """`Gbyte/second` as `bytes/s`, and the factor that converts to it."""
    parts, power = [], 0
    for index, part in enumerate(unit.split("/")):
        if match := _SCALED.fullmatch(part):
            power += _PREFIXES[match[1] or match[3] or ""] * (-1 if index else 1)
            part = match[2] or match[4]
        parts.append(_BASES.get(part, part))
    return "/".join(parts), 10.0**power


def _names(metrics: list[Metric]) -> dict[Metric, str]:
    """The details page has one name for several things, such as Memory Throughput."""
    kinds = defaultdict(set)
    for section, name, unit in metrics:
        kinds[name].add((section, _base_unit(unit)[0]))
    names = {}
    for section, name, unit in metrics:
        bases = {base for _, base in kinds[name]}
        apart = _base_unit(unit)[0] if len(bases) == len(kinds[name]) else section
        if not name.startswith(_ATTRIBUTE):
            is_alone = len(kinds[name]) == 1 or "__" in name
            names[section, name, unit] = name if is_alone else f"{name} [{apart}]"
    return names


def _machine(launch: _Launch) -> dict[str, Value]:
    gpu = (
        cell for (_, name, _), (_, cell) in launch.cells.items() if name.endswith("display_name")
    )
    device = launch.about.get("Device", "")
    return described(
        {
            "name": launch.about.get("Host Name"),
            "gpu": next(gpu, "" if device.isdigit() else device),
            "compute_capability": launch.about.get("CC"),
        }
    )


def _row(launch: _Launch, names: dict[Metric, str], mark: str) -> Row:
    samples = {
        names[metric]: [as_number(cell, mark) * _base_unit(metric[2])[1]]
        for metric, (_, cell) in launch.cells.items()
        if metric in names and is_number(cell)
    }
    shape = {}
    for name in ("block", "grid"):
        # Older versions give only the products, as metrics.
        product = samples.get(f"launch__{name}_size") or samples.get(f"{name.title()} Size", [])
        written = re.findall(r"\d+", launch.about.get(f"{name.title()} Size", ""))
        if extents := [int(extent) for extent in written or product]:
            shape[name] = extents
    columns: dict[str, Value] = {"kernel": launch.about["Kernel Name"]}
    columns |= {name: "×".join(map(str, extents)) for name, extents in shape.items()}
    if len(shape) == 2:
        columns["threads"] = math.prod(shape["block"] + shape["grid"])
    columns |= described({"device": launch.about.get("Device")})
    columns["machine"] = launch.about.get("Host Name", "")
    timed = [name for name in _TIMES if name in samples]
    lost = [cell for (_, name, _), (_, cell) in launch.cells.items() if name in _TIMES]
    if not samples or (lost and not timed):
        return Row(columns, {}, "crashed", f"the profiler gave {(lost or ['no value'])[0]} for it")
    return Row(columns, ({"time": samples[timed[0]]} if timed else {}) | samples)
