"""Turns a measured study's rounds into the tables that analysis reads."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from perfloom.config.model import Plan
from perfloom.core.details import Details
from perfloom.core.records import METER_METRICS, UNITS, Origin, StudyInfo, Value, is_noisy
from perfloom.measure.collectors.energy import breadth
from perfloom.measure.samples import Sample
from perfloom.store.tables import POINT_COLUMNS, SAMPLE_COLUMNS, StudyData
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Round, Row, rows_of
from perfloom.study.workspace import Prepared

# A run that takes less than this is mostly the start of a process.
SHORTEST_RUN = 0.005
# The share of all cores' time that other programs may take during a typical sample.
CROWDED = 0.3


def study_data(kind: Kind, prepared: Prepared, rounds: Sequence[Round]) -> StudyData:
    plan, study = kind.plan, kind.plan.study
    skipped = prepared.skipped or next((each.skipped for each in rounds if each.skipped), None)
    rows = [] if skipped else rows_of(rounds)
    origin: Origin = "emulated" if plan.target.emulator else "measured"
    samples = [sample for row in rows for sample in row.samples]
    notes = [note for sample in samples for note in sample.notes]
    warnings = [warning for each in rounds for warning in each.warnings]
    info = StudyInfo(
        name=plan.name,
        kind=study.kind,
        origin=origin,
        program=", ".join(study.programs),
        parameters=kind.parameters,
        objectives=plan.objectives,
        per=kind.per,
        baseline=kind.baseline.point if kind.baseline else None,
        units=_units(plan),
        warnings=list(
            dict.fromkeys([*prepared.warnings, *warnings, *notes, *_warnings(plan, samples)])
        ),
        skipped=skipped,
        machines=_machines(rounds, samples),
        details=_details(kind, prepared, rounds),
    )
    # Sensors say for themselves which parts make the sum.
    widest = 0 if plan.target.sensors else max((breadth(s.metrics) for s in samples), default=0)
    table = pd.DataFrame(_sample_records(rows, origin, widest), columns=SAMPLE_COLUMNS)
    identity = ["point", "dataset", "phase", "block", "metric"]
    table = table.drop_duplicates(identity, ignore_index=True).astype(
        {"value": float, "round": int}
    )
    return StudyData(info, _points(rows, kind, origin), table)


def _points(rows: list[Row], kind: Kind, origin: Origin) -> pd.DataFrame:
    """A point may have rows in several rounds. Its first failure is final."""
    parameters = kind.parameters
    records: dict[tuple[str, str], dict[str, Any]] = {}
    for row in rows:
        record = records.setdefault(
            (row.point, row.dataset),
            {"point": row.point, "dataset": row.dataset, "status": "ok", "reason": ""}
            | {"origin": origin, "round": row.round, **kind.defaults, **row.parameters}
            | {"binary": f"b{row.build.binary[:11]}" if row.build.binary else None}
            | {"role": row.role, "dropped": ""},
        )
        if record["status"] == "ok":
            record |= {"status": row.status, "reason": row.reason}
        if record["role"] not in ("baseline", "lever") and row.role in ("reduced", "failure"):
            record["role"] = row.role
        record["dropped"] = row.dropped or record["dropped"]
    extra = ["binary", "role", "dropped"] if kind.baseline else ["binary"]
    table = pd.DataFrame(list(records.values()), columns=[*POINT_COLUMNS, *parameters, *extra])
    # Parquet has no column type for `[auto, 4]`.
    return table.astype({name: str for name in parameters if table[name].dtype == object})


def _sample_records(rows: list[Row], origin: Origin, widest: int) -> Iterator[tuple[object, ...]]:
    failed = {(row.point, row.dataset) for row in rows if row.status != "ok"}
    for row in rows:
        if (row.point, row.dataset) in failed:
            continue
        place = (row.point, row.dataset, row.round)
        for metric, value in row.build.metrics.items() if row.phase != "hold_out" else ():
            yield (*place, "search", "", "", metric, value, origin)
        for each in row.samples:
            for metric, value in each.metrics.items():
                if metric in METER_METRICS and breadth(each.metrics) < widest:
                    continue
                yield (*place, row.phase, each.block, each.machine, metric, value, each.origin)


def _units(plan: Plan) -> dict[str, str]:
    own = {name: metric.unit for name, metric in plan.program.metrics.items() if metric.unit}
    return UNITS | plan.target.sensor_units | own


def _details(kind: Kind, prepared: Prepared, rounds: Sequence[Round]) -> Details:
    details: Details = {
        "compiler": prepared.compiler_version,
        "source": ", ".join(
            f"{each.source_version} {each.source[:12]}".strip()
            for each in prepared.members.values() or [prepared]
        ),
        "target": kind.plan.study.target,
        **kind.details,
    }
    for each in rounds:
        details |= each.details
    return details


def _machines(rounds: Sequence[Round], samples: list[Sample]) -> list[dict[str, Value]]:
    """The machines that the samples were taken on, with the range of their state."""
    known = {str(facts["name"]): facts for each in rounds for facts in each.machines}
    machines = []
    for name in dict.fromkeys(sample.machine for sample in samples):
        # Stored samples may come from a machine of the same kind under another name.
        alike = {
            k: v
            for k, v in next(iter(known.values()), {}).items()
            if k not in ("hostname", "kernel")
        }
        facts = dict(known.get(name) or {**alike, "name": name})
        states = [sample.state for sample in samples if sample.machine == name]
        if governors := {str(state["governor"]) for state in states if "governor" in state}:
            facts["governor"] = ", ".join(sorted(governors))
        for key, label in (
            ("frequency", "frequency_ghz"),
            ("temperature", "temperature_c"),
            ("load", "load"),
        ):
            if readings := [float(state[key]) for state in states if key in state]:
                facts |= {f"{label}_min": min(readings), f"{label}_max": max(readings)}
        facts["throttled"] = any(state.get("throttled") for state in states)
        machines.append(facts)
    return machines


def _warnings(plan: Plan, samples: list[Sample]) -> Iterator[str]:
    for name in dict.fromkeys(each.machine for each in samples if each.state.get("throttled")):
        yield (
            f"{name} was throttled during some samples, so its timings are too high and uneven. "
            "Improve its cooling or power supply, and change the study's `series`."
        )
    others = [float(each.state["others"]) for each in samples if "others" in each.state]
    if others and is_noisy(plan.objectives) and (share := statistics.median(others)) > CROWDED:
        yield (
            f"Other programs kept about {share:.0%} of the cores busy during the samples, so the "
            "timings may be too high and uneven. Stop them, and change the study's `series`."
        )
    times = [sample.metrics["time"] for sample in samples if "time" in sample.metrics]
    ranks_time = any(each.metric in ("time", "cpu_time") for each in plan.objectives)
    if ranks_time and times and statistics.median(times) < SHORTEST_RUN:
        yield (
            f"A run takes under {SHORTEST_RUN * 1000:g} ms, which is mostly the start of a "
            "process. Give the program a larger input."
        )
