import math

import numpy as np
import pandas as pd
import pytest

from perfloom.analysis import statistics
from perfloom.core import estimator


@pytest.mark.parametrize("n", [2, 3, 4, 5, 30])
def test_the_loop_and_the_analysis_give_one_ratio(n):
    datasets = np.random.default_rng(n).normal(0.1, 0.05, (2, n))
    table = pd.DataFrame({"point": 0, "dataset": np.repeat([0, 1], n), "value": datasets.ravel()})
    each = statistics.trimmed_means(table, ["point", "dataset"], paired=True).reset_index()
    (row,) = statistics.with_intervals(statistics.average(each, ["point"])).itertuples()
    ratio = estimator.ratio(datasets.tolist())
    assert (ratio.centre, ratio.centre + ratio.margin()) == pytest.approx((row.centre, row.high))


@pytest.mark.parametrize("n", [3, 4, 5, 10])
def test_one_stall_does_not_move_a_ratio_and_its_interval_holds(n):
    assert estimator.ratio([[0.1] * (n - 1) + [5]]).centre == pytest.approx(0.1)
    ratios = [estimator.ratio([logs]) for logs in np.random.default_rng(n).normal(size=(1500, n))]
    assert 0.925 <= np.mean([abs(each.centre) <= each.margin() for each in ratios]) <= 0.985


def test_one_pair_has_no_interval():
    assert estimator.ratio([[0.1]]).margin() == math.inf
