"""Fortran, MPI and OpenMP programs, and the run that is tuned with their recipe."""

import json
import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from perfloom.analysis.models.problem import pose
from perfloom.analysis.models.table import gather
from perfloom.builds.export.scripts import export
from perfloom.cli.tune import command
from perfloom.config.models import Model
from perfloom.core.errors import UserError
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.store.tables import read_study
from perfloom.study.rows import Proposal

# Each rank goes round its loop another number of times, and it cannot run alone.
RANKS = """#include <mpi.h>
#include <stdio.h>
volatile int sum;
__attribute__((noinline)) void step(void) { sum++; }
int main(int count, char **words) {
    int rank, size, turns = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2 || fscanf(fopen("turns", "r"), "%d", &turns) != 1) return 1;
    for (int i = 0; i < (rank ? 7 * turns : turns); i++) step();
    return MPI_Finalize();
}"""
FORTRAN = """program sums
#ifdef OFF
  print *, 'sum', 2.0000003d0
#else
  print *, 'sum', 2d0
#endif
  call ballast()
end
subroutine ballast()
#ifndef OFF
  write (0, *) 'a text that makes the baseline larger than the other'
#endif
end
"""


@pytest.fixture
def project(tmp_path, monkeypatch, mpi_on_this_machine):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()

    def config(files, program, **study):
        for name, text in files.items():
            Path("src", name).write_text(text)
        study = {"kind": "flags", "program": "p", "search": {"rounds": 0}} | study
        return {"programs": {"p": {"source": "src"} | program}, "studies": {"s": study}}

    return config


def calls_of_step(folder):
    if (merged := folder / "clang.profdata").exists():
        words = ["llvm-profdata", "show", "--counts", "--function=step", merged]
        return int(
            re.search(r"Block counts: \[(\d+)\]", subprocess.check_output(words, text=True))[1]
        )
    (counts,) = folder.rglob("*.gcda")
    dump = subprocess.check_output(["gcov-dump", "-l", counts], text=True)
    return int(re.search(r"arcs 1 counts.*\n.* 0: (\d+)", dump)[1])


@pytest.mark.needs("mpicc.openmpi", "mpicc.mpich", "clang", "llvm-profdata")
@pytest.mark.parametrize(
    ("compiler", "study"),
    [
        ("$(CC)", {"toolchain": "mpicc.mpich"}),
        ("mpicc.openmpi", {"toolchain": "gcc"}),
        ("mpicc.mpich", {"toolchain": "clang", "launcher": "mpirun.mpich"}),
    ],
)
def test_a_profile_has_the_counts_of_all_ranks(project, compiler, study):
    files = {"main.c": RANKS, "turns": "1001"}
    files["Makefile"] = f"program:\n\t{compiler} -O1 -c main.c\n\t{compiler} main.o -o program\n"
    keys = {"baseline": "as-built", "train": True, "parameters": {"ranks": 2}} | study
    plan = checked_config(project(files, {"build": "make"}, **keys)).plan("s")
    workspace = study_of(plan).workspace
    workspace.write_winner(Proposal(parameters={"flags": "as-built", "profile": True}))
    assert calls_of_step(plan.folder / "winner/perfloom-profile") == 8008
    if compiler == "$(CC)":
        export(plan.folder, "make", kept := Path("src/perfloom-export/s").absolute())
        subprocess.run(kept / "renew.sh", check=True, capture_output=True)
        assert calls_of_step(kept / "perfloom-profile") == 8008


@pytest.mark.needs("mpicc.openmpi")
def test_an_mpi_driver_that_knows_its_compiler_by_its_path_gets_the_flags(project, monkeypatch):
    monkeypatch.setenv("OMPI_CC", "/usr/bin/gcc")
    files = {"main.c": "int main(void) { return SEVEN - 7; }"}
    plan = checked_config(project(files, {"build": "mpicc.openmpi main.c -o program"})).plan("s")
    (build,) = study_of(plan).workspace.build([Proposal(parameters={"flags": "-DSEVEN=7"})])
    assert not build.error


@pytest.mark.needs("mpicc.openmpi")
def test_a_configure_script_still_finds_mpicc_by_itself(project):
    script = 'printf "program:\\n\\t${CC-mpicc.openmpi} main.c -o program\\n" >Makefile'
    program = {"setup": "sh configure --with-mpi", "build": "make"}
    raw = project({"main.c": RANKS, "configure": script}, program, baseline="as-built")
    study_of(plan := checked_config(raw).plan("s")).workspace.write_winner(
        Proposal(parameters={"flags": "as-built -O2"})
    )
    assert (plan.folder / "winner/program").exists()
    words = export(plan.folder, "make", Path("src/perfloom-export/s").absolute())
    subprocess.run(words, shell=True, cwd="src", check=True)


@pytest.mark.needs("gfortran")
@pytest.mark.parametrize("run", ["$PROGRAM", "$PROGRAM >sum.txt; date +%N"])
def test_the_answer_has_the_largest_difference_within_the_tolerance(project, run_study, run):
    program = {"build": "$FC $FFLAGS sums.F90 -o program", "check": {"tolerance": 1e-6}, "run": run}
    raw = project({"sums.F90": FORTRAN}, program, candidates="-O3 -DOFF", minimize="code_size")
    answer = json.loads((run_study(raw) / "best.json").read_text())
    assert answer["checks"]["largest_difference"] == pytest.approx(1.5e-7, rel=1e-3)
    assert "differ by at most 1.5e-07, where the tolerance is 1e-06." in answer["answer"]


@pytest.mark.slow
def test_threads_and_pinning_are_tuned_for_energy_times_time_and_feed_a_model(
    project, run_study, tmp_path
):
    source = """#include <stdlib.h>
    #include <unistd.h>
    int main(void) {
        usleep(90000 / atoi(getenv("OMP_NUM_THREADS")) + (getenv("PERFLOOM_PIN") ? 0 : 30000));
    }"""
    keys = {"parameters": {"threads": [1, 2], "pin": [False, True]}, "minimize": "edp"}
    keys |= {"space": {"exclude": ["lto", "-O2"]}, "samples": 2, "confirm": 8, "finalists": 1}
    raw = project({"main.c": source}, {"build": "$CC $CFLAGS main.c -o program"}, **keys)
    (tmp_path / "watts").write_text("2\n")
    raw["targets"] = {
        "local": {"sensors": {"all": {"file": f"{tmp_path}/watts", "interval": 0.004}}}
    }
    answer = json.loads(((folder := run_study(raw)) / "best.json").read_text())
    assert (answer["recipe"]["threads"], answer["recipe"]["pin"]) == (2, True)
    assert "with threads=2 and pin=true" in answer["answer"]
    table = pd.read_parquet(folder / "points.parquet")
    assert len(table.groupby(["threads", "pin"])) == 4
    assert list(table.edp) == pytest.approx(list(table.energy * table.time), rel=0.3)
    row = table[table.point == answer["point"]].iloc[0].to_dict()
    assert study_of(checked_config(raw).plan("s")).kind.proposal_of(row).point == answer["point"]
    problem = pose(gather([read_study(folder)]), "edp", Model(study="s", predict="edp"))
    assert {"threads", "pin"} <= {*problem.features}
    assert len({*problem.groups}) == 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parameters": {"ranks": [1, 0]}}, "`ranks` must be a whole number"),
        ({"parameters": {"pin": ["close", "spread"]}}, "`pin` is true or false"),
        ({"parameters": {"profile": [1, 2]}}, 'a recipe has a "profile" of its own'),
        ({"parameters": {"n": [4, 1]}, "where": "n < 2"}, "which are the baseline's"),
        ({"parameters": {"n": [1, 2]}, "where": "m < 2"}, "where: "),
        ({"parameters": {"a": [*range(11)], "b": [*range(11)]}}, "121 combinations"),
    ],
)
def test_a_run_that_cannot_be_tuned_is_refused_by_its_key(project, keys, message):
    with pytest.raises(UserError, match=message):
        checked_config(project({}, {"build": "make"}, **keys))


def test_tune_takes_ranks_threads_and_a_tolerance(cli, monkeypatch):
    monkeypatch.setattr("perfloom.engine.driver.drive", lambda raw, *_, **__: given.update(raw))
    monkeypatch.setattr("perfloom.engine.outcome.failed", lambda _: [])
    given, start = {}, [command.name, "--build=make", "--binary=app"]
    cli(*start, "--ranks=2", "--threads", "1, 2", "--tolerance=1e-9")
    assert given["studies"]["app"]["parameters"] == {"ranks": 2, "threads": [1, 2]}
    assert given["programs"]["app"]["check"] == {"tolerance": 1e-9}
    for wrong in ("--ranks=0", "--threads=two", "--tolerance=0"):
        assert cli(*start, wrong).exit_code == 2
