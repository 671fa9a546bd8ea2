import math
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

from perfloom.core.records import point_id
from perfloom.search import surrogate
from perfloom.search.propose import Trial, propose
from perfloom.search.space import Space

STRATEGIES = ["model", "random"]
CUBE = Space({name: range(12) for name in "xyz"})


def search(space, cost, rounds, strategy="model", seed=1, per=(), count=10):
    trials = []
    for _ in range(rounds):
        points = propose(space, trials, count, seed, strategy, per)
        trials += [Trial(point, cost(point)) for point in points]
    return trials


def bowl(point):
    return (sum((value - 7) ** 2 for value in point.values()),)


def best(trials, objective=0):
    return min(trial.costs[objective] for trial in trials if trial.costs)


@pytest.mark.parametrize("shift", [0, -1000])
def test_the_model_finds_the_optimum_whatever_the_costs_sign(shift):
    assert best(search(CUBE, lambda point: (bowl(point)[0] + shift,), 5)) == shift


@pytest.mark.slow
def test_the_model_beats_chance_in_a_space_too_large_to_list():
    space = Space({name: range(10) for name in "abcdefghijkl"}, "a <= b")
    model, chance = (search(space, bowl, 6, strategy) for strategy in STRATEGIES)
    assert best(model) < best(chance) / 2
    assert all(space.allows(trial.point) for trial in model)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("cost", [bowl, lambda point: None, lambda point: (1.0,)])
@pytest.mark.parametrize("values", [12, 400])
def test_a_budget_beyond_the_space_gives_each_valid_point_once(strategy, cost, values):
    space = Space({name: range(values) for name in "xyz"}, "x < 12 and x == y and y == z")
    trials = search(space, cost, 3, strategy, count=7)
    assert sorted(trial.point["x"] for trial in trials) == list(range(12))
    assert propose(space, trials, 7, 1, strategy) == []


def test_the_model_learns_to_avoid_failures():
    trials = search(CUBE, lambda point: None if point["x"] < 6 else bowl(point), 5)
    assert fmean(trial.costs is None for trial in trials[20:]) < 0.25


def test_costs_that_are_not_finite_count_as_failures():
    trials = search(CUBE, lambda point: (math.nan,) if point["x"] < 3 else bowl(point), 3)
    assert len(trials) == 30


def test_each_problem_gets_its_own_best_even_if_its_costs_are_all_higher():
    space = Space({"size": [1, 1000], "x": range(20), "y": range(20)})

    def cost(point):
        centre = 4 if point["size"] == 1 else 15
        return (point["size"] * (1 + (point["x"] - centre) ** 2 + (point["y"] - 9) ** 2),)

    trials = search(space, cost, 7, per=["size"])
    for size in (1, 1000):
        own = [trial for trial in trials if trial.point["size"] == size]
        assert (len(own), best(own)) == (35, size)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_more_problems_than_points_a_round_take_turns(strategy):
    trials = search(CUBE, bowl, 6, strategy, per=["x"], count=4)
    assert set(Counter(trial.point["x"] for trial in trials).values()) == {2}


def test_two_objectives_get_both_ends_and_the_middle_of_the_front():
    def cost(point):
        off = abs(point["y"] - 3) + abs(point["z"] - 8)
        return point["x"] + off, 11 - point["x"] + off

    front = {t.point["x"] for t in search(CUBE, cost, 8) if sum(t.costs) == 11}
    assert {0, 11} <= front
    assert front & {4, 5, 6, 7}


def test_values_of_every_kind_come_back_as_written():
    parameters = {"a": [True, False], "b": ["x", 1, 2.5], "c": [-1.5, 0, 4], "d": ["only"]}
    space = Space(parameters)
    trials = search(space, lambda point: (len(str(point)),), 3, count=6)
    assert {point_id(trial.point) for trial in trials} == set(map(point_id, space.grid()))


def test_trials_from_outside_the_space_are_ignored():
    trials = search(CUBE, bowl, 1)
    strangers = [Trial({"x": 99, "y": 0, "z": 0}, (0.0,)), Trial({"w": 1}, None)]
    assert propose(CUBE, trials + strangers, 5, 1, "model") == propose(CUBE, trials, 5, 1, "model")


def test_a_long_study_is_fitted_on_its_best_trials(monkeypatch):
    monkeypatch.setattr(surrogate, "MAX_FITTED", 40)
    trials = [trial for trial in search(CUBE, bowl, 1, count=400) if trial.costs != (0,)]
    assert {"x": 7, "y": 7, "z": 7} in propose(CUBE, trials, 10, 1, "model")


def test_the_order_of_trials_does_not_matter_and_the_seed_does():
    trials = search(CUBE, bowl, 2)
    shuffled = random.Random(1).sample(trials, len(trials))
    assert propose(CUBE, shuffled, 10, 1, "model") == propose(CUBE, trials, 10, 1, "model")
    assert propose(CUBE, [], 10, 1, "model") != propose(CUBE, [], 10, 2, "model")


def test_random_proposals_do_not_depend_on_costs():
    one, other = (search(CUBE, cost, 3, "random") for cost in (bowl, lambda point: None))
    assert [trial.point for trial in one] == [trial.point for trial in other]


@pytest.mark.slow
def test_other_processes_propose_the_same_and_load_no_sklearn():
    code = """
import sys
from perfloom.search.propose import Space, Trial, propose
space = Space({"kind": list("abcdef"), **{name: range(9) for name in "uvwxyz"}}, "x < y")
trials = [Trial(p, (p["x"] + ord(p["kind"]),)) for p in propose(space, [], 20, 3, "random")]
print(propose(space, trials, 10, 3, "model"), "sklearn" in sys.modules)
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    }
    (output,) = outputs
    assert output.endswith(b"] False\n")


@pytest.mark.slow
def test_replay_prints_the_share_of_the_optimum_last(tmp_path):
    rows = [f"{x},{kind},{x + 1 if x else ''}" for x in range(9) for kind in "ab" if x != 4]
    (tmp_path / "space.csv").write_text("\n".join(["x,kind,time", *rows]))
    script = Path(__file__).parents[2] / "benchmarks" / "replay.py"
    output = subprocess.check_output([sys.executable, script, tmp_path / "space.csv", "--seeds=2"])
    assert float(output.split()[-1]) == 1
