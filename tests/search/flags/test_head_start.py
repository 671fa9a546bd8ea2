import math
import statistics

import numpy as np
import pytest

from perfloom.config.search import FlagChoices
from perfloom.core.records import Objective
from perfloom.search.flags import prior
from perfloom.search.flags.head_start import belief_for
from perfloom.search.flags.propose import FlagTrial, propose_flags
from perfloom.search.flags.space import FlagSpace
from perfloom.search.flags.words import settings

SIZE = [Objective(metric="code_size")]


def search(compiler, effects, rounds, points=5, lessons=(), **choices):
    """The trials of a program whose size is the sum of these effects."""

    def log(flags):
        return sum(effects.get(flag, 0) for flag in settings(flags).values())

    def trial(flags):
        return FlagTrial(flags, (math.exp(log(flags) - log("-Os")),), flags)

    trials = [trial("-Os")]
    for _ in range(rounds):
        study = (compiler, FlagChoices(**choices), "-Os", SIZE, trials, points, 1, "model")
        trials += map(trial, propose_flags(*study, lessons=lessons))
    return trials[1:]


def best(trials):
    return min(trials, key=lambda trial: trial.costs)


@pytest.mark.parametrize("family", ["gcc", "clang"])
@pytest.mark.parametrize("goal", ["size", "speed"])
def test_the_table_has_fifteen_programs_for_each_compiler_and_goal(family, goal):
    programs = prior.shipped(family, goal)
    assert len(programs) >= 15 and all("-flto" in effects for effects in programs.values())
    named = [line.partition(",")[0] for line in prior.FEATURES.read_text().splitlines()[1:]]
    assert named == list(programs)


@pytest.mark.slow
def test_five_points_with_the_prior_beat_twenty_without_on_programs_left_out(probed, monkeypatch):
    known, leads = prior.shipped("gcc", "size"), []
    for name in list(known)[::4]:
        others = {each: effects for each, effects in known.items() if each != name}
        monkeypatch.setattr(prior, "shipped", lambda family, goal, others=others: others)
        quick = best(search(probed("gcc"), known[name], 1))
        slow = best(search(probed("gcc"), known[name], 2, 10, lessons=None))
        leads.append(slow.costs[0] / quick.costs[0])
    assert statistics.geometric_mean(leads) > 1


@pytest.mark.slow
def test_sets_are_short_and_keep_to_the_compiler_and_the_space(probed):
    compiler = probed("gcc")
    older = compiler.model_copy(update={"safe": [f for f in compiler.safe if f != "-Oz"]})
    sets = [trial.flags.split() for trial in search(older, {}, 2, exclude=["plt"])]
    assert len({*map(tuple, sets)}) == 10 and max(map(len, sets)) <= 12
    assert {flag for flags in sets for flag in flags} <= {*older.safe} - {"-fno-plt"}


@pytest.mark.slow
def test_trials_overturn_the_prior(probed):
    effects = dict(prior.shipped("gcc", "size")["zlib"]) | {"-fno-expensive-optimizations": 0.03}
    trials = search(probed("gcc"), effects, 5)
    assert "-fno-expensive-optimizations" in trials[0].flags
    assert "-fno-expensive-optimizations" not in best(trials).flags


@pytest.mark.slow
def test_a_users_own_study_adds_to_the_prior(probed):
    lesson = {"-Os": 0, "-Os -fno-ivopts": -0.1, "-Os -fno-plt": 0}
    first, taught = (search(probed("gcc"), {}, 1, lessons=own)[0] for own in ([], [lesson]))
    assert "-fno-ivopts" in taught.flags.split() and "-fno-ivopts" not in first.flags.split()


def test_the_draws_have_the_mean_and_spread_that_the_belief_reckons_with(probed):
    belief = belief_for(FlagSpace(probed("gcc"), FlagChoices(), "-Os", SIZE), "gcc")
    draws, spread = belief.draws(20000, np.random.default_rng(0)), belief.covariance().diagonal()
    assert np.all(np.abs(draws.mean(axis=0) - belief.mean) < 0.05 * np.sqrt(spread))
    assert draws.var(axis=0) == pytest.approx(spread, rel=0.2)
