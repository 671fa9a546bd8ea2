"""The `hyperfine` format: what `--export-json` or `--export-csv` wrote.

The default objective is `time`, with one best point for each size or input.

Use `--export-json`, which has every run. The CSV has only each command's median, and no exit
statuses.

- The parameters of `-L` and `-P` become columns. `command` is the command as you typed it, with
  `{level}` in it, and `command_line` is what ran.
- The objective is `time`, or the `primary_metric` of hyperfine 2.
- A command that failed in any run is a `crashed` point.
- hyperfine 1 reports the largest memory of any command so far. A command that needs no more than an
  earlier one therefore has no `max_rss`.
"""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Objective, Value
from perfloom.importers.cells import as_number, decimal_mark
from perfloom.importers.names import settings
from perfloom.importers.rows import Imported, Row, parameters_of, tabulate
from perfloom.importers.source import expecting, finite, is_json, parse_json, read_each, unwrapped
from perfloom.importers.tool_tables import find_header, records

COLUMNS = ["command", "mean", "stddev", "median", "user", "system", "min", "max"]
# Version 2 has these columns for each metric, and --metrics chooses the metrics and their units.
METRIC_COLUMNS = ["command", "time_wall_clock_unit", "time_wall_clock_median"]
_WHAT = "an export of hyperfine"
_DESCRIPTIONS = {"user": "mean_user_time", "system": "mean_system_time"}
_MEASUREMENTS = {
    "time_wall_clock": "time",
    "time_cpu": "cpu_time",
    "time_user": "user_time",
    "time_system": "system_time",
    "memory_peak_resident": "max_rss",
}
_SCALES: dict[str, dict[str, float]] = {
    "time": {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600},
    "memory": {f"{prefix}B": 1000**n for n, prefix in enumerate(["", *"kMGT"])}
    | {f"{prefix}iB": 1024**n for n, prefix in enumerate("KMGT", 1)},
}
_COUNT_SCALES: dict[str, float] = {"": 1, "count": 1, "k": 1e3, "M": 1e6, "B": 1e9}
# A value is a whole number, or else the start or the end of one, as in `{n}000` and `0.0{n}`.
_PLACES = ["(?<![0-9.])(?:{})(?![0-9])", "(?<![0-9.])(?:{})", "(?:{})(?![0-9])"]
_OWN = ["command", "command_line", *_MEASUREMENTS.values(), *_DESCRIPTIONS.values()]


@dataclass(frozen=True)
class _Result:
    command: str
    parameters: dict[str, str]
    samples: dict[str, list[float]]
    descriptions: dict[str, float] = field(default_factory=dict)
    # None for a run that a signal ended.
    exit_codes: list[int | None] = field(default_factory=list)
    # Version 1's memory, which is the peak over this run and all before it.
    peaks: list[float] = field(default_factory=list)


def read_hyperfine(text: str, spec: ImportStudy) -> Imported:
    warnings, primary = [], "time"
    if is_json(unwrapped(text)):
        with expecting(_WHAT):
            document = parse_json(text)
            results = read_each(_result, document["results"], "hyperfine")
            primary = str(document.get("primary_metric") or primary)
        warnings += _add_own_memory(results)
    else:
        results = _from_csv(text, spec.decimal)
        warnings.append(
            "hyperfine's CSV has no single runs and no exit statuses, so each command's median is "
            "its only sample. Use --export-json for intervals and failures."
        )
    rows = list(map(_row, results, _templates(results)))
    if any(0 in row.samples.get("time", []) for row in rows):
        warnings.append(
            "Some runs took no longer than the shell's start, which hyperfine subtracts, and "
            "stand as 0 s. Measure again with --shell=none."
        )
    return Imported(
        *tabulate(rows),
        parameters_of(rows),
        objectives=[Objective(metric=_MEASUREMENTS.get(primary, primary))],
        is_suite=True,
        units={"user_time": "s", "system_time": "s"},
        warnings=warnings,
    )


def _result(entry: dict[str, Any]) -> _Result:
    samples = defaultdict(list)
    # Version 2 has a record for each run, and version 1 a list for each quantity.
    if runs := entry.get("measurements"):
        codes = [run.get("exit_code", 0) for run in runs]
        for run in runs:
            if run["time_wall_clock"].get("unit", "second") != "second":
                raise ValueError("its times are not in seconds")
            for name, quantity in run.items():
                if isinstance(quantity, dict) and quantity.get("value") is not None:
                    samples[_MEASUREMENTS.get(name, name)].append(finite(quantity["value"]))
    else:
        codes = list(entry.get("exit_codes") or [])
        samples["time"] = [finite(time) for time in entry["times"]]
    # In early versions, a scan had one parameter, with no name.
    given = entry.get("parameters") or {"parameter": entry.get("parameter")}
    values = {k: v["value"] if isinstance(v, dict) else v for k, v in given.items()}
    return _Result(
        str(entry.get("name") or entry["command"]),
        {name: str(value) for name, value in values.items() if value is not None},
        samples,
        {ours: finite(entry[name]) for name, ours in _DESCRIPTIONS.items() if name in entry},
        [code if code is None else int(code) for code in codes],
        [finite(size) for size in entry.get("memory_usage_byte") or [] if size],
    )


def _add_own_memory(results: list[_Result]) -> list[str]:
    """Gives each result the peaks that are its own, and warns if that leaves one with none."""
    earlier = 0.0
    for result in results:
        result.samples["max_rss"] += [peak for peak in result.peaks if peak != earlier]
        earlier = max([earlier, *result.samples["max_rss"]])
    warning = (
        "hyperfine 1 gives the largest memory of any command so far, so a command that needs no "
        "more than one before it has no max_rss. Measure it alone for that."
    )
    return [warning] * any(each.peaks and not each.samples["max_rss"] for each in results)


def _from_csv(text: str, mark: str | None) -> list[_Result]:
    columns = METRIC_COLUMNS if find_header(text, METRIC_COLUMNS) else COLUMNS
    rows = list(records(text, _WHAT, columns))
    figures = [(n, v) for n, row in rows for k, v in row.items() if k.endswith(("mean", "median"))]
    mark = mark or decimal_mark(figures)
    results = []
    for line, row in rows:
        with expecting("a result of hyperfine", line):
            given = {
                name[10:]: _as_typed(cell, row["command"], mark)
                for name, cell in row.items()
                if re.match("(?i)parameter[_ ]", name) and cell
            }
            if columns == METRIC_COLUMNS:
                results.append(_Result(row["command"], given, _medians(row, mark)))
                continue
            names = _DESCRIPTIONS | {name: f"{name}_time" for name in ("mean", "min", "max")}
            about = {ours: as_number(row[name], mark) for name, ours in names.items()}
            median = as_number(row["median"], mark)
            above = (result.samples["time"][0] for result in results)
            if "total" in row["command"].lower() and math.isclose(median, sum(above), rel_tol=1e-3):
                raise ValueError("it is the total of the rows above")
            results.append(_Result(row["command"], given, {"time": [median]}, about))
    return results


def _as_typed(cell: str, command: str, mark: str) -> str:
    """A spreadsheet saves 1000 as 1,000 or 1000.0, and leaves the command alone."""
    with suppress(ValueError):
        return cell if cell in command else f"{as_number(cell, mark):.15g}"
    return cell


def _medians(row: dict[str, str], mark: str) -> dict[str, list[float]]:
    samples = {}
    for name in (key.removesuffix("_median") for key in row if key.endswith("_median")):
        if cell := row[f"{name}_median"]:
            scales = _SCALES.get(name.partition("_")[0], _COUNT_SCALES)
            if (unit := row[f"{name}_unit"]) not in scales:
                raise ValueError(f'"{unit}" is no unit of {name}')
            samples[_MEASUREMENTS.get(name, name)] = [as_number(cell, mark) * scales[unit]]
    return samples


def _templates(results: list[_Result]) -> list[str]:
    """Each command as it was typed, with `{name}` for a value, so that a scan is one command."""
    # hyperfine runs all the commands, in one order, for each set of values.
    seen: Counter[str] = Counter()
    scans = defaultdict(list)
    for index, result in enumerate(results):
        seen[str(result.parameters)] += 1
        scans[seen[str(result.parameters)]].append(index)
    commands = [result.command for result in results]
    for scan in scans.values():
        # A value may also stand in the command by chance, but hardly in all of these.
        tried = dict.fromkeys([scan[-1], scan[len(scan) // 2], *scan[:8]])
        for template in (_with_names(results[i], at) for at in _PLACES for i in tried):
            if all(_with_values(template, results[i]) == results[i].command for i in scan):
                for each in scan:
                    commands[each] = template
                break
    return commands


def _with_names(result: _Result, place: str) -> str:
    names = {value: name for name, value in result.parameters.items() if value}
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    if not names:
        return result.command
    return re.sub(place.format(values), lambda match: f"{{{names[match[0]]}}}", result.command)


def _with_values(template: str, result: _Result) -> str:
    return re.sub(r"\{([^{}]+)\}", lambda m: result.parameters.get(m[1], m[0]), template)


def _row(result: _Result, template: str) -> Row:
    columns = {"command": template, **settings(result.parameters, _OWN)}
    notes: dict[str, Value] = {"command_line": result.command} if result.parameters else {}
    if failures := [code for code in result.exit_codes if code != 0]:
        cause = "a signal" if failures[0] is None else f"exit status {failures[0]}"
        runs = f"{len(failures)} of {len(result.exit_codes)} runs"
        return Row(columns, {}, "crashed", f"{cause} in {runs}", notes)
    return Row(columns, result.samples, notes=notes | result.descriptions)
