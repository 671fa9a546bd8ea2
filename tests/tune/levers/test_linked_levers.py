"""The heap, local binding and links that reuse objects, with the real tools."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from perfloom.builds import compilers
from perfloom.builds.allocators import ALLOCATORS
from perfloom.builds.binaries import inspect, linkage
from perfloom.builds.export.scripts import export
from perfloom.builds.toolchains.installed import installed_toolchains, worth_installing
from perfloom.config.machines import Compilers
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.study import training
from perfloom.study.rows import Proposal, Round
from perfloom.tune.guard import Guard
from perfloom.tune.tuner import Tuner

# Prints who serves libc's own calls for memory, and whether that memory may be on huge pages.
MAIN = r"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int value(void);
int main(void) {
    for (int i = 0; i < 100000; i++) free(strdup(getenv("PATH")));
    char *block = memset(malloc(12 << 20), value(), 12 << 20), line[500];
    block = realloc(realloc(block, 40 << 20), 50 << 20);
    unsigned long start, end, at = (unsigned long)block + (6 << 20), is_here = 0, is_huge = 0;
    for (FILE *maps = fopen("/proc/self/smaps", "r"); fgets(line, sizeof line, maps);)
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2) is_here = start <= at && at < end;
        else if (is_here && !strncmp(line, "VmFlags", 7)) is_huge = !!strstr(line, " hg");
    Dl_info found;
    dladdr(dlsym(RTLD_DEFAULT, "free"), &found);
    printf("%.6s %lu %d\n", basename(found.dli_fname), is_huge, block[7]);
}"""
MAKEFILE = """app: main.o libvalue.so
\t$(CC) -Werror main.o -L. -lvalue -ldl -o app $(MORE)
libvalue.so: value.o
\t$(CC) -shared value.o -o $@
%.o: %.c
\t$(CC) -O1 -fPIC -MMD -c "$(CURDIR)/$<" -o $@ && test -f $*.d
"""
VALUE = "int part(void) { return 3; }\nint value(void) { return part(); }"
FASTER_IF_OPTIMISED = """#include <stdio.h>
int main(void) {
    long steps = 8000000;
#ifdef __OPTIMIZE__
    steps /= 2;
#endif
    volatile unsigned state = 1;
    while (steps--) state = state * state + 7;
    puts("done");
}"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    for name, text in {"main.c": MAIN, "value.c": VALUE, "Makefile": MAKEFILE}.items():
        Path("src", name).write_text(text)

    def study(build="make", **keys):
        program = {"source": "src", "build": build, "binary": "app"}
        own = {"kind": "flags", "program": "p", "baseline": "as-built", "budget": 60} | keys
        return study_of(
            checked_config({"programs": {"p": program}, "studies": {"s": own}}).plan("s")
        )

    return study


def require(name):
    if name and not ALLOCATORS[name].linked(Compilers()):
        (pytest.fail if "PERFLOOM_ALL_TOOLS" in os.environ else pytest.skip)(f"needs {name}")


def lever(flags="-O2", **levers):
    return Proposal(parameters={"flags": flags, **{k: v for k, v in levers.items() if v}})


@pytest.mark.parametrize(
    ("name", "huge", "server"),
    [
        ("", True, "libc.s"),
        ("mimalloc", True, "libmim"),
        ("jemalloc", True, "app.bi"),
        ("tcmalloc", False, "app.bi"),
    ],
)
@pytest.mark.slow
def test_the_heap_is_linked_in_and_an_export_makes_the_same_code(project, name, huge, server):
    require(name)
    workspace = project().workspace
    point = lever("-O2 -flto", allocator=name, huge_pages=huge)
    workspace.build([lever("-O2 -flto")])
    assert Guard(workspace, workspace.plan.study).of_build(point) == ""
    workspace.write_winner(point)
    winner = workspace.plan.folder / "winner"
    has_thp = "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    told, is_huge, value = subprocess.check_output([winner / "app"], text=True).split()
    assert (told, value) == (server, "3")
    assert is_huge == "1" or not (huge and has_thp) or always_huge()
    assert not any("malloc" in each for each in linkage(winner / "libvalue.so").needed)

    line, *remarks = export(workspace.plan.folder, "make", Path("kept")).splitlines()
    subprocess.run(line, shell=True, cwd=shutil.copytree("src", "a clone"), check=True)
    assert inspect(Path("a clone/app")).code == inspect(winner / "app.bin").code
    for said in (workspace.installed_for(point), remarks):
        assert not name or ALLOCATORS[name].licence in " ".join(said)


def always_huge():
    return "[always]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()


def test_a_link_that_hides_the_allocator_from_libc_fails_its_recipe(project):
    require("jemalloc")
    workspace = project("make MORE=-Wl,--exclude-libs,ALL").workspace
    (build,) = workspace.build([lever(allocator="jemalloc")])
    assert "jemalloc would not get all of the program's calls" in build.error


def test_another_heap_costs_a_link_and_another_flag_a_build(project, tmp_path):
    counting = f'case "$*" in *" -E"* | *" - "*) ;; *" -c "*/build/*) echo >>{tmp_path}/log ;; esac'
    Path("cc").write_text(f'#!/bin/sh\n{counting}\nexec gcc "$@"\n')
    Path("cc").chmod(0o755)
    raw = {
        "toolchains": {"t": {"cc": str(tmp_path / "cc")}},
        "programs": {"p": {"source": "src", "build": "make", "binary": "app", "wrapper": True}},
        "studies": {"s": {"kind": "flags", "program": "p", "toolchain": ["t"]}},
    }
    workspace, compiles = study_of(checked_config(raw).plan("s")).workspace, []
    for point in (lever(), lever(huge_pages=True), lever("-O2 -Wl,-O1"), lever("-O2 -DX")):
        Path("log").write_text("")
        assert not workspace.build([point])[0].error
        compiles.append(len(Path("log").read_text()))
    assert compiles == [2, 0, 0, 2]


def test_a_build_that_would_eat_the_budget_is_ended(project, monkeypatch):
    monkeypatch.setattr(training, "_LEAST_LIMIT", 1)
    workspace = project('make; case "$CFLAGS" in *SLOW*) sleep 600 ;; esac', budget=2).workspace
    assert not workspace.build([lever("as-built")])[0].error
    assert "many times the baseline's time" in workspace.build([lever("-DSLOW")])[0].error


def test_one_run_shows_the_time_in_the_allocator_and_the_page_faults(project):
    study = project()
    with study.trials(Round()) as trials:
        study.workspace.take_signs(trials.sampler)
    signs = study.workspace.signs
    assert (signs.may_change_heap, signs.may_bind_locally) == (True, True)
    assert signs.allocator_share > 0.01
    assert signs.page_faults > 3000 or always_huge()


@pytest.mark.parametrize(
    ("name", "code", "closed"),
    [
        ("main.c", "int part(void) { return 4; }", "may_bind_locally"),
        ("value.c", "__attribute__((weak)) void hook(void) {}", "may_bind_locally"),
        ("main.c", "void *je_malloc(size_t size) { return 0; }", "may_change_heap"),
    ],
)
def test_a_program_that_overrides_a_function_is_left_alone(project, name, code, closed):
    Path("src", name).write_text(Path("src", name).read_text() + f"\n{code}\n")
    signs = project().workspace.signs.model_dump(include={"may_bind_locally", "may_change_heap"})
    assert [sign for sign, is_open in signs.items() if not is_open] == [closed]


def test_each_version_of_a_compiler_is_a_toolchain_once(tmp_path, monkeypatch):
    versions = {"gcc": 12, "gcc-12": 12, "gcc-15": 15, "clang-9": 9, "clang-22": 22, "gcc-ar-15": 1}
    for name, number in versions.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {number}.1.0\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(compilers, "release", compilers.release.__wrapped__)
    assert installed_toolchains() == ["gcc", "clang-22", "gcc-15", "clang-9"]
    raw = {"studies": {"s": {"kind": "flags", "program": "p", "toolchain": "clang-22"}}}
    raw["programs"] = {"p": {"source": str(tmp_path), "build": "make"}}
    assert checked_config(raw).plan("s").toolchain.compilers()["CXX"] == "clang++-22"


def test_a_program_that_allocates_is_advised_to_get_an_allocator(monkeypatch):
    monkeypatch.setattr(type(ALLOCATORS["mimalloc"]), "linked", lambda *_: None)
    assert worth_installing(allocates=True).endswith("apt-get install libmimalloc-dev")
    assert "malloc" not in worth_installing(allocates=False)


@pytest.mark.slow
def test_ctrl_c_confirms_the_best_so_far_and_the_same_command_goes_on(cli, monkeypatch):
    Path("main.c").write_text(FASTER_IF_OPTIMISED)
    rounds = []

    def interrupted(self, trials, proposals, history, tell):
        rounds.append(proposals[0].round)
        if proposals[0].round > 1:
            raise KeyboardInterrupt
        return measure(self, trials, proposals, history, tell)

    measure = Tuner.measure
    monkeypatch.setattr(Tuner, "measure", interrupted)
    monkeypatch.setattr("perfloom.cli.tune.cores", lambda: 2)
    for _ in range(2):
        done = cli("tune", "--build", "cc main.c -o app", "--binary", "app", "--toolchain", "gcc")
        answer = json.loads(Path("results/studies/app/best.json").read_text())
        assert (done.exit_code, answer["verdict"], answer["stopped"]) == (
            0,
            "better",
            "interrupted",
        )
    assert rounds == [0, 1, 2, 2]
