import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom.analysis.roofline import binding
from perfloom.core.errors import UserError
from perfloom.core.records import Work

CEILINGS = {"memory": 20, "memory_in_place": 30, "level3": 50, "level2": 100, "level1": 400}
CEILINGS |= {
    "level3_size": 3e7,
    "level2_size": 1e6,
    "level1_size": 4e4,
    "single": 200,
    "double": 100,
}


def work(gflops=0, gb=0, tile_gb=0, **more):
    usual = {"footprint": math.inf, "tile_footprint": 5e5, "precision": "double"}
    usual |= {"in_place": False, "threads": 1, "nodes": 1}
    return Work(gflops * 1e9, gb * 1e9, tile_gb * 1e9, **(usual | more))


@pytest.mark.parametrize(
    ("done", "name", "share"),
    [
        (work(2, 18), "memory", 0.9),
        (work(2, 18, in_place=True), "memory_in_place", 0.6),
        (work(2, 18, nodes=2), "memory", 0.45),
        (work(80, 10), "double", 0.8),
        (work(80, 10, precision="single"), "memory", 0.5),
        (work(2, 18, footprint=9e5), "level2", 0.18),
        # Within the noise of the ceiling's own measurement.
        (work(2, 21), "memory", 1),
        # Memory cannot be what feeds it.
        (work(2, 40), "level3", 0.8),
        # Several steps to a pass.
        (work(30, 6, 70, in_place=True), "level2", 0.7),
    ],
)
def test_the_nearest_ceiling_binds(done, name, share):
    assert binding(done, CEILINGS)[:2] == (name, pytest.approx(share))


@given(st.floats(0, 110), st.floats(0, 440), st.floats(0, 440), st.floats(1, 1e9), st.booleans())
def test_no_share_is_above_one(gflops, gb, tile_gb, footprint, in_place):
    done = work(gflops, gb, tile_gb, footprint=footprint, in_place=in_place)
    assert 0 <= binding(done, CEILINGS).share <= 1


@pytest.mark.parametrize(("done", "key"), [(work(150), "`operations`"), (work(1, 900), "`bytes`")])
def test_work_beyond_every_ceiling_is_called_a_mistake(done, key):
    with pytest.raises(UserError, match=key):
        binding(done, CEILINGS)
