"""Shrinks a flags study's finalists and failures, by building and measuring parts of them."""

import math
import statistics
from collections.abc import Sequence

from perfloom.config.studies import FlagsStudy
from perfloom.records import EXACT_METRICS, Objective
from perfloom.search.flags.words import split_flags
from perfloom.search.reduce import Flags, reduce_failure, reduce_gain
from perfloom.stages import rows, turns
from perfloom.stages.rows import Proposal, Row, flag_set
from perfloom.stages.trials import Trials, build_points

PASSES = 8
# What dropping flags may cost, as log ratios: always, of a size and of a timing, and of a timing
# that noise cannot tell from no loss, as a share of the finalist's gain.
EXACT_LOSS = 0.0005
NOISY_LOSS = 0.005
SHARE_OF_GAIN = 0.1


def words_of(proposal: Proposal) -> Flags:
    return tuple(split_flags(str(proposal.parameters["flags"])))


def fixed_words(study: FlagsStudy) -> list[str]:
    """The user asked for these, so they are never dropped."""
    return list(split_flags(" ".join([study.baseline, *study.space.pin])))


def _proposals(sets: Sequence[Flags]) -> list[Proposal]:
    return [flag_set(" ".join(flags), "reduced") for flags in sets]


def shrink_finalist(trials: Trials, study: FlagsStudy, finalist: Proposal, cost: float) -> Flags:
    objectives = trials.bench.plan.objectives

    def losses(current: Flags, sets: list[Flags]) -> list[float | None]:
        reference, *proposals = _proposals([current, *sets])
        own, *builds = build_points(trials.bench, [reference, *proposals])
        others = [
            p for p, build in zip(proposals, builds, strict=True) if build.binary != own.binary
        ]
        if not others:
            return [0.0] * len(sets)
        measured = rows.by_point(turns.compare(trials, reference, others, "reducing", PASSES))
        return [
            # Below any measured loss, so that flags which do nothing are the first to go.
            -math.inf
            if build.binary == own.binary
            else _loss(measured[proposal.point], measured[reference.point], objectives, cost)
            for proposal, build in zip(proposals, builds, strict=True)
        ]

    return reduce_gain(words_of(finalist), fixed_words(study), losses)


def _loss(
    own: list[Row], reference: list[Row], objectives: Sequence[Objective], cost: float
) -> float | None:
    """What a point loses on the first objective, or None if it loses too much on any."""
    if rows.costs(own, objectives, reference) is None:
        return None
    losses = []
    for objective in objectives:
        datasets = rows.log_ratios(own, reference, objective)
        losses.append(statistics.fmean(map(statistics.median, datasets)))
        allowed = EXACT_LOSS
        if objective.metric not in EXACT_METRICS:
            error = math.hypot(*map(_standard_error, datasets)) / len(datasets)
            allowed = max(NOISY_LOSS, min(2 * error, -SHARE_OF_GAIN * math.log(cost)))
        if losses[-1] > allowed:
            return None
    return losses[0]


def _standard_error(ratios: list[float]) -> float:
    """Of their median, from their median deviation, as for a normal distribution."""
    centre = statistics.median(ratios)
    deviation = statistics.median(abs(ratio - centre) for ratio in ratios)
    return 1.253 * 1.483 * deviation / math.sqrt(len(ratios))


def shrink_failure(trials: Trials, study: FlagsStudy, failed: Row) -> list[Row]:
    """The rows of the smallest part of a flag set that fails in the same way."""

    def attempt(sets: list[Flags]) -> list[list[Row]]:
        proposals = _proposals(sets)
        measured = rows.by_point(trials.run_afresh(proposals, "reducing a failure", 1))
        return [measured[proposal.point] for proposal in proposals]

    def fails(sets: list[Flags]) -> list[bool]:
        if failed.status == "build_failed":
            # A flag that lost its partner fails too, but with another message.
            builds = build_points(trials.bench, _proposals(sets))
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
