import os
import re

import pandas as pd
import pytest

from perfloom.core.errors import MissingTool, UserError

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
# Starts $ranks copies as Slurm would, and logs how it was called.
SRUN = """
[ "$1" != --mpi=list ] || { echo pmix; exit; }
echo "$@" >>$SRUN_LOG
while [ "$1" != perfloom-rank ]; do shift; done
for rank in $(seq 0 $((ranks - 1))); do SLURM_PROCID=$rank SLURM_LOCALID=$rank "$@" & done; wait
"""
# Starts $ranks copies that know nothing of each other.
WITHOUT_PMI = """
for rank in $(seq $ranks); do "$@" & started="$started $!"; done
for each in $started; do wait $each || status=$?; done
exit ${status:-0}
"""


@needs_two_cpus
@pytest.mark.needs("mpirun")
def test_ranks_and_threads_are_pinned_and_the_placement_is_recorded(study, tmp_path):
    script = (
        f"echo $OMP_NUM_THREADS $OMP_PROC_BIND $(taskset -cp $$ | cut -d: -f2) >>{tmp_path}/seen"
    )
    space = {"ranks": [1, 2], "threads": [1, 2]}
    details = study(script=script, space=space, where="ranks != threads", events=[]).details
    first, second = CPUS[:2]
    assert details["placement"] == {
        "ranks=1, threads=2, nodes=1": f"{first},{second}",
        "ranks=2, threads=1, nodes=1": f"{first} | {second}",
    }
    assert set(details["pinning"].values()) == {"cores"}
    seen = set((tmp_path / "seen").read_text().splitlines())
    assert seen == {f"1 close {first}", f"1 close {second}", f"2 close {first},{second}"}


@needs_two_cpus
def test_hardware_threads_are_used_only_when_the_cores_run_out(study, sysfs):
    for cpu in CPUS[:2]:
        sysfs(f"devices/system/cpu/cpu{cpu}/topology", thread_siblings_list=f"{CPUS[0]},{CPUS[1]}")
    done = study(script="true", target={"cores": CPUS[:2]}, space={"threads": [1, 2]}, events=[])
    assert list(done.details["pinning"].values()) == ["cores", "threads"]


def test_pinning_can_be_turned_off(study):
    done = study(script='[ -z "$OMP_PROC_BIND" ]', space={"threads": 1}, pin=False, events=[])
    assert done.row["status"] == "ok"
    assert list(done.details["placement"].values()) == [",".join(map(str, CPUS))]


def test_more_than_the_machine_has_is_an_error_unless_it_is_allowed(study):
    keys = {"script": "true", "space": {"threads": [1, len(CPUS) + 1]}, "events": []}
    with pytest.raises(MissingTool, match=f"offers {len(CPUS)}.*oversubscribe: true"):
        study(**keys)
    assert list(study(**keys, oversubscribe=True).details["pinning"].values()) == ["cores", "none"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"space": {"ranks": 2, "nodes": 2}}, "asks for 2 nodes, and has 1"),
        ({"space": {"ranks": 3, "nodes": 2}}, "do not spread evenly"),
        ({"space": {"ranks": 2}, "launcher": "none"}, "cannot start 2 ranks"),
        ({"space": {"ranks": 1}, "run": "mpirun -n $ranks $PROGRAM"}, "holds one already"),
        ({"space": {"ranks": [1, 0]}}, "`ranks` must be a whole number"),
        ({"space": {"frequency": 1800}}, "in GHz"),
        ({"events": "PAPI_TOT_INZ"}, "Nearest events: PAPI_TOT_INS"),
        ({"events": "cycles,instructions"}, "no event named"),
        ({"regions": True, "collector": "perf"}, "counted by PAPI"),
        ({"caches": {"data": {"size": 48000}}}, "power of two"),
    ],
)
def test_a_study_that_cannot_run_is_refused_by_cause(study, on_path, keys, message):
    on_path("mpirun", "true")
    with pytest.raises(UserError, match=message):
        study(script="true", **{"events": [], "oversubscribe": True} | keys)


def test_a_launcher_that_refuses_stops_the_study_and_fails_no_point(study, on_path):
    on_path("mpirun", "echo will not run as root >&2; exit 1")
    with pytest.raises(MissingTool, match=r"(?s)mpirun cannot start.*will not run as root"):
        study(script="true", space={"ranks": 1}, events=[])


def test_a_slurm_job_launches_with_srun(study, on_path, monkeypatch, tmp_path):
    on_path("srun", SRUN)
    on_path("scontrol", "echo 'MpiDefault = none'")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SRUN_LOG", str(tmp_path / "srun.log"))
    done = study(script="true", space={"ranks": 2}, events=[], oversubscribe=True)
    assert "were asked for" not in done.warnings
    assert (tmp_path / "srun.log").read_text().startswith("--mpi=pmix -n 2 -N 1 ")


def test_the_launchers_own_start_is_not_the_programs_time(study, tmp_path):
    log = tmp_path / "took"
    # However slow the machine, the launcher's span holds the program's and the pause.
    launcher = f'slowly() {{ date +%s.%N >{log}; sleep 0.2; "$@"; date +%s.%N >>{log}; }}; slowly'
    time = study(script="sleep 0.03", launcher=launcher, events=[]).row["time"]
    start, end = map(float, log.read_text().split())
    assert time < end - start - 0.2


def test_a_launcher_that_starts_too_few_ranks_gives_no_counts(study, pmu):
    done = study(script="true", space={"ranks": 2}, launcher="env", oversubscribe=True)
    assert "2 ranks on 1 nodes were asked for, and 1 on 1 reported" in done.warnings
    assert done.points["PAPI_TOT_INS"].isna().all()


@pytest.mark.needs("mpirun")
@pytest.mark.slow
def test_a_sweep_over_ranks_gets_the_launcher(run_study, tmp_path):
    (tmp_path / "program").write_text("#!/bin/sh\necho size $OMPI_COMM_WORLD_SIZE")
    (tmp_path / "program").chmod(0o755)
    program = {"binary": "program", "metrics": {"started": r"size (\d+)"}}
    sweep = {"kind": "sweep", "program": "p", "space": {"ranks": [1, 2]}, "samples": 1}
    points = pd.read_csv(
        run_study({"programs": {"p": program}, "studies": {"s": sweep}}) / "points.csv"
    )
    assert list(points["started"]) == list(points["ranks"])


def test_a_sweep_passes_its_nodes_to_srun(run_study, on_path, monkeypatch, tmp_path):
    on_path("srun", SRUN)
    on_path("scontrol", "echo 'MpiDefault = pmix'")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "2")
    monkeypatch.setenv("SRUN_LOG", str(log := tmp_path / "srun.log"))
    sweep = {"kind": "sweep", "program": "p", "space": {"nodes": [1, 2]}, "samples": 1}
    config = {"programs": {"p": {"binary": "/bin/true"}}, "studies": {"s": sweep}}
    run_study(config)
    assert set(re.findall(r"(\d) -N (\d)", log.read_text())) == {("1", "1"), ("2", "2")}
    sweep["space"] = {"nodes": 3}
    with pytest.raises(MissingTool, match="asks for 3 nodes, and has 2"):
        run_study(config)


@pytest.mark.slow
@pytest.mark.needs("mpicc")
def test_ranks_that_each_start_alone_fail_their_point(study, tmp_path):
    (tmp_path / "launch").write_text(WITHOUT_PMI)
    # Open MPI starts a daemon for a lone process, unless it is told not to.
    launcher = f"OMPI_MCA_ess_singleton_isolated=1 sh {tmp_path}/launch"
    space = {"size": 8, "ranks": [1, 2]}
    done = study("cg_mpi", space=space, launcher=launcher, events=[], oversubscribe=True)
    assert list(done.points["status"]) == ["ok", "crashed"]
    assert "as rank 0 of 1" in done.points["reason"][1] and "PMI" in done.points["reason"][1]
