import math
import os
import random
import subprocess
import sys

import pytest
from pydantic import ValidationError

from perfloom.config.search import FlagChoices
from perfloom.core.records import Objective, digest
from perfloom.search.flags.probe import CompilerFlags
from perfloom.search.flags.propose import FlagTrial, propose_flags
from perfloom.search.flags.space import FlagSpace, choice_warnings, permitted_flags
from perfloom.search.flags.words import settings

# Log costs of a made-up program. All other flags leave its binary as it is.
EFFECTS = {
    "-flto": -0.03,
    "-funroll-loops": 0.08,
    "-fno-tree-pre": -0.1,
    "-fno-if-conversion": 0.1,
    "-O2": 0.03,
    "-O1": 0.2,
    "-Os": 0.2,
    "-Oz": 0.3,
}


def true_cost(flags):
    return math.exp(sum(EFFECTS.get(flag, 0) for flag in settings(flags).values()))


@pytest.fixture
def tune(probed):
    """Runs a study of the made-up program, and returns the sets that were proposed."""

    def run(rounds=3, strategy="model", baseline="-O3", listed=(), fails=None, **options):
        metrics, noise = options.pop("metrics", ["time"]), options.pop("noise", 0)
        objectives = [Objective(metric=metric) for metric in metrics]
        rng = random.Random(1)

        def measure(flags):
            if fails in flags.split():
                return FlagTrial(flags, None, None)
            binary = digest(sorted(EFFECTS.keys() & settings(flags).values()))
            cost = true_cost(flags) * rng.lognormvariate(0, noise)
            return FlagTrial(flags, (cost,) * len(metrics), binary)

        trials = [measure(flags) for flags in (baseline, *listed)]
        study = (probed("gcc"), FlagChoices(**options), baseline, objectives)
        for _ in range(rounds):
            trials += map(measure, propose_flags(*study, trials, 10, 1, strategy))
        return [trial.flags for trial in trials[1 + len(listed) :]]

    return run


def words(sets):
    return {word for flags in sets for word in flags.split()}


@pytest.mark.parametrize("strategy", ["model", "random"])
def test_sets_are_new_short_safe_and_start_from_the_baseline(tune, probed, strategy):
    sets = tune(strategy=strategy, baseline="-O3 -DN=1", metrics=["time", "code_size"])
    assert len(set(sets)) == 30
    # A level of its own takes the baseline's place.
    assert all(flags.startswith(("-O3 -DN=1 ", "-DN=1 -O")) for flags in sets)
    assert all(flags.count("-O", 0, 13) == 1 and len(flags.split()) <= 13 for flags in sets)
    assert words(sets) <= {"-DN=1", *probed("gcc").safe}


@pytest.mark.slow
def test_noisy_timings_overturn_a_prior_and_reveal_a_rare_winner(tune):
    late = tune(rounds=10, noise=0.02)[-20:]
    assert sum("-fno-tree-pre" in flags.split() for flags in late) >= 15
    assert sum("-funroll-loops" in flags.split() for flags in late) <= 3


def test_the_first_set_for_size_is_the_usual_recipe(tune):
    first = tune(rounds=1, baseline="-Os", metrics=["code_size"])[0].split()
    assert {"-flto", "-ffunction-sections", "-Wl,--gc-sections"} <= set(first)


def test_stripping_is_tried_only_where_the_files_size_counts(tune):
    assert "-s" in words(tune(rounds=1, metrics=["binary_size"]))
    assert "-s" not in words(tune(metrics=["code_size"]))


@pytest.mark.parametrize("baseline", ["", "-O0"])
def test_an_unoptimised_baseline_is_given_a_level(tune, baseline):
    assert sum(settings(flags)["-O"] in ("-O2", "-O3") for flags in tune(1, baseline=baseline)) >= 8


def test_what_the_level_implies_is_not_proposed(tune, probed):
    implied = probed("gcc").implied
    assert not any(set(flags.split()) & set(implied[settings(flags)["-O"]]) for flags in tune())


def test_a_flag_that_breaks_the_build_is_soon_left_alone(tune):
    assert sum("-flto" in flags.split() for flags in tune(rounds=5, fails="-flto")[20:]) <= 3


def test_unsafe_flags_need_the_opt_in_even_if_a_listed_candidate_won_with_them(tune):
    listed = ["-O3 -ffast-math -fno-tree-pre -flto --param max-unroll-times=3 -D X"]
    assert "-ffast-math" not in words(tune(listed=listed))
    assert "-ffast-math" in words(tune(rounds=1, unsafe=True))


def test_pins_are_in_every_set_and_never_overridden(tune):
    sets = tune(pin=["-O2", "-fno-lto"], add=["-flto"])
    assert all({"-O2", "-fno-lto"} <= set(settings(flags).values()) for flags in sets)


def test_excluded_flags_stay_out_with_those_that_need_them(tune):
    found = words(tune(exclude=["lto", "-funroll-*", "*=native"]))
    assert not [word for word in found if "lto" in word or "-funroll" in word or "native" in word]
    assert "--param=max-unroll-times=2" not in found


def test_a_named_processor_is_kept(tune):
    assert not [word for word in words(tune(baseline="-O3 -march=x86-64")) if "native" in word]


@pytest.mark.parametrize("strategy", ["model", "random"])
def test_a_space_of_only_added_flags_is_tried_once_and_ends(tune, strategy):
    sets = tune(strategy=strategy, exclude=["*"], add=["-DA", "-DB", "-ffast-math"])
    assert len(sets) == len(set(sets)) == 7


def test_an_empty_space_proposes_nothing(tune):
    assert tune(exclude=["*"], listed=["-O1", "-O2", "-Os", "-Oz"]) == []


def test_random_sets_do_not_depend_on_results(tune):
    assert tune(strategy="random") == tune(strategy="random", fails="-flto", noise=0.5)


@pytest.mark.slow
def test_other_processes_propose_the_same(probed):
    code = """
import sys
from perfloom.config.search import FlagChoices
from perfloom.core.records import Objective
from perfloom.search.flags.probe import CompilerFlags
from perfloom.search.flags.propose import FlagTrial, propose_flags

objectives = [Objective(metric="time"), Objective(metric="code_size")]
study = CompilerFlags.model_validate_json(sys.argv[1]), FlagChoices(), "-O3", objectives
sets = propose_flags(*study, [], 20, 1, "model")
trials = {FlagTrial(f, (len(f), len(f) % 7), str(len(f) // 9)) for f in sets}
print(propose_flags(*study, list(trials), 10, 1, "model"))
"""
    command = [sys.executable, "-c", code, probed("gcc").model_dump_json()]
    outputs = [
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"
    ]
    assert outputs[0] == outputs[1] != b"[]\n"


def test_a_mistyped_exclusion_gets_a_warning(probed):
    (warning,) = choice_warnings(probed("gcc"), FlagChoices(exclude=["-funrol-loops", "lto"]))
    assert "-funroll-loops" in warning


def test_an_added_word_must_be_a_flag():
    with pytest.raises(ValidationError, match="is not a flag"):
        FlagChoices(add=["lto"])


def test_a_learnt_set_keeps_only_what_the_study_may_try(probed):
    flags = "-Ofast -ffast-math -flto -DX -ftracer --param max-unroll-times=3"
    kept = permitted_flags(probed("gcc"), FlagChoices(exclude=["lto"]), flags)
    assert kept == "-O3 -ftracer --param=max-unroll-times=3"


def test_a_flag_that_the_project_names_is_not_undone():
    known = CompilerFlags(
        family="gcc", safe=["-fjump-tables", "-fipa-pta"], unsafe=[], implied={}, conflicts=[]
    )
    goal = [Objective(metric="time")]
    space = FlagSpace(known, FlagChoices(), "as-built", goal, own_flags="-O2 -fno-jump-tables")
    assert space.flags == {"-fipa-pta"}
