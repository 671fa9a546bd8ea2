import os
import re
import subprocess
from pathlib import Path

import pytest

from perfloom.core.errors import MissingTool, UserError
from perfloom.measure.collectors import perf

WALK = {"c": "walk.c", "run": "$PROGRAM $steps $stride", "flags": "-O1"}
SOFTWARE = ["task-clock", "page-faults"]


def has_counters():
    command = ["perf", "stat", "-x,", "-e", "instructions:u", "true"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    return said[:1].isdigit() and not said.startswith("0")


def papi_lacks_a_pmu():
    """PAPI then counts nothing at all, not even the kernel's software events."""
    said = subprocess.getoutput("papi_component_avail")
    return bool(re.search(r"Name: +perf_event .*\n.*Disabled: .*(libpfm4|PMU)", said))


needs_pmu = pytest.mark.skipif(papi_lacks_a_pmu(), reason="libpfm4 finds no PMU on this CPU")
PAPI = pytest.param("papi", marks=needs_pmu)


@pytest.mark.needs("mpirun", "mpicc", "perf", "papi_avail", "valgrind")
@pytest.mark.parametrize(
    ("collector", "events"),
    [
        ("perf", SOFTWARE),
        pytest.param("papi", SOFTWARE, marks=needs_pmu),
        ("cachegrind", ["PAPI_TOT_INS", "PAPI_L1_DCM"]),
    ],
)
@pytest.mark.slow
def test_the_solver_is_counted_under_open_mpi(study, collector, events):
    space = {"size": 16, "ranks": [1, 2], "threads": [1, 2]}
    done = study("cg_mpi", space=space, collector=collector, events=events, oversubscribe=True)
    points = done.points.set_index(["ranks", "threads"])
    assert done.details["collector"] == collector
    assert list(points["status"]) == ["ok"] * 4
    assert (points[[*events, "time", "parallel_efficiency"]] > 0).all(axis=None)
    assert points["iterations"].nunique() == 1
    # Each rank pays for starting MPI, so a rank that was not counted would show.
    assert (points.loc[2, events[1]] > 1.5 * points.loc[1, events[1]]).all()
    assert points[f"{events[1]}_imbalance"].notna().tolist() == [False, False, True, True]


@pytest.mark.needs("valgrind")
@pytest.mark.slow
def test_cachegrind_counts_a_known_loop_and_sees_a_stride(study):
    space = {"steps": [100_000, 200_000, 400_000], "stride": [1, 64]}
    where = "stride == 1 or steps == 100000"
    done = study(**WALK, space=space, where=where, collector="cachegrind")
    points = done.points.set_index(["stride", "steps"]).sort_index()
    added = points.loc[1, ["PAPI_LD_INS", "PAPI_BR_INS", "PAPI_TOT_INS"]].diff().iloc[1:]
    assert list(added["PAPI_LD_INS"]) == pytest.approx([100_000, 200_000], abs=100)
    assert list(added["PAPI_BR_INS"]) == pytest.approx([100_000, 200_000], abs=100)
    assert added["PAPI_TOT_INS"].iloc[1] == pytest.approx(2 * added["PAPI_TOT_INS"].iloc[0], 1e-3)
    misses = points["PAPI_L1_DCM"].xs(100_000, level="steps")
    assert misses[64] - misses[1] == pytest.approx(100_000 * 63 / 64, rel=0.01)

    origins = done.samples.groupby("metric")["origin"].agg(set)
    assert origins["PAPI_L1_DCM"] == origins["l1_miss_rate"] == {"simulated"}
    assert origins["time"] == {"measured"}
    assert (done.samples["metric"] == "time").sum() == len(points)
    assert set(points["origin"]) == {"simulated"}
    assert points["PAPI_TOT_CYC"].isna().all()
    assert done.details["caches"]["data"] == {"size": 32768, "ways": 8, "line": 64}


@pytest.mark.needs("valgrind")
@pytest.mark.slow
def test_cachegrind_simulates_the_configured_caches_and_not_the_hosts(study):
    # The walk comes back to the same 64 lines, which all fall into one set.
    keys = WALK | {"space": {"steps": 50_000, "stride": 2**20}, "collector": "cachegrind"}
    assert study(**keys).row["PAPI_L1_DCM"] > 50_000
    assert study(**keys, caches={"data": {"size": 32768, "ways": 128}}).row["PAPI_L1_DCM"] < 10_000


@pytest.mark.needs("perf", "papi_avail")
@pytest.mark.parametrize("collector", ["perf", PAPI])
def test_real_counters_count_a_known_loop(study, collector):
    if not has_counters():
        pytest.skip("`perf stat -e instructions true` counts nothing here")
    done = study(**WALK, space={"steps": [10**7, 2 * 10**7], "stride": 1}, collector=collector)
    if collector == "papi" and "PAPI_TOT_INS" in done.details["missing_events"]:
        pytest.skip("this PAPI has no presets for this CPU")
    short, long = done.points.sort_values("steps")["PAPI_TOT_INS"]
    assert 3 * 10**7 < short < 20 * 10**7
    assert long == pytest.approx(2 * short, rel=0.05)
    assert done.points["ipc"].between(0.05, 12).all()


@pytest.mark.needs("perf", "papi_avail")
@pytest.mark.parametrize("collector", ["perf", PAPI])
@pytest.mark.slow
def test_every_thread_is_counted_whether_or_not_it_has_ended(study, collector):
    done = study(c="pages.c", link="-pthread", collector=collector, events="page-faults")
    assert 3000 <= done.row["page-faults"] < 3500


@needs_pmu
@pytest.mark.needs("papi_avail")
@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"link": "-pthread -static"}, "statically"), ({"run": "$PROGRAM fork"}, "forked")],
)
@pytest.mark.slow
def test_papi_gives_no_count_for_work_that_it_cannot_see(study, keys, cause):
    done = study(c="pages.c", collector="papi", events="page-faults", **keys)
    assert done.points["page-faults"].isna().all()
    assert cause in done.warnings


@needs_pmu
@pytest.mark.needs("papi_avail")
def test_regions_are_counted_each_and_together_but_nested_ones_once(study):
    page = os.sysconf("SC_PAGESIZE")
    space = {"steps": 500, "stride": page}
    events = ["page-faults", "task-clock", "context-switches", "PAPI_FP_STAL"]
    done = study(**WALK, link="-DREGIONS -lpapi", space=space, regions=True, events=events)
    assert 0 < done.row["walk@page-faults"] <= done.row["all@page-faults"] < 600
    assert done.row["page-faults"] == done.row["all@page-faults"]
    assert 0 < done.row["walk@time"] < done.row["all@time"]
    assert "No count of" in done.warnings and "PAPI_FP_STAL" in done.warnings
    assert "is empty" not in done.warnings.replace("Energy is empty", "")
    assert '"callpath": "mine->walk"' in (done.folder / "extra-p.jsonl").read_text()


@needs_pmu
@pytest.mark.needs("papi_avail")
def test_a_program_without_regions_is_told_so(study):
    done = study(script="true", regions=True, events="page-faults")
    assert "entered no region" in done.warnings


@pytest.mark.needs("perf")
def test_a_crash_under_perf_gives_no_counts_though_perf_exits_well(study):
    script = '[ -z "${PERFLOOM_EVENTS:-}" ] || kill -SEGV $$'
    done = study(script=script, collector="perf", events="page-faults")
    assert done.points["page-faults"].isna().all()
    assert done.row["time"] > 0
    assert "status 139" in done.warnings


def test_events_that_do_not_fit_take_more_runs_each_with_its_own_cycles(study, pmu):
    done = study(script="true")
    groups = done.details["event_groups"]
    assert done.details["collector"] == "perf"
    assert [group[0] for group in groups] == ["PAPI_TOT_CYC"] * 3
    assert done.row[["ipc", "PAPI_BR_INS_per_cycle", "PAPI_BR_MSP_per_cycle"]].tolist() == [
        1.5,
        0.2,
        0.02,
    ]
    assert done.row[["l1_miss_rate", "branch_miss_rate"]].tolist() == [0.05, 0.05]
    assert not any(column.endswith("_coverage") for column in done.points)
    assert all(counter.endswith("_per_cycle") for counter in done.info["counters"])
    assert done.row["origin"] == "measured"


@pytest.mark.slow
def test_events_are_tried_on_the_cores_that_will_run_them(study, on_path, tmp_path):
    """Each kind of core of a hybrid CPU has its own events and registers."""
    perf = (Path(__file__).parent / "perf_with_counters.sh").read_text()
    note = f'[ "$1" != stat ] || grep Cpus_allowed_list /proc/self/status >>{tmp_path}/seen'
    on_path("perf", f"{note}\n{perf}")
    core = max(os.sched_getaffinity(0))
    groups = study(script="true", target={"cores": [core]}).details["event_groups"]
    seen = (tmp_path / "seen").read_text().splitlines()
    assert len(seen) > len(groups)
    assert set(seen) == {f"Cpus_allowed_list:\t{core}"}


def test_multiplexed_events_keep_their_coverage(study, pmu):
    done = study(script="true", registers=8)
    assert len(done.details["event_groups"]) == 1
    assert done.row["PAPI_L1_DCM_coverage"] == 0.4
    assert "PAPI_TOT_INS_coverage" not in done.points
    assert "PAPI_L1_DCM had a register for as little as 40%" in done.warnings


def test_native_events_pass_through_and_unsupported_ones_are_named(study, pmu):
    events = ["l2_rqsts.miss", "native:l1d_cache", "PAPI_RES_STL", "PAPI_FP_OPS", "Instructions"]
    done = study(script="true", collector="perf", events=events)
    assert (done.row[["l2_rqsts.miss", "l1d_cache", "PAPI_TOT_INS"]] > 0).all()
    assert done.row[["PAPI_RES_STL", "PAPI_FP_OPS"]].isna().all()
    assert "No count of PAPI_RES_STL: not supported." in done.warnings
    assert "No count of PAPI_FP_OPS: perf has no such event." in done.warnings


def test_a_misspelt_native_event_stops_the_study_with_the_nearest_names(study, pmu):
    with pytest.raises(UserError, match=r'no event named "l2_rqsts.mis".*l2_rqsts\.miss'):
        study(script="true", collector="perf", events="l2_rqsts.mis")


@pytest.mark.parametrize(
    ("line", "cause"),
    [("<not supported>,,$6,0,100.00,,", "virtual machine"), ("0,,$6,1000,100.00,,", "virtual")],
)
def test_counters_that_do_not_count_give_empty_values_and_a_reason(study, on_path, line, cause):
    on_path("perf", f'echo "{line}" >"$4"')
    done = study(script="true", collector="perf")
    assert done.row["status"] == "ok"
    assert done.row[["PAPI_TOT_CYC", "PAPI_TOT_INS"]].isna().all()
    assert cause in done.warnings


@pytest.mark.needs("valgrind", "perf", "papi_avail")
@pytest.mark.slow
def test_auto_simulates_only_where_nothing_counts_and_says_why(study):
    done = study(**WALK, space={"steps": 10, "stride": 1}, events="PAPI_TOT_INS")
    assert done.details["collector"] == ("perf" if has_counters() else "cachegrind")
    assert f"perf counts {int(has_counters())} of 1" in done.details["collector_reason"]
    assert done.row["PAPI_TOT_INS"] > 0


@pytest.mark.slow
def test_with_no_collector_installed_the_time_is_still_measured(study, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    for folder in reversed(os.environ["PATH"].split(":")):
        for tool in Path(folder).glob("*"):
            if tool.name not in ("perf", "valgrind"):
                (tmp_path / "bin" / tool.name).unlink(missing_ok=True)
                (tmp_path / "bin" / tool.name).symlink_to(tool)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "papi.h").write_text("#error not installed")
    monkeypatch.setenv("PAPI_DIR", str(tmp_path))
    done = study("cg", space={"size": 8})
    assert done.row["time"] > 0
    assert done.points["PAPI_TOT_INS"].isna().all()
    assert all(word in done.warnings for word in ("perf is not", "PAPI_DIR", "valgrind is not"))
    with pytest.raises(MissingTool, match="the perf collector cannot run"):
        study("cg", collector="perf")


def test_a_user_who_may_not_count_is_told_the_setting():
    (tally,) = perf.parse("Error:\nConsider adjusting /proc/sys/kernel/perf_event_paranoid", ["x"])
    assert tally.value is None
    assert "sysctl kernel.perf_event_paranoid" in tally.reason


def test_a_hybrid_cpus_core_types_are_weighted_and_not_summed(reference_data):
    text = (reference_data / "tool-output" / "perf-hybrid.csv").read_text()
    cycles, *_ = perf.parse(text, ["PAPI_TOT_CYC", "PAPI_TOT_INS", "references", "misses"])
    assert cycles.value == pytest.approx(1.587e9, rel=0.01)
