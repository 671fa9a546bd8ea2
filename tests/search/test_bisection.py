"""The search on made-up histories, whose commits are numbers."""

import math
import random
from functools import cache

import pytest

from perfloom.core import estimator
from perfloom.search.bisection import OutOfTime, Search

PATH = [*map(str, range(201))]


class History:
    is_exact, moves = False, ()

    def __init__(self, steps, seed=0, noise=0.012, broken=(), stall=None, most=math.inf):
        self.steps, self.seed, self.noise, self.broken = steps, seed, noise, broken
        self.stall, self.most, self.built, self.pair = stall, most, set(), cache(self._pair)

    def works(self, commit):
        if len(self.built) >= self.most:
            raise OutOfTime
        self.built.add(commit)
        return int(commit) not in self.broken

    def cost(self, commit):
        return sum(size for at, size in self.steps.items() if at <= int(commit))

    def _pair(self, reference, commit, series, number):
        noise = random.Random(f"{self.seed} {commit} {series} {number}").gauss(0, self.noise)
        stall = 0.05 * (commit == self.stall and series == "levels" and number < 4)
        return self.cost(commit) - self.cost(reference) + noise + stall

    def compare(self, reference, commit, pairs, series):
        return estimator.ratio([[self.pair(reference, commit, series, n) for n in range(pairs)]])

    def does_the_same_work(self, earlier, later, rise):
        return all(at in self.moves for at in self.steps if int(earlier) < at <= int(later))

    def branches(self, parent, merge):
        return []


def searched(history):
    search = Search(history, PATH, math.log(1.015))
    if search.compare_ends() == "worse":
        search.find_steps()
    return search


def named(history):
    return {int(step.commit) for step in searched(history).steps}


@pytest.mark.parametrize(("size", "noise"), [(0.05, 0.012), (0.05, 0.06), (0.025, 0.012)])
def test_one_slowdown_is_named_in_19_of_20(size, noise):
    places = random.Random(1).sample(range(1, 201), 20)
    assert sum(named(History({at: size}, at, noise)) == {at} for at in places) >= 19


def test_it_builds_little_more_than_a_perfect_bisection():
    named(history := History({77: 0.05}))
    assert len(history.built) <= 10


@pytest.mark.parametrize("noise", [0.012, 0.06])
def test_without_a_slowdown_nothing_is_named_or_built(noise):
    histories = [History({}, seed, noise) for seed in range(20)]
    assert not any(named(each) or each.built for each in histories)


@pytest.mark.parametrize(
    ("steps", "culprits"),
    [
        ({30: 0.05, 160: 0.08}, {30, 160}),
        ({40: 0.1, 120: -0.06}, {40}),
        ({1: 0.05, 200: 0.05}, {1, 200}),
    ],
)
def test_several_and_partly_hidden_slowdowns_are_named(steps, culprits):
    assert named(History(steps, broken={100, 50, 25, 150, 175})) == culprits


def test_it_recovers_from_a_wrong_turn():
    assert named(History({170: 0.05}, stall="100")) == {170}


def test_commits_that_do_not_build_leave_a_range():
    (step,) = searched(History({62: 0.05}, broken={61, 62, 63})).steps
    assert (step.parent, step.hidden, step.commit) == ("60", ["61", "62", "63"], "64")


def test_a_small_rise_with_no_more_instructions_is_no_culprit():
    history = History({40: 0.025, 150: 0.05})
    history.moves = {40}
    search = searched(history)
    assert [step.commit for step in search.steps] == ["150"]
    assert any(int(a) < 40 <= int(b) for a, b in search.moves) and not search.unexplained


def test_a_creep_has_no_culprit():
    search = searched(History(dict.fromkeys(range(1, 201), 0.0004)))
    assert not search.steps and search.unexplained == pytest.approx(0.08, abs=0.02)
    assert searched(History({50: 0.05})).unexplained == 0


def test_at_the_end_of_the_time_the_range_so_far_is_known():
    search = Search(History({30: 0.05}, most=2), PATH, 0.015)
    search.compare_ends()
    with pytest.raises(OutOfTime):
        search.find_steps()
    assert search.looking == ("0", "50")
