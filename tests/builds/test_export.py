"""An export is committed, cloned and built where perfloom is not."""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from perfloom import ROOT
from perfloom.builds.export.scripts import export
from perfloom.core.errors import UserError
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.study.rows import Proposal, flag_set
from perfloom.tune.levers import bolt

needs = pytest.mark.needs
needs_bolt, needs_clang = needs("llvm-bolt-19"), needs("clang", "llvm-profdata")
pytestmark = needs("git", "make")
WITH, RENEW = "perfloom-export/s/with", "perfloom-export/s/renew.sh"
FILES = {
    "main.c": """#include <stdio.h>
        unsigned work(unsigned);
        unsigned n = 9;
        int main(void) { scanf("%u", &n); printf("%u %s\\n", work(n), __FILE__); }""",
    "work.c": """volatile unsigned sum;
        static void step(unsigned i) { if (i % 97) sum += i; else sum ^= i * sum / (i + 1); }
        unsigned work(unsigned n) { for (unsigned i = 0; i < n; i++) step(i); return sum; }""",
    "Makefile": "app: main.o libwork.a\n\t$(CC) $(LDFLAGS) $^ -o $@\n"
    "libwork.a: work.o\n\tar rc $@ $^\n"
    # By its full path, which GCC looks for the counts under.
    'work.o: work.c\n\t$(CC) $(CFLAGS) -c "$(CURDIR)/work.c" -o "$(CURDIR)/$@"\n'
    "check: app\n\t./app <input\nclean:\n\trm -f app *.o *.a",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(p C)\n"
    "add_library(work work.c)\nadd_executable(app main.c)\ntarget_link_libraries(app work)",
    "meson.build": "project('p', 'c')\n"
    "executable('app', 'main.c', link_with: static_library('work', 'work.c'))",
    "input": "50000",
    ".gitignore": "*.[oa]\napp\ns\nout/\n*.gcda\n*data\nbin/\n*.sh\n*.cmake\n*.ini\n.*",
}
SYSTEMS = {
    "make": {},
    "cmake": {"setup": "cmake -B out", "build": "cmake --build out", "binary": "out/app"},
    "meson": {"setup": "meson setup out", "build": "ninja -C out", "binary": "out/app"},
}


def code(path):
    with path.open("rb") as file:
        return ELFFile(file).get_section_by_name(".text").data()


def sh(command, folder, **variables):
    variables = {"PATH": os.defpath} | variables
    options = {"cwd": folder, "env": variables, "capture_output": True, "text": True}
    return subprocess.run(["sh", "-ec", command], check=False, **options)


def works(command, folder, **variables):
    done = sh(command, folder, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def stops(command, folder, **variables):
    done = sh(command, folder, **variables)
    assert done.returncode, done.stdout
    return done.stdout + done.stderr


class Tuned:
    """A project with a winner, whose export is committed and cloned. The first folder is gone."""

    def __init__(self, system="make", files=None, program=None, toolchain="gcc", **point):
        self.folder = Path("first").absolute()
        self.folder.mkdir()
        for name, text in (FILES | (files or {})).items():
            (self.folder / name).write_text(text + "\n")
        own = {"source": "first", "build": "make", "binary": "app", "run": "$PROGRAM <$DATASET"}
        own |= {"datasets": {"a": "first/input"}} | SYSTEMS[system] | (program or {})
        study = {"kind": "flags", "program": "p", "toolchain": toolchain}
        if point.get("profile") or point.get("bolt"):
            study |= {"baseline": "as-built", "train": True}
        plan = checked_config({"programs": {"p": own}, "studies": {"s": study}}).plan("s")
        point = Proposal(parameters={"flags": "-O2"} | point, role="lever")
        study_of(plan, jobs=2).workspace.write_winner(point)
        self.study, self.binary, self.system = plan.folder, own["binary"], system
        self.winner = self.study / "winner" / self.binary

    def cloned(self):
        self.printed = export(self.study, self.system, self.folder / "perfloom-export/s")
        commit = "git -c user.name=a -c user.email=a@example.org commit -qm tuned"
        works(f"git init -q; git add -A; git add -f .gitignore; {commit}", self.folder)
        works("git clone -q first 'a clone'; rm -rf first", ".")
        self.clone = Path("a clone").absolute()
        return self.clone

    def is_made(self):
        return code(self.clone / self.binary) == code(self.winner)


@pytest.fixture(autouse=True)
def one_version_of_bolt(monkeypatch):
    """Not the newest that happens to be installed."""
    found = shutil.which("llvm-bolt-19")
    monkeypatch.setattr(bolt, "find", lambda: os.path.realpath(found) if found else "")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("system", "toolchain"),
    [
        ("make", "gcc"),
        pytest.param("make", "clang", marks=needs_clang),
        pytest.param("cmake", "gcc", marks=needs("cmake")),
        pytest.param("meson", "gcc", marks=needs("meson")),
    ],
)
@needs_bolt
@pytest.mark.slow
def test_a_clone_makes_the_winner_and_renews_its_profile(system, toolchain, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", f"-fstack-protector-all -ffile-prefix-map={tmp_path}/first=.")
    flags = "-O2 -flto" + " -fuse-ld=lld" * (toolchain == "clang")
    tuned = Tuned(system, toolchain=toolchain, flags=flags, profile=True, bolt=True)
    clone = tuned.cloned()
    for path in (clone / "perfloom-export").rglob("*"):
        if path.is_file():
            assert not re.search(rb"/(tmp|usr|home|opt|var)/", path.read_bytes()), path
    line = tuned.printed.splitlines()[0]
    works(line, clone)
    assert tuned.is_made()
    before = (clone / tuned.binary).stat().st_mtime_ns
    works(line.split(" && ")[-1], clone)
    assert (clone / tuned.binary).stat().st_mtime_ns == before
    assert works("git status --porcelain", clone) == ""

    works(RENEW, clone)
    works(f"rm -rf out app *.o *.a; {line}", clone)
    assert tuned.is_made()
    (clone / "input").write_text("1\n")
    works(RENEW, clone)
    assert "was not built through" in stops(line.split(" && ")[-1], clone)
    works(f"rm -rf out app *.o *.a; {line}", clone)
    assert not tuned.is_made()


USES = {
    "make": [
        ". perfloom-export/s/variables.sh && make",
        "bash -c '. perfloom-export/s/variables.sh && make -j2 check'",
        f"ln -s 'a clone' ../link; cd ../link; mkdir sub; cd sub; ../{WITH} make -C ..",
    ],
    "cmake": ["cmake -C perfloom-export/s/cache.cmake -B out; make -C out"],
    "meson": [
        "meson setup --native-file perfloom-export/s/native.ini out; ninja -C out",
        f"{WITH} meson setup out; ninja -C out",
    ],
}


@pytest.mark.parametrize("system", [pytest.param(name, marks=needs(name)) for name in USES])
@pytest.mark.slow
def test_each_exported_file_is_enough_by_itself_and_is_only_read(system, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-fstack-protector-all")
    tuned = Tuned(system, profile=True)
    listing = "find perfloom-export -ls"
    before = works(listing, tuned.cloned())
    for use in USES[system]:
        works(f"git clean -qfdx; {use}", tuned.clone)
        assert tuned.is_made(), use
        assert works(listing, tuned.clone) == before, use


@pytest.mark.slow
def test_whatever_would_leave_the_program_untuned_stops_the_build():
    tuned = Tuned(profile=True)
    clone, gcc = tuned.cloned(), shutil.which("gcc")
    assert "app was not built through" in stops(f"make; {WITH} make", clone)
    assert "libwork.a was not built through" in stops(f"rm main.o; {WITH} make", clone)
    assert "work.o was not built through" in stops(f"rm libwork.a; {WITH} make", clone)
    for _ in range(2):
        assert "full path" in stops(f"{WITH} make clean; {WITH} make CC={gcc}", clone)
    elsewhere = "make clean; mkdir -p out; cd out; ../{} sh -ec 'cc -c ../*.c; cc *.o -o app'"
    assert "GCC finds no profile" in stops(elsewhere.format(WITH), clone)

    Path("tools").mkdir()
    Path("tools/gcc").write_text("#!/bin/sh\necho 99.1.0\n")
    Path("tools/gcc").chmod(0o755)
    other = f"{Path('tools').absolute()}:{os.defpath}"
    assert "this is 99.1" in stops(f"{WITH} make", clone, PATH=other)

    for damage in ("rm", "echo >>"):
        works(f"git checkout -q .; {damage} perfloom-export/s/perfloom-profile/work.gcda", clone)
        for command in (f"{WITH} make", ". perfloom-export/s/variables.sh; make"):
            assert "missing or damaged" in stops(f"make clean; {command}", clone)
    works(f"git checkout -q .; make clean; {WITH} make -j2; {WITH} make check", clone)
    assert tuned.is_made()


@needs_bolt
@pytest.mark.slow
def test_a_missing_tool_is_named():
    clone, installed = Tuned(bolt=True).cloned(), Path(shutil.which("make")).parent
    for tool in ("gcc", "gcc-ar", "llvm-bolt"):
        Path(tool).mkdir()
        for path in installed.iterdir():
            if not re.fullmatch(rf"{tool}(-\d+)?", path.name):
                Path(tool, path.name).symlink_to(path)
        told = stops(f"make clean; {WITH} make", clone, PATH=str(Path(tool).absolute()))
        assert re.search(rf"{tool}\S* (which )?is not on the PATH", told)


@needs("cmake")
@pytest.mark.slow
def test_a_build_folder_that_was_configured_without_it_stops_the_build():
    clone = Tuned("cmake").cloned()
    assert "configured without" in stops(f"cmake -B other; {WITH} cmake --build other", clone)
    assert "not built through" in stops(f"{WITH} cmake --build other", clone)


@pytest.mark.slow
def test_flags_that_the_study_passed_in_variables_must_arrive():
    makefile = "CFLAGS = -O0\napp: main.o work.o\n\t$(CC) $^ -o $@"
    tuned = Tuned(files={"Makefile": makefile}, program={"build": 'make CFLAGS="$CFLAGS"'})
    assert "ignores $CFLAGS" in stops(f"{WITH} make", tuned.cloned())
    works(f"rm app *.o; {tuned.printed}", tuned.clone)
    assert tuned.is_made()


def test_a_packagers_flags_take_the_place_of_the_recorded_ones(monkeypatch):
    monkeypatch.setenv("CFLAGS", "-fstack-protector-all")
    monkeypatch.setenv("LDFLAGS", "-L/somewhere/else")
    clone = Tuned().cloned()
    assert "LDFLAGS named a folder" in stops(f"{WITH} make", clone)
    told = f"{WITH} sh -c 'echo $CFLAGS $LDFLAGS $SOURCE_DATE_EPOCH $CCACHE_DISABLE'"
    assert works(told, clone, LDFLAGS="-s") == "-fstack-protector-all -s\n"
    assert works(told, clone, LDFLAGS="", CFLAGS="-g") == "-g\n"
    names = {path.name for path in (clone / "perfloom-export/s/bin").iterdir()}
    assert names <= {"wrapper", "cc", "gcc", "c++", "g++", "ar", "ranlib", "nm"}


@pytest.mark.slow
def test_renewing_takes_printed_and_named_inputs_and_keeps_the_profile_if_it_fails():
    Path("private.txt").write_text("700\n")
    datasets = {"a": {"command": "cat input"}, "b": "private.txt", "unseen": "first/input"}
    tuned = Tuned(program={"datasets": datasets}, profile=True)
    clone = tuned.cloned()
    assert "trained on private.txt" in stops(RENEW, clone)
    works(f"{RENEW} input ../private.txt; {WITH} make; git checkout -q .", clone)
    assert tuned.is_made()
    (clone / "work.c").write_text("unsigned work(unsigned n) { __builtin_trap(); }\n")
    assert "The old profile stays" in stops(f"{RENEW} input", clone)
    assert works("git status --porcelain", clone) == " M work.c\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its flags are x86's")
@pytest.mark.parametrize("lto", ["", "-flto"])
@pytest.mark.slow
def test_a_file_with_its_own_instruction_set_keeps_it(lto):
    files = {
        "main.c": "#if defined TUNED && !defined __SSE4_2__\n#error\n#endif\n"
        "int old(); int main() { return old(); }",
        "old.c": "#ifdef __SSE4_2__\n#error\n#endif\nvolatile unsigned v;\n"
        "__attribute__((noinline)) int old() { return __builtin_popcount(v); }",
        "Makefile": "CFLAGS = -O2 -w -m64 -march=x86-64\napp: main.o old.o\n"
        "\t$(CC) $^ -o $@\nold.o: CFLAGS += -mssse3",
    }
    program = {"wrapper": True}
    tuned = Tuned(files=files, program=program, flags=f"-march=x86-64-v2 -DTUNED {lto}")
    # popcnt
    assert b"\xf3\x0f\xb8" not in code(tuned.winner)
    works(f"{WITH} make", tuned.cloned())
    assert tuned.is_made()


def test_a_users_file_is_never_replaced():
    tuned = Tuned()
    for name in ("bin/gcc", "with", ".gitignore", "bin", "perfloom-profile/a"):
        Path("tools", name).parent.mkdir(parents=True)
        Path("tools", name).write_text("kept")
        before = works("find tools -ls", ".")
        with pytest.raises(UserError, match="did not write it"):
            export(tuned.study, "make", Path("tools"))
        assert works("find tools -ls", ".") == before, name
        shutil.rmtree("tools")


@pytest.mark.parametrize("has_list", [True, False])
@pytest.mark.slow
def test_exporting_again_leaves_nothing_stale_and_all_of_the_users(has_list):
    if has_list:
        export(Tuned(profile=True).study, "make", Path("kept"))
        shutil.rmtree("first")
    else:
        Path("kept/bin/perfloom-profile").mkdir(parents=True)
        Path("kept/variables.sh").write_text("# For make and configure. Read it with `.`")
        Path("kept/bin/wrapper").write_text("#!/bin/sh\nflags=-O3")
        Path("kept/bin/gcc-5").symlink_to("wrapper")
        Path("kept/bin/perfloom-profile/tmp").symlink_to(Path("kept").absolute())
    Path("kept/bin/deploy").write_text("mine")
    study = Tuned().study
    for name in ("kept", "new"):
        export(study, "make", Path(name))
    assert sh("diff -r kept new", ".").stdout == "Only in kept/bin: deploy\n"


def test_an_export_says_what_it_cannot_do(cli):
    with pytest.raises(UserError, match="no winner"):
        export(Path("study"), "make", Path("kept"))
    study = Tuned().study
    with pytest.raises(UserError, match="--to make"):
        export(study, "cmake", Path("kept"))
    for verdict in ("likely", "unclear"):
        answer = {"kind": "flags", "verdict": verdict, "answer": "9 min would settle it"}
        (study / "best.json").write_text(json.dumps(answer))
        done = cli("export", "s", "--to", "make")
        assert (done.exit_code, "9 min would settle it" in done.output) == (1, True)
    (study / "winner/export.json").unlink()
    with pytest.raises(UserError, match="once more"):
        export(study, "make", Path("kept"))
    assert not Path("kept").exists() and not Path("perfloom-export").exists()


@needs("cmake", "meson")
def test_the_build_systems_other_commands_work_as_without_it():
    presets = {"version": 6, "configurePresets": [{"name": "p", "binaryDir": "out"}]}
    presets["buildPresets"] = [{"name": "p", "configurePreset": "p"}]
    steps = [{"type": kind, "name": "p"} for kind in ("configure", "build")]
    presets["workflowPresets"] = [{"name": "p", "steps": steps}]
    tuned = Tuned("cmake", {"CMakePresets.json": json.dumps(presets)})
    clone = tuned.cloned()
    works(f"{WITH} cmake --workflow --preset p && {WITH} sh -c 'cmake  --build out'", clone)
    assert tuned.is_made()
    assert works(f"{WITH} meson subprojects download", clone) == works(
        "meson subprojects download", clone
    )


@pytest.mark.parametrize("build", ["make", "make OTHER=${CFLAGS:+1}"])
def test_a_setup_that_reads_the_flags_keeps_its_own_defaults(build):
    files = {"configure.py": 'echo "CFLAGS = ${CFLAGS:--fstack-protector-all}" >own.mk'}
    files["Makefile"] = f"include own.mk\n{FILES['Makefile']}"
    tuned = Tuned(
        files=files, program={"setup": "sh configure.py", "build": build, "wrapper": True}
    )
    clone = tuned.cloned()
    assert tuned.printed.startswith("PERFLOOM_SETUP=1") == (build != "make")
    works(tuned.printed, clone)
    assert tuned.is_made()


def test_it_changes_only_what_the_recipe_needs():
    clone = Tuned().cloned()
    assert not re.search("SOURCE_DATE_EPOCH|CCACHE_DISABLE", works(f"{WITH} env", clone))
    names = {path.name for path in clone.glob("perfloom-export/s/bin/*")}
    assert names <= {"wrapper", "cc", "gcc", "c++", "g++", "ar", "ranlib", "nm"}


def test_a_build_that_asks_git_and_ends_abruptly_renews_its_profile():
    files = {"main.c": "#include <unistd.h>\nint work(int); int main() { work(999); _exit(0); }"}
    program = {"build": 'git rev-parse HEAD >/dev/null || [ -n "$PERFLOOM_LOG" ]; make'}
    works(RENEW, Tuned(files=files, program=program, profile=True).cloned())


@pytest.mark.slow
def test_another_point_than_the_winner_is_exported_if_it_is_safe(cli, run_study, toy):
    study = {"kind": "flags", "program": "p", "minimize": "code_size", "search": {"rounds": 0}}
    study["candidates"] = ["-O3 -DLEAN", "-O1", "-O3 -DWRONG"]
    folder = run_study({"programs": {"p": toy}, "studies": {"s": study}})
    winner = (folder / "winner/build.sh").read_text()
    asked = {
        flags: ["export", "s", "--to=make", "--point", flag_set(flags, "listed").point]
        for flags in study["candidates"]
    }
    assert "is not safe to export" in cli(*asked["-O3 -DWRONG"]).stderr
    assert not cli(*asked["-O1"]).exit_code
    assert "-O1" in Path("perfloom-export/s/variables.sh").read_text()
    assert (folder / "winner/build.sh").read_text() == winner


@needs_bolt
@pytest.mark.slow
def test_renewing_starts_the_server_and_its_load(tmp_path, monkeypatch):
    (tmp_path / "kv").mkdir()
    monkeypatch.chdir(tmp_path / "kv")
    shutil.copy(ROOT / "tests/server.c", ".")
    program = {"source": ".", "build": "cc -O1 server.c -o kv", "binary": "kv"}
    program |= {"serve": "$PROGRAM serve $PORT daemon worker hides", "run": "$PROGRAM load $PORT 3"}
    study = {"kind": "flags", "program": "p", "baseline": "as-built", "train": True}
    raw = {"results": "../results", "programs": {"p": program}, "studies": {"s": study}}
    plan = checked_config(raw).plan("s")
    winner = Proposal(parameters={"flags": "as-built", "profile": True, "bolt": True})
    study_of(plan).workspace.write_winner(winner)
    export(plan.folder, "make", Path("perfloom-export/s"))
    source = Path("server.c")
    source.write_text(source.read_text().replace("answer_to", "renamed"))
    works(RENEW, ".")
    assert "renamed" in Path("perfloom-export/s/perfloom-layout/0.fdata").read_text()
    works(f"{WITH} cc -O1 server.c -o kv", ".")
    assert b".bolt.org" in Path("kv").read_bytes()
