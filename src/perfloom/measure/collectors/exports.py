"""A counters study in the forms that MuMMI and Extra-P read."""

import csv
import io
import json
import math
from collections.abc import Mapping
from typing import Any

from perfloom.config.counters import SPREAD
from perfloom.config.event_names import CYCLES, MUMMI
from perfloom.measure.collectors.derived import KEY
from perfloom.measure.collectors.instruments import COVERAGE, IMBALANCE, IN_REGION, PER_CYCLE
from perfloom.measure.collectors.launch import layout_of
from perfloom.records import Value
from perfloom.tables import StudyData

_POWERS = ("power_sys", "power_cpu", "power_mem")
# MuMMI's own header, with its repeats.
_MUMMI_COLUMNS = [
    *("application_name", "system_name", "processors", "num_mpi", "num_omppn", "input"),
    *("frequency", "executable_name", "scenario", "frequency"),
    *(event.lower() for event in MUMMI),
    *("nruntime", *_POWERS, "num_mpi", "num_omppn", "scaling_factor"),
]


def mummi_table(data: StudyData, defaults: Mapping[str, Value], executable: str) -> str:
    """A row for each point that ran: medians, events per cycle, and power for one node."""
    medians = data.samples.groupby([*KEY, "metric"])["value"].median().to_dict()
    machine = data.info.machines[0] if data.info.machines else {}
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(_MUMMI_COLUMNS)
    for point in data.points.to_dict("records"):

        def median(metric: str, point: Any = point) -> float | None:
            return medians.get((point["point"], point["dataset"], metric))

        if point["status"] != "ok" or not (time := median("time")):
            continue
        parameters = {**defaults, **{name: point[name] for name in data.info.parameters}}
        layout = layout_of(parameters)
        inputs = {k: v for k, v in parameters.items() if k not in (*SPREAD, "frequency")}
        inputs |= {"dataset": point["dataset"]} if point["dataset"] else {}
        cpus = layout.ranks * layout.threads
        # In MuMMI's sets, this is the cycles of one CPU. Without cycles, nruntime is seconds.
        scale = cycles / cpus if (cycles := median(CYCLES)) else 1
        row: dict[str, object] = {
            "application_name": data.info.program,
            "system_name": machine.get("cpu"),
            "processors": cpus,
            "num_mpi": layout.ranks,
            "num_omppn": layout.threads,
            "input": ", ".join(f"{name}={_plain(value)}" for name, value in inputs.items()),
            "frequency": parameters.get("frequency"),
            "executable_name": executable,
            "scenario": "empirical",
            **{event.lower(): median(event + PER_CYCLE) for event in MUMMI},
            CYCLES.lower(): 1 if cycles else None,
            "nruntime": time / scale,
            **{name: watts / layout.nodes for name in _POWERS if (watts := median(name))},
            "scaling_factor": scale,
        }
        writer.writerow(row.get(column) for column in _MUMMI_COLUMNS)
    return text.getvalue()


def _plain(value: Value) -> str:
    """On one line, with booleans as commands see them."""
    return " ".join(str(int(value) if isinstance(value, bool) else value).split())


def extra_p_lines(data: StudyData) -> str:
    """A line for each sample and metric.

    Extra-P models numbers that vary. What else tells points apart goes into the call path, so
    that it never takes them for repetitions.
    """
    points = data.points[data.points["status"] == "ok"]
    varied = [name for name in (*data.info.parameters, "dataset") if points[name].nunique() > 1]
    numbers = [name for name in varied if points[name].dtype.kind in "iuf"]
    by_key = {(row["point"], row["dataset"]): row for row in points.to_dict("records")}
    lines = []
    for sample in data.samples.to_dict("records"):
        point = by_key.get((sample["point"], sample["dataset"]))
        region, _, metric = sample["metric"].rpartition(IN_REGION)
        if (
            not point
            or metric.endswith((COVERAGE, IMBALANCE))
            or not math.isfinite(sample["value"])
        ):
            continue
        labels = (f"{name}={point[name]}" for name in varied if name not in numbers)
        line = {
            "params": {name: point[name] for name in numbers},
            "callpath": "->".join(filter(None, [data.info.program, *labels, region])),
            "metric": metric + (" (simulated)" if sample["origin"] == "simulated" else ""),
            "value": sample["value"],
        }
        lines.append(json.dumps(line) + "\n")
    return "".join(lines)
