import io
import os
import subprocess
from pathlib import Path

import pytest

from perfloom.builds.recipes import recipe_of
from perfloom.config.load import load
from perfloom.config.machines import Compilers

needs = pytest.mark.needs
ARM = "arm-linux-gnueabihf-gcc"
MAKEFILE = "CC = {}\nCFLAGS = -O2\napp: main.o value.o\n\t$(CC) -o $@ $^"
ARCHIVED = {
    "Makefile": "app: main.o\n\t$(MAKE) -C lib\n\tgcc -o $@ main.o lib/libvalue.a",
    "lib/Makefile": "all:\n\tgcc -Werror -O2 -c ../value.c\n\tar rc libvalue.a value.o\n"
    "\tranlib libvalue.a",
}


@pytest.mark.parametrize(
    ("program", "study", "expected"),
    [
        ({"build": "make"}, {"kind": "flags"}, True),
        ({"build": "make", "wrapper": False}, {"kind": "flags"}, False),
        ({"build": 'make CFLAGS="${CFLAGS}"'}, {"kind": "flags"}, False),
        ({"build": "$CC $CFLAGS a.c"}, {"kind": "flags", "baseline": "as-built"}, True),
        ({"build": 'cmake -DCMAKE_C_FLAGS="$CFLAGS" .'}, {"kind": "flags"}, True),
        ({"build": "make"}, {"kind": "flags", "toolchain": "nvcc"}, False),
        ({"build": "make"}, {"kind": "sweep"}, False),
        ({"build": "make"}, {"kind": "sweep", "flags": "-O3"}, True),
        ({"build": "make"}, {"kind": "counters", "toolchain": "clang"}, True),
    ],
)
def test_the_wrapper_is_used_where_flags_would_not_arrive(program, study, expected):
    raw = {"programs": {"p": program | {"source": "."}}, "studies": {"s": study | {"program": "p"}}}
    assert load(raw)[0].plan("s").uses_wrapper is expected


def test_nvccs_candidates_need_no_search():
    study = {"kind": "flags", "program": "cg", "toolchain": "nvcc", "candidates": "-Xptxas -O2"}
    assert load({"studies": {"s": study}})[0].plan("s").rounds == 0


def test_the_projects_flags_stay_and_ours_follow(sample):
    makefile = "CFLAGS ?= -O1 -fPIC -O2 -fno-plt '-DTEXT=\"a  $$b\"'\napp: app.o value.o"
    source = '#include <stdio.h>\nint value(void);\nint main() { printf(TEXT "%d", value()); }'
    project = sample({"Makefile": makefile, "app.c": source})
    assert project.printed("as-built", "as-built -Os") == ["a  $b0", "a  $b1"]
    assert {build.own_flags for build in project.builds("as-built", "-Os")} == {"-O2 -fno-plt"}


@pytest.mark.parametrize("build", ["make", "$CC $CPPFLAGS $CFLAGS *.c -o app $LDFLAGS"])
def test_a_packagers_flags_are_built_with_and_ours_follow(sample, monkeypatch, build):
    files = {"Makefile": "app: app.o value.o", "main.c": ""}
    files["app.c"] = (
        '#include <stdio.h>\nint value(); int main() { printf("%d", A + B + value()); }'
    )
    project = sample(files, build=build, setup='test "$CPPFLAGS" = -DB=20')
    monkeypatch.setenv("CFLAGS", "-O2 -DA=100")
    monkeypatch.setenv("CPPFLAGS", "-DB=20")
    monkeypatch.setenv("LDFLAGS", "-Wl,-rpath,packaged")
    assert project.printed("-Os") == ["121"]
    assert b"packaged" in Path("winner 0/app").read_bytes()
    monkeypatch.setenv("CFLAGS", "-O2 -DA=200")
    assert project.builds("-Os") != project.builds("-O1")
    assert subprocess.check_output([project.winner("-Os") / "app"]) == b"221"


def test_a_packagers_map_of_the_projects_folder_is_no_part_of_the_key(sample, monkeypatch):
    builder, keys = sample({}).builder(), set()
    for folder in ("/one", "/another/one"):
        monkeypatch.setenv("CFLAGS", f"-g -ffile-prefix-map={folder}=. -O2")
        keys.add(builder.key(recipe_of(builder.plan, {"flags": "-Os"})))
    assert len(keys) == 1


def test_a_sweep_that_names_no_flags_keeps_its_own_level(sample):
    project = sample({}, study={"kind": "sweep"}, build="gcc -Os *.c -o app")
    assert project.printed("") == ["1"]


def test_a_script_that_reads_the_flags_finds_them(sample):
    script = '#!/bin/sh\nset -u; test -n "$CFLAGS" && $CC *.c -o app'
    assert sample({"tools/make.sh": script}, build="tools/make.sh").printed("-Os") == ["1"]


@pytest.mark.parametrize("cc", ["gcc", pytest.param("clang", marks=needs("clang", "llvm-ar"))])
@pytest.mark.slow
def test_lto_and_linker_flags_pass_through_a_sub_makes_static_library(sample, cc):
    project = sample(ARCHIVED, {"cc": cc})
    assert project.printed("-Os -flto -Wl,--gc-sections") == ["1"]
    assert (b"clang version" in (project.winner("-O1") / "app").read_bytes()) == (cc == "clang")


@needs("clang")
def test_one_builder_serves_several_toolchains_and_a_forced_wrapper(sample):
    project = sample({}, build="$CC $CFLAGS -O1 *.c -o app")
    (plain,), (forced,) = project.builds("-Os"), project.builds("-Os", wrapper=True)
    (other,) = project.builds("-Os", toolchain=Compilers(cc="clang"))
    assert len({plain.binary, forced.binary, other.binary} - {""}) == 3


@needs("ccache")
@pytest.mark.parametrize(
    ("named", "cc", "masquerade"),
    [("ccache gcc", "gcc", False), ("gcc", "ccache gcc", False), ("gcc", "gcc", True)],
)
@pytest.mark.slow
def test_ccache_never_serves_another_points_objects(
    sample, tmp_path, monkeypatch, named, cc, masquerade
):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "cache"))
    # Else the wrapper's changing text would tell the points apart by luck.
    monkeypatch.setenv("CCACHE_COMPILERCHECK", "none")
    build = "make"
    if masquerade:
        monkeypatch.setenv("PATH", f"/usr/lib/ccache:{os.environ['PATH']}")
        build = "PATH=/usr/lib/ccache:$PATH make"
    project = sample(
        {"Makefile": MAKEFILE.format(named)}, {"cc": cc}, build=build, build_timeout=30
    )
    project.builds("-O1")
    assert project.printed("-O1", "-Os") == ["0", "1"]


@needs("mpicc")
@pytest.mark.parametrize("cc", ["gcc", "mpicc"])
def test_mpicc_calls_the_real_compiler(sample, cc):
    project = sample({"Makefile": MAKEFILE.format("mpicc")}, {"cc": cc}, build_timeout=30)
    assert project.printed("-Os") == ["1"]


@needs(ARM)
@pytest.mark.parametrize("named", ["gcc", ARM])
def test_a_cross_build_can_make_and_run_a_host_tool(sample, named):
    tool = "\n\t$(CC_FOR_BUILD) main.c value.c -o tool && ./tool"
    (build,) = sample({"Makefile": MAKEFILE.format(named) + tool}, {"cc": ARM}).builds("-marm")
    assert (build.error, build.architecture) == (None, "ARM")


@needs("clang")
@pytest.mark.parametrize("variable", ["CC_FOR_BUILD", "HOSTCC"])
def test_a_native_builds_host_tool_takes_the_flags_found_for_its_compiler(sample, variable):
    tool = f"\n\t$({variable}) -Qunused-arguments main.c value.c -o tool && test `./tool` = 0"
    assert sample({"Makefile": MAKEFILE.format("cc") + tool}, {"cc": "clang"}).printed("-Os") == [
        "1"
    ]


@pytest.mark.slow
@needs("nvcc")
def test_what_nvcc_compiles_for_the_host_gets_no_lto(sample):
    kernel = "__global__ void %s() {}\nvoid start_%s() { %s<<<1, 1>>>(); }"
    files = {f"{name}.cu": kernel % (name, name, name) for name in "ab"}
    build = "cc -c main.c value.c && nvcc -arch=sm_75 a.cu b.cu main.o value.o -o app"
    assert sample(files, build=build).printed("-Os -flto") == ["1"]


def test_response_files_are_read(sample):
    build = "echo '-O2 \"value.c\" main.c -o app' >arguments; cc @arguments"
    project = sample({}, build=build)
    assert project.printed("-Os") == ["1"]
    assert project.builds("-Os")[0].own_flags == "-O2"


@pytest.mark.parametrize(("exempt", "expected"), [("val*.c", "0"), ("build/*", "1")])
def test_exempt_files_keep_the_projects_flags(sample, exempt, expected):
    assert sample(ARCHIVED, exempt=exempt).printed("-Os") == [expected]


@pytest.mark.parametrize(
    "keys",
    [{"setup": "sh probe"}, {"build": "./configure && make"}, {"build": "sh configure; make"}],
)
def test_probes_get_the_toolchain_without_the_points_flags(sample, keys):
    probe = "#!/bin/sh\ngcc -v && gcc -c try.c && touch configured"
    files = {
        "configure": probe,
        "probe": probe,
        "Makefile": MAKEFILE.format("gcc") + " \nmain.o: configured",
    }
    files["try.c"] = "#if defined POINT || !defined TOOLCHAIN\n#error\n#endif"
    assert sample(files, {"flags": "-DTOOLCHAIN"}, **keys).printed("-Os -DPOINT") == ["1"]


@needs("cmake")
@pytest.mark.slow
def test_cmakes_own_checks_are_probes(sample):
    lists = """cmake_minimum_required(VERSION 3.16)
        project(p C)
        include(CheckFunctionExists)
        check_function_exists(puts HAS_PUTS)
        if(HAS_PUTS)
          add_executable(app main.c value.c)
        endif()"""
    project = sample({"CMakeLists.txt": lists}, build="cmake . && make")
    assert project.printed("-Os -Werror=builtin-declaration-mismatch") == ["1"]


def test_a_build_that_goes_round_the_wrapper_says_so(sample):
    (build,) = sample({"Makefile": MAKEFILE.format("/usr/bin/gcc")}).builds("-Os")
    assert "no compile went through" in build.error


def test_build_sh_needs_nothing_of_ours(sample):
    project = sample({"Makefile": MAKEFILE.format("gcc")})
    winner = project.winner("-Os -g")
    subprocess.run([winner / "build.sh"], cwd=project.folder, env={"PATH": os.defpath}, check=True)
    assert (project.folder / "app").read_bytes() == (winner / "app").read_bytes()


@pytest.mark.parametrize(
    ("header", "hint"),
    [("own.h", "The header is include/own.h"), ("gone.h", "Install the package")],
)
def test_a_missing_header_gets_the_hint_for_its_cause(sample, header, hint):
    files = {"app.c": f"#include <{header}>", "include/own.h": "", "Makefile": "CFLAGS = -Iinclude"}
    (build,) = sample(files, build='make app CFLAGS="$CFLAGS"').builds("-O1")
    assert hint in build.error
    assert ("Makefile's own" in build.error) == (header == "own.h")


def test_no_compile_goes_past_the_wrapper_while_a_fork_holds_our_open_files(sample, monkeypatch):
    project = sample({}, build="gcc -c value.c; gcc main.c value.o -o app")
    held, really_open = [], io.open

    def opening(path, mode="r", *more, **options):
        file = really_open(path, mode, *more, **options)
        if "w" in mode:
            held.append(os.dup(file.fileno()))
        return file

    with monkeypatch.context() as patched:
        patched.setattr(io, "open", opening)
        (build,) = project.builds("-Os")
    for each in held:
        os.close(each)
    assert held and not build.error
    assert project.printed("-Os") == ["1"]
