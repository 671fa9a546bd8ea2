"""The `mummi` format: a training set copied from MuMMI's page, with tabs or with spaces.

The default objective is `runtime`, with one best point for each application, system and input.

The training set may be separated by tabs, spaces, commas or semicolons, with the page's text around
it.

- Counters take their upper-case PAPI names, and are per cycle. `runtime` is `nruntime` ×
  `scaling_factor`, in seconds. That reading is inferred from the published tables.
- A column that is 0.0 in every row was not measured, and is left out.
- An `input` such as `size=256, steps=10` becomes a parameter for each of its parts.
- If a counter far exceeds one that includes it, a warning says that rankings by name cannot be
  trusted. In the Nekbone table, L1 store misses are some 750 times all L1 misses.
"""

import csv
import re

import pandas as pd

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Objective, Value
from perfloom.importers.rows import Imported, Row, tabulate
from perfloom.importers.source import Unreadable, finite, numbered_lines, quote

_TEXT = ["application_name", "system_name", "input", "executable_name", "scenario"]
_SETTINGS = ["processors", "num_mpi", "num_omppn", "frequency"]
_POWERS = ["power_sys", "power_cpu", "power_mem"]
_HEADER = re.compile(r'application_name"?(.)', re.I)
_SHOWING = re.compile(r"Showing \d+ to \d+ of (\d+) entries", re.I)
# The first of each pair counts some of the events that the second counts.
_PARTS = [
    *((f"L{level}_{part}", f"L{level}_TCM") for level in "12" for part in ["LDM", "STM", "DCM"]),
    ("L1_DCM", "L1_DCA"),
    ("BR_MSP", "BR_INS"),
    ("BR_INS", "TOT_INS"),
    ("LD_INS", "TOT_INS"),
]


def read_mummi(text: str, spec: ImportStudy) -> Imported:
    records, warnings = _read_records(text)
    measured = [name for name in records[0] if name not in _TEXT + _SETTINGS]
    # MuMMI writes 0.0 for what it did not measure.
    unmeasured = [name for name in measured if not any(record[name] for record in records)]
    metrics = {
        name: name.upper() if name.startswith("papi_") else name
        for name in measured
        if name not in unmeasured
    }
    inputs = [_split_input(str(record.get("input") or "")) for record in records]
    if any(parts.keys() != inputs[0].keys() or parts.keys() & records[0] for parts in inputs):
        inputs = [{}] * len(records)
    rows = [_row(record, parts, metrics) for record, parts in zip(records, inputs, strict=True)]
    points, samples = tabulate(rows)
    counters = [metric for metric in metrics.values() if metric.startswith("PAPI_")]
    programs = points["application_name"].unique()
    doubts = _contradictions(samples)
    return Imported(
        points,
        samples,
        [name for name in [*_SETTINGS, *inputs[0]] if name in points.dropna(axis=1, how="all")],
        objectives=[Objective(metric="runtime")],
        problem=["application_name", "system_name", *(inputs[0] or ["input"])],
        counters=counters,
        units=dict.fromkeys(counters, "per cycle")
        | dict.fromkeys(_POWERS, "W")
        | {"runtime": "s", "frequency": "GHz"},
        warnings=warnings + doubts,
        program=str(programs[0]) if len(programs) == 1 else "",
        machines=[{"name": name} for name in points["machine"].dropna().unique()],
        details={"not_measured": [name.upper() for name in unmeasured], "doubts": doubts},
    )


def _read_records(text: str) -> tuple[list[dict[str, Value | None]], list[str]]:
    header: list[str] = []
    records, stated = [], 0
    for number, line in numbered_lines(text):
        if match := _HEADER.search(line):
            separator = match[1] if match[1] in "\t,;" else " "
            names = [name.lower() for name in _split(line, separator)]
            if header and set(names) != set(header):
                raise Unreadable("a table with other columns. Import it separately.", number)
            header = names
        elif showing := _SHOWING.search(line):
            stated = int(showing[1])
        # The page's own text, above and below the table, holds hardly a number.
        elif header and not line.startswith("#") and len(re.findall(r"\d+", line)) > 1:
            try:
                records.append(_record(header, _split(line, separator), separator))
            except (ValueError, csv.Error) as error:
                problem = f"{error}. Copy the row again, or start the line with # to leave it out."
                raise Unreadable(problem, number) from None
    if not records:
        raise Unreadable(
            "it holds no MuMMI training set: that is a header with application_name, and "
            "rows under it. Check the study's `format`."
        )
    warning = f"The page showed {len(records)} of its {stated} rows. Show all and save it again."
    return records, [warning] * (stated > len(records))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]


def _record(header: list[str], cells: list[str], separator: str) -> dict[str, Value | None]:
    # `Train` is a check box: it leaves an empty cell, or none once the line has been trimmed.
    names = header[header[0] in ("train", "") :]
    if separator == " ":
        cells = _regroup(names, cells)
    elif len(names) < len(header) and not cells[0]:
        cells = cells[1:]
    while names and not names[-1]:
        names = names[:-1]
    if len(cells) < len(names) or any(cells[len(names) :]):
        raise ValueError(f"the row has {len(cells)} values, and the header has {len(names)}")
    record: dict[str, Value | None] = {}
    for name, cell in zip(names, cells, strict=False):
        value = (cell or None) if name in _TEXT else _number(name, cell, separator)
        if record.setdefault(name, value) != value:
            raise ValueError(f"{name} is given twice, as {record[name]} and as {value}")
    return record


def _regroup(names: list[str], words: list[str]) -> list[str]:
    """The cells of a row whose system and input, like the gaps between cells, hold spaces."""
    if names[:6] != ["application_name", "system_name", *_SETTINGS[:3], "input"]:
        raise ValueError("columns that are separated by spaces must be in MuMMI's own order")
    tail = len(names) - 6
    head = words[:-tail]
    starts = [i for i in range(2, len(head) - 2) if all(map(str.isdecimal, head[i : i + 3]))]
    if not starts:
        raise ValueError(f"the row is shorter than the header's {len(names)} columns")
    start = starts[0]
    # A system's name may end in a number: the counts are the last three of the run.
    later = dict(zip(names[6:], words[-tail:], strict=True))
    repeated = [later.get("num_mpi"), later.get("num_omppn")]
    start = next((i for i in starts if head[i + 1 : i + 3] == repeated), start)
    system, given = " ".join(head[1:start]), " ".join(head[start + 3 :])
    return [head[0], system, *head[start : start + 3], given, *words[-tail:]]


def _number(name: str, cell: str, separator: str) -> int | float | None:
    if not cell:
        return None
    try:
        # MuMMI groups no digits, so a comma can only be a decimal mark.
        number = finite(cell if separator == "," else cell.replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} is {quote(cell)}, which is not a number") from None
    if name not in _SETTINGS[:3]:
        return number
    if not re.fullmatch(r"\d+([.,]0)?", cell):
        raise ValueError(f"{name} is {quote(cell)}, which is not a whole number in plain digits")
    return int(number)


def _split_input(text: str) -> dict[str, Value]:
    """`size=256.0, steps=10` as numbers that a model can use, or nothing for any other text."""
    try:
        pairs = [part.split("=") for part in text.split(",")]
        return {name.strip(): finite(value) for name, value in pairs}
    except ValueError:
        return {}


def _row(record: dict[str, Value | None], inputs: dict[str, Value], metrics: dict[str, str]) -> Row:
    columns = {name: record[name] for name in _TEXT + _SETTINGS if name in record}
    samples = {
        ours: [float(v)] for name, ours in metrics.items() if (v := record[name]) is not None
    }
    if (per_cycle := record.get("nruntime")) and (cycles := record.get("scaling_factor")):
        samples["runtime"] = [float(per_cycle) * float(cycles)]
    return Row(columns | inputs | {"machine": record.get("system_name")}, samples)


def _contradictions(samples: pd.DataFrame) -> list[str]:
    typical = samples.groupby("metric")["value"].median().rename(lambda m: m.removeprefix("PAPI_"))
    ratios = {
        (part, whole): typical[part] / typical[whole]
        for part, whole in _PARTS
        if typical.get(part) and typical.get(whole)
    }
    # Counters from separate runs may disagree a little.
    if max(ratios.values(), default=0) < 1.5:
        return []
    part, whole = max(ratios, key=ratios.__getitem__)
    return [
        f"The counters' labels contradict each other: PAPI_{part} is {ratios[part, whole]:.0f} "
        f"times PAPI_{whole}, which includes it. Predictions are unaffected, but rankings by "
        "counter name cannot be trusted."
    ]
