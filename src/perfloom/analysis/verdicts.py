"""Whether a variant is worse than its reference, by a rule that may be asked after every pass.

Each look at the samples is another chance of a false alarm. So half of the 5% is shared among the
early looks, and the other half is kept for the end (Bonferroni's inequality).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from perfloom.core import estimator
from perfloom.core.answers import Change

# After so many pairs a sure verdict ends the comparison.
LOOKS = (6, 9, 13, 19, 28, 42, 63, 94, 141, 211, 316, 474, 711, 1066)
MOST_PASSES = 1600


class Judged(NamedTuple):
    # The logarithm of the variant's cost over the reference's, and half of its interval.
    centre: float
    margin: float
    pairs: int
    verdict: Change


def verdict_of(low: float, high: float, threshold: float) -> Change:
    """From the interval of a log cost ratio. `threshold` is a fraction."""
    limit = math.log1p(threshold)
    if low > limit:
        return "worse"
    if high < -limit:
        return "better"
    return "same" if -limit <= low and high <= limit else "unclear"


def early(logs: Sequence[float], threshold: float, comparisons: int) -> Judged | None:
    """The first look that was sure. `logs` are the pairs' log ratios, in the order taken."""
    looks = (
        _judge(logs[:n], threshold, 2 * len(LOOKS) * comparisons) for n in LOOKS if n <= len(logs)
    )
    return next((each for each in looks if each.verdict != "unclear"), None)


def final(logs: Sequence[float], threshold: float, comparisons: int) -> Judged:
    return early(logs, threshold, comparisons) or _judge(logs, threshold, 2 * comparisons)


def exact(log: float, threshold: float) -> Judged:
    return Judged(log, 0, 1, verdict_of(log, log, threshold))


def _judge(logs: Sequence[float], threshold: float, widening: int) -> Judged:
    found = estimator.ratio([logs])
    centre, margin = found.centre, found.margin(widening)
    return Judged(centre, margin, found.n, verdict_of(centre - margin, centre + margin, threshold))
