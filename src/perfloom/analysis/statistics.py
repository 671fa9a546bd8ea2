"""Robust estimates and 95% intervals, for many groups of samples at once.

scipy has these tests for one group at a time, which is too slow for a table of 10,000 points.
So the sums are grouped here, the distributions are scipy's, and the tests compare the two.
An estimate is a row of `centre`, `variance` (of the centre), `df` and `n`.
"""

import numpy as np
import pandas as pd
from scipy import special

from perfloom.core import estimator
from perfloom.core.estimator import ALPHA

# The fewest samples whose smallest and largest enclose the median 95% of the time.
FEWEST_FOR_RANKS = 6
# What the other points say of a point's noise counts for at most this many degrees of freedom.
MOST_BORROWED = 10.0
FEWEST_LENDERS = 4
# A point with this many samples knows its own noise.
SELF_RELIANT = 15


def _sorted_groups(
    samples: pd.DataFrame, keys: list[str]
) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray]:
    """The groups, their values in rising order one group after another, their starts and sizes."""
    groups = samples.groupby(keys, dropna=False)
    sizes = groups.size()
    values = samples["value"].to_numpy(float)
    n = sizes.to_numpy(int)
    return sizes.index, values[np.lexsort((values, groups.ngroup()))], np.cumsum(n) - n, n


def medians(samples: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """`median`, `low`, `high` and `n` of each group. One sample gives no interval."""
    index, values, start, n = _sorted_groups(samples, keys)
    median = (values[start + (n - 1) // 2] + values[start + n // 2]) / 2
    outside = np.zeros_like(n)
    for size in np.unique(n[n >= FEWEST_FOR_RANKS]):
        outside[n == size] = (special.bdtr(np.arange(size), size, 0.5) <= ALPHA / 2).sum() - 1
    low, high = values[start + outside], values[start + n - 1 - outside]

    # Too few samples for order statistics: Student's t, on logarithms where they exist.
    group = np.repeat(np.arange(len(n)), n)
    positive = values[start] > 0
    scaled = pd.Series(np.log(values, out=values.copy(), where=positive[group])).groupby(group)
    margin = special.stdtrit(n - 1.0, 1 - ALPHA / 2) * scaled.sem().to_numpy()
    ends = scaled.mean().to_numpy() + np.array([-margin, margin])
    ends[:, positive] = np.exp(np.clip(ends[:, positive], -700, 700))
    # A time that was once read as 0 is still never negative.
    ends[0] = np.where(values[start] == 0, ends[0].clip(min=0), ends[0])
    few = (n < FEWEST_FOR_RANKS) & ((low < high) | (n == 1))
    low, high = np.where(few, ends, [low, high])
    return pd.DataFrame({"median": median, "low": low, "high": high, "n": n}, index=index)


def trimmed_means(samples: pd.DataFrame, keys: list[str], paired: bool = False) -> pd.DataFrame:
    index, values, _, n = _sorted_groups(samples, keys)
    return pd.DataFrame(estimator.trimmed(values, n, paired), index=index)


def borrow_noise(estimates: pd.DataFrame) -> pd.DataFrame:
    """Pulls each variance towards the others', as far as they resemble one another.

    Three samples say little of a point's noise, and three that agree by luck would make any
    difference look certain. This is the moderated t of Smyth (2004), fitted by moments.
    """
    spread = estimates["variance"] * estimates["n"]
    informative = spread > 0
    if informative.sum() < FEWEST_LENDERS:
        return estimates
    half = estimates["df"][informative] / 2
    logs = np.log(spread[informative]) - special.digamma(half) + np.log(half)
    excess = logs.var() - special.polygamma(1, half).mean()
    grid = np.linspace(0.1, MOST_BORROWED, 100)
    weight = grid[np.abs(special.polygamma(1, grid / 2) - excess).argmin()]
    typical = np.exp(logs.mean() + special.digamma(weight / 2) - np.log(weight / 2))
    borrowed = weight * (estimates["n"] < SELF_RELIANT)
    df = estimates["df"] + borrowed
    return estimates.assign(
        variance=(borrowed * typical + estimates["df"] * spread) / df / estimates["n"], df=df
    )


def _summed(estimates: pd.DataFrame, group: np.ndarray) -> tuple[np.ndarray, ...]:
    variance, df = (estimates[name].to_numpy(float) for name in ("variance", "df"))
    return estimator.summed(variance, df, group)


def subtract(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The difference of independent estimates with the same rows, in the same order."""
    variance, df = _summed(pd.concat([first, second]), np.tile(np.arange(len(first)), 2))
    centre, n = first["centre"] - second["centre"], np.minimum(first["n"], second["n"])
    return pd.DataFrame({"centre": centre, "variance": variance, "df": df, "n": n})


def average(estimates: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean of independent estimates. Of log ratios, that is the geometric mean."""
    groups = estimates.groupby(keys)
    variance, df = _summed(estimates, groups.ngroup().to_numpy(int))
    centre, n = groups["centre"].mean(), groups["n"].min()
    return pd.DataFrame(
        {"centre": centre, "variance": variance / groups.size() ** 2, "df": df, "n": n}
    )


def with_intervals(estimates: pd.DataFrame, comparisons: int | pd.Series = 1) -> pd.DataFrame:
    """Adds `low` and `high`, widened so that `comparisons` intervals hold together."""
    margin = estimator.margin(estimates["variance"], estimates["df"], comparisons)
    return estimates.assign(low=estimates["centre"] - margin, high=estimates["centre"] + margin)


def differences(samples: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Estimates `reference` less `point`, for each of `pairs` and each dataset that both have.

    Samples of one block are subtracted from each other, which cancels drift. Points that share
    under two blocks are compared as independent samples, and `paired` is false.
    """
    keys = ["point", "reference", "dataset"]
    samples = samples[["point", "dataset", "block", "value"]]
    blocks = samples[samples["block"] != ""].groupby(["point", "dataset", "block"], as_index=False)
    blocked = blocks[["value"]].median()
    both = pairs.merge(blocked, on="point").merge(
        blocked.rename(columns={"point": "reference", "value": "other"}),
        on=["reference", "dataset", "block"],
    )
    paired = trimmed_means(both.assign(value=both["other"] - both["value"]), keys, paired=True)
    paired = borrow_noise(paired[paired["n"] > 1])
    if len(paired) == len(pairs) * samples["dataset"].nunique():
        return paired.assign(paired=True).reset_index()

    alone = borrow_noise(trimmed_means(samples, ["point", "dataset"])).reset_index()
    own = pairs.merge(alone, on="point")
    other = own[keys].merge(alone.rename(columns={"point": "reference"}), on=keys[1:])
    other = other.set_index(keys).drop(paired.index)
    unpaired = subtract(other, own.set_index(keys).reindex(other.index))
    return pd.concat([paired.assign(paired=True), unpaired.assign(paired=False)]).reset_index()
