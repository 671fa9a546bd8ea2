import json
import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest

PROFILE = Path(__file__).parents[2] / "profiles/slurm"
# The test cluster has no accounting, and the plugin's usual polling takes minutes.
OPTIONS = [
    *(f"--profile={PROFILE}", "--slurm-no-account", "--slurm-status-command=squeue"),
    *("--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1"),
]
KERNEL = '[ -n "$CUDA_VISIBLE_DEVICES" ] && uname -n'


@pytest.mark.needs("slurmctld", "slurmd", "munged", "ip", "mpicc", "clang")
def test_each_kind_of_study_runs_on_a_cluster_and_only_once(
    workflow, slurm, toy, tmp_path, wait_for
):
    studies = {
        "flags": {"kind": "flags", "program": "toy", "minimize": "code_size"}
        | {"toolchain": ["gcc", "clang"], "budget": 1, "reduce": False},
        "mpi": {"kind": "counters", "program": "cg_mpi", "samples": 1, "events": []}
        | {"space": {"size": 32, "ranks": 2, "nodes": [1, 2]}},
        "gpu": {"kind": "sweep", "program": "kernel", "samples": 1}
        | {"space": {"ranks": 4, "nodes": [1, 2]}},
    }
    for name, line in {"nvidia-smi": "echo Stand-in, 9.0", "kernel": KERNEL}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    # Open MPI would leave the loopback interface out.
    slurm += ["OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo"]
    slurm += ["sh", "-c", f'PATH=$PATH:{tmp_path} exec "$@"', "sh"]
    programs = {
        "toy": toy,
        "kernel": {"binary": "kernel", "requires": "gpu"}
        | {"run": "$PROGRAM | sort -u | wc -l; echo job $SLURM_JOB_ID"}
        | {"metrics": {"hosts": r"^(\d+)", "job": r"job (\d+)"}},
    }
    config = {"programs": programs, "studies": studies}

    def jobs():
        listed = subprocess.check_output([*slurm, "scontrol", "-o", "show", "job"], text=True)
        return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in listed.splitlines()]

    running = workflow(config, *OPTIONS, prefix=slurm, wait=False)
    logs = tmp_path / ".snakemake/slurm_logs/rule_measure/flags_1.1"
    wait_for(lambda: [*logs.glob("*.log")] or running.poll() is not None, 600)
    (cancelled,) = (path.stem for path in logs.glob("*.log"))
    subprocess.run([*slurm, "scancel", cancelled], check=True)
    assert running.wait(600) == 0, (tmp_path / "background.log").read_text()
    results = tmp_path / "results/studies"
    assert json.loads((results / "flags/best.json").read_text())["verdict"] == "better"
    assert set(pd.read_csv(results / "flags/points.csv").toolchain) == {"gcc", "clang"}
    states = {job["JobId"]: job["JobState"] for job in jobs()}
    assert (states.pop(cancelled), {*states.values()}) == ("CANCELLED", {"COMPLETED"})
    assert list(pd.read_csv(results / "mpi/points.csv").status) == ["ok", "ok"]
    assert "were asked for" not in (results / "mpi/best.json").read_text()
    assert list(pd.read_csv(results / "gpu/points.csv").hosts) == [1, 2]
    submitted = {re.sub(r"rule_|wildcards_|_0$", "", job["Comment"]): job for job in jobs()}
    measuring, job = submitted["measure_flags_1.0"], int(submitted["measure_gpu"]["JobId"])
    assert set(pd.read_csv(results / "gpu/points.csv").job) == {job}
    assert (measuring["OverSubscribe"], measuring["NumCPUs"]) == ("NO", "4")
    assert {submitted[f"build_flags_1.{part}"]["OverSubscribe"] for part in (0, 1)} == {"OK"}
    for name, tasks in (("measure_mpi", "2"), ("measure_gpu", "4")):
        assert (submitted[name]["NumNodes"], submitted[name]["NumTasks"]) == ("2", tasks)
    assert measuring["MinMemoryNode"] == "0"
    assert "gpu" in submitted["prepare_gpu"]["TresPerJob"]
    assert "gpu" in submitted["measure_gpu"]["TresPerNode"]
    assert not {"TresPerJob", "TresPerNode"} & set(measuring)

    assert "Nothing to be done" in workflow(config, *OPTIONS, prefix=slurm).stderr
    assert len(jobs()) == len(submitted) + 1
