"""Measures a round of a flags study, and drops each point once it cannot beat the leader."""

import math
import statistics
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Objective
from perfloom.study import rows, standings, turn_taking
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Race, Trials, no_race

MOST_PAIRS = 4
# Of one pair's log ratio, until the study's own points tell.
_ASSUMED_NOISE = 0.02


def against_leader(
    objectives: Sequence[Objective], earlier: list[Row], in_turns: bool, fewest: int
) -> Race:
    """A point is hopeless if, two standard errors in its favour, it is still behind the leader.

    With several objectives it may yet be on the front, so none is.
    """

    def hopeless(new: list[Row]) -> set[str]:
        measured = [*earlier, *new]
        baseline, racing = rows.baseline_of(measured), {row.point for row in new}
        by_point = rows.by_point(measured)
        ratios = {
            point: ratio
            for point, own in by_point.items()
            if (ratio := standings.ratio(own, baseline, objectives[0], in_turns))
        }
        spreads = [each.error * math.sqrt(each.n) for each in ratios.values() if each.error]
        noise = statistics.median(spreads) if len(spreads) > 1 else _ASSUMED_NOISE
        leading = (
            each
            for point, each in ratios.items()
            if not standings.excess_loss(by_point[point], baseline, objectives[0], in_turns)
        )
        bar = min([0, *(each.centre + noise / math.sqrt(each.n) for each in leading)])
        return {
            point
            for point, each in ratios.items()
            if point in racing and each.n >= fewest and len(objectives) == 1
            # A point whose own runs stalled is known less well than the others.
            if each.centre - 2 * max(noise / math.sqrt(each.n), each.error) > bar
        }

    return hopeless


def race(
    trials: Trials,
    study: FlagsStudy,
    proposals: list[Proposal],
    history: list[Row],
    tell: Callable[[list[Row]], None],
) -> list[Row]:
    """`proposals` start with the baseline. `tell` gets the round's rows after each pass."""
    baselines, fixed, objectives = trials.establish(proposals[0]), study.samples, study.objectives
    in_turns = bool(history) and _takes_turns(trials, study, history)
    schedule = trials.schedule(f"measuring round {proposals[0].round}", fixed or 3)
    stop = no_race if fixed else against_leader(objectives, history, False, 2)
    if len(objectives) > 1 and not fixed:
        schedule = replace(schedule, objectives=objectives)
    elif in_turns and not fixed:
        # Turns will rank them. A whole run only has to show that they may take some.
        schedule, stop = replace(schedule, warm_up=False), turn_taking.fit_for_turns

    def after_whole_pass(new: list[Row]) -> Collection[str]:
        tell(new)
        return stop(new)

    taken = trials.run(proposals, schedule, baselines, after_whole_pass)
    has_levers = not history and any(each.role == "lever" for each in proposals)
    if in_turns or (has_levers and _takes_turns(trials, study, taken)):
        searched, pairs = history + taken, MOST_PAIRS if len(objectives) == 1 else 2
        # A lever is worth a second pair: a first run can be slow, as with huge pages in a guest.
        fewest = 2 if any(each.role == "lever" for each in proposals) else 1
        hopeless = against_leader(objectives, searched, True, fewest)
        tell(taken := taken + turn_taking.rank(trials, searched, pairs, hopeless))
    return taken


def _takes_turns(trials: Trials, study: FlagsStudy, history: list[Row]) -> bool:
    obstacle = "" if study.turns else "`turns` is false"
    if not (obstacle or standings.took_turns(history)):
        obstacle = turn_taking.obstacle(trials, history)
    trials.notes.details["turns"] = f"not taken, as {obstacle}" if obstacle else "taken"
    return not obstacle
