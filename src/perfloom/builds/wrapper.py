"""The compiler wrapper: a shell script that adds our flags to a project's own compiles."""

import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import compilers, profiles
from perfloom.builds.recipes import Recipe
from perfloom.commands import run_tool

SCRIPT = "wrapper"
# Beside the wrapper, and in a winner's folder.
PROFILE = "perfloom-profile"
BODY = Path(__file__).with_suffix(".sh")
_COMPILERS = {
    "CC": ("cc", "gcc", "clang"),
    "CXX": ("c++", "g++", "clang++"),
    "FC": ("gfortran", "f95", "flang"),
}
# For the tools that a cross build runs on the machine that builds.
_HOST_TOOLS = {
    "cc": ("CC_FOR_BUILD", "BUILD_CC", "HOSTCC"),
    "c++": ("CXX_FOR_BUILD", "BUILD_CXX", "HOSTCXX"),
    "ar": ("AR_FOR_BUILD",),
}
_NO_OPTIMISATION = re.compile(r"-f(no-)?(pi[ce]|diagnostics|color|message|\w+-prefix-map)", re.I)


class Wrapper(BaseModel, frozen=True):
    script: str
    # The commands that it stands in for.
    names: list[str]
    # Those that a build finds in variables, such as CC.
    variables: dict[str, str]

    def install(self, folder: Path, profile: Path | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder / PROFILE, ignore_errors=True)
        if profile:
            shutil.copytree(profile, folder / PROFILE)
        (folder / SCRIPT).write_text(self.script, encoding="utf-8")
        (folder / SCRIPT).chmod(0o755)
        for name in self.names:
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(SCRIPT)


def wrapper_for(recipe: Recipe, compiler: str, flags: str, exempt: Sequence[str]) -> Wrapper:
    """`compiler` is the toolchain's for the program's language."""
    toolchain = recipe.toolchain
    commands = tuple(toolchain.compilers().items())
    tools, variables = _stand_ins(commands, compiler, os.environ["PATH"])
    settings = {
        "flags": shlex.join(flags.split()),
        "profile_flags": profiles.wrapper_flags(compiler, recipe),
        "toolchain_flags": shlex.join(toolchain.flags.split()),
        "exempt": shlex.join(pattern.removeprefix("./") for pattern in exempt),
        "maps_paths": "1" if compilers.maps_paths(compiler) else "",
    }
    lines = ["#!/bin/sh", *(f"{name}={shlex.quote(value)}" for name, value in settings.items())]
    lines += ["choose() {", "    case $1 in"]
    for command, kind, names in tools:
        chosen = f"tool={shlex.quote(command)} kind={kind}"
        lines.append(f"        {' | '.join(map(shlex.quote, names))}) {chosen} ;;")
    lines.append('        *) echo "$0: no tool has this name." >&2; exit 127 ;;')
    lines += ["    esac", "}", "", BODY.read_text()]
    every = sorted({name for *_, names in tools for name in names})
    return Wrapper(script="\n".join(lines), names=every, variables=variables)


@cache
def _stand_ins(
    commands: tuple[tuple[str, str], ...], compiler: str, path: str
) -> tuple[list[tuple[str, str, list[str]]], dict[str, str]]:
    """Each real command, its kind and its names; and the names by their variables."""
    cc = dict(commands)["CC"]
    machine = run_tool([*shlex.split(cc), "-dumpmachine"], check=False).strip()
    own = re.fullmatch(r"(.+-)(gcc|cc|clang)(-[\d.]+)?", compilers.name_of(cc))
    # A compiler for yet another machine builds something else, such as firmware, and is left alone.
    prefixes = sorted({"", f"{machine}-" if machine else "", own[1] if own else ""})
    folders = [Path(folder) for folder in path.split(os.pathsep) if os.access(folder, os.R_OK)]
    installed = {each.name for folder in folders if folder.is_dir() for each in folder.iterdir()}

    def named(*bases: str) -> set[str]:
        start, base = ("|".join(map(re.escape, each)) for each in (prefixes, bases))
        return set(filter(re.compile(rf"({start})({base})(-[\d.]+)?").fullmatch, installed))

    tools = []
    variables: dict[str, str] = {}
    for variable, command in commands:
        if not shutil.which(shlex.split(command)[0]):
            continue
        name, usual = compilers.name_of(command), _COMPILERS[variable]
        taken = {
            *variables.values(),
            *(n for v in _COMPILERS if v != variable for n in _COMPILERS[v]),
        }
        variables[variable] = usual[0] if name in taken else name
        # A name that is not installed stays absent, as a configure step may look for it.
        kind = "clang" if compilers.is_clang(command) else "compiler"
        tools.append((command, kind, sorted({variables[variable], usual[0], *named(*usual)})))
    for tool, command in compilers.archivers(compiler).items():
        tools.append((shlex.quote(command), "plain", sorted({tool, *named(tool, f"gcc-{tool}")})))
    for tool, names in _HOST_TOOLS.items():
        tools.append((tool, "plain", [f"{tool}-for-build"]))
        variables |= dict.fromkeys(names, f"{tool}-for-build")
    return tools, variables


def seen(log: str) -> dict[str, str]:
    """What the wrapper's notes say of the project's own flags, as fields of a `Build`."""
    each = [{word for word in line.split() if word.startswith("-m")} for line in log.splitlines()]
    return {"own_flags": own_flags(log), "machine_flags": " ".join(sorted(set.intersection(*each)))}


def own_flags(log: str) -> str:
    """The commonest set of optimisation flags among the compiles that the wrapper noted."""
    sets = Counter(
        " ".join(_last_of_each([w for w in line.split() if not _NO_OPTIMISATION.match(w)]))
        for line in log.splitlines()
    )
    # Sorted, as the order of a parallel build's compiles must not decide a tie.
    return max(sorted(sets), key=sets.__getitem__)


def _last_of_each(words: list[str]) -> list[str]:
    levels = [word for word in words if word.startswith("-O")]
    return [*levels[-1:], *reversed(dict.fromkeys(w for w in words[::-1] if w not in levels))]
