import json
import os
import subprocess
from pathlib import Path

import pytest

from perfloom.core.errors import UserError
from perfloom.importers.papi import parse_papi, totals

PROGRAM = """
#include <papi.h>
int main(void) {
    volatile double x = 0;
    PAPI_hl_region_begin("outer");
    for (int pass = 0; pass < 2; pass++) {
        PAPI_hl_region_begin("inner");
        for (int i = 0; i < 100000; i++) x += i;
        PAPI_hl_read("inner");
        PAPI_hl_region_end("inner");
    }
    return PAPI_hl_region_end("outer");
}
"""


def call(name, parent, seconds, **counts):
    times = {"cycles": "77", "real_time_nsec": str(seconds * 10**9)}
    return {"name": name, "parent_region_id": str(parent), **times, **counts}


def rank(*threads):
    document = {
        "event_definitions": {"HEAT": {"type": "instant"}},
        "threads": {i: {"regions": dict(enumerate(calls))} for i, calls in enumerate(threads)},
    }
    return parse_papi(json.dumps(document), Path("rank_0.json"))


def test_counts_add_up_and_the_time_is_the_slowest_threads():
    first = rank([call("a", -1, 1, N="1"), call("a", -1, 2, N="2")], [call("a", -1, 2, N="4")])
    total = totals([first, rank([call("a", -1, 1, N={"region_value": "8", "read_1": "5"})])], "a")
    assert (total.seconds, total.passes, total.counts) == (3, 4, {"N": 15})


def test_nested_regions_are_not_counted_twice():
    nested = rank([call("a", -1, 9, N="10"), call("b", 0, 4, N="6"), call("a", 1, 1, N="1")])
    assert [totals([nested], region).counts["N"] for region in [None, "a", "b"]] == [10, 10, 6]


def test_levels_are_averaged_and_an_event_that_a_rank_lacks_has_no_total():
    ranks = [rank([call("a", -1, 1, HEAT="40", N="1")]), rank([call("a", -1, 1, HEAT="60")])]
    assert (totals(ranks).counts, totals(ranks).incomplete) == ({"HEAT": 50}, ["N"])


def test_version_6_has_counts_but_no_time():
    region = {"a": {"region_count": "3", "cycles": "99", "PAPI_TOT_INS": "5"}}
    text = json.dumps({"cpu in mhz": "1500", "threads": [{"id": "7", "regions": [region]}]})
    total = totals([parse_papi(text, Path("rank_7"))])
    assert (total.seconds, total.passes, total.counts) == (0, 3, {"PAPI_TOT_INS": 5})


def test_a_count_that_is_no_number_is_an_error():
    with pytest.raises(UserError, match=r"rank_0\.json: .*many"):
        rank([call("a", -1, 1, N="many")])


@pytest.mark.needs("papi_avail")
def test_what_the_installed_library_writes_is_read(tmp_path):
    (tmp_path / "p.c").write_text(PROGRAM)
    subprocess.run(["gcc", "p.c", "-lpapi", "-o", "p"], cwd=tmp_path, check=True)
    subprocess.run(["./p"], cwd=tmp_path, env=os.environ | {"PAPI_EVENTS": "perf::TASK-CLOCK"})
    if not (files := list(tmp_path.rglob("rank_*"))):
        pytest.skip("PAPI may not count here")
    ranks = [parse_papi(files[0].read_text(), files[0])]
    inner, outer = totals(ranks, "inner"), totals(ranks, "outer")
    assert (inner.passes, outer.passes) == (2, 1)
    assert 0 < inner.counts["perf::TASK-CLOCK"] <= outer.counts["perf::TASK-CLOCK"]
