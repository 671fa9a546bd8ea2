"""All that makes a recipe's build, as data: a study, build.sh and an export follow the same one."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import compilers
from perfloom.builds.recipes import AfterLink, Recipe
from perfloom.builds.scratch import Scratch
from perfloom.builds.toolchains import DRIVERS, NOT_COUNTING, toolchain_of
from perfloom.builds.wrapper import PROFILE, SCRIPT, Wrapper, assignments, wrapper_for
from perfloom.config.model import Plan
from perfloom.config.programs import Language, Program
from perfloom.core.answers import FIRST_AFTER_LINK
from perfloom.system.commands import FLAG_VARIABLES, exported_flags, variables
from perfloom.system.files import stored_states

# Where build.sh puts the wrapper, inside the source.
WRAPPER_FOLDER = ".perfloom-wrapper"
# The folder of the files for a step after the link, in a winner's folder and in an export.
LAYOUT = "perfloom-layout"
_NAMES = "|".join(FLAG_VARIABLES)
_READS_FLAGS = re.compile(rf"""\$\{{?({_NAMES})\b|["']({_NAMES})["']""")
_PREFIX_MAP = re.compile(r"(^|\s+)-f(file|debug|macro)-prefix-map=/\S*")
_NO_SCRIPT = re.compile(r"configure|(gnu)?makefile.*|.*\.mk", re.I)


class Step(BaseModel, frozen=True):
    command: str
    variables: dict[str, str]


class BuildSteps(BaseModel, frozen=True):
    setup: Step
    build: Step
    wrapper: Wrapper | None
    # Whether the compiler can keep the build folder's name out of the binary.
    maps_paths: bool
    # The stored folder of the profile that the wrapper builds with.
    profile: str = ""
    after_link: AfterLink | None = None
    # The packager's flags, and ours that follow them in $CFLAGS, if any do.
    exported: dict[str, str] = {}
    offered: str | None = None
    offered_to_setup: str = ""
    # What a machine must have installed for it besides the compiler, in a user's words.
    needs: list[str] = []

    @property
    def commands(self) -> str:
        return f"{self.setup.command}\n{self.build.command}"

    @property
    def stored_folders(self) -> dict[str, str]:
        """By their names beside build.sh and in an export."""
        trees = {PROFILE: self.profile, LAYOUT: self.after_link and self.after_link.files}
        return {name: tree for name, tree in trees.items() if tree}

    def for_key(self) -> dict[str, object]:
        """All that decides what the link makes, in the form that stored keys have."""
        own, steps = self.wrapper, self.model_dump(include={"setup", "build", "maps_paths"})
        wrapper = own and {"script": own.script(), "names": own.names, "variables": own.variables}
        return steps | {"wrapper": wrapper, "profile": self.profile, FIRST_AFTER_LINK: ""}

    def environment(
        self, step: Step, scratch: Scratch, objects: Path | None = None
    ) -> dict[str, str]:
        """Installs the wrapper, if there is one. It keeps and reuses `objects` in that folder."""
        if self.wrapper:
            self.wrapper.install(scratch.tools, reuses=bool(objects))
            return (
                step.variables
                | self.wrapper.for_mpi
                | {
                    "PERFLOOM_OBJECTS": str(objects or ""),
                    "PATH": f"{scratch.tools}{os.pathsep}{os.environ['PATH']}",
                    "PERFLOOM_SOURCE": str(scratch.folder),
                    "PERFLOOM_LOG": str(scratch.log),
                }
            )
        if (
            step is self.build
            and self.maps_paths
            and shlex.quote(scratch.mapping) == scratch.mapping
        ):
            mapped = {name: f"{step.variables[name]} {scratch.mapping}" for name in FLAG_VARIABLES}
            return step.variables | mapped
        return step.variables

    def _exports(self, step: Step) -> list[str]:
        """The same as shell lines for the top of a source."""
        lines = [f"unset CPPFLAGS {' '.join(FLAG_VARIABLES)}"]
        lines += [f"export {line}" for line in assignments(step.variables)]
        if self.wrapper:
            lines += [f"export {line}" for line in assignments(self.wrapper.for_mpi)]
            lines.append(f'export PATH="$PWD/{WRAPPER_FOLDER}":"$PATH"')
            lines.append('export PERFLOOM_SOURCE="$(pwd -P)"')
        return lines

    def script(self) -> str:
        """A script that needs nothing else, to be run in a copy of the source."""
        lines = ["#!/bin/sh", "# Run this in a copy of the source.", "set -eu"]
        if self.wrapper:
            path = f"{WRAPPER_FOLDER}/{SCRIPT}"
            lines += [
                f"mkdir -p {WRAPPER_FOLDER}",
                f"cat >{path} <<'END OF THE WRAPPER'\n{self.wrapper.script()}END OF THE WRAPPER",
                f"chmod +x {path}",
                f"for name in {shlex.join(self.wrapper.names)}; do",
                f'    ln -sf {SCRIPT} "{WRAPPER_FOLDER}/$name"',
                "done",
            ]
        if self.profile:
            lines += [f"rm -rf {WRAPPER_FOLDER}/{PROFILE}"]
            lines += [f'cp -R "$(dirname "$0")/{PROFILE}" {WRAPPER_FOLDER}']
        for step in (self.setup, self.build):
            if step.command:
                lines += ["(", *self._exports(step), step.command, ")"]
        if self.after_link:
            lines += [f'set -- "$(dirname "$0")/{LAYOUT}"', self.after_link.script.rstrip()]
        return "\n".join(lines) + "\n"


def steps_for(
    plan: Plan,
    recipe: Recipe,
    language: Language,
    target: Mapping[str, str],
    readers: Sequence[str],
) -> BuildSteps:
    program, toolchain = plan.program, recipe.toolchain
    tools = toolchain_of(toolchain, language)
    common = {
        **toolchain.compilers(),
        **tools.variables(),
        # Keeps __DATE__ and __TIME__ from making equal builds differ.
        "SOURCE_DATE_EPOCH": "0",
        **target,
    }
    wrapper = None
    if recipe.wrapper:
        added = recipe.added_flags if plan.names_flags else ""
        wrapper = wrapper_for(recipe, tools, added, program.exempt)
        if _looks_for_mpi(plan) and not wrapper.is_mpi:
            wrapper = wrapper.model_copy(update={"names_compilers": False})
            common = {name: each for name, each in common.items() if name not in DRIVERS}
        # A cache in front of the wrapper does not see our flags, and would serve another point.
        common |= wrapper.exported | {"CCACHE_DISABLE": "1"}

    # A packager maps the project's own folder, which is not where we build. Ours is mapped anyway.
    exported = {name: _PREFIX_MAP.sub("", each).strip() for name, each in exported_flags().items()}
    # Set, they would replace a Makefile's `CFLAGS ?=` and configure's default.
    offers = not (wrapper and plan.names_flags and not readers)

    def flags(own: str) -> dict[str, str]:
        return exported | {
            name: f"{exported.get(name, '')} {toolchain.flags} {own}".strip()
            for name in FLAG_VARIABLES
            if offers
        }

    # Through $CFLAGS they would reach the exempt files too, and those for a CPU of their own.
    offered = recipe.added_flags if recipe.machine_flags is None else recipe.flags_for_any_cpu
    if wrapper and plan.names_flags and (program.exempt or program.build not in readers):
        offered = ""
    elif wrapper and plan.names_flags:
        # The wrapper adds them again, and LLVM takes none of its own options twice.
        offered = " ".join(re.sub(r"-Wp,-mllvm,\S+|-mllvm \S+", "", offered).split())
    uncounted = NOT_COUNTING if recipe.counts else {}
    probing = {"PERFLOOM_SETUP": "1"} if wrapper else {}
    return BuildSteps(
        setup=Step(command=program.setup or "", variables=common | flags("") | probing),
        build=Step(
            command=program.build or "",
            variables=common | flags(offered) | variables(recipe.parameters) | uncounted,
        ),
        wrapper=wrapper,
        profile=recipe.profile,
        maps_paths=bool(program.build) and compilers.maps_paths(tools.command),
        after_link=recipe.after_link,
        needs=[
            *tools.needs(recipe.flags),
            *(each.needs for each in (recipe.linked, recipe.after_link) if each and each.needs),
        ],
        exported=exported,
        offered=f"{toolchain.flags} {offered}".strip() if offers else None,
        offered_to_setup=toolchain.flags.strip(),
    )


def _looks_for_mpi(plan: Plan) -> bool:
    """A configure script tries mpicc only where $CC is not set."""
    commands = plan.program.commands
    is_parallel = "ranks" in plan.parameters({}) or re.search(r"\bmpi\b", commands, re.I)
    names_one = re.search(r"\$\{?(CC|CXX|FC)\b", commands)
    return bool(is_parallel and "configure" in commands and not names_one)


def readers_of_flags(program: Program, source: Path) -> list[str]:
    """Those of `setup` and `build` that use $CFLAGS or its like, or name a script that does."""
    files = stored_states(source)

    def reads(command: str) -> bool:
        named = {Path(word).name for word in re.findall(r"[\w./+-]+", command)}
        paths = (source / name for name in files if name.rpartition("/")[2] in named)
        scripts = (
            path.read_text(errors="replace")
            for path in paths
            if not _NO_SCRIPT.fullmatch(path.name) and path.is_file()
        )
        return bool(_READS_FLAGS.search(command)) or any(map(_READS_FLAGS.search, scripts))

    return [each for each in (program.setup, program.build) if each and reads(each)]
