import math

from hypothesis import given
from hypothesis import strategies as st

from perfloom.search.reduce import reduce_failure, reduce_gain, trim

FLAGS = tuple(f"-f{index}" for index in range(12))
subsets = st.sets(st.sampled_from(FLAGS), max_size=5)


@given(subsets, subsets)
def test_a_failure_is_reduced_to_its_cause_and_the_fixed_flags(cause, fixed):
    smallest = reduce_failure(FLAGS, fixed, lambda sets: [cause <= set(each) for each in sets])
    assert smallest == tuple(flag for flag in FLAGS if flag in cause | fixed)


@given(subsets, subsets.filter(bool))
def test_one_of_several_flags_that_do_the_same_stays(needed, alike):
    def keeps_gain(flags):
        return needed <= set(flags) and bool(alike & set(flags))

    smallest = reduce_gain(FLAGS, (), lambda _, sets: [0 if keeps_gain(s) else None for s in sets])
    assert keeps_gain(smallest)
    assert len(smallest) == len(needed) + (not needed & alike)


@given(st.permutations(range(-3, 9)), subsets, st.integers(0, 12))
def test_trimming_keeps_the_flags_that_gain_most_for_two_trials_a_flag(gains, fixed, most):
    gain, tried = dict(zip(FLAGS, gains, strict=True)), []

    def costs(sets):
        tried.extend(sets)
        return [-sum(map(gain.get, each)) for each in sets]

    free = sorted(set(FLAGS) - fixed, key=gain.get, reverse=True)
    assert set(trim(FLAGS, fixed, most, costs)) == {*fixed, *free[:most]}
    assert len(tried) <= 2 * len(free)


def test_trimming_keeps_one_of_two_flags_that_do_the_same():
    def cost(flags):
        return -10 * bool({"-f0", "-f1"} & {*flags}) - len({*flags} - {"-f0", "-f1"})

    assert cost(trim(FLAGS, (), 3, lambda sets: [*map(cost, sets)])) == -12


def test_trimming_stops_before_a_set_that_fails():
    kept = trim(FLAGS, (), 3, lambda sets: [0 if len(each) >= 5 else math.inf for each in sets])
    assert len(kept) == 5
