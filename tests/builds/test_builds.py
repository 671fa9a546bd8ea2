import subprocess

import pandas as pd
import pytest

from perfloom.builds.binaries import inspect
from perfloom.config.machines import Compilers

C = '#include <stdio.h>\nint main(void) { printf("value %d\\n", VALUE); }\n'
CXX = '#include <iostream>\nint main() { std::cout << "value " << VALUE << "\\n"; }\n'
FORTRAN = "program p\nprint '(A,I0)', 'value ', VALUE\nend\n"
CMAKE = "cmake_minimum_required(VERSION 3.10)\nproject(p {})\nadd_executable(program {})\n"
WITH_CMAKE = {"build": "cmake -B out && cmake --build out", "binary": "out/program"}


def case(files, program, *tools):
    return pytest.param(files, program, marks=pytest.mark.needs(*tools), id=" ".join(files))


@pytest.mark.parametrize(
    ("files", "program"),
    [
        case({"p.cpp": CXX}, {"build": "$CXX $CXXFLAGS p.cpp -o program"}),
        case({"p.F90": FORTRAN}, {"build": "$FC $FFLAGS p.F90 -o program"}, "gfortran"),
        case({"p.c": C, "Makefile": "p: p.o"}, {"build": "make", "binary": "p"}),
        case({"q.cc": CXX, "Makefile": "q:"}, {"build": "make q", "binary": "q"}),
        case({"p.c": C, "CMakeLists.txt": CMAKE.format("C", "p.c")}, WITH_CMAKE, "cmake"),
        case(
            {"p.F90": FORTRAN, "CMakeLists.txt": CMAKE.format("Fortran", "p.F90")},
            WITH_CMAKE,
            "cmake",
            "gfortran",
        ),
        case(
            {"p.c": C, "configure": 'echo "program: p.c; $CC \\$(CFLAGS) p.c -o \\$@" >Makefile'},
            {"setup": "sh configure", "build": "make"},
        ),
    ],
)
@pytest.mark.slow
def test_the_flags_reach_every_language_and_build_system(run_study, tmp_path, files, program):
    (source := tmp_path / "my source").mkdir()
    for name, text in files.items():
        (source / name).write_text(text + "\n")
    # Left from the user's own build, and newer than the source.
    for name in ("p.o", "p", "q", "program"):
        (source / name).write_text("stale")
    program = program | {"source": "my source", "metrics": {"value": r"value (\d+)"}}
    study = {"kind": "sweep", "program": "p", "flags": "-O1 -DVALUE=7", "samples": 1}
    folder = run_study({"programs": {"p": program}, "studies": {"s": study}})
    assert list(pd.read_parquet(folder / "points.parquet").value) == [7]


def test_builds_run_in_parallel(run_study, toy, tmp_path):
    # Each build ends only once it has seen the other begin.
    meet = f"touch {tmp_path}/began$n; until [ -e {tmp_path}/began$((3 - n)) ]; do sleep .01; done"
    program = toy | {"build": f"{meet}; {toy['build']}", "build_parameters": "n"}
    study = {"kind": "sweep", "program": "p", "space": {"n": [1, 2]}, "samples": 1}
    folder = run_study(
        {"programs": {"p": program | {"build_timeout": 30}}, "studies": {"s": study}}
    )
    assert list(pd.read_parquet(folder / "points.parquet").status) == ["ok", "ok"]


def test_code_size_is_text_and_data_as_size_prints_them(tmp_path):
    (tmp_path / "p.c").write_text(C + "char zeros[9999]; int numbers[99] = {1};")
    subprocess.run(["gcc", "-g", "-DVALUE=1", "p.c"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["size", tmp_path / "a.out"], text=True)
    text, data = map(int, printed.splitlines()[1].split()[:2])
    assert inspect(tmp_path / "a.out").code_size == text + data


@pytest.mark.parametrize(
    ("cc", "cxx", "fc"),
    [
        ("gcc", "g++", "gfortran"),
        (
            "arm-linux-gnueabihf-gcc-12",
            "arm-linux-gnueabihf-g++-12",
            "arm-linux-gnueabihf-gfortran-12",
        ),
        ("/opt/gcc-13/bin/gcc", "/opt/gcc-13/bin/g++", "/opt/gcc-13/bin/gfortran"),
        (
            "ccache clang-14 --target=arm",
            "ccache clang++-14 --target=arm",
            "ccache flang-14 --target=arm",
        ),
        ("mpicc", "mpicxx", "mpifort"),
        ("mpicc.mpich", "mpicxx.mpich", "mpifort.mpich"),
        ("mpiicx", "mpiicpx", "mpiifx"),
        ("armclang", "armclang++", "armflang"),
        ("/opt/rocm/bin/amdclang", "/opt/rocm/bin/amdclang++", "/opt/rocm/bin/amdflang"),
        ("nvc", "nvc++", "nvfortran"),
    ],
)
def test_a_toolchain_finds_the_siblings_of_its_c_compiler(cc, cxx, fc):
    assert Compilers(cc=cc).compilers() == {"CC": cc, "CXX": cxx, "FC": fc}
