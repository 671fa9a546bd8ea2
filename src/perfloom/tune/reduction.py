"""Shrinks a flags study's finalists and failures, by building and measuring parts of them."""

import math
from collections.abc import Sequence
from itertools import repeat

from perfloom.config.studies import FlagsStudy
from perfloom.core.estimator import Ratio
from perfloom.core.records import EXACT_METRICS, TURN_METRICS, Objective
from perfloom.search.flags.space import MAX_CHANGES
from perfloom.search.flags.words import LEVEL, knob, split_flags, with_one_level
from perfloom.search.reduce import Flags, reduce_failure, reduce_gain, trim, without
from perfloom.study import rows, standings, turn_taking
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.trials import Trials
from perfloom.tune.mixes import FLAG_TOLL

PASSES = 6
# Puts no-ops before each function, where they never run. That moves all code, and changes none.
OTHER_LAYOUT = "-fpatchable-function-entry=16,16"
# What all the dropped flags together may cost, as log ratios: always, of a size and of a timing,
# and of a timing that noise cannot tell from no loss, as a share of the finalist's gain.
EXACT_LOSS = 0.0005
NOISY_LOSS = 0.005
SHARE_OF_GAIN = 0.1


def words_of(proposal: Proposal) -> Flags:
    return tuple(split_flags(str(proposal.parameters["flags"])))


def fixed_words(study: FlagsStudy) -> list[str]:
    """The user asked for these, so they are never dropped."""
    return list(split_flags(" ".join([study.baseline, *study.space.pin])))


def spelled(part: Flags, whole: Flags, fixed: Sequence[str]) -> str:
    """A part of a set that has lost the set's -O level gets that of the fixed flags back."""
    levels = [[flag for flag in each if knob(flag) == LEVEL] for each in (part, whole, fixed)]
    return with_one_level(" ".join([*(levels[2] if levels[1] and not levels[0] else []), *part]))


def _proposals(sets: Sequence[Flags]) -> list[Proposal]:
    return [flag_set(" ".join(flags), "reduced") for flags in sets]


def most_flags(study: FlagsStudy) -> int:
    """In an answer, beside the fixed ones. The flags of one `add` entry belong together."""
    return max([MAX_CHANGES, *(len(split_flags(entry)) for entry in study.space.add)])


def is_too_long(point: Proposal, fixed: Sequence[str], most: int) -> bool:
    return point.role in ("proposed", "learned") and len({*words_of(point)} - {*fixed}) > most


def trim_leader(
    trials: Trials, leader: Proposal, baseline: Proposal, fixed: list[str], most: int
) -> tuple[float, Proposal]:
    """The best part of a long set that is short enough for an answer, and its exact cost."""
    objectives, whole = trials.workspace.plan.objectives, words_of(leader)

    def variant(flags: Flags) -> Proposal:
        return leader.with_flags(spelled(flags, whole, fixed), "reduced")

    def costs(sets: list[Flags]) -> list[float]:
        proposals = [variant(flags) for flags in sets]
        measured = rows.by_point(trials.run_afresh([baseline, *proposals], "trimming", 1))
        base = measured[baseline.point]
        each = (standings.costs(measured[p.point], objectives, base, False) for p in proposals)
        return [cost[0] if cost else math.inf for cost in each]

    flags = trim(whole, fixed, most, costs)
    return costs([flags])[0], variant(flags)


def shrink_finalist(
    trials: Trials,
    finalist: Proposal,
    fixed: list[str],
    cost: float,
    in_turns: bool,
    is_strict: bool,
) -> list[Proposal]:
    """The fewest flags that keep the gain, and then the finalist itself if it may be better.

    The search chose it in part for where its code happened to fall. So timings are compared with
    all code moved, where only the flags that really help still do. If it `is_strict`, each flag
    must also gain more than that move changes the finalist's time.
    """
    objectives, whole = trials.workspace.plan.objectives, words_of(finalist)
    moved = [OTHER_LAYOUT] * (
        objectives[0].metric in TURN_METRICS and bool(set(whole) - set(fixed))
    )

    def variants(sets: Sequence[Flags]) -> list[Proposal]:
        return [
            finalist.with_flags(spelled((*flags, *moved), whole, fixed), "reduced")
            for flags in sets
        ]

    if moved:
        # With the first trials, as builds run side by side.
        first_trials = [without(whole, [flag]) for flag in whole if flag not in fixed]
        moved = [] if trials.workspace.build(variants([whole, *first_trials]))[0].error else moved
    (original,) = variants([whole])
    # By binary, the most that may have been lost.
    at_risk: dict[str, float] = {}

    layout = _moved_by(trials, finalist, original, in_turns) if moved and is_strict else 0

    def losses(current: Flags, sets: list[Flags]) -> list[float | None]:
        proposals = variants(sets)
        first, own, *builds = trials.workspace.build([original, *variants([current]), *proposals])
        free = {first.binary, own.binary}
        others = [p for p, build in zip(proposals, builds, strict=True) if build.binary not in free]
        # Always against the whole set, or small losses would add up unseen.
        taken = turn_taking.compare(trials, original, others, "reducing", PASSES, in_turns)
        measured = rows.by_point(taken)
        found: list[float | None] = []
        for flags, proposal, build in zip(sets, proposals, builds, strict=True):
            if build.binary in free:
                # Below any measured loss, so that flags which do nothing are the first to go.
                found.append(-math.inf)
                continue
            pair = measured[proposal.point], measured[original.point]
            each = [
                standings.ratio(*pair, goal, standings.took_turns(taken)) for goal in objectives
            ]
            is_luck = each[0] and each[0].centre < layout * (len(whole) - len(flags)) and layout
            small = [*map(_is_small, each, objectives, repeat(cost))]
            lead = each[0] if (is_luck or small[0]) and all(small[1:]) else None
            found.append(lead.centre if lead else None)
            at_risk[build.binary] = lead.centre + 2 * lead.error if lead else math.inf
        return found

    flags = reduce_gain(whole, fixed, losses)
    may_lose = at_risk.get(trials.workspace.build(variants([flags]))[0].binary, 0) > NOISY_LOSS
    reduced = finalist.with_flags(spelled(flags, whole, fixed), "reduced")
    return [reduced, finalist] if may_lose and not layout else [reduced]


def _moved_by(trials: Trials, finalist: Proposal, moved: Proposal, in_turns: bool) -> float:
    """The log ratio by which layout alone changes its time, but at least a flag's toll."""
    taken = turn_taking.compare(trials, finalist, [moved], "moving the code", PASSES, in_turns)
    own, lead = rows.by_point(taken), trials.workspace.plan.objectives[0]
    ratio = standings.ratio(
        own[moved.point], own[finalist.point], lead, standings.took_turns(taken)
    )
    return max(FLAG_TOLL, abs(ratio.centre) - ratio.error if ratio else 0)


def _is_small(loss: Ratio | None, objective: Objective, cost: float) -> bool:
    if loss is None:
        return False
    unseen = min(2 * loss.error, -SHARE_OF_GAIN * math.log(cost))
    exact = objective.metric in EXACT_METRICS
    return loss.centre <= (EXACT_LOSS if exact else max(NOISY_LOSS, unseen))


def shrink_failure(trials: Trials, study: FlagsStudy, failed: Row) -> list[Row]:
    """The rows of the smallest part of a flag set that fails in the same way."""

    def attempt(sets: list[Flags]) -> list[list[Row]]:
        proposals = _proposals(sets)
        measured = rows.by_point(trials.run_afresh(proposals, "reducing a failure", 1))
        return [measured[proposal.point] for proposal in proposals]

    def fails(sets: list[Flags]) -> list[bool]:
        if failed.status == "build_failed":
            # A flag that lost its partner fails too, but with another message.
            builds = trials.workspace.build(_proposals(sets))
            return [
                _is_crash(build.error) == _is_crash(failed.reason) and bool(build.error)
                for build in builds
            ]
        return [any(row.status == failed.status for row in own) for own in attempt(sets)]

    (smallest,) = attempt([reduce_failure(words_of(failed), fixed_words(study), fails)])
    return [row.model_copy(update={"role": "failure"}) for row in smallest if row.status != "ok"]


def _is_crash(error: str | None) -> bool:
    signs = ("internal compiler error", "PLEASE submit a bug report", "failed with exit code 139")
    return any(sign in (error or "") for sign in signs)
