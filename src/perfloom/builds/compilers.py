"""Which compiler a program uses, and what identifies it."""

import re
import shlex
import shutil
from functools import cache
from itertools import takewhile
from pathlib import Path

from perfloom.config.machines import Compilers
from perfloom.config.programs import Language, Program
from perfloom.core.records import digest
from perfloom.system.commands import identity, run_tool, tool_digest
from perfloom.system.files import stored_states

SUFFIXES: dict[Language, set[str]] = {
    "c": {".c"},
    "c++": {".cc", ".cpp", ".cxx", ".c++"},
    "fortran": {".f", ".for", ".f90", ".f95", ".f03", ".f08"},
}
VARIABLES: dict[Language, str] = {"c": "CC", "c++": "CXX", "fortran": "FC", "cuda": "CC"}


def language_of(program: Program, source: Path) -> Language:
    if program.language:
        return program.language
    for language in SUFFIXES:
        if re.search(rf"\$\{{?{VARIABLES[language]}\b", program.build or ""):
            return language
    suffixes = ["." + name.rpartition(".")[2].lower() for name in stored_states(source)]
    return max(SUFFIXES, key=lambda each: sum(suffix in SUFFIXES[each] for suffix in suffixes))


def compiler_for(toolchain: Compilers, language: Language) -> str:
    return toolchain.compilers()[VARIABLES[language]]


def version(compiler: str) -> str:
    text = run_tool([*shlex.split(compiler), "--version"], check=False)
    return next((line for line in text.splitlines() if re.search(r"\d\.\d", line)), compiler)


@cache
def release(compiler: str) -> str:
    """The major and minor version, which a profile's format goes by."""
    words = [*shlex.split(compiler), "-dumpfullversion", "-dumpversion"]
    text = run_tool(words, check=False) if shutil.which(words[0]) else ""
    return ".".join(text.strip().split(".")[:2])


def portable(command: str) -> str:
    """The command as another machine finds it: on the PATH."""
    words = shlex.split(command)
    tools = [Path(word).name for word in takewhile(lambda word: not word.startswith("-"), words)]
    return shlex.join([*tools, *words[len(tools) :]])


@cache
def maps_paths(compiler: str) -> bool:
    """Whether it can keep the build folder's name out of `__FILE__` and debug information."""
    return bool(macros(compiler, "-ffile-prefix-map=a=b"))


def name_of(compiler: str) -> str:
    """The compiler's own name, without its folder, its options or a launcher such as ccache."""
    words = takewhile(lambda word: not word.startswith("-"), shlex.split(compiler))
    name = Path([*words][-1]).name
    return name if re.fullmatch(r"[\w.+-]+", name) else "cc"


def macros(compiler: str, *flags: str) -> str:
    words = [*shlex.split(compiler), *flags, "-E", "-dM", "-xc", "/dev/null"]
    return run_tool(words, check=False) if shutil.which(words[0]) else ""


def program(compiler: str, name: str) -> str | None:
    """The path of a tool that the compiler would call."""
    words = [*shlex.split(compiler), f"-print-prog-name={name}"]
    return shutil.which(run_tool(words, check=False).strip()) if shutil.which(words[0]) else None


def fingerprint(toolchain: Compilers) -> str:
    """Changes with any of its compilers, its assembler, or a linker that a flag can choose."""
    driver = f"{toolchain.cc} {shlex.join(toolchain.flags.split())}"
    paths = [program(driver, name) for name in ("as", "ld")]
    paths += [shutil.which(f"ld.{name}") for name in ("bfd", "gold", "lld", "mold")]
    return digest(
        [identity(compiler) for compiler in toolchain.compilers().values()],
        [path and tool_digest(path) for path in paths],
    )
