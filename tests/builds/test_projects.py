"""Whole build systems: their libraries, their configured folders, and the way back into them."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from perfloom.builds.binaries import inspect

needs = pytest.mark.needs
CMAKE = """cmake_minimum_required(VERSION 3.16)
project(p C)
set(CMAKE_BUILD_TYPE Release)
add_library(value SHARED value.c)
set_target_properties(value PROPERTIES VERSION 1.2 SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY lib)
add_executable(app main.c named.c)
target_link_libraries(app value)"""
MESON = """project('p', 'c')
executable('app', 'main.c', 'named.c', link_with: shared_library('value', 'value.c', c_args: '-O3'))
"""
AUTOTOOLS = {
    "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\n"
    "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT",
    "Makefile.am": "lib_LTLIBRARIES = libvalue.la\nlibvalue_la_SOURCES = value.c\n"
    "bin_PROGRAMS = app\napp_SOURCES = main.c\napp_LDADD = libvalue.la",
}
SHARED = "gcc -O2 -shared -fPIC value.c -o libvalue.so"
LINKED = f"{SHARED}; gcc main.c -L. -lvalue -o app"
SYSTEMS = {
    "make": ({"Makefile": f"app:\n\t{LINKED}"}, {}),
    "cmake": (
        {"CMakeLists.txt": CMAKE},
        {"setup": "cmake -B out", "build": "cmake --build out", "binary": "out/app"},
    ),
    "cmake ninja": (
        {"CMakeLists.txt": CMAKE},
        {"setup": "mkdir o; cd o; cmake -GNinja ..", "build": "ninja -C o", "binary": "o/app"},
    ),
    "meson": (
        {"meson.build": MESON},
        {"setup": "meson setup out", "build": "meson compile -C out", "binary": "out/app"},
    ),
    "make libtoolize": (AUTOTOOLS, {"setup": "autoreconf -i && ./configure"}),
}
OPENS = """#include <dlfcn.h>
#include <stdio.h>
int main(void) { printf("%d\\n", ((int (*)(void))dlsym(dlopen(PLUGIN, RTLD_NOW), "value"))()); }"""


def machine_code(path):
    with path.open("rb") as file:
        return ELFFile(file).get_section_by_name(".text").data()


def measured(begin, project, *candidates):
    """The status of each flag set, after a baseline of -O1."""
    project.config["studies"]["s"] |= {"baseline": "-O1", "minimize": "code_size"}
    _, rows = begin(project.config, *candidates)
    return [row.status for row in rows]


@pytest.mark.parametrize("name", [pytest.param(n, marks=needs(*n.split())) for n in SYSTEMS])
@pytest.mark.slow
def test_a_project_is_configured_once_tuned_with_its_library_and_exported(
    sample, cli, tmp_path, name
):
    files, keys = SYSTEMS[name]
    setup = f"echo >>{tmp_path}/setups; {keys.get('setup', '')}"
    project = sample(files | {"named.c": "const char *name(void) { return __FILE__; }"}, **keys)
    project.config["programs"]["p"]["setup"] = setup
    assert project.printed("as-built", "-Os -flto") == ["0", "1"]
    assert (tmp_path / "setups").read_text() == "\n"

    (build,), winner = project.builds("-Os -flto"), project.winner("-Os -flto")
    (library,), binary = build.libraries, keys.get("binary", "app")
    theirs = winner / (f"{binary}.bin" if name.startswith("make") else binary)
    assert build.metrics["code_size"] == sum(
        inspect(p).code_size for p in (theirs, winner / library)
    )

    printed = cli("export", "study", "--to", name.split()[0], "--output", "kept $here").stdout
    shutil.rmtree("results")
    command = ["sh", "-c", printed.splitlines()[2]]
    subprocess.run(command, cwd=project.folder, env={"PATH": os.defpath}, check=True)
    ours = project.folder / (".libs/app" if "libtool" in name else binary)
    assert machine_code(ours) == machine_code(theirs)
    assert machine_code(project.folder / library) == machine_code(winner / library)


def test_equal_code_is_an_equal_binary_in_any_folder(sample, monkeypatch):
    project = sample({}, build=f'{LINKED} -Wl,-rpath,"$PWD"')
    first, smaller = project.builds("-O1", "-Os")
    monkeypatch.setattr(tempfile, "tempdir", "/var/tmp")
    (second,) = project.builds("-O1 -DUNUSED")
    assert first.binary == second.binary != smaller.binary


@pytest.mark.parametrize("path", ["./plugins/value.so", "value.so", "$PWD/plugins/value.so"])
def test_a_plugin_comes_along(sample, begin, path):
    build = "mkdir plugins; gcc -shared -fPIC value.c -o plugins/value.so; "
    project = sample({"main.c": OPENS}, build=build + f'gcc -DPLUGIN=\\"{path}\\" main.c -o app')
    # Only the plugin's code differs, and it prints another number.
    assert measured(begin, project, "-Os") == ["ok", "wrong_output"]


def test_a_library_that_is_not_loaded_does_not_count(sample):
    (alone,) = sample({}, build="$CC $CFLAGS *.c -o app").builds("-O1")
    (beside,) = sample({}, build=f"{SHARED}; $CC $CFLAGS *.c -o app").builds("-O1")
    assert (beside.binary, beside.libraries) == (alone.binary, [])


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Another libvalue.so, where the loader and the linker find it."""
    (folder := tmp_path / "installed").mkdir()
    command = ["gcc", "-xc", "-", "-shared", "-o", folder / "libvalue.so"]
    subprocess.run(command, input=b"int value(void) { return 9; }", check=True)
    for name in ("LD_LIBRARY_PATH", "LIBRARY_PATH"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.mark.parametrize("run", ["$PROGRAM", "./app"])
def test_the_builds_library_goes_before_an_installed_one(sample, begin, installed, run):
    assert measured(begin, sample({}, build=LINKED, run=run), "-Os") == ["ok", "wrong_output"]


@pytest.mark.parametrize(
    "build",
    [
        f"{LINKED} -Wl,--disable-new-dtags,-rpath,{{}}",
        f"{SHARED}; gcc main.c {{}}/libvalue.so -o app",
        f"{SHARED}.2 -Wl,-soname,libvalue.so.2; gcc main.c -lvalue -o app",
        "gcc -c value.c; ar rc libvalue.a value.o; gcc main.c -lvalue -o app",
    ],
)
def test_a_program_that_would_load_another_copy_is_refused(sample, installed, build):
    (made,) = sample({}, build=build.format(installed)).builds("-O1")
    assert "would load" in made.error


def test_a_winner_in_a_folder_of_its_own_name_still_runs(sample):
    project = sample({}, build=f"mkdir app; {LINKED}/app", binary="app/app")
    assert project.printed("-Os") == ["1"]


def test_links_and_binary_files_of_a_setup_lead_into_each_builds_own_copy(sample):
    setup = 'ln -s "$PWD/value.c" link.c; printf "\\0$PWD" >where; chmod a-w where'
    build = 'test "$(tr -d "\\0" <where)" = "$PWD"; gcc main.c link.c -o app'
    assert sample({}, setup=setup, build=build).printed("-O1", "-Os") == ["0", "1"]


@pytest.mark.parametrize("tool", ["ld", "g++"])
def test_another_linker_or_second_compiler_builds_again(sample, toy, logged, monkeypatch, tool):
    (stand_in := Path("tools", tool).absolute()).parent.mkdir()
    project = sample({}, **toy, binary="program")
    real = shutil.which(tool)
    monkeypatch.setenv("PATH", f"{stand_in.parent}:{os.environ['PATH']}")
    for release, builds in ((1, 1), (1, 0), (2, 1)):
        stand_in.write_text(f'#!/bin/sh\nexec {real} "$@" # release {release}\n')
        stand_in.chmod(0o755)
        project.builds("-O1")
        assert len(logged("builds.log")) == builds


@pytest.mark.parametrize("setup", [None, "true"])
def test_make_sees_the_sources_own_order_of_times(sample, setup):
    makefile = "app: main.o value.o\n\tgcc $^ -o $@\nvalue.c: value.in\n\tcp $< $@"
    project = sample({"Makefile": makefile, "value.in": "int value() { return 5; }"}, setup=setup)
    for time, expected in ((1000, "0"), (3000, "5")):
        os.utime(project.folder / "value.c", (2000, 2000))
        os.utime(project.folder / "value.in", (time, time))
        assert project.printed("-O1") == [expected]
        shutil.rmtree("winner 0")
