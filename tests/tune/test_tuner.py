"""The tuner on a budget, with a made-up clock, compilers and timings."""

import math
import re
import runpy
from types import SimpleNamespace

import pytest

from perfloom import ROOT
from perfloom.builds.allocators import Allocator
from perfloom.core.events import read_by
from perfloom.core.records import TURN_RATIO
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs
from perfloom.tune import flag_search
from perfloom.tune.tuner import Tuner

script = runpy.run_path(ROOT / "benchmarks/simulate.py")
World, Weather, Killed = script["World"], script["Weather"], script["Killed"]
PLANTED = {"clang": 1.05, "-flto": 1.1, "profile": 1.2, "bolt": 1.1, "-f3": 1.1}
ALLOCATES = Signs(may_change_heap=True, code_size=1e6, allocator_share=0.2, page_faults=1e4)


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(Allocator, "linked", lambda *_: True)


def tune(world, **keys):
    recipes = {"baseline": "as-built", "toolchain": ["gcc", "clang"], "train": True}
    return script["run"](world, **recipes | {"budget": 300} | keys)


@pytest.mark.parametrize(("budget", "build_seconds"), [(60, 1), (300, 5), (300, 25), (900, 90)])
def test_it_keeps_its_budget(budget, build_seconds):
    world = World(PLANTED, 1, build_seconds=build_seconds)
    assert tune(world, budget=budget).verdict == "better"
    assert world.now <= budget


def test_it_finds_a_planted_winner_and_says_what_each_part_gives():
    answer = tune(World(PLANTED | {"-march=native": 1.5}, 2))
    recipe = answer.recipe
    assert (recipe.toolchain, recipe.profile, recipe.bolt) == ("clang", True, True)
    assert {"-flto", "-f3"} <= {*recipe.flags.split()}
    assert answer.gain == pytest.approx(1.05 * 1.1 * 1.2 * 1.1 * 1.1, rel=0.04)
    shares = {each.lever: each.gain for each in answer.levers}
    assert shares["the searched flags"] == pytest.approx(1.1, abs=0.05)
    assert math.prod(shares.values()) == pytest.approx(answer.gain, rel=0.05)
    assert "native" not in recipe.flags
    assert answer.native.gain == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_it_declares_no_winner_among_equals(seed):
    answer = tune(world := World({}, seed, Weather(bursts=0.1), signs=ALLOCATES))
    assert (answer.verdict, answer.stopped) == ("no_gain", "exhausted")
    assert "nothing more was likely to pay" in answer.answer
    assert world.now < 150


def test_most_of_the_gain_is_confirmed_within_a_minute(installed):
    gains = {"profile": 1.15, "mimalloc": 1.15, "jemalloc": 1.18, "huge_pages": 1.05}
    whole = tune(World(gains, 1, signs=ALLOCATES))
    quick = tune(world := World(gains, 1, signs=ALLOCATES), budget=60)
    assert (whole.recipe.allocator, whole.recipe.huge_pages) == ("jemalloc", True)
    assert (quick.verdict, world.now <= 60) == ("better", True)
    assert quick.gain - 1 > 0.8 * (whole.gain - 1)


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_short_budget_finds_a_gain_that_other_levers_cancel(installed, seed):
    gains = {"huge_pages": 1.1, "profile": 0.95, "-flto": 0.96}
    answer = tune(World(gains, seed, build_seconds=3, signs=ALLOCATES), budget=60)
    assert (answer.verdict, answer.recipe.huge_pages, answer.recipe.profile) == ("better", 1, 0)


@pytest.mark.parametrize(("budget", "build_seconds"), [(60, 5), (100, 12), (120, 20)])
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_short_budget_falls_back_to_the_plain_recipe(installed, budget, build_seconds, jobs):
    gains = {"-O3": 1.5, "mimalloc": 0, "clang": 0}
    world = World(gains, 1, build_seconds=build_seconds, signs=ALLOCATES, jobs=jobs)
    answer = tune(world, budget=budget)
    assert (answer.verdict, world.now <= budget) == ("better", True)
    assert not any("clang and" in each for each in answer.warnings)


def test_two_levers_that_gained_apart_are_combined(installed):
    signs = Signs(may_change_heap=True, code_size=1e6)
    recipe = tune(World({"jemalloc": 1.1, "bolt": 1.1, "huge_pages": 1.1}, 1, signs=signs)).recipe
    assert (recipe.allocator, recipe.bolt, recipe.huge_pages) == ("jemalloc", True, True)


@pytest.mark.parametrize("seed", range(3))
def test_a_lever_or_flag_that_gains_nothing_is_dropped(installed, seed):
    gains = {"profile": 1.2, "bolt": 1.003, "-flto": 0.97, "huge_pages": 0.98, "-f1": 1.003}
    answer = tune(World(gains, seed, Weather(noise=0.002), signs=ALLOCATES))
    assert (answer.recipe.profile, answer.recipe.bolt, answer.recipe.huge_pages) == (1, 0, 0)
    assert "-f" not in answer.flags
    assert all(each.gain > 1 for each in answer.levers)


def test_levers_that_cannot_pay_are_not_built(installed):
    signs = Signs(may_change_heap=True, code_size=1e5, allocator_share=0, page_faults=100)
    tune(world := World({}, 1, signs=signs))
    built = {
        word
        for (shelf, _), b in world.stored.items()
        if shelf == "builds"
        for word in b.binary.split()
    }
    assert "profile" in built and not built & {"bolt", "huge_pages", "mimalloc"}


def test_an_excluded_allocator_is_not_tried(installed, monkeypatch):
    monkeypatch.setattr(
        flag_search, "compiler_flags", lambda _: SimpleNamespace(safe=[], unsafe=[])
    )
    world = World({"mimalloc": 1.3, "jemalloc": 1.1}, 1, signs=ALLOCATES)
    answer = tune(world, space={"exclude": ["mimalloc"]})
    assert (answer.recipe.allocator, answer.warnings) == ("jemalloc", [])


def test_the_newest_release_of_a_compiler_goes_first_and_an_older_one_gets_its_turn():
    world = World({"clang-14": 1.2, "profile": 1.1}, 1)
    answer = tune(world, toolchain=["gcc", "clang-14", "clang-22"])
    built = " ".join(b.binary for (shelf, _), b in world.stored.items() if shelf == "builds")
    assert built.index("clang-22") < built.index("clang-14")
    assert (answer.recipe.toolchain, answer.recipe.profile) == ("clang-14", True)


@pytest.mark.parametrize("lever", ["-flto", "profile", "bolt", "clang"])
def test_a_lever_that_fails_costs_only_its_own_gain(lever):
    answer = tune(World(PLANTED | {lever: 0, "-f3": 1}, 1))
    others = 1.05 * 1.1 * 1.2 * 1.1 / PLANTED[lever]
    assert answer.gain == pytest.approx(others, rel=0.06)


def test_a_lever_that_fails_the_tests_gives_way_to_the_next_best():
    answer = tune(World(PLANTED, 1, faulty=["bolt"]))
    assert (answer.verdict, answer.recipe.profile, answer.recipe.bolt) == ("better", True, False)


@pytest.mark.parametrize(("build_seconds", "overruns"), [(90, False), (200, True)])
def test_a_budget_too_small_for_a_profile_says_so_and_names_one_that_has_it(
    build_seconds, overruns
):
    world, events = World(PLANTED, 1, build_seconds=build_seconds), []
    with read_by(events.append):
        answer = tune(world)
    (note,), warnings = [each.text for each in events if each.kind == "note"], str(answer.warnings)
    assert (answer.verdict, answer.recipe.profile) == ("better", False)
    assert "does not fit a profile-guided build" in note
    assert (world.now > 300, "It will end after" in note, "overran the" in warnings) == (
        overruns,
    ) * 3
    minutes = int(re.search(r"A budget of (\d+) min allows", warnings)[1])
    assert tune(world, budget=60 * minutes).recipe.profile


@pytest.mark.parametrize("seconds", [1, 4, 40])
def test_slow_runs_keep_the_budget_or_are_told_when_it_will_end(monkeypatch, seconds):
    monkeypatch.setitem(script["run"].__globals__, "SECONDS", seconds)
    world, events = World(PLANTED, 1, build_seconds=1), []
    with read_by(events.append):
        tune(world)
    (note,) = [each.text for each in events if each.kind == "note"]
    end = re.search(r"end after about (\d+) min", note)
    assert bool(end) == (seconds == 40)
    assert world.now <= (60 * int(end[1]) if end else 300) * 1.1 < world.now * 2


@pytest.mark.slow
def test_a_kill_at_any_step_loses_nothing_that_was_stored():
    tune(whole := World(PLANTED, 1), budget=100)
    steps = [n for n, (shelf, _) in enumerate(whole.stored) if shelf == "decisions"]
    for lives_for in {*steps, *range(1, len(whole.stored), len(whole.stored) // 3)}:
        world = World(PLANTED, 1, lives_for=lives_for)
        with pytest.raises(Killed):
            tune(world, budget=100)
        before = {key: each for key, each in world.stored.items() if key[0] != "decisions"}
        world.lives_for = float("inf")
        assert tune(world, budget=100).recipe.profile
        assert all(world.stored[key] is each for key, each in before.items())


def test_a_finished_study_costs_no_more_time():
    first, spent = tune(world := World(PLANTED, 1), budget=120), world.now
    assert (tune(world, budget=120), world.now) == (first, spent)


def test_the_budget_that_an_unclear_answer_names_settles_it():
    world = World({"-flto": 1.08}, 3, Weather(noise=0.15))
    first = tune(world, budget=60, turns=False, train=False, toolchain=["gcc"])
    assert first.verdict == "unclear"
    second = tune(world, **first.settled_by, turns=False, train=False, toolchain=["gcc"])
    assert (second.verdict, "-flto" in second.flags) == ("better", True)


def test_a_new_lever_needs_only_its_options(monkeypatch):
    class NoPlt(Lever):
        name = "plt"

        def options(self, tools, study, signs):
            return [OFF, Option("no PLT", "-fno-plt")]

    monkeypatch.setattr(Tuner, "levers", [*Tuner.levers, NoPlt()])
    answer = tune(World({"-fno-plt": 1.3}, 1), budget=200)
    assert "-fno-plt" in answer.flags
    assert "no PLT" in max(answer.levers, key=lambda each: each.gain).lever


@pytest.mark.parametrize("keys", [{}, {"budget": None, "search": {"rounds": 0}}])
def test_ranks_and_threads_are_tuned_with_the_recipe(keys):
    # No single change leads from the baseline's run to the best.
    gains = {"profile": 1.2, "ranks=1": 0.6, "threads=2": 2.2}
    run = {"parameters": {"ranks": [2, 1], "threads": [1, 2]}, "where": "ranks * threads <= 2"}
    answer = tune(world := World(gains, 1), **run, **keys)
    assert (answer.recipe.profile, answer.recipe.ranks, answer.recipe.threads) == (True, 1, 2)
    assert answer.gain == pytest.approx(1.2 * 0.6 * 2.2, rel=0.05)
    assert "ranks=1 and threads=2" in answer.answer
    built = [each.binary for (shelf, _), each in world.stored.items() if shelf == "builds"]
    assert not any("ranks=2 threads=2" in each for each in built)


@pytest.mark.parametrize(("budget", "is_found"), [(50, True), (25, False)])
def test_a_short_budget_tries_the_given_runs_or_says_that_it_could_not(budget, is_found):
    world = World({"-O3": 1.1, "threads=4": 2}, 1, build_seconds=8)
    answer = tune(world, parameters={"threads": [1, 2, 4]}, budget=budget)
    assert (answer.recipe.threads == 4, world.now <= budget * 1.1) == (is_found, True)
    assert any("2 of the combinations" in each for each in answer.warnings) != is_found


def as_on_a_cluster(world, lost=None):
    """Each job is a new process, and those of one kind begin at the same moment."""
    keys = {"baseline": "as-built", "toolchain": ["gcc", "clang"], "train": True, "budget": 300}
    counts = []
    while (jobs := script["study_in"](world, **keys).upcoming()).measure:
        counts.append((jobs.build, jobs.measure))
        for rule in ("build", "measure"):
            began = ended = world.now = world.now + 1000
            for part in range(getattr(jobs, rule)):
                if (rule, len(counts), part) != lost:
                    script["study_in"](world, **keys).do_part(rule, jobs.round, part)
                ended, world.now = max(ended, world.now), began
            world.now = ended
    return script["run"](world, **keys), world.now - 2000 * len(counts), counts


def test_a_clusters_jobs_find_the_local_answer_and_spend_no_budget_in_its_queue():
    local = tune(World(PLANTED | {"-O3": 1.1}, 1))
    answer, seconds, counts = as_on_a_cluster(World(PLANTED | {"-O3": 1.1}, 1))
    assert counts[:2] == [(1, 1), (2, 2)]
    assert answer.recipe == local.recipe
    assert answer.gain == pytest.approx(local.gain, rel=0.05)
    assert seconds <= 300


def test_a_lost_job_costs_no_other_jobs_points():
    answer, _, counts = as_on_a_cluster(World(PLANTED, 1), lost=("measure", 2, 1))
    whole = as_on_a_cluster(World(PLANTED, 1))
    assert (answer.recipe, counts[2:]) == (whole[0].recipe, whole[2][1:])


def test_a_lever_is_not_dropped_for_one_slow_pair(installed, monkeypatch):
    sampler, seen = script["SimulatedSampler"], set()
    take_turns = sampler.take_turns

    def cold_at_first(self, subject, *rest):
        sample = take_turns(self, subject, *rest)
        if "huge_pages" in subject.build.binary and subject.key not in seen:
            sample.metrics[TURN_RATIO] *= 1.3
        seen.add(subject.key)
        return sample

    monkeypatch.setattr(sampler, "take_turns", cold_at_first)
    world = World({"huge_pages": 1.15, "profile": 1.1}, 1, signs=Signs(may_change_heap=True))
    assert tune(world).recipe.huge_pages
