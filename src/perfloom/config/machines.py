"""The config of what builds a program, and of what runs it."""

import re
import shlex
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeInt, WithJsonSchema

from perfloom.config.base import OneOrMore, Section
from perfloom.config.counters import Sensor
from perfloom.core.records import UNITS

# A C compiler's name, and its siblings for C++ and Fortran.
_FAMILIES = {
    "mpicc": ("mpicxx", "mpifort"),
    "mpiicx": ("mpiicpx", "mpiifx"),
    "mpiicc": ("mpiicpc", "mpiifort"),
    "nvcc": ("nvcc", "gfortran"),
    "clang": ("clang++", "flang"),
    "gcc": ("g++", "gfortran"),
    "icx": ("icpx", "ifx"),
    "icc": ("icpc", "ifort"),
    "armclang": ("armclang++", "armflang"),
    "amdclang": ("amdclang++", "amdflang"),
    "nvc": ("nvc++", "nvfortran"),
    "craycc": ("crayCC", "crayftn"),
    "cc": ("c++", "gfortran"),
}
# A version, or the MPI that Debian names a driver after.
_SUFFIX = r"(-[\d.]+|\.mpich|\.openmpi)?"
_CUDA_DRIVERS = ("nvcc",)


def _command(text: str) -> str:
    if not shlex.split(text):
        raise ValueError("the command is empty.")
    return text


def _host(host: str) -> str:
    if not re.fullmatch(r"[^\s-]\S*", host):
        raise ValueError(f'"{host}" is not a host. Options go under `ssh_options`.')
    return host


Command = Annotated[str, AfterValidator(_command)]


class Compilers(Section):
    """Compilers. Built in: `gcc`, `clang`, `nvcc`, `mpi`, and names such as `clang-22`."""

    cc: Command = "gcc"
    """The C compiler, `$CC`."""
    cxx: Command | None = None
    """The C++ compiler, `$CXX`. Default: the one that goes with `cc`."""
    fc: Command | None = None
    """The Fortran compiler, `$FC`. Default: the one that goes with `cc`."""
    flags: str = ""
    """Flags that every build needs, such as `-static` or `--sysroot`."""

    @property
    def compiles_cuda(self) -> bool:
        return any(Path(word).name in _CUDA_DRIVERS for word in shlex.split(self.cc))

    @property
    def mpirun(self) -> str:
        """That of its own MPI, as another would start each rank as a program by itself."""
        found = re.match(r"(\S*/)?mpi(?:i?cc|icx)(\.mpich|\.openmpi)?(?!\S)", self.cc)
        return f"{found[1] or ''}mpirun{found[2] or ''}" if found else "mpirun"

    def compilers(self) -> dict[str, str]:
        """The commands by the names of their variables."""
        cxx, fc = "c++", "gfortran"
        for name, siblings in _FAMILIES.items():
            # The last part of the path holds the name, between a target and a version.
            pattern = rf"(?<![^\s/-]){name}(?={_SUFFIX}(\s|$))"
            if re.search(pattern, self.cc):
                cxx, fc = (re.sub(pattern, sibling, self.cc) for sibling in siblings)
                break
        return {"CC": self.cc, "CXX": self.cxx or cxx, "FC": self.fc or fc}


class Target(Section):
    """Where programs run. Built in: `local`, the machine that runs the job."""

    ssh: OneOrMore[Annotated[str, AfterValidator(_host)]] = Field(default=[], max_length=256)
    """A host as `ssh` takes it, or a pool of like boards."""
    ssh_options: OneOrMore[Annotated[str, WithJsonSchema({"type": ["string", "number"]})]] = []
    """More arguments for `ssh`, such as `[-p, 2222]`."""
    retry: float = Field(default=120, ge=0)
    """Seconds for which a lost link is retried before the job fails."""
    emulator: Command | None = None
    """A user-mode emulator to run the binary under, such as `qemu-arm`."""
    cores: OneOrMore[NonNegativeInt] = []
    """Pin the program to these cores."""
    workdir: str | None = None
    """A folder on the target for scratch files. Default: its `$TMPDIR`, or `/tmp`."""
    sensors: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")], Sensor] = {}
    """Power or energy sensors on the target, by name. Their sum is `energy`."""

    @property
    def sensor_units(self) -> dict[str, str]:
        """The metrics that the sensors give."""
        return {f"{m}_{name}": UNITS[m] for name in self.sensors for m in ("energy", "power")}


TOOLCHAINS = {
    "gcc": Compilers(),
    "clang": Compilers(cc="clang"),
    "nvcc": Compilers(cc="nvcc"),
    "mpi": Compilers(cc="mpicc"),
}
# A compiler's command is a toolchain of that name: a family's, with any target and version.
_COMMAND = re.compile(rf"([\w.+-]+-)?({'|'.join(_FAMILIES)}){_SUFFIX}")
TARGETS = {"local": Target()}


def is_compiler(name: str) -> bool:
    return bool(_COMMAND.fullmatch(name))
