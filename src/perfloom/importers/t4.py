"""The `t4` format, the Open Autotuning Results Schema: read, and written for every sweep.

The default objective is the file's.

It is read as a Kernel Tuner cache is.

Every sweep is also written as T4 1.0.0, in `studies/NAME/t4.json`. Times are in milliseconds, and
each measurement's `value` is a median. Raw samples, reasons and the objectives' directions are in
extra keys, which the schema allows, so the file imports again without loss of a sample.
"""

import math
import statistics
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Objective, Status, StudyInfo
from perfloom.importers.direction import directed
from perfloom.importers.names import configuration
from perfloom.importers.rows import Imported, Row, parameters_of, tabulate
from perfloom.importers.source import expecting, is_figure, parse_json, read_each, seconds
from perfloom.store.tables import StudyData, point_rows
from perfloom.system.files import replacing

_BATCH = 20_000
_INVALIDITY: dict[Status, str] = {
    "ok": "correct",
    "build_failed": "compile",
    "crashed": "runtime",
    "timeout": "timeout",
    "wrong_output": "correctness",
}
_STATUS: dict[str, Status] = {word: status for status, word in _INVALIDITY.items()}
_STATUS["constraints"] = "build_failed"


def read_t4(text: str, spec: ImportStudy) -> Imported:
    document = parse_json(text)
    with expecting("a file of T4 results"):
        results, metadata = document["results"], document.get("metadata", {})
        ours = dict(metadata.get("perfloom", {}))
        stated = [Objective(**item) for item in ours.get("objectives", [])]
        unit = metadata.get("timeunit", "ms")
        rows = read_each(lambda result: _row(result, unit), results, "a tuner")
        goals = {str(goal): None for result in results for goal in result.get("objectives", [])}
        measurements = (each for result in results for each in result.get("measurements", []))
        units = {each["name"]: str(each.get("unit") or "") for each in measurements}
    origin = ours.get("origin")
    return Imported(
        *tabulate(rows),
        parameters_of(rows, "dataset"),
        objectives=stated or objectives(goals, rows, units),
        problem=list(ours.get("per", [])),
        units={name: unit for name, unit in units.items() if unit and name != "time"},
        warnings=[f"These results were {origin}, not measured on real hardware."]
        * (origin in ("emulated", "simulated")),
        program=str(ours.get("program", "")),
    )


def objectives(goals: Iterable[str], rows: list[Row], units: dict[str, str]) -> list[Objective]:
    """Tuners record no direction, so it is taken from the unit or the name."""
    recorded = {metric for row in rows for metric, values in row.samples.items() if values}
    return directed([goal for goal in goals if goal in recorded] or ["time"], units)


def _row(result: dict[str, Any], unit: str) -> Row:
    columns = configuration(result["configuration"]) | {"dataset": result.get("dataset")}
    invalidity = result["invalidity"]
    if invalidity not in _STATUS:
        raise ValueError(f'its invalidity is "{invalidity}", and not one of {", ".join(_STATUS)}')
    if invalidity == "correct" and result.get("correctness") == 0:
        invalidity = "correctness"
    if invalidity != "correct":
        reason = str(result.get("reason") or f"T4 invalidity: {invalidity}")
        return Row(columns, {}, _STATUS[invalidity], reason)
    samples = {}
    for measurement in result.get("measurements", []):
        name, value = str(measurement["name"]), measurement.get("samples", measurement["value"])
        values = value if isinstance(value, list) else [value]
        if name == "time":
            samples[name] = [seconds(v, measurement.get("unit") or unit) for v in values]
        elif all(map(is_figure, values)):
            samples[name] = values
    times = result.get("times", {})
    if times.get("runtimes"):
        samples["time"] = [seconds(time, unit) for time in times["runtimes"]]
    # The schema and Kernel Tuner name it differently.
    if compilation := times.get("compilation_time", times.get("compilation")):
        samples.setdefault("compile_time", [seconds(compilation, unit)])
    return Row(columns, samples)


def write_t4(data: StudyData, path: Path) -> None:
    """Times are in milliseconds, as other tuners expect. Raw samples go beside each median."""
    ours = data.info.model_dump(include={"program", "origin", "objectives", "per"})
    metadata = {"timeunit": "milliseconds", "perfloom": ours}
    empty = to_json({"schema_version": "1.0.0", "metadata": metadata, "results": []})
    samples = data.samples
    wanted = samples["phase"].isin(["search", "confirm"]) & (samples["value"].abs() < math.inf)
    rows = np.where(wanted, point_rows(data.points, samples), -1)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(empty.removesuffix(b"]}"))
        # In batches, as the results of a large table would take gigabytes all at once.
        for start in range(0, len(data.points), _BATCH):
            within = (rows >= start) & (rows < start + _BATCH)
            own = samples[["metric", "value"]][within].assign(row=rows[within] - start)
            results = _results(data.info, data.points.iloc[start : start + _BATCH], own)
            file.write(b"," * bool(start) + b",".join(map(to_json, results)))
        file.write(b"]}\n")


def _results(
    info: StudyInfo, points: pd.DataFrame, samples: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    samples = samples.sort_values("row", kind="stable")
    metrics, values = samples["metric"].tolist(), samples["value"].tolist()
    ends = np.searchsorted(samples["row"], range(len(points) + 1)).tolist()
    units, goals = info.units | {"time": "ms"}, [goal.metric for goal in info.objectives]
    parameters = [name for name in info.parameters if name in points]
    cells = points[[*parameters, "status", "dataset", "reason"]].astype(object)
    listed = cells.where(cells.notna(), None).to_numpy().tolist()
    for (*settings, status, dataset, reason), span in zip(listed, pairwise(ends), strict=True):
        found: dict[str, list[float]] = {}
        for at in range(*span) if status == "ok" else ():
            scale = 1e3 if metrics[at] == "time" else 1
            found.setdefault(metrics[at], []).append(values[at] * scale)
        times: dict[str, Any] = {"runtimes": found.get("time", [])}
        if "compile_time" in found:
            times["compilation_time"] = statistics.median(found["compile_time"]) * 1e3
        measurements = []
        for metric, own in found.items():
            value = own[0] if len(own) == 1 else statistics.median(own)
            entry = {"name": metric, "value": value, "unit": units.get(metric, "")}
            is_listed = len(own) > 1 and metric != "time"
            measurements.append(entry | {"samples": own} if is_listed else entry)
        given = zip(parameters, settings, strict=True)
        result = {
            "configuration": {name: value for name, value in given if value is not None},
            "times": times,
            "invalidity": _INVALIDITY[status],
            "correctness": int(status == "ok"),
            "measurements": measurements,
            "objectives": goals,
        }
        if dataset:
            result["dataset"] = dataset
        if reason:
            result["reason"] = reason
        yield result
