"""Takes a flags study's confirming samples: as many as the machine's noise calls for."""

import math
from collections.abc import Sequence

from perfloom.records import EXACT_METRICS, Objective
from perfloom.study import rows, standings
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials

FEWEST_PASSES = 30
MOST_PASSES = 480
# Passes are not doubled beyond this many seconds of the program's time.
MOST_SECONDS = 600
# The aim for an interval's half-width, as log ratios: a share of the gain, but no finer than this.
SHARE_OF_GAIN = 0.4
FINEST = 0.005


def until_precise(trials: Trials, points: Sequence[Proposal], cost: float) -> list[Row]:
    """Doubles the passes until the intervals could show the `cost` that the search promised.

    Only their width decides, never where they lie, so looking again adds no false gains.
    """
    lead, promised = trials.bench.plan.objectives[0], -math.log(cost)
    passes = FEWEST_PASSES
    # A `time` that the program reports may be in any unit, and of any part of the run.
    clock = "cpu_time" if "time" in trials.bench.plan.program.metrics else "time"
    while True:
        taken = trials.run_afresh(points, "confirming", passes, "confirm")
        seconds = sum(sample.metrics.get(clock, 0) for row in taken for sample in row.samples)
        passes *= 2
        if (
            lead.metric in EXACT_METRICS
            or not trials.is_noisy
            or promised <= FINEST
            or passes > MOST_PASSES
            or 2 * seconds > MOST_SECONDS
            or _half_width(taken, lead) <= max(FINEST, SHARE_OF_GAIN * promised)
        ):
            return taken


def _half_width(taken: list[Row], lead: Objective) -> float:
    """Of the widest interval among the finalists that still work."""
    confirming = [row for row in taken if row.phase == "confirm"]
    baseline = rows.baseline_of(confirming)
    rivals = rows.by_point(row for row in confirming if row.role != "baseline").values()
    ratios = [each for own in rivals if (each := standings.ratio(own, baseline, lead))]
    return max((each.margin(len(ratios)) for each in ratios if each.n > 1), default=0.0)
