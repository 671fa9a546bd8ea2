"""All that differs between families of compilers, a file for each."""

from functools import cache
from pathlib import Path

from perfloom.builds import compilers
from perfloom.builds.toolchains.clang import QUIETING, Clang
from perfloom.builds.toolchains.gcc import Gcc
from perfloom.builds.toolchains.nvcc import Nvcc
from perfloom.builds.toolchains.toolchain import Toolchain
from perfloom.config.machines import Compilers
from perfloom.config.programs import Language

__all__ = [
    "COUNTING",
    "COUNTING_SLOWDOWN",
    "DRIVERS",
    "NOT_COUNTING",
    "QUIETING",
    "Toolchain",
    "counting_source",
    "package_of",
    "toolchain_of",
]

# The names by which builds call compilers, for each variable. The first is the generic one.
DRIVERS = {
    "CC": ("cc", "gcc", "clang"),
    "CXX": ("c++", "g++", "clang++"),
    "FC": ("gfortran", "f95", "flang"),
}
# Where a training run leaves its counts: a line for its shell.
COUNTING = 'export GCOV_PREFIX="$PERFLOOM_OUT" LLVM_PROFILE_FILE="$PERFLOOM_OUT/%m.profraw"'
# How much longer a run may take while it counts.
COUNTING_SLOWDOWN = 20
# For the programs that a build runs of its own, whose counts are not wanted.
NOT_COUNTING = {"GCOV_PREFIX": ".perfloom-counts", "LLVM_PROFILE_FILE": "/dev/null"}


def toolchain_of(config: Compilers, language: Language, native: str = "native") -> Toolchain:
    if config.compiles_cuda:
        return Nvcc(config, language)
    family = Clang if _is_clang(compilers.compiler_for(config, language)) else Gcc
    return family(config, language, native)


def counting_source(is_server: bool) -> Path:
    """What each program that counts is linked with."""
    return Path(__file__).with_name("counting_server.c" if is_server else "counting.c")


def package_of(command: str) -> str:
    """Debian's package for a compiler that is not installed."""
    return compilers.name_of(command).replace("clang++", "clang")


@cache
def _is_clang(command: str) -> bool:
    return "__clang__" in compilers.macros(command)
