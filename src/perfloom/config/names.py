"""Config values that name something: a folder, a variable, a file or another entry."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from perfloom import ROOT
from perfloom.config.machines import is_compiler
from perfloom.core.errors import suggest
from perfloom.core.records import UNITS

BUNDLED = "bundled:"
# What the shell or perfloom sets, and the columns that the tables have already.
_TAKEN = {
    *("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS", "LDFLAGS"),
    *("PROGRAM", "DATASET", "OUTPUT", "PATH", "HOME", "IFS", "PWD", "TMPDIR"),
    *("point", "dataset", "status", "reason", "origin", "round", "samples", "binary", "role"),
    *UNITS,
}


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}", name):
        raise ValueError(
            f'"{name}" is not a safe folder name. Use up to 100 letters, digits and _ . + -, '
            "starting with a letter or a digit."
        )
    return name


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f'"{name}" cannot be a shell variable. Use letters, digits and _.')
    if name in _TAKEN or name.startswith("PERFLOOM_"):
        raise ValueError(f'perfloom uses the name "{name}" itself. Choose another.')
    return name


def _inner_path(path: str) -> str:
    inner = PurePosixPath(path)
    if not inner.parts or inner.is_absolute() or ".." in inner.parts:
        raise ValueError(f'"{path}" must be a relative path that stays inside the folder.')
    return str(inner)


def locate(path: str) -> Path:
    if path.startswith(BUNDLED):
        return ROOT / "workflow" / "data" / path.removeprefix(BUNDLED)
    return Path(path).expanduser()


def missing(path: str) -> str:
    return f'"{path}" does not exist. Paths are relative to the working directory, {Path.cwd()}.'


def existing(path: str, info: ValidationInfo) -> str:
    # Without a context, a job is reading back a config that was checked already.
    if not info.context:
        return path
    located = locate(path)
    if not path or not located.exists():
        raise ValueError(missing(path))
    return str(located)


def _entry_of(
    section: str, noun: str, is_built_in: Callable[[str], bool] = lambda _: False
) -> AfterValidator:
    def check(name: str, info: ValidationInfo) -> str:
        if info.context and name not in info.context[section] and not is_built_in(name):
            known = suggest(name, info.context[section], section)
            raise ValueError(f'no {noun} named "{name}". {known}')
        return name

    return AfterValidator(check)


FolderName = Annotated[str, AfterValidator(_folder_name)]
Variable = Annotated[str, AfterValidator(_variable)]
InnerPath = Annotated[str, AfterValidator(_inner_path)]
ExistingPath = Annotated[str, AfterValidator(existing)]
ProgramName = Annotated[str, _entry_of("programs", "program")]
ToolchainName = Annotated[str, _entry_of("toolchains", "toolchain", is_compiler)]
TargetName = Annotated[str, _entry_of("targets", "target")]
