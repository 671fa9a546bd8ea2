import itertools
import random

import pytest

from perfloom.measure.collectors.packing import natives_of, pack


def own_natives(**counts):
    return {e: frozenset(f"{e}{i}" for i in range(count)) for e, count in counts.items()}


def hardware(natives, registers, fixed=(), exclusive=()):
    def fits(group):
        held = natives_of(group, natives) - set(fixed)
        return len(held) <= registers and not any(set(pair) <= held for pair in exclusive)

    return fits


def assert_valid(groups, natives, fits):
    assert sorted(event for group in groups for event in group) == sorted(natives)
    assert all(fits(frozenset(group)) for group in groups)


def fewest_by_brute_force(natives, fits):
    for runs in range(1, len(natives)):
        for places in itertools.product(range(runs), repeat=len(natives)):
            placed = list(zip(natives, places, strict=True))
            if all(fits({event for event, at in placed if at == run}) for run in range(runs)):
                return runs
    return len(natives)


def test_events_that_fit_at_once_cost_one_trial():
    trials = []
    assert pack(own_natives(a=1, b=2), lambda group: not trials.append(group)) == [["a", "b"]]
    assert len(trials) == 1


def test_packing_beats_first_fit():
    natives = own_natives(a=3, b=3, c=2, d=2, e=2, f=2)
    fits = hardware(natives, 7)
    groups = pack(natives, fits)
    assert len(groups) == 2
    assert_valid(groups, natives, fits)


def test_presets_that_share_native_events_share_a_run():
    natives = {
        e: frozenset(e) for e in ["ab", "cd", "ef", "gh", "ae", "bf", "cg", "dh", "af", "ch"]
    }
    fits = hardware(natives, 4)
    groups = pack(natives, fits)
    assert len(groups) == 2
    assert_valid(groups, natives, fits)


def test_an_event_with_a_register_of_its_own_costs_no_run():
    natives = own_natives(instructions=1, **dict.fromkeys("abcdefghi", 1))
    assert len(pack(natives, hardware(natives, 3, fixed=["instructions0"]))) == 3


@pytest.mark.parametrize("seed", range(12))
def test_the_runs_are_the_fewest_on_hardware_with_hidden_rules(seed):
    rng = random.Random(seed)
    natives = {f"e{i}": frozenset(rng.sample("abcdefghi", rng.randint(1, 2))) for i in range(7)}
    pair = rng.sample("abcdefghi", 2)
    exclusive = [] if set(pair) in natives.values() else [pair]
    fits = hardware(natives, 3, exclusive=exclusive)
    groups = pack(natives, fits)
    assert_valid(groups, natives, fits)
    assert len(groups) == fewest_by_brute_force(natives, fits)


@pytest.mark.slow
def test_a_whole_training_set_is_packed_the_same_each_time():
    rng = random.Random(0)
    pool = [f"n{i}" for i in range(36)]
    natives = {f"e{i}": frozenset(rng.sample(pool, rng.choice([1, 1, 1, 2]))) for i in range(43)}
    fits = hardware(natives, 4)
    groups = pack(natives, fits)
    assert_valid(groups, natives, fits)
    assert groups == pack(natives, fits)
