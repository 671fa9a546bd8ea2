from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from perfloom.core.errors import UserError
from perfloom.search import portfolio
from perfloom.search.portfolio import choose_flag_sets, usable_flags


def table(speedups):
    rows = [(w, flags, s) for flags, column in speedups.items() for w, s in enumerate(column)]
    return pd.DataFrame(rows, columns=["workload", "flags", "speedup"])


def test_two_specialists_beat_the_generalist_that_a_greedy_choice_starts_with():
    speedups = table({"-all": [1.6, 1.6], "-left": [2.1, 1], "-right": [1, 2]})
    assert choose_flag_sets(speedups, 1) == ["-all"]
    assert choose_flag_sets(speedups, 2) == ["-left", "-right"]


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_is_as_good_as_the_best_of_all_combinations(seed):
    speedups = np.random.default_rng(seed).lognormal(0, 0.3, (8, 15))
    chosen = choose_flag_sets(table({f"-f{i}": row for i, row in enumerate(speedups)}), 3)

    def worth(rows):
        return np.log(speedups[list(rows)].max(axis=0).clip(1)).sum()

    best = max(map(worth, combinations(range(8), 3)))
    assert worth(int(flags[2:]) for flags in chosen) == pytest.approx(best)


def test_a_single_set_pays_for_its_slow_downs():
    assert choose_flag_sets(table({"-risky": [2, 0.3], "-steady": [1.1, 1.1]}), 1) == ["-steady"]


def test_unmeasured_speedups_count_as_no_gain_and_useless_sets_are_left_out():
    speedups = table({"-a": [1.5, None], "-b": ["", 1.2], "-slow": [0.9, 0.9], "-weak": [1.1, 1]})
    assert choose_flag_sets(speedups, 4) == ["-a", "-b"]


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("speedups", [{}, {"-slow": [0.5, 1]}, {"-unknown": [None]}])
def test_nothing_is_suggested_if_nothing_helped(speedups, count):
    assert choose_flag_sets(table(speedups), count) == []


def test_a_table_beyond_the_solvers_limit_keeps_a_rare_specialist(monkeypatch):
    monkeypatch.setattr(portfolio, "MAX_SETS", 3)
    speedups = {f"-f{i}": [2 + i / 100, 1] for i in range(9)} | {"-rare": [1, 1.2]}
    assert choose_flag_sets(table(speedups), 2) == ["-f8", "-rare"]


@pytest.mark.parametrize("value", ["fast", "1,5", 0, -1, float("inf")])
def test_a_speedup_that_is_no_positive_number_is_named(value):
    with pytest.raises(UserError, match="is not a positive number"):
        choose_flag_sets(table({"-a": [1.2, value]}), 2)


def test_a_missing_column_is_named():
    with pytest.raises(UserError, match="no column speedup"):
        choose_flag_sets(table({"-a": [1.2]}).drop(columns="speedup"), 2)


def test_flags_that_gcc_rejects_are_dropped():
    flags = "-O3 -fno-such-flag --param max-unroll-times=2 --param=gone=1 -flto"
    assert usable_flags(["gcc"], "c", flags) == "-O3 --param=max-unroll-times=2 -flto"


@pytest.mark.needs("clang")
def test_gcc_flags_that_clang_only_warns_of_are_dropped():
    assert usable_flags(["clang"], "c", "-O3 -ftracer -funroll-loops") == "-O3 -funroll-loops"
