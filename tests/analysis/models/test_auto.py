import numpy as np
import pytest

from perfloom.analysis.models.auto import Auto
from perfloom.analysis.models.fitting import Layout


def noisy_line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 2, (rows, 3))
    return x, (5 + 4 * x[:, 0]) * rng.normal(1, 0.02, rows)


@pytest.mark.parametrize("groups", [2, 3, 12, 48])
def test_a_held_out_prediction_does_not_depend_on_its_own_fold_s_responses(groups):
    x, y = noisy_line(48)
    labels = np.arange(48) % groups
    honest = Auto(families=["ridge"]).fit(x, y, labels)
    fold = honest.folds_ == 0
    spoilt = Auto(families=["ridge"]).fit(x, np.where(fold, 100 / y, y), labels)
    assert spoilt.held_out_["auto"][fold] == pytest.approx(honest.held_out_["auto"][fold])
    assert all(len(set(honest.folds_[labels == label])) == 1 for label in range(groups))


@pytest.mark.slow
def test_shuffled_skewed_responses_have_no_skill():
    # On these any low constant has a far smaller percentage error than the mean.
    verdicts = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, y = rng.uniform(1, 2, (25, 6)), rng.lognormal(0, 1.5, 25)
        verdicts.append(Auto(None, seed, ["ridge"]).fit(x, y).useful_["auto"])
    assert np.mean(verdicts) <= 0.05


def test_a_model_without_skill_predicts_the_mean():
    x, y = noisy_line(20)
    auto = Auto().fit(x[:, 1:], y)
    assert not auto.useful_["auto"]
    assert auto.predict(x[:2, 1:]) == pytest.approx(y.mean())


@pytest.mark.parametrize("rows", [12, 60])
@pytest.mark.slow
def test_intervals_cover_about_95_percent_of_new_rows(rows):
    covered = []
    for seed in range(10):
        auto = Auto(None, seed, ["ridge"]).fit(*noisy_line(rows, seed))
        x, y = noisy_line(200, seed + 100)
        covered.append(np.mean(auto.misses(y, auto.predict(x)) <= auto.width_))
    assert 0.92 < np.mean(covered) < 0.998


def test_a_response_that_crosses_zero_is_scored_against_its_mean_size():
    x, y = noisy_line(20)
    auto = Auto().fit(x, y - 11)
    assert auto.useful_["auto"] and auto.errors_["auto"] < auto.errors_["mean"] / 2


def test_a_constant_response_has_no_skill():
    assert not Auto().fit(noisy_line(8)[0], np.full(8, 0.3)).useful_["auto"]


def test_a_model_far_ahead_of_the_mean_on_few_groups_still_predicts():
    size = np.array([1.0, 1.2, 1.3, 1.5, 6.0])
    y = 3 * size**2 * np.array([1.1, 0.9, 1.1, 0.9, 1.0])
    auto = Auto(Layout(("size",), sizes=(0,)), families=["scaling"]).fit(size[:, None], y)
    assert auto.errors_["auto"] < auto.errors_["mean"] / 4
    assert auto.verdicts_["auto"] == "too_few_groups"
    assert auto.predict([[2.0], [4.0]]) == pytest.approx([12, 48], rel=0.2)
