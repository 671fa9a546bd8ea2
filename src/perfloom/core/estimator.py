"""The one estimator: paired samples in, a ratio with an interval out.

It works on logarithms, and on many groups at once. The loop and the analysis both call it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ALPHA = 0.05
TRIM = 0.2
# A point that is worse than another by this factor needs no interval to show it.
FAR_BEHIND = 10
# How much more the median of three normal samples varies than their mean. Of four, it is less.
MEDIAN_VARIANCE = 1.35

# `centre`, `variance` (of the centre), `df` and `n`, each with a value for every group.
Estimates = dict[str, np.ndarray]


def trimmed(values: np.ndarray, n: np.ndarray, paired: bool) -> Estimates:
    """Each group's mean without its outer fifths, with Yuen's variance.

    `values` holds the groups one after another, each in rising order, and `n` their sizes.
    """
    start, group = np.cumsum(n) - n, np.repeat(np.arange(len(n)), n)
    cut = (TRIM * n).astype(int)
    kept = n - 2 * cut
    least, most = values[start + cut], values[start + n - 1 - cut]
    winsorised = np.clip(values, least[group], most[group]) - least[group]
    total = np.bincount(group, winsorised, len(n))
    squares = np.bincount(group, (winsorised - (total / n)[group]) ** 2, len(n))
    centre = least + (total - cut * (most - least)) / kept
    variance = squares / np.where(kept > 1, kept * (kept - 1), np.nan)
    if paired:
        # A fifth of three or four pairs is none, and one stall would decide a point's rank.
        few = (n > 2) & (cut == 0)
        centre = np.where(few, (values[start + (n - 1) // 2] + values[start + n // 2]) / 2, centre)
        variance = np.where(few, variance * MEDIAN_VARIANCE, variance)
    return {"centre": centre, "variance": variance, "df": kept - 1.0, "n": n}


def summed(variance: np.ndarray, df: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, ...]:
    """The variance of each group's sum of independent estimates, and Welch's degrees of freedom."""
    total = np.bincount(group, variance)
    with np.errstate(invalid="ignore", divide="ignore"):
        return total, np.nan_to_num(total**2 / np.bincount(group, variance**2 / df), nan=1.0)


def margin(variance: Any, df: Any, comparisons: Any = 1) -> Any:
    """Half an interval, widened so that `comparisons` of them hold together."""
    # Slow to load, and most jobs only rank.
    from scipy.special import stdtrit

    return stdtrit(df, 1 - ALPHA / 2 / np.maximum(comparisons, 1)) * np.sqrt(variance)


@dataclass(frozen=True)
class Ratio:
    """The logarithm of one point's cost over another's. One pair gives no variance."""

    centre: float
    variance: float
    df: float
    n: int

    @property
    def error(self) -> float:
        return math.sqrt(self.variance) if self.n > 1 else 0.0

    def margin(self, comparisons: float = 1) -> float:
        return float(margin(self.variance, self.df, comparisons)) if self.n > 1 else math.inf


def ratio(datasets: Sequence[Sequence[float]]) -> Ratio:
    """From each dataset's log ratios, their geometric mean."""
    n = np.array([len(each) for each in datasets])
    each = trimmed(np.concatenate([sorted(logs) for logs in datasets]), n, paired=True)
    (variance,), (df,) = summed(each["variance"], each["df"], np.zeros(len(n), int))
    return Ratio(float(each["centre"].mean()), variance / len(n) ** 2, df, int(n.min()))
