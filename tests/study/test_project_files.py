"""What of a project's folder reaches its runs, and what of it reaches the results."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.engine.reproduction import reproduce
from perfloom.measure import runs
from perfloom.measure.samples import Instrument
from perfloom.study.rows import Proposal, flag_set

BASELINE = flag_set("as-built", "baseline")
MAIN = """#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void show(const char *name) {
    FILE *file = fopen(name, "r");
    for (int each; file && (each = getc(file)) != EOF;) putchar(each);
}
int main(int argc, char **argv) { %s; return 0; }
"""
SECRET = "made-up-secret"


class Project:
    def __init__(self, code, files=(), /, study=None, **program):
        self.folder = Path("my project").absolute()
        self.write({"main.c": MAIN % code, **dict(files)})
        program = {
            "source": str(self.folder),
            "build": "cc main.c -o app",
            "binary": "app",
        } | program
        study = study or {"kind": "flags", "baseline": "as-built"}
        self.raw = {"programs": {"p": program}, "studies": {"s": study | {"program": "p"}}}

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).mkdir() if text is None else (self.folder / name).write_text(text)

    def sh(self, command):
        subprocess.run(command, shell=True, cwd=self.folder, check=True)

    def workspace(self):
        plan = checked_config(self.raw).plan("s")
        return study_of(plan).workspace

    def build(self, proposal=BASELINE):
        return self.workspace().build([proposal])[0]

    def tree(self, proposal=BASELINE):
        return Path("results/store/trees", self.build(proposal).tree).absolute()

    def names(self):
        tree = self.tree()
        return {str(path.relative_to(tree)) for path in tree.rglob("*") if not path.is_dir()}

    def printed(self, proposal=BASELINE):
        """By the program's `run`, in a copy of the folder that its runs get."""
        shutil.rmtree("copy", ignore_errors=True)
        copy = shutil.copytree(self.tree(proposal), Path("copy").absolute(), symlinks=True)
        program = self.raw["programs"]["p"]
        values = os.environ | {"PROGRAM": str(copy / program["binary"])}
        values |= {name: str(value) for name, value in proposal.parameters.items()}
        command = program.get("run", '"$PROGRAM"')
        return subprocess.check_output(command, shell=True, cwd=copy, env=values, text=True)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copies(text=SECRET):
    files = (path for path in Path("results").rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


@pytest.mark.slow
def test_a_run_gets_the_data_that_it_reads_and_nothing_else():
    code = (
        'strcpy(strrchr(argv[0] = strcpy(malloc(999), argv[0]), 47), "/../share/a b"); show(*argv)'
    )
    files = {"share/a b": "x" * 99_999, "share/unread": "", "notes.txt": ""}
    project = Project(code, files, build="mkdir bin; cc main.c -o bin/app", binary="bin/app")
    assert project.names() == {"bin/app", "share/a b"}
    workspace = project.workspace()
    workspace.write_winner(BASELINE)
    assert len(subprocess.check_output([workspace.plan.folder / "winner/bin/app"])) == 99_999


@pytest.mark.slow
def test_an_edit_to_data_makes_another_build_and_one_to_a_comment_does_not():
    project = Project('show("book")', {"book": "1", "unread.txt": ""})
    first = project.build().binary
    project.write({"main.c": MAIN % 'show("book") /* why */', "unread.txt": "other"})
    assert project.build().binary == first
    project.write({"book": "2"})
    assert project.build().binary != first


@pytest.mark.slow
def test_a_program_that_reads_no_data_keeps_its_keys_and_is_built_and_looked_at_once(tmp_path):
    build, run = f"echo >>'{tmp_path}/log'; cc main.c -o app", f"echo >>'{tmp_path}/ran'; $PROGRAM"
    project = Project("", build=build, run=run, test="true")
    before = project.build().binary, project.workspace().prepared.surroundings
    assert not Path("ran").exists()
    project.write({"unread.txt": ""})
    assert not project.workspace().test(BASELINE).error
    ran = Path("ran").read_text()
    assert (project.build().binary, project.workspace().prepared.surroundings) == before
    assert (Path("log").read_text(), Path("ran").read_text()) == ("\n\n", ran)


@pytest.mark.parametrize(
    ("code", "files", "first", "printed"),
    [
        ('show("table")', {}, "echo made >table", "made\n"),
        ('show("link/b")', {"real/b": "linked"}, "ln -s real link", "linked"),
        ('printf("%d", access("marker", F_OK))', {"marker": ""}, ":", "0"),
        ('printf("%d", !fopen("out/result", "w"))', {"out": None}, ":", "0"),
        ('DIR *d = opendir("set"); while (readdir(d)) putchar(46)', {"set/1": ""}, ":", "..."),
        ('char n[] = "lark"; ++*n; printf("%d", access(n, F_OK))', {"mark": ""}, ":", "0"),
        (
            'system("./helper")',
            {"helper.c": MAIN % 'show("words")', "words": "helped"},
            "cc helper.c -o helper",
            "helped",
        ),
    ],
    ids=["generated", "link", "tested", "output folder", "listed", "unnamed", "helper"],
)
def test_a_run_finds_what_it_would_in_the_projects_folder(code, files, first, printed):
    assert Project(code, files, build=f"{first}; cc main.c -o app").printed() == printed


def test_a_dataset_in_the_project_is_no_data_of_the_build_but_its_index_is():
    files, datasets = {"in/a": "1", "in/a.index": "2"}, {"a": "my project/in/a"}
    run = "$PROGRAM $DATASET $DATASET.index"
    project = Project("show(argv[1]); show(argv[2])", files, run=run, datasets=datasets)
    assert project.names() == {"app", "in/a.index"}


def test_a_script_that_the_run_calls_comes_along():
    project = Project(
        "show(argv[1])", {"go.sh": '"$PROGRAM" in', "in": "read"}, run="sh go.sh # $PROGRAM"
    )
    assert project.printed() == "read"


@pytest.mark.needs("git")
@pytest.mark.slow
def test_an_edit_to_what_only_runs_read_builds_nothing(tmp_path):
    files = {"run.sh": '"$PROGRAM"; sh more.sh', "more.sh": "echo 1", "in": "a", "version": "1"}
    build = f"echo >>{tmp_path}/builds; cc -DV=$(cat version) main.c -o app"
    keys = {"run": "sh run.sh", "files": "run.sh", "datasets": {"a": "my project/in"}}
    project = Project('printf("%d", V)', files, build=build, setup="touch configured", **keys)
    other = flag_set("-Os", "listed")

    def after(files):
        project.write(files)
        (tmp_path / "builds").write_text("")
        printed = {project.printed(each) for each in (BASELINE, other)}
        return *printed, len((tmp_path / "builds").read_text())

    assert after({}) == ("11\n", 2)
    assert after({"more.sh": "echo 2", "in": "b"}) == ("12\n", 0)
    assert after({"run.sh": "echo 3"}) == ("3\n", 0)
    assert after({"version": "2", "run.sh": '"$PROGRAM"; cat version'}) == ("22", 2)
    # A run reads it now, but so does the build.
    assert after({"version": "3"}) == ("33", 2)
    assert after({n: files[n] for n in ("run.sh", "more.sh", "version")})[0] == "11\n"


def test_an_ignored_file_is_found_and_followed_and_an_old_output_is_left_alone():
    files = {".gitignore": "models/\nout", "models/big": "1", "models/other": "", "out": "mine"}
    project = Project('show("models/big"); fputs("new", fopen("out", "w"))', files)
    project.sh("git init -q")
    assert project.names() == {"app", "models/big"}
    assert (project.folder / "out").read_text() == "mine"
    project.write({"models/big": "22"})
    assert project.printed() == "22"


def test_an_old_output_that_is_in_the_programs_way_stays_behind():
    project = Project('if (!fopen("out.z", "wx")) return 1', {"out.z": "old"})
    assert project.names() == {"app"}


def test_output_that_differs_each_time_takes_nothing_along():
    assert Project('printf("%d", getpid())', {"unread.txt": ""}).names() == {"app"}


def test_each_point_of_a_sweep_finds_its_own_data():
    study = {"kind": "sweep", "space": {"n": [1, 2, 3]}}
    files = {"in/1": "one", "in/3": "three"}
    project = Project("show(argv[1])", files, study, run='"$PROGRAM" in/$n')
    assert [project.printed(Proposal(parameters={"n": n})) for n in (1, 3)] == ["one", "three"]


@pytest.mark.slow
def test_each_variant_of_a_bench_study_finds_its_data():
    variants = {name: {"run": f"$PROGRAM {name}.txt | grep ."} for name in "ab"}
    study = {"kind": "bench", "variants": variants}
    workspace = Project("show(argv[1])", {"a.txt": "a", "b.txt": "b"}, study).workspace()
    with workspace.connect() as sampler:
        for point in ({"variant": name} for name in "ab"):
            (build,) = workspace.build([Proposal(parameters=point)])
            subject = sampler.subject(point, build, workspace.datasets[0], Instrument(), "")
            assert runs.run(sampler.machines[0], subject)[0].status == "ok"


@pytest.mark.parametrize(
    "program",
    [{}, {"setup": "touch configured.h"}, {"files": ["keys"]}, {"build": None}],
    ids=["build", "setup", "files", "no build"],
)
def test_private_files_that_nothing_reads_stay_out_of_the_results(program):
    project = Project('show("own")', {".env": SECRET, "keys/a": SECRET, "own": "needed"}, **program)
    project.sh("cc main.c -o app; chmod 600 .env own; chmod 700 keys")
    if "build" in program:
        project.raw["studies"]["s"] = {"kind": "sweep", "program": "p"}
    assert project.printed(Proposal(parameters={})) == "needed"
    assert not copies()
    assert {path.stat().st_mode & 0o77 for path in copies("needed")} == {0}


@pytest.mark.needs("git")
@pytest.mark.slow
def test_a_tracked_private_file_stays_out_of_a_revisions_copy():
    study = {"kind": "bench", "variants": {"old": {"rev": "HEAD"}, "new": {}}}
    project = Project('show("own")', {".env": SECRET, "own": "needed"}, study)
    project.sh("git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first")
    project.sh("chmod 600 .env own main.c")
    assert project.printed(Proposal(parameters={"variant": "old"})) == "needed"
    assert not copies()


def test_a_private_file_that_is_only_tested_for_is_there_and_empty():
    project = Project('printf("%d", access("key", F_OK))', {"key": SECRET})
    project.sh("chmod 600 key")
    assert (project.printed(), copies()) == ("0", [])


@pytest.mark.slow
def test_a_project_whose_files_are_all_private_is_built_and_reproduced(run_study):
    files = {"Makefile": "app: main.c stamp\n\tcc main.c -o app", "stamp": "", "old.c": SECRET}
    study = {"kind": "sweep", "samples": 1}
    project = Project('show("data/a")', files | {"data/a": "1"}, study, build="make")
    project.sh("chmod -R go= .")
    folder = run_study(project.raw)
    project.write({"main.c": "broken since"})
    findings = reproduce(folder, Proposal(parameters={}).point, 1)
    assert [each.agrees for each in findings[:2]] == [True, True]
    assert not copies()


def test_a_private_file_that_only_another_recipe_reads_reaches_its_build():
    code = '\n#ifdef __OPTIMIZE_SIZE__\n#include "small.h"\n#endif\n'
    project, small = Project(code, {"small.h": "putchar(49);"}), flag_set("-Os", "listed")
    project.sh("chmod 600 small.h")
    assert project.printed(small) == "1"
    project.write({"small.h": "putchar(50); "})
    assert project.printed(small) == "2"


def test_built_files_are_made_again_where_the_build_can_and_else_kept():
    value = "int %s(void) {\n#ifdef __OPTIMIZE_SIZE__\nreturn 1;\n#endif\nreturn 0; }"
    rules = (
        "app: libown.a\n\tcc main.c util_extra.o -L. -lown -lbought -o app\n"
        "libown.a:\n\tcc -c util.c; ar rc $@ util.o"
    )
    files = {"Makefile": rules, "util.c": value % "a", "b.c": value % "b", "c.c": value % "c"}
    project = Project('int a(), b(), c(); printf("%d%d%d", a(), b(), c())', files, build="make")
    project.sh("cc -c b.c c.c; ar rc libbought.a b.o; mv c.o util_extra.o; rm b.? c.c; make")
    assert project.printed(flag_set("-Os", "listed")) == "100"


def test_a_ready_made_library_goes_with_the_program():
    build = "cc main.c -Lvendor -lv -Wl,-rpath,'$ORIGIN/vendor' -o app"
    project = Project(
        'int v(); printf("%d", v())', {"vendor/v.c": "int v() { return 7; }"}, build=build
    )
    project.sh("cd vendor; cc -shared v.c -o libv.so; rm v.c")
    assert project.printed() == "7"
