"""A counters study in the forms that MuMMI and Extra-P read."""

import csv
import io
import json
import math
import operator
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from perfloom.config.counters import SPREAD
from perfloom.config.event_names import CYCLES, MUMMI
from perfloom.core.records import Value
from perfloom.measure.collectors.instruments import COVERAGE, IMBALANCE, IN_REGION, PER_CYCLE
from perfloom.measure.collectors.launch import layout_of
from perfloom.store.tables import KEYS, StudyData

_POWERS = ("power_sys", "power_cpu", "power_mem")
# MuMMI's own header, with its repeats.
_MUMMI_COLUMNS = [
    *("application_name", "system_name", "processors", "num_mpi", "num_omppn", "input"),
    *("frequency", "executable_name", "scenario", "frequency"),
    *(event.lower() for event in MUMMI),
    *("nruntime", *_POWERS, "num_mpi", "num_omppn", "scaling_factor"),
]
# Extra-P asks for five values of a parameter.
_FEWEST_TO_MODEL = 5

# The values of the parameters that Extra-P models.
Place = tuple[float, ...]


def mummi_table(data: StudyData, defaults: Mapping[str, Value], executable: str) -> str:
    """A row for each point that ran: medians, events per cycle, and power for one node."""
    medians = data.samples.groupby([*KEYS, "metric"])["value"].median().to_dict()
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


def extra_p_lines(data: StudyData) -> tuple[str, list[str]]:
    """A line for each sample and metric, and a warning if any had to be left out.

    Extra-P models numbers that vary. What else tells points apart goes into the call path, so
    that it never takes them for repetitions.
    """
    points = data.points[data.points["status"] == "ok"]
    varied = [name for name in (*data.info.parameters, "dataset") if points[name].nunique() > 1]
    numbers = [name for name in varied if points[name].dtype.kind in "iuf"]
    by_key = {(row["point"], row["dataset"]): row for row in points.to_dict("records")}
    series: dict[tuple[str, str], dict[Place, list[float]]] = defaultdict(lambda: defaultdict(list))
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
        path = "->".join(filter(None, [data.info.program, *labels, region]))
        metric += " (simulated)" * (sample["origin"] == "simulated")
        series[path, metric][tuple(point[name] for name in numbers)].append(sample["value"])
    shared = _shared_places([frozenset(places) for places in series.values()])
    # Extra-P refuses a file without a parameter.
    lines = [
        {"params": dict(zip(numbers, place, strict=True)) or {"run": 1}}
        | {"callpath": path, "metric": metric, "value": value}
        for (path, metric), places in series.items()
        for place, values in places.items()
        if shared <= places.keys() and place in shared
        for value in values
    ]
    total = sum(len(values) for places in series.values() for values in places.values())
    warning = (
        f"extra-p.jsonl leaves out {total - len(lines):,} of {total:,} values, as Extra-P needs "
        "every call path and metric at the same points, and some failed or were not run."
    )
    return "".join(json.dumps(line) + "\n" for line in lines), [warning] * (len(lines) < total)


def _shared_places(series: list[frozenset[Place]]) -> frozenset[Place]:
    """The places that keep the most of the series, when only those that have them all are kept."""
    distinct = list(dict.fromkeys(series))
    choices = [*distinct, *accumulate(sorted(distinct, key=len, reverse=True), operator.and_)]

    def merit(places: frozenset[Place]) -> tuple[int, ...]:
        kept = len(places) * sum(places <= each for each in series)
        return min(len(places), _FEWEST_TO_MODEL), kept, len(places)

    return max(choices, key=merit, default=frozenset())
