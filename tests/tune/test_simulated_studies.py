"""A few of the studies that benchmarks/simulate.py runs by the hundred."""

import runpy

import pytest

from perfloom import ROOT
from perfloom.tune import precision

script = runpy.run_path(ROOT / "benchmarks/simulate.py")
simulate, Weather = script["simulate"], script["Weather"]
SMALL_GAINS = {f"-f{index}": 1.03 for index in range(script["CANDIDATES"])}


def passes(best):
    return best.finalists[0].samples


@pytest.mark.slow
def test_equal_candidates_on_a_machine_that_slows_down_give_no_gain():
    verdicts = [simulate({}, seed).verdict for seed in range(20)]
    assert verdicts.count("better") <= 0.05 * len(verdicts)


@pytest.mark.slow
def test_the_one_real_gain_among_many_candidates_is_found():
    winners = [simulate({"-f7": 1.1}, seed).flags for seed in range(10)]
    assert winners.count("-f7") >= 9


@pytest.mark.slow
def test_racing_in_turns_finds_a_small_gain_and_invents_none():
    winners = [simulate({"-f17": 1.03}, seed, script["IN_TURNS"]).flags for seed in range(5)]
    assert winners.count("-f17") >= 4
    assert {simulate({}, seed, script["IN_TURNS"]).verdict for seed in range(5)} == {"no_gain"}


@pytest.mark.slow
def test_the_confirmation_grows_until_noise_no_longer_hides_a_small_gain():
    def found(**keys):
        studies = [simulate(SMALL_GAINS, seed, Weather(bursts=0.1), **keys) for seed in range(8)]
        return [best.verdict for best in studies].count("better"), set(map(passes, studies))

    (fixed, twelve), (growing, more) = found(confirm=12), found()
    assert twelve == {12}
    assert max(more) > 60
    assert growing >= fixed + 3


def test_a_gain_that_is_plain_to_see_takes_the_fewest_passes():
    assert passes(simulate({"-f0": 2}, 1)) == precision.LOOKS[0]


def test_the_confirmation_stops_growing_at_its_limits(monkeypatch):
    monkeypatch.setattr(precision, "LOOKS", (12, 24, 48))
    assert passes(simulate(SMALL_GAINS, 1, Weather(noise=0.2))) == 48
    monkeypatch.setattr(precision, "MOST_SECONDS", 1)
    assert passes(simulate(SMALL_GAINS, 1, Weather(noise=0.2))) == 12
