"""Takes a flags study's confirming samples: as many as the noise or the budget calls for."""

import math
from collections.abc import Callable, Sequence

from perfloom.core.answers import Finalist
from perfloom.core.records import EXACT_METRICS, Phase
from perfloom.study import rows, standings
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials

# The passes after which the intervals are looked at. Each look gets an equal share of the error
# rate, so the intervals hold whichever look ends the confirmation, and for whatever reason.
LOOKS = (12, 24, 48, 96, 192, 384)
# Passes are not doubled beyond this many seconds of runs.
MOST_SECONDS = 600
# As log ratios: an interval is narrow enough at this share of the gain or at FINEST, and a gain
# that is FUTILE standard errors below WORTHWHILE is not waited for.
SHARE_OF_GAIN = 0.5
FINEST = 0.005
WORTHWHILE, FUTILE = 0.01, 1.5
# With time to spare, a narrower one is worth having. A wider one would leave a gain possible.
SHARE_ON_A_BUDGET, WIDEST_IF_FUTILE = 0.15, 0.04
# The luck of code layout alone can give this much.
LEAST_ON_A_BUDGET = 0.02
# Sharing a core can misjudge two builds by this much.
LEAST_IN_TURNS = 0.015
# A budget gives one look, at its end. It is as strict as this many, to keep false winners under 1%.
LOOKS_ON_A_BUDGET = 3
# Fewer passes give no useful interval, and more are not worth their time.
FEWEST_PASSES, MOST_PASSES = 8, 1000
HELD_OUT = "on the held-out inputs"


def until_precise(trials: Trials, points: Sequence[Proposal]) -> list[Row]:
    """`points` start with the baseline."""
    lead, looks = trials.workspace.plan.objectives[0], list(LOOKS)
    trials.notes.details["looks"] = len(LOOKS)
    comparisons = (len(points) - 1) * len(LOOKS)

    def settled(taken: list[Row]) -> set[str]:
        confirming = [row for row in taken if row.phase == "confirm"]
        baseline, everyone = rows.baseline_of(confirming), {row.point for row in taken}
        if len(baseline[0].samples) < looks[0]:
            return set()
        looks.pop(0)
        rivals = rows.by_point(row for row in confirming if row.role != "baseline").values()
        ratios = [each for own in rivals if (each := standings.ratio(own, baseline, lead))]
        if not ratios or lead.metric in EXACT_METRICS:
            return everyone
        best = min(ratios, key=lambda each: each.centre)
        is_narrow = best.margin(comparisons) <= max(FINEST, -SHARE_OF_GAIN * best.centre)
        # Giving up makes no false winner, so it needs no correction for the looks.
        is_futile = all(each.centre - FUTILE * each.error > -WORTHWHILE for each in ratios)
        seconds = sum(sample.seconds for row in taken for sample in row.samples)
        is_over = not looks or 2 * seconds > MOST_SECONDS
        return everyone if is_narrow or is_futile or is_over else set()

    return trials.run_afresh(points, "confirming", LOOKS[-1], "confirm", settled)


def until(
    trials: Trials,
    points: Sequence[Proposal],
    seconds: float,
    phase: Phase,
    is_lost: Callable[[list[Row]], bool],
    least: float = 0,
) -> list[Row]:
    """Passes until more would tell nothing new, or the next would not end within these seconds.

    A gain that is a standard error below `least` is not waited for.
    """
    clock, passes = trials.workspace.clock, 0
    began = clock()

    def late(taken: list[Row]) -> set[str]:
        nonlocal passes
        passes += 1
        is_late = passes >= FEWEST_PASSES and (clock() - began) * (1 + 1 / passes) > seconds
        is_over = (
            is_late or is_lost(taken) or (passes in LOOKS[1:] and _is_plain(trials, taken, least))
        )
        return {row.point for row in taken} if is_over else set()

    if phase == "hold_out":
        return trials.run_afresh(points, HELD_OUT, MOST_PASSES, phase, late)
    trials.notes.details["looks"] = LOOKS_ON_A_BUDGET
    return trials.run_afresh(points, "confirming", MOST_PASSES, phase, late)


def _is_plain(trials: Trials, taken: list[Row], least: float) -> bool:
    """None of these reasons to stop favours a lucky gain, so the looks cost no error rate."""
    baseline, lead = rows.baseline_of(taken), trials.workspace.plan.objectives[0]
    rivals = rows.by_point(row for row in taken if row.role != "baseline").values()
    for own in rivals:
        if not (ratio := standings.ratio(own, baseline, lead)):
            continue
        margin = ratio.margin(LOOKS_ON_A_BUDGET)
        is_futile = least and ratio.centre - ratio.error > -least and margin < WIDEST_IF_FUTILE
        is_narrow = margin <= max(WORTHWHILE, -SHARE_ON_A_BUDGET * ratio.centre)
        if not (is_narrow or is_futile):
            return False
    return True


def passes_to_settle(finalist: Finalist) -> int:
    """For an interval that reaches half of the way from its estimate to 1, or shows no gain."""
    assert finalist.gain and finalist.gain_high
    wanted = SHARE_OF_GAIN * max(math.log(finalist.gain), 2 * WORTHWHILE)
    # An interval narrows with the root of the passes.
    times = (math.log(finalist.gain_high / finalist.gain) / wanted) ** 2
    return math.ceil(finalist.samples * max(times, 2))
