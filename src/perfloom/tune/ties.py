"""Settles on the training inputs a lever that gains nothing on the measured ones.

What an allocator gains depends on how much an input allocates. No profile favours it, so the
training inputs judge it as fairly as any.
"""

import math
from dataclasses import replace

from perfloom.core.details import Tie
from perfloom.core.estimator import Ratio
from perfloom.core.records import Value
from perfloom.study import rows, standings, turn_taking
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials

PASSES = 24
# As log ratios: the most that it may seem to lose where it ties, and the least that it must gain.
MOST_LOST, LEAST_GAINED = 0.01, 0.01


def settled(trials: Trials, finalist: Proposal, searched: list[Row]) -> tuple[Proposal, Tie] | None:
    """The finalist with that lever, if it is the better for it."""
    workspace, plan = trials.workspace, trials.workspace.plan
    names = [name for name in plan.training or [] if name not in plan.datasets]
    if not (names and (added := _left_out(trials, finalist, searched))):
        return None
    rival = Proposal(parameters=finalist.parameters | added, role=finalist.role)
    training = replace(trials, datasets=workspace.inputs(names))
    training.establish(rows.baseline_of(searched)[0])

    def cost(on: Trials) -> Ratio | None:
        in_turns = standings.took_turns(searched)
        taken = turn_taking.compare(on, finalist, [rival], "settling a tie", PASSES, in_turns)
        own, in_turns = rows.by_point(taken), standings.took_turns(taken)
        return standings.ratio(own[rival.point], own[finalist.point], plan.objectives[0], in_turns)

    if not (there := cost(training)) or -there.centre < max(LEAST_GAINED, 2 * there.error):
        return None
    if not (here := cost(trials)) or here.centre > MOST_LOST:
        return None
    (lever,) = map(str, added.values())
    return rival, Tie(point=rival.point, lever=lever, gain=math.exp(-there.centre))


def _left_out(trials: Trials, finalist: Proposal, searched: list[Row]) -> dict[str, Value]:
    """Such a lever that the finalist lacks, as the best recipe that has it sets it."""
    workspace, in_turns = trials.workspace, standings.took_turns(searched)
    ranked = [row for _, row in standings.ranking(searched, workspace.plan.objectives, in_turns)]
    for lever in workspace.levers:
        if lever.name not in finalist.levers and lever.is_uneven(workspace.signs):
            for added in (
                {lever.name: r.levers[lever.name]} for r in ranked if lever.name in r.levers
            ):
                others = (each for each in workspace.levers if each.name in finalist.levers)
                if all(each.suits(finalist.parameters | added) for each in others):
                    return added
    return {}
