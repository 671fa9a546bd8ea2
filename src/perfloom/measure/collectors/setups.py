"""Chooses the ways in which a study's points are run."""

from collections.abc import Callable, Sequence

from perfloom.commands import busy_machine
from perfloom.config.counters import CounterOptions
from perfloom.config.studies import CountersStudy
from perfloom.errors import MissingTool
from perfloom.events import Event, emit
from perfloom.measure.boards import Board
from perfloom.measure.collectors import frequency, launch
from perfloom.measure.collectors.choice import Choice, choose
from perfloom.measure.collectors.energy import energy_instrument
from perfloom.measure.collectors.instruments import counting, timing
from perfloom.measure.samples import Instrument
from perfloom.records import Notes, Point

Instruments = Callable[[Point], Sequence[Instrument]]


def for_timing(board: Board) -> Instruments:
    """A point's first instrument times it. A pool's boards are alike, so one stands for all."""
    plan = board.plan
    names = {*plan.program.defaults, *plan.study.choices}
    wanted = {objective.metric for objective in plan.objectives} - set(plan.program.metrics)
    meter = Instrument()
    if plan.target.sensors or wanted & {"energy", "power"}:
        meter = energy_instrument(board)
    # Away from a cluster, `nodes` without `ranks` may as well be those of a graph.
    spreads = "ranks" in names or ("nodes" in names and launch.slurm_nodes(board))
    if not spreads or launch.names_launcher(plan.program.run):
        return lambda point: [meter]
    launcher = launch.find_launcher(board, CounterOptions(oversubscribe=True), has_ranks=True)

    def with_ranks(point: Point) -> list[Instrument]:
        layout = launch.layout_of(plan.parameters(point))
        launch.check_room(launcher, layout, board.name)
        timed = timing(meter, layout, bool(launch.pinning(launcher, layout)))
        return [launch.launched(board, launcher, layout, timed)]

    return with_ranks


def for_counters(board: Board, study: CountersStudy, result: Notes) -> Instruments:
    names = {*board.plan.program.defaults, *study.choices}
    launcher = launch.find_launcher(board, study, bool(names & {"ranks", "nodes"}))
    policies = frequency.settable_policies(board, launcher) if "frequency" in names else []
    with busy_machine():
        choice = choose(board, study)
    _record(choice, study, result)
    emit(Event("note", result.details["collector_reason"]))
    result.details |= {"launcher": " ".join(launcher.arguments) or "none", "pinning": {}}
    try:
        meter = energy_instrument(board)
    except MissingTool as error:
        if board.plan.target.sensors:
            raise
        meter = Instrument()
        result.warnings.append(f"Energy is empty: {error}")

    def instruments(point: Point) -> list[Instrument]:
        given = board.plan.parameters(point)
        layout = launch.layout_of(given)
        launch.check_room(launcher, layout, board.name)
        unit = launch.pinning(launcher, layout)
        result.details["pinning"][str(layout)] = unit or "none"
        kilohertz = frequency.kilohertz_of(given["frequency"]) if "frequency" in given else 0
        runs = [timing(meter, layout, bool(unit), kilohertz, places=True)]
        if choice.collector:
            runs += [counting(choice.collector, g, layout, study.regions) for g in choice.groups]
        runs = [launch.launched(board, launcher, layout, run) for run in runs]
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
