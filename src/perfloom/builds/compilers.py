"""Which compiler a program uses, and what identifies it."""

import re
import shlex
from functools import cache
from pathlib import Path

from perfloom.commands import run_tool
from perfloom.config.machines import Toolchain
from perfloom.config.programs import Language, Program

_SUFFIXES: dict[Language, set[str]] = {
    "c": {".c"},
    "c++": {".cc", ".cpp", ".cxx", ".c++"},
    "fortran": {".f", ".for", ".f90", ".f95", ".f03", ".f08"},
}
_VARIABLES: dict[Language, str] = {"c": "CC", "c++": "CXX", "fortran": "FC", "cuda": "CC"}


def language_of(program: Program, source: Path) -> Language:
    if program.language:
        return program.language
    for language in _SUFFIXES:
        if re.search(rf"\$\{{?{_VARIABLES[language]}\b", program.build or ""):
            return language
    suffixes = [path.suffix.lower() for path in source.rglob("*")]
    return max(_SUFFIXES, key=lambda each: sum(suffix in _SUFFIXES[each] for suffix in suffixes))


def compiler_for(toolchain: Toolchain, language: Language) -> str:
    return toolchain.compilers()[_VARIABLES[language]]


def version(compiler: str) -> str:
    text = run_tool([*shlex.split(compiler), "--version"], check=False)
    return next((line for line in text.splitlines() if re.search(r"\d\.\d", line)), compiler)


@cache
def maps_paths(compiler: str) -> bool:
    """Whether it can keep the build folder's name out of `__FILE__` and debug information."""
    words = [*shlex.split(compiler), "-ffile-prefix-map=a=b", "-E", "-dM", "-xc", "/dev/null"]
    return bool(run_tool(words, check=False))
