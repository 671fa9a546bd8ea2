import math

import numpy as np
import pytest

from perfloom.analysis import verdicts


def judged(ratio, noise, pairs, threshold, trials=400):
    random = np.random.default_rng(1)
    # Heavy tails, as of a neighbour that now and then takes the core.
    logs = math.log(ratio) + noise * random.standard_t(3, (trials, pairs))
    return [verdicts.final(each.tolist(), threshold, 1) for each in logs]


def test_looking_after_every_pass_keeps_the_error_rate():
    found = judged(1, 0.05, 100, threshold=0)
    assert sum(each.verdict != "unclear" for each in found) <= 0.05 * len(found)
    assert sum(abs(each.centre) <= each.margin for each in found) >= 0.95 * len(found)


@pytest.mark.parametrize(("ratio", "verdict"), [(1.2, "worse"), (0.8, "better"), (1, "same")])
def test_a_sure_verdict_needs_few_pairs(ratio, verdict):
    found = judged(ratio, 0.01, 100, threshold=0.05, trials=50)
    assert {each.verdict for each in found} == {verdict}
    assert np.median([each.pairs for each in found]) <= 9


def test_one_pair_decides_nothing():
    assert verdicts.final([1.0], 0.05, 1).verdict == "unclear"
