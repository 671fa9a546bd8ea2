"""The `t4` format, the Open Autotuning Results Schema: read, and written for every sweep."""

import math
import statistics
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Objective, Status, StudyInfo
from perfloom.importers.rows import Imported, Row, tabulate
from perfloom.importers.source import expecting, finite, read_json
from perfloom.importers.tuning import configuration, is_figure, objectives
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
# Published files spell it "miliseconds".
_IN_A_SECOND = {
    name: count
    for count, names in {
        1: "s seconds",
        1e3: "ms milliseconds miliseconds",
        1e6: "us microseconds",
        1e9: "ns nanoseconds",
    }.items()
    for name in names.split()
}


def read_t4(path: Path, spec: ImportStudy) -> Imported:
    document = read_json(path, spec.encoding)
    with expecting(path, "a file of T4 results"):
        results = list(document["results"])
        metadata = document.get("metadata", {})
        ours = dict(metadata.get("perfloom", {}))
        in_a_second = _per_second(metadata.get("timeunit", "ms"))
        stated = [Objective(**item) for item in ours.get("objectives", [])]
    rows = []
    units: dict[str, str] = {}
    parameters: dict[str, None] = {}
    goals: dict[str, None] = {}
    for number, result in enumerate(results, 1):
        with expecting(f"{path}, result {number}", "a T4 result"):
            rows.append(_row(result, in_a_second))
            parameters |= dict.fromkeys(configuration(result["configuration"]))
            goals |= dict.fromkeys(map(str, result.get("objectives", [])))
            units |= {m["name"]: str(m.get("unit") or "") for m in result.get("measurements", [])}
    points, samples = tabulate(rows)
    origin = ours.get("origin")
    return Imported(
        points,
        samples,
        list(parameters),
        objectives=stated or objectives(goals, samples, units),
        problem=list(ours.get("per", [])),
        units={name: unit for name, unit in units.items() if unit and name != "time"},
        warnings=[f"These results were {origin}, not measured on real hardware."]
        * (origin in ("emulated", "simulated")),
        program=str(ours.get("program", "")),
    )


def _per_second(unit: str) -> float:
    if unit.lower() not in _IN_A_SECOND:
        raise ValueError(f'"{unit}" is none of the time units {", ".join(_IN_A_SECOND)}')
    return _IN_A_SECOND[unit.lower()]


def _row(result: dict[str, Any], in_a_second: float) -> Row:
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
            unit = measurement.get("unit")
            samples[name] = [
                finite(v) / (_per_second(unit) if unit else in_a_second) for v in values
            ]
        elif all(map(is_figure, values)):
            samples[name] = values
    times = result.get("times", {})
    if times.get("runtimes"):
        samples["time"] = [finite(time) / in_a_second for time in times["runtimes"]]
    # The schema and Kernel Tuner name it differently.
    if compilation := times.get("compilation_time", times.get("compilation")):
        samples.setdefault("compile_time", [finite(compilation) / in_a_second])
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
