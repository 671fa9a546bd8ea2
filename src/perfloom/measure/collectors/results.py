"""Completes a counters study's tables, and writes them for MuMMI and Extra-P."""

from dataclasses import replace
from pathlib import Path

from perfloom.config.event_names import NATIVE
from perfloom.config.model import Plan
from perfloom.core.records import UNITS, StudyInfo
from perfloom.measure.collectors.derived import DERIVED_UNITS, with_derived
from perfloom.measure.collectors.exports import extra_p_lines, mummi_table
from perfloom.measure.collectors.instruments import COVERAGE, IMBALANCE, IN_REGION, PER_CYCLE
from perfloom.measure.collectors.ranks import PLACEMENT
from perfloom.store import paths
from perfloom.store.tables import StudyData
from perfloom.system.files import write_text


def finish(plan: Plan, data: StudyData, folder: Path) -> StudyData:
    data = replace(data, info=data.info.model_copy(deep=True))
    data = _with_coverage(_with_missing(data))
    _note_placement(data.info)
    given = data.points.assign(
        **{k: v for k, v in plan.program.defaults.items() if k not in data.points}
    )
    data = replace(data, samples=with_derived(data.samples, given, data.info.parameters))
    data = _described(data)
    executable = Path(plan.program.binary).name
    write_text(folder / paths.MUMMI, mummi_table(data, plan.program.defaults, executable))
    lines, left_out = extra_p_lines(data)
    write_text(folder / paths.EXTRA_P, lines)
    data.info.warnings += left_out
    return data


def _events(data: StudyData) -> list[str]:
    groups = data.info.details.get("event_groups", [])
    return list(dict.fromkeys(event.removeprefix(NATIVE) for group in groups for event in group))


def _with_missing(data: StudyData) -> StudyData:
    """An event that was asked for has its column, empty or not."""
    asked = [*_events(data), *data.info.details.get("missing_events", {})]
    known = {*data.samples["metric"], *data.points}
    empty = [name for event in asked if (name := event.removeprefix(NATIVE)) not in known]
    return replace(data, points=data.points.assign(**dict.fromkeys(empty, float("nan"))))


def _with_coverage(data: StudyData) -> StudyData:
    """Keeps the coverage only of events that were multiplexed, and warns of them."""
    samples = data.samples
    names = {event + COVERAGE for event in _events(data)}
    is_coverage = samples["metric"].str.split(IN_REGION).str[-1].isin(names)
    lowest = samples[is_coverage].groupby("metric")["value"].min()
    partial = lowest[lowest < 0.9999]
    doubts = [
        f"{str(metric).removesuffix(COVERAGE)} had a register for as little as {share:.0%} of a "
        "run, and perf extrapolated the rest. Lower or remove `registers`, and stop other users "
        "of the counters."
        for metric, share in partial.items()
    ]
    data.info.warnings += doubts
    data.info.details["doubts"] = doubts
    return replace(data, samples=samples[~is_coverage | samples["metric"].isin(partial.index)])


def _note_placement(info: StudyInfo) -> None:
    """The runs' notes on where they ran are details, and no warnings."""
    notes = [note for note in info.warnings if note.startswith(PLACEMENT)]
    info.details["placement"] = dict(note.removeprefix(PLACEMENT).split(": ") for note in notes)
    info.warnings = [note for note in info.warnings if note not in notes]


def _described(data: StudyData) -> StudyData:
    info, metrics, events = data.info, list(data.samples["metric"].unique()), _events(data)
    rates = [event + PER_CYCLE for event in events if event + PER_CYCLE in metrics]
    # Totals grow with the run, and so would give a model of its time the answer.
    info.counters = rates or [event for event in events if event in metrics]
    info.units = {name: unit for name in metrics if (unit := _unit(name, events))} | info.units
    if (data.samples["origin"] == "simulated").any():
        # A row is no better than its weakest number. Each sample keeps its own origin.
        info.origin = "simulated"
        return replace(data, points=data.points.assign(origin="simulated"))
    return data


def _unit(metric: str, events: list[str]) -> str | None:
    name = metric.rpartition(IN_REGION)[2]
    if name.endswith((COVERAGE, IMBALANCE)):
        return "share"
    if name.endswith(PER_CYCLE):
        return "per cycle"
    if name in ("time", "task-clock", "cpu-clock"):
        return "s"
    if name.startswith(("energy_", "power_")) and name.endswith(("_sys", "_cpu", "_mem")):
        return UNITS[name.partition("_")[0]]
    return "events" if name in events else DERIVED_UNITS.get(name)
