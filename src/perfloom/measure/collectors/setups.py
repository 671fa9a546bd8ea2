"""Chooses the ways in which a study's points are run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from perfloom.config.counters import CounterOptions, Launching
from perfloom.config.studies import CountersStudy
from perfloom.core.errors import MissingTool
from perfloom.core.events import Event, emit
from perfloom.core.records import METER_METRICS, Notes, Point
from perfloom.measure.collectors import frequency, launch
from perfloom.measure.collectors.choice import Choice, choose
from perfloom.measure.collectors.energy import energy_instrument
from perfloom.measure.collectors.instruments import counting, timing
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Instrument
from perfloom.system.commands import busy_machine

Instruments = Callable[[Point], Sequence[Instrument]]


def for_timing(machine: Machine) -> Instruments:
    """A point's first instrument times it. A pool's boards are alike, so one stands for all."""
    plan = machine.plan
    wanted = {objective.metric for objective in plan.objectives} - set(plan.program.metrics)
    meter = Instrument()
    if plan.target.sensors or wanted & METER_METRICS:
        meter = energy_instrument(machine)
    if not (usual := _launcher(machine)):
        return lambda point: [meter]

    def with_ranks(point: Point) -> list[Instrument]:
        launcher, layout = _placed(machine, usual, point)
        timed = timing(meter, layout, bool(launch.pinning(launcher, layout)))
        return [launch.launched(machine, launcher, layout, timed)]

    return with_ranks


def in_each_rank(machine: Machine, way: Instrument) -> Instrument:
    """For a flags study's baseline. Each rank gets a $PERFLOOM_OUT of its own, ending in .out.

    Ranks that added to one file would need locks, which a cluster's file system may not have.
    """
    if not (machine.plan.study.tunes_flags and (launcher := _launcher(machine))):
        return way
    own = f'export PERFLOOM_OUT="$PERFLOOM_RANK_FILE.out"; mkdir -p "$PERFLOOM_OUT"\n{way.script}'
    way = replace(way, script="", inner=("sh", "-ec", f'{own}\nexec "$@"', "sh", *way.inner))
    return launch.launched(machine, *_placed(machine, launcher, {}), way)


def _launcher(machine: Machine) -> launch.Launcher | None:
    """None for a program that is simply started."""
    plan = machine.plan
    names = {*plan.program.defaults, *plan.study.choices}
    # Away from a cluster, `nodes` without `ranks` may as well be those of a graph.
    spreads = "ranks" in names or ("nodes" in names and launch.slurm_nodes(machine))
    given = plan.study.model_dump(include={*Launching.model_fields}, exclude_defaults=True)
    if not (spreads or given or "pin" in plan.tuned) or plan.program.names_launcher:
        return None
    return launch.find_launcher(machine, CounterOptions(oversubscribe=True, **given), bool(spreads))


def _placed(
    machine: Machine, launcher: launch.Launcher, point: Point
) -> tuple[launch.Launcher, launch.Layout]:
    given = machine.plan.parameters(point)
    launch.check_room(launcher, layout := launch.layout_of(given), machine.name)
    if "pin" not in machine.plan.tuned:
        return launcher, layout
    options = launcher.options.model_copy(update={"pin": given["pin"]})
    return replace(launcher, options=options), replace(layout, stated=True)


def for_counters(machine: Machine, study: CountersStudy, result: Notes) -> Instruments:
    names = {*machine.plan.program.defaults, *study.choices}
    launcher = launch.find_launcher(machine, study, bool(names & {"ranks", "nodes"}))
    policies = frequency.settable_policies(machine, launcher) if "frequency" in names else []
    with busy_machine():
        choice = choose(machine, study)
    _record(choice, study, result)
    emit(Event("note", result.details["collector_reason"]))
    result.details |= {"launcher": " ".join(launcher.arguments) or "none", "pinning": {}}
    try:
        meter = energy_instrument(machine)
    except MissingTool as error:
        if machine.plan.target.sensors:
            raise
        meter = Instrument()
        result.warnings.append(f"Energy is empty: {error}")

    def instruments(point: Point) -> list[Instrument]:
        given = machine.plan.parameters(point)
        layout = launch.layout_of(given)
        launch.check_room(launcher, layout, machine.name)
        unit = launch.pinning(launcher, layout)
        result.details["pinning"][str(layout)] = unit or "none"
        kilohertz = frequency.kilohertz_of(given["frequency"]) if "frequency" in given else 0
        runs = [timing(meter, layout, bool(unit), kilohertz, places=True)]
        if choice.collector:
            runs += [counting(choice.collector, g, layout, study.regions) for g in choice.groups]
        runs = [launch.launched(machine, launcher, layout, run) for run in runs]
        if kilohertz:
            return [frequency.at_frequency(run, kilohertz, policies, layout) for run in runs]
        return runs

    return instruments


def _record(choice: Choice, study: CountersStudy, result: Notes) -> None:
    name = choice.collector.name if choice.collector else "none"
    result.details |= {
        "collector": name,
        "collector_reason": f"The collector is {name}: {choice.why}.",
        "event_groups": choice.groups,
        "missing_events": choice.missing,
    }
    if name == "cachegrind":
        result.details["caches"] = study.caches.model_dump()
    for reason in dict.fromkeys(choice.missing.values()):
        events = [event for event, why in choice.missing.items() if why == reason]
        result.warnings.append(f"No count of {', '.join(events)}: {reason}.")
