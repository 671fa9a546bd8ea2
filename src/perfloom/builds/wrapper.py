"""The compiler wrapper: a shell script that adds our flags to a project's own compiles."""

import os
import platform
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import compilers
from perfloom.builds.recipes import Recipe
from perfloom.builds.toolchains import DRIVERS, QUIETING, Toolchain, toolchain_of
from perfloom.config.machines import Compilers
from perfloom.config.programs import Language
from perfloom.system.commands import run_tool
from perfloom.system.temporary import temporary_folder

SCRIPT = "wrapper"
# Beside the wrapper, and in a winner's folder.
PROFILE = "perfloom-profile"
ARCHIVERS = ("ar", "ranlib", "nm")
# For the tools that a cross build runs on the machine that builds.
HOST_TOOLS = {
    "cc": ("CC_FOR_BUILD", "BUILD_CC", "HOSTCC"),
    "c++": ("CXX_FOR_BUILD", "BUILD_CXX", "HOSTCXX"),
    "ar": ("AR_FOR_BUILD",),
}
_NO_OPTIMISATION = re.compile(r"-f(no-)?(pi[ce]|diagnostics|color|message|\w+-prefix-map)", re.I)


class Tool(BaseModel, frozen=True):
    command: str
    # The same without this machine's folders.
    portable: str
    # "archiver", "plain" for one that is only passed on, or a toolchain's `wrapper_kind`.
    kind: str
    # The commands that it stands in for.
    names: list[str]


class Wrapper(BaseModel, frozen=True):
    tools: list[Tool] = []
    # The names of those that a build finds in variables, such as CC.
    variables: dict[str, str]
    # The variables at the top of its script.
    settings: dict[str, str] = {}
    # The files of `shell/` that follow its main part.
    parts: list[str] = []
    # Whether $CC and its like are set. If not, a build still finds the tools by their usual names.
    names_compilers: bool = True

    @property
    def exported(self) -> dict[str, str]:
        return {n: v for n, v in self.variables.items() if self.names_compilers or n not in DRIVERS}

    @property
    def is_mpi(self) -> bool:
        return any(compilers.name_of(each.command).startswith("mpi") for each in self.tools)

    @property
    def names(self) -> list[str]:
        return sorted({name for each in self.tools for name in each.names})

    @property
    def for_mpi(self) -> dict[str, str]:
        """An MPI driver may know its compiler by a full path, which would pass the wrapper by."""
        if self.is_mpi:
            return {}
        own = {name: self.variables[name] for name in DRIVERS if name in self.variables}
        return {f"{mpi}_{name}": each for mpi in ("OMPI", "MPICH") for name, each in own.items()}

    def script(self, is_exported: bool = False, reuses: bool = False) -> str:
        """Reusing objects changes no product, so it is no part of a key or of build.sh."""
        lines = ["#!/bin/sh", *assignments(self.settings), "choose() {", "    case $1 in"]
        for tool in self.tools:
            # Only an export has something to check in an archive.
            kind = "plain" if tool.kind == "archiver" and not is_exported else tool.kind
            command = shlex.quote(tool.portable if is_exported else tool.command)
            names = " | ".join(map(shlex.quote, tool.names))
            lines.append(f"        {names}) tool={command} kind={kind} ;;")
        lines.append('        *) echo "$0: no tool has this name." >&2; exit 127 ;;')
        main = shell("wrapper", *self.parts)
        if is_exported:
            body = (
                shell("exported_start")
                + main
                + shell("exported")
                + QUIETING
                + shell("exported_call")
            )
        else:
            body = main + shell("profile") + QUIETING + shell(*["reuse"] * reuses, "call")
        return "\n".join([*lines, "    esac", "}", "", body])

    def install(self, folder: Path, is_exported: bool = False, reuses: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_script(folder / SCRIPT, self.script(is_exported, reuses))
        for name in self.names:
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(SCRIPT)


@cache
def shell(*names: str) -> str:
    return "".join((Path(__file__).parent / "shell" / f"{name}.sh").read_text() for name in names)


def write_script(path: Path, text: str) -> None:
    """Through another process, so that it can be run at once.

    A child that another thread forks holds our open files for a moment. A script that is open for
    writing cannot be started, and a shell then takes the next on the PATH: the bare compiler.
    """
    with temporary_folder() as folder:
        (folder / "text").write_text(text, encoding="utf-8")
        run_tool(["install", "-m", "755", "--", folder / "text", path])


def assignments(values: Mapping[str, str]) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in values.items()]


def wrapper_for(recipe: Recipe, own: Toolchain, flags: str, exempt: Sequence[str]) -> Wrapper:
    toolchain, compiler, parts = recipe.toolchain, own.command, []
    tools, variables = _stand_ins(toolchain, own.language, os.environ["PATH"])
    settings = {
        "flags": shlex.join(flags.split()),
        "profile_flags": _profile_flags(recipe, own),
        "toolchain_flags": shlex.join(toolchain.flags.split()),
        "exempt": shlex.join(pattern.removeprefix("./") for pattern in exempt),
        "maps_paths": "1" if compilers.maps_paths(compiler) else "",
    }
    # A part is there only where it is needed, as the script is in the key of a build.
    if recipe.machine_flags is not None:
        settings["machine_flags"] = recipe.machine_flags
        settings["flags_for_any_cpu"] = shlex.join(recipe.flags_for_any_cpu.split())
        parts.append("dispatch")
    if recipe.has_spare_header:
        parts.append("spare")
    if linked := recipe.linked:
        given = linked.model_dump(exclude={"allocator"})
        settings |= {f"link_{name}": value for name, value in given.items()}
        parts.append("link")
    if (recipe.counts or recipe.profile) and own.finds_counts_by_object:
        parts.append("relative")
    return Wrapper(tools=tools, variables=variables, settings=settings, parts=parts)


def _profile_flags(recipe: Recipe, own: Toolchain) -> str:
    if recipe.counts:
        return own.instrumenting("/counts", recipe.counts == "atomic")
    return own.using() if recipe.profile else ""


def watching(toolchain: Compilers, compiler: str) -> Wrapper:
    """For the export of a build that takes its flags from $CFLAGS: it only sees them arrive."""
    variables = {name: compilers.name_of(each) for name, each in toolchain.compilers().items()}
    commands = {variables[name]: each for name, each in reversed(toolchain.compilers().items())}
    tools = [
        Tool(command=each, portable=compilers.portable(each), kind="compiler", names=[name])
        for name, each in commands.items()
    ]
    settings = dict.fromkeys(("flags", "profile_flags", "toolchain_flags", "exempt"), "")
    settings["maps_paths"] = "1" if compilers.maps_paths(compiler) else ""
    return Wrapper(tools=tools, variables=variables, settings=settings)


@cache
def _stand_ins(
    config: Compilers, language: Language, path: str
) -> tuple[list[Tool], dict[str, str]]:
    """The tools, and their names by the variables that a build finds them in."""
    cc = config.cc
    machine = run_tool([*shlex.split(cc), "-dumpmachine"], check=False).strip()
    own = re.fullmatch(rf"(.+-)({'|'.join(DRIVERS['CC'])})(-[\d.]+)?", compilers.name_of(cc))
    # A compiler for yet another machine builds something else, such as firmware, and is left alone.
    prefixes = sorted({"", f"{machine}-" if machine else "", own[1] if own else ""})
    folders = [Path(folder) for folder in path.split(os.pathsep) if os.access(folder, os.R_OK)]
    installed = {each.name for folder in folders if folder.is_dir() for each in folder.iterdir()}

    def named(*bases: str) -> set[str]:
        start, base = ("|".join(map(re.escape, each)) for each in (prefixes, bases))
        return set(filter(re.compile(rf"({start})({base})(-[\d.]+)?").fullmatch, installed))

    tools = []
    variables: dict[str, str] = {}
    for each in compilers.SUFFIXES:
        family, variable = toolchain_of(config, each), compilers.VARIABLES[each]
        command = family.command
        if not shutil.which(shlex.split(command)[0]):
            continue
        name, usual = compilers.name_of(command), DRIVERS[variable]
        taken = {
            *variables.values(),
            *(n for v in DRIVERS if v != variable for n in DRIVERS[v]),
        }
        variables[variable] = usual[0] if name in taken else name
        # A name that is not installed stays absent, as a configure step may look for it.
        tools.append(
            Tool(
                command=command,
                portable=compilers.portable(command),
                kind=family.wrapper_kind,
                names=sorted({variables[variable], usual[0], *named(*usual)}),
            )
        )
    for tool in ARCHIVERS:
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
    # As by hand, they are the build's own compilers unless it is for another machine. The flags
    # that a configure step found for those may suit no others.
    is_cross = not machine.startswith(platform.machine())
    native = {} if is_cross else {"cc": cc, "c++": config.compilers()["CXX"]}
    for tool, names in HOST_TOOLS.items():
        command, name = native.get(tool, tool), f"{tool}-for-build"
        tools.append(
            Tool(command=command, portable=compilers.portable(command), kind="plain", names=[name])
        )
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
