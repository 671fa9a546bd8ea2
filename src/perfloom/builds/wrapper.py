"""The compiler wrapper: a shell script that adds our flags to a project's own compiles."""

import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import compilers, profiles
from perfloom.builds.recipes import Recipe
from perfloom.builds.toolchains import Toolchain, toolchain_of
from perfloom.config.machines import Compilers
from perfloom.config.programs import Language
from perfloom.system.commands import run_tool

SCRIPT = "wrapper"
# Beside the wrapper, and in a winner's folder.
PROFILE = "perfloom-profile"
_COMPILERS = {
    "CC": ("cc", "gcc", "clang"),
    "CXX": ("c++", "g++", "clang++"),
    "FC": ("gfortran", "f95", "flang"),
}
_LANGUAGES: dict[str, Language] = {"CC": "c", "CXX": "c++", "FC": "fortran"}
# For the tools that a cross build runs on the machine that builds.
HOST_TOOLS = {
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


class Tool(BaseModel, frozen=True):
    command: str
    # The same without this machine's folders.
    portable: str
    # "archiver", "host", or a toolchain's `wrapper_kind`.
    kind: str
    # The commands that it stands in for.
    names: list[str]


class Wrapping(BaseModel, frozen=True):
    """What a wrapper does, for a study's to be made from, and an export's."""

    tools: list[Tool]
    variables: dict[str, str]
    # The variables at the top of its script.
    settings: dict[str, str]
    # The files of `shell/` that follow its main part.
    parts: list[str] = []

    def wrapper(self) -> Wrapper:
        kinds = {"archiver": "plain", "host": "plain"}
        tools = [(each.command, kinds.get(each.kind, each.kind), each.names) for each in self.tools]
        body = shell("wrapper", *self.parts, "profile", "call")
        names = sorted({name for each in self.tools for name in each.names})
        script = script_of(self.settings, tools, body)
        return Wrapper(script=script, names=names, variables=self.variables)


def shell(*names: str) -> str:
    return "".join((Path(__file__).parent / "shell" / f"{name}.sh").read_text() for name in names)


def assignments(values: Mapping[str, str]) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in values.items()]


def script_of(
    settings: Mapping[str, str], tools: Sequence[tuple[str, str, list[str]]], body: str
) -> str:
    """`tools` has each real command, its kind and its names."""
    lines = ["#!/bin/sh", *assignments(settings), "choose() {", "    case $1 in"]
    for command, kind, names in tools:
        chosen = f"tool={shlex.quote(command)} kind={kind}"
        lines.append(f"        {' | '.join(map(shlex.quote, names))}) {chosen} ;;")
    lines.append('        *) echo "$0: no tool has this name." >&2; exit 127 ;;')
    return "\n".join([*lines, "    esac", "}", "", body])


def wrapping_for(recipe: Recipe, own: Toolchain, flags: str, exempt: Sequence[str]) -> Wrapping:
    toolchain, compiler, parts = recipe.toolchain, own.command, []
    tools, variables = _stand_ins(toolchain, own.language, os.environ["PATH"])
    settings = {
        "flags": shlex.join(flags.split()),
        "profile_flags": profiles.wrapper_flags(own, recipe),
        "toolchain_flags": shlex.join(toolchain.flags.split()),
        "exempt": shlex.join(pattern.removeprefix("./") for pattern in exempt),
        "maps_paths": "1" if compilers.maps_paths(compiler) else "",
    }
    # A part is there only where it is needed, as the script is in the key of a build.
    if recipe.machine_flags is not None:
        settings["machine_flags"] = recipe.machine_flags
        settings["flags_for_any_cpu"] = shlex.join(recipe.flags_for_any_cpu.split())
        parts.append("dispatch")
    if recipe.is_laid_out:
        parts.append("spare")
    return Wrapping(tools=tools, variables=variables, settings=settings, parts=parts)


def watching(toolchain: Compilers, compiler: str) -> Wrapping:
    """For the export of a build that takes its flags from $CFLAGS: it only sees them arrive."""
    variables = {name: compilers.name_of(each) for name, each in toolchain.compilers().items()}
    commands = {variables[name]: each for name, each in reversed(toolchain.compilers().items())}
    tools = [
        Tool(command=each, portable=compilers.portable(each), kind="compiler", names=[name])
        for name, each in commands.items()
    ]
    settings = dict.fromkeys(("flags", "profile_flags", "toolchain_flags", "exempt"), "")
    settings["maps_paths"] = "1" if compilers.maps_paths(compiler) else ""
    return Wrapping(tools=tools, variables=variables, settings=settings)


@cache
def _stand_ins(
    config: Compilers, language: Language, path: str
) -> tuple[list[Tool], dict[str, str]]:
    """The tools, and their names by the variables that a build finds them in."""
    cc = config.cc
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
    for variable, command in config.compilers().items():
        if not shutil.which(shlex.split(command)[0]):
            continue
        name, usual = compilers.name_of(command), _COMPILERS[variable]
        taken = {
            *variables.values(),
            *(n for v in _COMPILERS if v != variable for n in _COMPILERS[v]),
        }
        variables[variable] = usual[0] if name in taken else name
        # A name that is not installed stays absent, as a configure step may look for it.
        tools.append(
            Tool(
                command=command,
                portable=compilers.portable(command),
                kind=toolchain_of(config, _LANGUAGES[variable]).wrapper_kind,
                names=sorted({variables[variable], usual[0], *named(*usual)}),
            )
        )
    for tool in ("ar", "ranlib", "nm"):
        found, portable = toolchain_of(config, language).archiver(tool)
        if not found:
            continue
        tools.append(
            Tool(
                command=shlex.quote(found),
                portable=portable,
                kind="archiver",
                names=sorted({tool, *named(tool, f"gcc-{tool}")}),
            )
        )
    for tool, names in HOST_TOOLS.items():
        tools.append(Tool(command=tool, portable=tool, kind="host", names=[f"{tool}-for-build"]))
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
