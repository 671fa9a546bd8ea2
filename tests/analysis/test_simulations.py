"""The promises of the method, on many seeded studies with 3% noise, 30% drift and 5% outliers.

`pytest -s` prints the figures.
"""

import numpy as np
import pytest

from perfloom.analysis import gains
from perfloom.analysis.costs import costs_of
from perfloom.analysis.flags import beats_noise
from perfloom.analysis.ranking import best_by_group

from .studies import TIME, flags_study, passes, study

# Each judges thousands of trials.
pytestmark = pytest.mark.slow

TRIALS = 2000


def confirmations(truth, seed):
    """The shares of trials that say `better`, and whose leader's interval holds its true gain.

    Each trial is a dataset of one study, so that all are judged at once.
    """
    times = {point: 1 / gain for point, gain in truth.items()} | {"base": 1, "copy": 1}
    samples = passes(np.random.default_rng(seed), times, 20 * TRIALS, drift=0)
    trial, moment = np.divmod(np.arange(len(samples)), 20 * len(times))
    samples = samples.assign(dataset=trial.astype(str))
    samples["value"] *= 1 + 0.3 * moment / moment.max()

    each = gains.by_dataset(costs_of(flags_study({}, samples), TIME), "base")
    each = each.set_index(["point", "dataset"])
    noise = gains.as_gains(each.loc["copy"])[gains.GAIN]
    finalists = gains.as_gains(each.drop("copy"), len(truth)).reset_index()
    finalists = finalists.join(
        noise.rename(columns=lambda c: c.replace("gain", "noise")), "dataset"
    )
    leaders = finalists.loc[finalists.groupby("dataset")["gain"].idxmax()]
    better = beats_noise(finalists).groupby(finalists["dataset"]).any().mean()
    covered = leaders["point"].map(truth).between(leaders["gain_low"], leaders["gain_high"]).mean()
    print(truth, f"better {better:.1%}, covered {covered:.1%}")
    return better, covered


def test_equal_finalists_are_rarely_called_better():
    better, covered = confirmations({"a": 1, "b": 1, "c": 1}, seed=1)
    assert better <= 0.05
    assert 0.94 <= covered <= 0.99


def test_a_tenth_faster_is_found_and_its_interval_holds():
    better, covered = confirmations({"a": 1.1, "b": 1, "c": 1}, seed=2)
    assert better >= 0.9
    assert 0.94 <= covered <= 0.99


def test_a_lone_finalists_interval_holds_95_times_in_100():
    better, covered = confirmations({"a": 1.1}, seed=3)
    assert better >= 0.9
    assert 0.935 <= covered <= 0.965


def test_the_true_best_of_a_sweep_is_among_the_ties_and_a_slow_point_is_not():
    rng = np.random.default_rng(3)
    times = [1, *[1.01] * 9, *[1.3] * 10]
    points, samples = {}, []
    for size in range(200):
        truth = {f"{size}-{i}": time for i, time in enumerate(times)}
        points |= {point: {"size": size} for point in truth}
        samples.append(passes(rng, truth, 5))
    groups = best_by_group(study(points, *samples, per=["size"]))
    kept = [{int(p.split("-")[1]) for p in [g.point, *g.ties]} for g in groups]
    best_kept = np.mean([0 in numbers for numbers in kept])
    slow_kept = np.mean([sum(n >= 10 for n in numbers) for numbers in kept]) / 10
    print({"best_kept": best_kept, "slow_kept": slow_kept})
    assert best_kept >= 0.95
    assert slow_kept <= 0.25
