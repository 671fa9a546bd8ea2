import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from perfloom.analysis.models.auto import FAMILIES, Auto
from perfloom.analysis.models.fitting import Layout, assign_folds, solve_penalised
from perfloom.analysis.models.learners import Gaussian
from perfloom.analysis.models.linear import Mummi, Physical, Ridge
from perfloom.analysis.models.scaling import Scaling

CHIP = ["loads", "branches", "Frequency", "Voltage (V)"]
CHIP_LAYOUT = Layout(tuple(CHIP), counters=(0, 1), frequency=2, voltage=3, power=True)


@pytest.mark.parametrize("family", [f for f in FAMILIES if f not in ("mean", "scaling")])
def test_each_family_is_a_scikit_learn_regressor(family, chip):
    model = clone(FAMILIES[family](CHIP_LAYOUT))
    folds = [(np.arange(9, 36), np.arange(9))]
    assert cross_val_score(model, chip[CHIP], chip["Power (W)"], cv=folds)[0] > 0.5


def test_auto_needs_no_layout():
    x = pd.DataFrame({"a": np.arange(1.0, 21)})
    auto = Auto(families=["ridge"]).fit(x, 3 + 2 * x["a"])
    assert auto.predict(pd.DataFrame({"a": [30.0]})) == pytest.approx(63, rel=1e-3)


def test_the_physical_model_finds_the_energy_of_an_event(chip):
    terms = dict(Physical(CHIP_LAYOUT).fit(chip[CHIP], chip["Power (W)"]).terms())
    assert terms["loads × V²"] == pytest.approx(1e-9, rel=0.02)
    assert abs(terms["branches × V²"]) < 2e-11


def test_the_physical_model_turns_counts_a_cycle_or_a_run_into_rates(chip):
    duration = np.random.default_rng(0).uniform(1, 9, len(chip))
    x = chip[CHIP].assign(duration=duration)
    layout = Layout(tuple(x), counters=(0, 1), frequency=2, voltage=3, duration=4, power=True)
    for factor, term in [(1 / chip["Frequency"], "× f"), (duration, "÷ duration")]:
        counted = x.assign(loads=x["loads"] * factor, branches=x["branches"] * factor)
        terms = dict(Physical(layout).fit(counted, chip["Power (W)"]).terms())
        assert terms[f"loads {term} × V²"] == pytest.approx(1e-9, rel=0.02)


@pytest.mark.parametrize(("power", "term", "exponent"), [(True, "f³", 3), (False, "1/f", -1)])
def test_mummi_keeps_the_correlated_counter_and_its_frequency_term(power, term, exponent):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(0, 1, (40, 2)), rng.choice([1.0, 1.1], 40)])
    layout = Layout(("stalls", "other", "f"), counters=(0, 1), frequency=2, power=power)
    model = Mummi(layout).fit(x, 5 * x[:, 0] + 2 * x[:, 2] ** exponent)
    assert dict(model.terms())[term] == pytest.approx(2)
    assert model.shares() == {"stalls": 1}


@pytest.mark.parametrize(
    "law",
    [
        lambda p, n: n**2 * (0.1 + 0.9 / p),
        lambda p, n: n / p + 3 * np.log2(p),
        lambda p, n: n**1.3 * p**-0.7,
        lambda p, n: 1 / (0.02 + 1 / p) + 0 * n,
    ],
    ids=["amdahl", "overhead", "power law", "throughput"],
)
def test_scaling_laws_extrapolate(law):
    x = np.array([(p, n) for p in (1, 2, 4, 8, 16) for n in (10, 20, 40)], dtype=float)
    model = Scaling(Layout(("ranks", "size"), workers=(0,), sizes=(1,))).fit(x, law(*x.T))
    assert model.predict([[128, 160]]) == pytest.approx(law(128, 160), rel=0.01)


def test_ridge_writes_the_equation_that_it_predicts_with():
    x = pd.DataFrame({"size": [1.0, 2, 4, 8, 16, 32, 64]})
    model = Ridge().fit(x, 3 * x["size"] ** 2)
    assert dict(model.terms()) == pytest.approx({"": np.log(3), "ln(size)": 2}, rel=1e-4)
    assert model.equation().startswith("exp(1.0986")


def test_the_gaussian_process_learns_which_feature_matters():
    x = np.random.default_rng(0).uniform(-3, 3, (80, 3))
    model = Gaussian().fit(x, np.sin(2 * x[:, 1]))
    assert model.stretch_[1] > 5 * model.stretch_[[0, 2]].max()
    assert model.predict([[0, 0.8, 0]]) == pytest.approx(np.sin(1.6), abs=0.05)


def test_more_columns_than_rows_give_the_same_fit_as_padding_with_nothing():
    rng = np.random.default_rng(0)
    a, b, folds = rng.normal(size=(12, 5)), rng.normal(size=12), assign_folds(np.arange(12), 4, 0)
    wide = solve_penalised(np.pad(a, [(0, 0), (0, 30)]), b, folds)
    assert wide[0][:5] == pytest.approx(solve_penalised(a, b, folds)[0])


def test_an_event_that_few_workloads_hardly_have_is_given_no_vast_energy(chip):
    # It happens to follow what the loads leave unexplained, until a workload has plenty of it.
    rng = np.random.default_rng(1)
    own = np.repeat(rng.uniform(0, 1, 12), 3)
    hint = own + np.repeat(rng.uniform(0, 1, 12), 3)
    x = chip[CHIP].assign(branches=1e-6 * hint * chip["Frequency"])
    model = Physical(CHIP_LAYOUT).fit(x, chip["Power (W)"] * (1 + 0.1 * own))
    busy = x.assign(branches=1e-3 * chip["Frequency"])
    assert model.predict(busy) == pytest.approx(chip["Power (W)"], rel=0.15)


def test_a_counter_with_a_unit_of_its_own_is_not_taken_for_a_rare_event(chip):
    x = chip[CHIP].assign(loads=chip["loads"] * 1e-9)
    model = Physical(CHIP_LAYOUT).fit(x, chip["Power (W)"])
    assert model.predict(x) == pytest.approx(chip["Power (W)"], rel=0.02)


def test_counters_of_one_core_are_multiplied_by_the_cores(chip):
    x = pd.concat([chip[CHIP].assign(cores=n) for n in (1, 2, 4)])
    power = 0.2 * x["Voltage (V)"] + 1e-9 * x["cores"] * x["loads"] * x["Voltage (V)"] ** 2
    layout = Layout(tuple(x), counters=(0, 1), workers=(4,), frequency=2, voltage=3, power=True)
    few = x["cores"] < 4
    model = Physical(layout).fit(x[few], power[few])
    assert model.predict(x[~few]) == pytest.approx(power[~few], rel=0.01)
