import random
import subprocess
import sys
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom.core.errors import UserError
from perfloom.search import space as module
from perfloom.search.space import Space

SMALL = {"size": [64, 96, 128], "block": [0, 32, 64], "precision": ["single", "double"]}
HUGE = {name: list(range(10)) for name in "abcdefghijkl"}


def test_the_grid_is_every_allowed_point_in_the_order_written():
    space = Space({"size": [96, 64], "block": [64, 32]}, "size % block == 0")
    assert [tuple(point.values()) for point in space.grid()] == [(96, 32), (64, 64), (64, 32)]
    assert space.size == 4


def test_no_parameters_are_one_point():
    assert Space({}).grid() == [{}]


def test_a_repeated_value_counts_once_but_true_is_not_one():
    assert Space({"x": [1, 1, True]}).size == 2


CLAUSES = ["a < b", "c != 0 and b % c == 0", "a in [1, 2]", "(a == c or b > 2)", "max(a, b) > d"]


@given(st.lists(st.sampled_from(CLAUSES), min_size=1, max_size=4))
def test_the_pruned_walk_finds_what_testing_every_point_finds(clauses):
    space = Space({name: range(4) for name in "abcde"}, " and ".join(clauses))
    every = [dict(zip("abcde", values, strict=True)) for values in product(range(4), repeat=5)]
    assert space.grid() == [point for point in every if space.allows(point)]


def test_a_guard_holds_even_if_it_has_more_names_than_what_it_guards():
    space = Space({"a": [0, 1], "b": [1], "c": [1]}, "a * b * c != 0 and 1 / a > 0")
    assert space.grid() == [{"a": 1, "b": 1, "c": 1}]


def test_where_may_span_lines_and_spell_booleans_as_yaml_does():
    space = Space({"cse": [True, False], "n": [1, 2]}, " cse == true and\n n > 1 # why\n")
    assert space.grid() == [{"cse": True, "n": 2}]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("size %", "not a condition"),
        ("size = 64", "not a condition"),
        ("size > 1 && block > 1", "not a condition"),
        ("sise > 1", '"sise", which is not a parameter'),
        ("precision == single", "Put text in quotes"),
        ("precision > 3", "cannot be evaluated with precision"),
        ("size % block == 0", "block = 0"),
        ("precision", "not true or false"),
        ("size > 1000", "rejects every point"),
        ("__import__('os')", "not a parameter"),
        ("size.__class__", "cannot be evaluated"),
        ("size ** 99999999 > 0", "cannot be evaluated"),
    ],
)
def test_a_bad_where_is_refused_by_cause(where, cause):
    with pytest.raises(UserError, match=cause):
        Space(SMALL, where).check()


@pytest.mark.parametrize("where", [None, "a < b"])
def test_a_huge_space_passes_the_check_but_is_refused_as_a_grid(where):
    space = Space(HUGE, where)
    space.check()
    with pytest.raises(UserError, match=r"1,000,000,000,000 combinations.*Add `search`"):
        space.grid()


def test_a_grid_is_limited_by_its_valid_points(monkeypatch):
    monkeypatch.setattr(module, "MAX_GRID_POINTS", 10)
    parameters = {"a": range(10), "b": range(10)}
    assert len(Space(parameters, "a == b").grid()) == 10
    with pytest.raises(UserError, match="over 10 points"):
        Space(parameters, "a <= b").grid()


def test_a_huge_space_that_rejects_everything_is_refused():
    with pytest.raises(UserError, match="rejects every point"):
        Space(HUGE, "k + l > 18").check()


def test_ten_valid_points_in_a_trillion_are_all_found():
    chain = " and ".join(f"{a} == {b}" for a, b in zip("abcdefghijk", "bcdefghijkl", strict=True))
    cells = Space(HUGE, chain).sample(50, random.Random(1))
    assert sorted(cells) == [(value,) * 12 for value in range(10)]


def test_checking_a_space_loads_no_numpy():
    code = "import sys, perfloom.search.space; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
