"""How points stand against each other, from their rows.

A comparison is of whole runs or, with `in_turns`, of turns. The two measure different things with
different noise, so no ranking holds both.
"""

import math
import statistics
from collections.abc import Iterable, Sequence

from perfloom.core import estimator
from perfloom.core.estimator import Ratio
from perfloom.core.records import TURN_METRICS, TURN_RATIO, Objective, Value
from perfloom.study.rows import Row, baseline_of, by_point, values


def took_turns(rows: Iterable[Row]) -> bool:
    return any(TURN_RATIO in sample.metrics for row in rows for sample in row.samples)


def ratio(
    own: Sequence[Row], reference: Sequence[Row], objective: Objective, in_turns: bool = False
) -> Ratio | None:
    """How much worse one point is than another. None if it failed, or has no such samples."""
    if any(row.status != "ok" for row in own):
        return None
    if not (in_turns and objective.metric in TURN_METRICS):
        theirs = values(reference, objective.metric)
        datasets = [
            [v / theirs[dataset][b] for b, v in blocks.items() if v * theirs[dataset].get(b, 0) > 0]
            for dataset, blocks in values(own, objective.metric).items()
        ]
    elif own[0].build.binary == reference[0].build.binary:
        datasets = [[1.0]]
    else:
        datasets = [list(each.values()) for each in values(own, TURN_RATIO).values()]
    if not datasets or not all(datasets):
        return None
    sign = -1 if objective.maximize else 1
    return estimator.ratio([[sign * math.log(each) for each in pairs] for pairs in datasets])


def costs(
    own: Sequence[Row], objectives: Sequence[Objective], baseline: Sequence[Row], in_turns: bool
) -> tuple[float, ...] | None:
    """A point's standing for the search, as ratios if there is a baseline. Lower is better."""
    if not baseline:
        return _levels(own, objectives)
    ratios = [each for goal in objectives if (each := ratio(own, baseline, goal, in_turns))]
    # Of two pairs the worse, or one stall of the baseline would make a leader of a slow point.
    found = tuple(math.exp(each.centre + each.error * (each.n == 2)) for each in ratios)
    if len(found) < len(objectives):
        return None
    loss = excess_loss(own, baseline, objectives[0], in_turns)
    # Behind the baseline, and the further the more it loses, which leads a search back.
    return (math.exp(loss), *found[1:]) if loss else found


def excess_loss(
    own: Sequence[Row], baseline: Sequence[Row], objective: Objective, in_turns: bool
) -> float:
    """The log ratio of the program that loses most, if that is beyond `max_loss`, and else 0."""
    if objective.max_loss is None:
        return 0
    parts = ([row for row in own if row.dataset == name] for name in {row.dataset for row in own})
    ratios = [ratio(part, baseline, objective, in_turns) for part in parts]
    worst = max([0, *(each.centre for each in ratios if each)])
    return worst if worst > objective.most_lost else 0


def complete(rows: Sequence[Row]) -> list[Row]:
    """Without the points that a fleet's race dropped before they had met all the programs."""
    everywhere = {row.dataset for row in baseline_of(rows)}
    whole = {p for p, own in by_point(rows).items() if everywhere <= {row.dataset for row in own}}
    return [row for row in rows if row.point in whole]


def guessed_cost(
    own: Sequence[Row], leader: Sequence[Row], objective: Objective, baseline: Sequence[Row]
) -> float | None:
    """Of a dropped point, were it as far behind the leader on all the programs as on those few."""
    alike = [row for row in leader if row.dataset in {each.dataset for each in own}]
    mine, few, whole = (ratio(each, baseline, objective) for each in (own, alike, leader))
    if not (mine and few and whole):
        return None
    guess = whole.centre + max(mine.centre - few.centre, 0)
    return math.exp(excess_loss(own, baseline, objective, False) or guess)


def _levels(own: Sequence[Row], objectives: Sequence[Objective]) -> tuple[float, ...] | None:
    result = []
    for objective in objectives:
        medians = [statistics.median(v.values()) for v in values(own, objective.metric).values()]
        if not medians or any(row.status != "ok" for row in own):
            return None
        mean = statistics.geometric_mean if min(medians) > 0 else statistics.fmean
        result.append(mean(medians) * (-1 if objective.maximize else 1))
    return tuple(result)


def ranking(
    rows: Sequence[Row], objectives: Sequence[Objective], in_turns: bool
) -> list[tuple[float, Row]]:
    """The points that have a cost on the first objective, each as one of its rows, best first."""
    baseline, points = baseline_of(rows), by_point(complete(rows)).values()
    scored = ((costs(own, objectives[:1], baseline, in_turns), own[0]) for own in points)
    return sorted(((cost[0], row) for cost, row in scored if cost), key=lambda pair: pair[0])


def leaders(
    rows: Sequence[Row], objectives: Sequence[Objective], per: Sequence[str]
) -> list[dict[str, Value]]:
    """The best point so far of each problem, with its score."""
    best: dict[str, dict[str, Value]] = {}
    has_baseline = bool(baseline_of(rows))
    for cost, row in ranking(rows, objectives, took_turns(rows)) if objectives else []:
        level = {objectives[0].metric: -cost if objectives[0].maximize else cost}
        score = {"apparent_gain": 1 / cost} if has_baseline else level
        problem = str([row.parameters[name] for name in per])
        best.setdefault(problem, {"point": row.point, **row.parameters, **score})
    return list(best.values())
