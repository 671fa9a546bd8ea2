"""The `kernel_tuner` format: Kernel Tuner's cache file, whole or cut off by an interrupt.

The default objective is the file's.

Every raw timing is kept, in seconds, with `compile_time` and the tuner's other metrics. Neither
format records an objective's direction, so it follows the rule for every format. A cache that an
interrupt cut off gives its whole results, and a warning.

- `CompilationFailedConfig`, `InvalidConfig`. T4's `invalidity`: `compile`, `constraints`. `status`:
  `build_failed`.
- `RuntimeFailedConfig`. T4's `invalidity`: `runtime`. `status`: `crashed`.
- None. T4's `invalidity`: `timeout`. `status`: `timeout`.
- None. T4's `invalidity`: `correctness`. `status`: `wrong_output`.
"""

import json
import re
from typing import Any

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Status
from perfloom.importers.names import configuration
from perfloom.importers.rows import Imported, Row, tabulate
from perfloom.importers.source import Unreadable, expecting, finite, is_figure, parse_json, seconds
from perfloom.importers.t4 import objectives

_FAILURES: dict[str, Status] = {
    "CompilationFailedConfig": "build_failed",
    # Ruled out before it was compiled, by a restriction or by the device's limits.
    "InvalidConfig": "build_failed",
}
# Older versions write this time for a configuration that failed.
_FAILED_TIME = 1e20
_OVERHEADS = {"benchmark_time", "framework_time", "strategy_time", "verification_time"}
_CACHE_START = re.compile(r'"cache"\s*:\s*\{')
_KEY = re.compile(r'[\s,]*"[^"]*"\s*:\s*')


def read_kernel_tuner(text: str, spec: ImportStudy) -> Imported:
    document, warnings = _document(text)
    with expecting("a cache file of Kernel Tuner"):
        names = list(document["tune_params_keys"])
        goal = document.get("objective") or "time"
        goals = [str(name) for name in (goal if isinstance(goal, list) else [goal])]
        records = document["cache"].items()
    device = str(document.get("device_name") or "")
    rows = []
    for key, record in records:
        try:
            with expecting("a result of Kernel Tuner"):
                rows.append(_row(record, names, goals, device))
        except Unreadable as error:
            # Only now, as a search for each result's line would take long.
            before = text.partition(json.dumps(key))[0]
            raise Unreadable(str(error), before.count("\n") + 1) from None
    return Imported(
        *tabulate(rows),
        list(configuration(dict.fromkeys(names))),
        objectives=objectives(goals, rows, {}),
        warnings=warnings,
        program=str(document.get("kernel_name", "")),
        machines=[{"name": device, "gpu": device}] if device else [],
        details={"problem_size": document.get("problem_size")},
    )


def _document(text: str) -> tuple[Any, list[str]]:
    """The document up to its last whole result, and a warning if it was cut off."""
    try:
        return parse_json(text), []
    except Unreadable:
        if (whole := _whole_part(text)) is None:
            raise
    warning = "The file was cut off, so the tuning run may not have finished."
    if rest := text[whole:].strip(", \t\n}"):
        line = text.count("\n", 0, text.index(rest, whole)) + 1
        warning += f" The unfinished result at line {line} is left out."
    return parse_json(text[:whole] + "}}"), [warning]


def _whole_part(text: str) -> int | None:
    """Where the last whole result ends, unless the damage is anywhere but at the file's end."""
    if not (start := _CACHE_START.search(text)):
        return None
    end, decoder = start.end(), json.JSONDecoder()
    while key := _KEY.match(text, end):
        try:
            _, end = decoder.raw_decode(text, key.end())
        except (ValueError, RecursionError):
            break
    # A result that was cut off has not been closed, and has no other after it.
    rest = text[end:].strip(", \t\n")
    return end if rest.count("{") <= 1 and ("}" not in rest or not rest.strip("} \n")) else None


def _row(record: dict[str, Any], names: list[str], goals: list[str], device: str) -> Row:
    columns = {"machine": device, **configuration({name: record[name] for name in names})}
    for name in ["__error__", "time", *goals]:
        if isinstance(word := record.get(name), str) and word.endswith("Config"):
            return Row(columns, {}, _FAILURES.get(word, "crashed"), f"Kernel Tuner: {word}")
    if finite(record["time"]) >= _FAILED_TIME:
        return Row(columns, {}, "crashed", "Kernel Tuner recorded no time")
    samples = {
        name: [value / 1e3 if name == "compile_time" else value]
        for name, value in record.items()
        if name not in names and name not in _OVERHEADS and is_figure(value)
    }
    samples["time"] = [seconds(time, "ms") for time in record.get("times") or [record["time"]]]
    return Row(columns, samples)
