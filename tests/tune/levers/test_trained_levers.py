"""Profiles and BOLT, with the real tools."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from perfloom.builds.binaries import has_threads, inspect
from perfloom.builds.export.scripts import export
from perfloom.builds.recipes import AfterLink
from perfloom.builds.toolchains.clang import Clang
from perfloom.core.events import read_by
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.study.levers import OFF, Lever
from perfloom.study.preparation import prepare
from perfloom.study.rows import Proposal
from perfloom.study.workspace import Workspace
from perfloom.tune.levers import bolt
from perfloom.tune.levers.bolt import find
from perfloom.tune.levers.profile import shaping

needs_clang = pytest.mark.needs("clang", "llvm-profdata")
needs_bolt = pytest.mark.needs("llvm-bolt-19")
MAIN = """#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
void *work(void *);
int main(void) {
    pthread_t thread;
    pid_t child = fork();
    pthread_create(&thread, 0, work, 0);
    work(0);
    pthread_join(thread, 0);
    if (child) waitpid(child, 0, 0), puts("done"), fflush(stdout);
#ifdef ABRUPT
    syscall(SYS_exit_group, 0);
#endif
}"""
WORK = """volatile unsigned sum;
__attribute__((noinline)) static void step(unsigned i) { if (i % 97) sum += i; else sum ^= i; }
void *work(void *unused) { for (unsigned i = 0; i < 100003; i++) step(i); return 0; }"""
# With full paths, as CMake gives them.
MAKEFILE = """app: main.c libwork.so
\t$(CC) -O1 $(CURDIR)/main.c -L. -lwork -lpthread -o $(CURDIR)/app $(STRIP)
libwork.so: work.c
\t$(CC) -O1 -fPIC -c $(CURDIR)/work.c -o work.o
\t$(CC) -shared work.o -o $@
"""


@pytest.fixture(autouse=True)
def one_version_of_bolt(monkeypatch):
    """Not the newest that happens to be installed."""
    found = shutil.which("llvm-bolt-19")
    monkeypatch.setattr(bolt, "find", lambda: os.path.realpath(found) if found else "")


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    for name, text in {"src/main.c": MAIN, "src/work.c": WORK, "src/Makefile": MAKEFILE}.items():
        Path(name).write_text(text)
    for name in "abc":
        Path(name).write_text(name)

    def make(program=None, **keys):
        own = {"source": "src", "build": "make", "binary": "app", "datasets": {n: n for n in "abc"}}
        study = {"kind": "flags", "program": "p", "baseline": "as-built", "train": ["a", "b"]}
        return {"programs": {"p": own | (program or {})}, "studies": {"s": study | keys}}

    return make


def workspace_of(raw):
    plan = checked_config(raw).plan("s")
    return study_of(plan, jobs=2).workspace


def lever(flags="-O2", **levers):
    return Proposal(parameters={"flags": flags, **levers}, role="lever")


def winner_of(workspace, point):
    workspace.write_winner(point)
    return workspace.plan.folder.absolute() / "winner"


def code(folder):
    return [
        inspect(next(folder.glob(name))).code
        for name in ("libwork.so", "app.bin" if (folder / "app.bin").exists() else "app")
    ]


@pytest.mark.parametrize("toolchain", ["gcc", pytest.param("clang", marks=needs_clang)])
@pytest.mark.slow
def test_a_profile_holds_every_process_thread_library_and_input(config, toolchain):
    winner = winner_of(workspace_of(config(toolchain=toolchain)), lever(profile=True))
    profile = winner / "perfloom-profile"
    dump = ["llvm-profdata", "show", "--all-functions", "--counts", profile / "clang.profdata"]
    if toolchain == "gcc":
        dump = ["gcov-dump", "-l", profile / "work.gcda"]
    # Two threads in each of two processes, on two inputs.
    counts = subprocess.check_output(dump, text=True)
    assert str(100003 * 8) in counts
    assert "/work.c" not in counts

    # Another folder gives the same code, and an empty profile does not: so the profile is found.
    def rebuilt(name):
        subprocess.run([winner / "build.sh"], cwd=shutil.copytree("src", name), check=True)
        return code(Path(name))

    assert rebuilt("elsewhere") == code(winner)
    if toolchain == "gcc":
        for path in profile.rglob("*.gcda"):
            path.unlink()
        assert not set(rebuilt("without")) & set(code(winner))


@pytest.mark.parametrize("toolchain", ["gcc", pytest.param("clang", marks=needs_clang)])
@pytest.mark.slow
def test_a_training_run_that_writes_no_profile_fails_only_its_recipe(config, toolchain):
    workspace = workspace_of(config(toolchain=toolchain))
    failed, plain = workspace.build([lever("-O2 -DABRUPT", profile=True), lever("-O2 -DABRUPT")])
    assert "wrote no profile" in failed.error and "_exit" in failed.error
    assert not plain.error


@needs_clang
@pytest.mark.slow
@pytest.mark.parametrize("toolchain", ["gcc", pytest.param("clang", marks=needs_clang)])
@pytest.mark.parametrize(
    "forgets",
    ["if (!vfork()) _exit(0); _exit(0)", "clearenv()", 'memset(getenv("GCOV_PREFIX") - 12, 0, 12)'],
)
def test_a_profile_arrives_from_a_program_that_moves_and_forgets(config, toolchain, forgets):
    headers = "#include <stdlib.h>\n#include <string.h>\n"
    start = f'chdir("/"); if (getenv("GCOV_PREFIX")) {forgets}; pthread_t thread;'
    Path("src/main.c").write_text(headers + MAIN.replace("pthread_t thread;", start))
    (build,) = workspace_of(config(toolchain=toolchain)).build([lever(profile=True)])
    assert build.error is None


def test_one_compilers_crash_in_training_fails_only_its_recipe(config):
    crash = (
        "#ifdef __clang__\n__attribute__((constructor)) void c(void) { __builtin_trap(); }\n#endif"
    )
    Path("src/work.c").write_text(f"{WORK}\n{crash}\n")
    workspace = workspace_of(config(toolchain=["gcc", "clang"], train="a"))
    fine, crashed = workspace.build([lever(profile=True), lever(profile=True, toolchain="clang")])
    assert not fine.error
    assert 'the training run on "a" failed: it was killed' in crashed.error


@needs_bolt
@pytest.mark.needs("strip", "llvm-strip", "readelf")
@pytest.mark.parametrize("linker", ["bfd", pytest.param("lld", marks=pytest.mark.needs("ld.lld"))])
@pytest.mark.slow
def test_what_bolt_laid_out_keeps_its_protections_and_runs_after_strip(config, linker):
    flags = f"-O2 -g -fuse-ld={linker} -Wl,-z,now,-z,relro,--build-id"
    winner = winner_of(workspace_of(config(train="a")), lever(flags, bolt=True))
    for name in ("app.bin", "libwork.so"):
        told = subprocess.check_output(["readelf", "-WlSdn", winner / name], text=True)
        assert re.search(r"GNU_STACK.* RW ", told)
        kept = (".bolt.org.text", "GNU_RELRO", "NOW", "Build ID", "GNU_EH_FRAME", ".debug_info")
        assert [each for each in kept if each not in told] == []
    for tool in ("strip", "llvm-strip"):
        copy = shutil.copytree(winner, Path(tool).absolute())
        subprocess.run([tool, "app.bin", "libwork.so"], cwd=copy, check=True)
        assert subprocess.check_output([copy / "app"]) == b"done\n"


@needs_bolt
@pytest.mark.slow
def test_a_recipe_whose_layout_does_not_survive_strip_fails(config, monkeypatch):
    Path("tools").mkdir()
    Path("tools/strip").write_text("#!/bin/sh\ncp /bin/false app\n")
    Path("tools/strip").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('tools').absolute()}:{os.environ['PATH']}")
    (build,) = workspace_of(config(train="a")).build([lever(bolt=True)])
    assert "after BOLT and `strip`, it exited with status 1" in build.error


@needs_bolt
def test_a_static_program_is_not_offered_to_bolt(config):
    workspace = workspace_of(config({"build": "cc -static main.c work.c -lpthread -o app"}))
    assert bolt.LEVER.options(workspace.tools(), workspace.plan.study, workspace.signs) == [OFF]


def test_a_stripped_binary_costs_only_its_recipes_with_bolt(config):
    workspace = workspace_of(config({"build": "make STRIP='; strip app'"}))
    plain, bolted = workspace.build([lever(), lever(bolt=True)])
    assert not plain.error
    assert "must not strip" in bolted.error


@needs_bolt
@pytest.mark.slow
def test_bolt_leaves_alone_a_function_that_it_cannot_move(config):
    Path("src/work.c").write_text(
        """volatile unsigned sum;
        void *work(void *unused) {
            static void *const next[] = {&&even, &&odd, &&end};
            unsigned i = 0;
            even: sum += 2; i++; goto *next[i > 999 ? 2 : (sum >> 1) & 1];
            odd: sum ^= i; i++; goto *next[i > 999 ? 2 : i & 1];
            end: return 0;
        }"""
    )
    winner = winner_of(workspace_of(config()), lever(bolt=True))
    assert subprocess.check_output([winner / "app"]) == b"done\n"
    assert (winner / "perfloom-layout/skipped").read_text() == "work.*"
    assert b".bolt.org.text" in (winner / "libwork.so").read_bytes()


@needs_clang
def test_llvms_own_options_reach_a_command_that_passes_the_flags_once(config):
    build = "$CC $CFLAGS main.c work.c -lpthread -o app"
    workspace = workspace_of(config({"build": build}, toolchain="clang"))
    (made,) = workspace.build([lever("-O2 -Wp,-mllvm,-enable-pre=false -mllvm -unroll-count=4")])
    assert not made.error


@pytest.mark.slow
def test_a_profile_is_shared_by_flags_that_act_after_it_and_by_later_runs(config, tmp_path):
    raw = config({"run": f"echo >>{tmp_path}/runs; $PROGRAM"}, train="a")
    for _ in range(2):
        sets = ("-O2", "-O2 -funroll-loops -flto", "-O2 -fno-inline")
        assert not any(
            b.error for b in workspace_of(raw).build([lever(f, profile=True) for f in sets])
        )
    assert Path("runs").read_text() == "\n" * 2


@pytest.mark.slow
def test_a_plain_recipe_builds_beside_one_whose_profile_is_stored(config):
    workspace, seen = workspace_of(config()), []
    workspace.build([lever(profile=True)])
    with read_by(seen.append):
        workspace.build([lever("-O1"), lever("-O2 -funroll-loops", profile=True)])
    assert [each.total for each in seen if each.text == "building"] == [2]


@pytest.mark.needs("arm-linux-gnueabihf-gcc", "qemu-arm")
@pytest.mark.slow
def test_a_profile_is_collected_under_an_emulator(config):
    raw = config(toolchain="arm", target="qemu", train="a")
    raw["toolchains"] = {"arm": {"cc": "arm-linux-gnueabihf-gcc"}}
    raw["targets"] = {"qemu": {"emulator": "qemu-arm -L /usr/arm-linux-gnueabihf"}}
    workspace = workspace_of(raw)
    assert (winner_of(workspace, lever(profile=True)) / "perfloom-profile/work.gcda").exists()
    assert "No recipes with BOLT" in workspace.prepared.warnings[0]


def test_a_missing_tool_costs_its_recipes_and_names_its_package(config, monkeypatch):
    monkeypatch.setattr(bolt, "find", lambda: "")
    raw = config(toolchain=["gcc", "absent"]) | {"toolchains": {"absent": {"cc": "clang-3"}}}
    prepared = workspace_of(raw).prepared
    assert (prepared.toolchains, prepared.levers["profile"]) == (["gcc"], ["gcc"])
    assert prepared.levers["bolt"] == []
    assert [
        "package: clang-3" in prepared.warnings[0],
        "package: bolt" in prepared.warnings[1],
    ] == [True, True]
    assert shaping("-O3 -flto -DX -Wl,-s") == "-O3 -DX"


POINTERS = """#include <stdio.h>
#include "twice.h"
static int next(int n) { return n + 1; }
int (*volatile own)(int) = next, (*volatile shared)(int) = twice;
int main(void) {
    long sum = 0;
    for (int i = 0; i < 1000000; i++) sum += own(i) + shared(i);
    printf("%s %s\\n", __FILE__, sum ? where : "");
}"""
TWICE = "static const char *where = __FILE__;\nstatic int twice(int n) { return 2 * n; }"


@pytest.mark.slow
def test_gcc_promotes_calls_to_static_functions_whose_files_have_full_paths(config, tmp_path):
    Path("src/include").mkdir()
    Path("src/include/twice.h").write_text(TWICE)
    Path("src/main.c").write_text(POINTERS)
    compiles = f"cc -fdump-ipa-profile_estimate={tmp_path}/told -I$OLDPWD/include -c $OLDPWD/main.c"
    build = f"mkdir out; cd out; {compiles}; cc main.o -o ../app"
    workspace = workspace_of(config({"build": build}))
    plain = subprocess.check_output([winner_of(workspace, lever()) / "app"])
    tuned = subprocess.check_output([winner_of(workspace, lever(profile=True)) / "app"])
    assert tuned == plain == b"./main.c ./include/twice.h\n"
    promoted = re.findall(r"speculative call main\S* => (\w+)", Path("told").read_text())
    assert sorted(promoted) == ["next", "twice"]


THUNKS = """#include <stdio.h>
#include "hidden.h"
struct A { virtual ~A() {} }; struct B { virtual int g() { return 2; } };
struct C : A, B { int g(); };
int C::g() { return 3; }
int main() { B *volatile b = new C; printf("%d\\n", hidden(b->g())); }"""


@pytest.mark.parametrize("driver", ["c++", "cc"])
def test_gcc_finds_every_function_of_a_cxx_program_with_thunks_and_full_paths(config, driver):
    Path("src/include").mkdir()
    Path("src/include/hidden.h").write_text("static int hidden(int n) { return n > 2 ? n : 0; }")
    Path("src/main.cpp").write_text(THUNKS)
    compiles = f"{driver} -fdump-ipa-profile=told -isystem $PWD/include -c $PWD/main.cpp"
    raw = config({"build": f"{compiles}; c++ main.o -o app", "files": "told"})
    winner = winner_of(workspace_of(raw), lever("-O2 -fno-inline", profile=True))
    assert subprocess.check_output([winner / "app"]) == b"3\n"
    told = (winner / "told").read_text().partition(";; Function hidden")[2]
    assert "Profile feedback for function is available" in told.partition(";; Function")[0]


@pytest.mark.parametrize("flag", ["-mbranch-cost=0", "-mtune=atom", "-Wp,-mllvm,-any"])
def test_a_flag_that_may_change_the_branches_gets_a_profile_of_its_own(flag):
    assert shaping(f"-O2 {flag} -funroll-loops") == f"-O2 {flag}"


def test_only_a_symbol_shows_threads(tmp_path):
    for name, call in {"text": 'puts("tbb pthread_create")', "call": "pthread_create()"}.items():
        (tmp_path / name).mkdir()
        words = ["gcc", "-w", "-fno-builtin", "-xc", "-", "-o", tmp_path / name / "app", "-pthread"]
        code = f"int puts(), pthread_create(); int main(void) {{ {call}; }}"
        subprocess.run(words, input=code, text=True, check=True)
    assert [has_threads(tmp_path / name) for name in ("text", "call")] == [False, True]


@needs_clang
def test_a_tool_of_another_version_than_its_compiler_is_named(config, monkeypatch):
    Path("llvm-profdata").write_text("#!/bin/sh\necho '  LLVM version 3.0.1'\n")
    Path("llvm-profdata").chmod(0o755)
    monkeypatch.setattr(Clang, "_tool", lambda *_: str(Path("llvm-profdata").absolute()))
    prepared = workspace_of(config(toolchain=["gcc", "clang"])).prepared
    assert prepared.levers["profile"] == ["gcc"]
    assert "llvm-profdata is of version 3, and the compiler of" in prepared.warnings[0]


@needs_bolt
@pytest.mark.slow
def test_bolt_counts_under_a_launcher_that_closes_inherited_files(config):
    closing = f"{sys.executable} -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' $PROGRAM"
    winner = winner_of(workspace_of(config({"run": closing}, train="a")), lever(bolt=True))
    assert (winner / "perfloom-layout/1.fdata").stat().st_size
    assert "-fno-reorder-blocks-and-partition" in (winner / "build.sh").read_text()


def test_the_newest_bolt_is_taken(tmp_path, monkeypatch):
    for name in ("llvm-bolt-9", "llvm-bolt-22", "llvm-bolt-19", "llvm-bolt-heatmap-23"):
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", f"{tmp_path / 'absent'}:{tmp_path}")
    assert find() == str(tmp_path / "llvm-bolt-22")


class Signing(Lever):
    name, words, has_steps = "signing", "a signature", True

    def steps(self, recipes, values, trainer):
        with trainer.builder.store.staging() as staged:
            (staged / "text").write_text("signed")
            files = trainer.builder.store.add_tree(staged)
        script = '[ ! -f app ] || grep -q signed$ app || cat "$1/text" >>app'
        step = AfterLink(script=script, files=files, needs="cat")
        return [replace(each, after_link=step) for each in recipes]


@pytest.mark.slow
def test_a_new_levers_step_after_the_link_reaches_the_study_its_tests_and_what_is_shipped(config):
    program = {"build": "cc main.c work.c -lpthread -o app", "test": "grep -q signed$ app"}
    plan, levers = checked_config(config(program)).plan("s"), [Signing()]
    workspace = Workspace(plan, prepare(plan, levers=levers), 2, levers)
    assert workspace.prepared.levers == {"signing": ["gcc"]}
    assert not workspace.test(lever(signing=True)).error
    assert workspace.test(lever()).error

    winner = winner_of(workspace, lever(signing=True))
    line, _, needs, *_ = export(plan.folder, "make", Path("kept")).splitlines()
    assert needs == "# It needs cat."
    for name, command in {"by script": winner / "build.sh", "exported": line}.items():
        subprocess.run(str(command), shell=True, cwd=shutil.copytree("src", name), check=True)
    for folder in (winner, "by script", "exported"):
        assert Path(folder, "app").read_bytes().endswith(b"signed")
