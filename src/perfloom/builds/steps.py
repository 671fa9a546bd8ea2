"""All that makes a recipe's build, as data: a study, build.sh and an export follow the same one."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from perfloom.builds import compilers, profiles
from perfloom.builds.portable import Portable, portable_for
from perfloom.builds.recipes import Recipe
from perfloom.builds.scratch import Scratch
from perfloom.builds.toolchains import toolchain_of
from perfloom.builds.wrapper import PROFILE, SCRIPT, Wrapper, watching, wrapping_for
from perfloom.config.model import Plan
from perfloom.config.programs import Language, Program
from perfloom.system.commands import FLAG_VARIABLES, exported_flags, variables

# Where build.sh puts the wrapper, inside the source.
WRAPPER_FOLDER = ".perfloom-wrapper"
# The folder of BOLT's counts, in a winner's folder and in an export.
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
    # The script that has BOLT rewrite the finished build, by the counts in the folder $1.
    bolt: str = ""
    # What an export needs besides. It is left out of a dump, and so of the key of a build.
    portable: Portable | None = Field(default=None, exclude=True)

    def environment(
        self, step: Step, scratch: Scratch, profile: Path | None = None
    ) -> dict[str, str]:
        """Installs the wrapper, if there is one."""
        if self.wrapper:
            self.wrapper.install(scratch.tools, profile)
            return step.variables | {
                "PATH": f"{scratch.tools}{os.pathsep}{os.environ['PATH']}",
                "PERFLOOM_SOURCE": str(scratch.folder),
                "PERFLOOM_LOG": str(scratch.log),
            }
        if (
            step is self.build
            and self.maps_paths
            and shlex.quote(scratch.mapping) == scratch.mapping
        ):
            mapped = {name: f"{step.variables[name]} {scratch.mapping}" for name in FLAG_VARIABLES}
            return step.variables | mapped
        return step.variables

    def exports(self, step: Step, tools: str) -> list[str]:
        """The same as shell lines for the top of a source. `tools` is a word for the shell."""
        lines = [f"export {name}={shlex.quote(value)}" for name, value in step.variables.items()]
        lines.insert(0, f"unset CPPFLAGS {' '.join(FLAG_VARIABLES)}")
        if not self.wrapper:
            return lines
        return [
            *lines,
            f'export PATH={tools}:"$PATH"',
            'export PERFLOOM_SOURCE="$(pwd -P)"',
        ]

    def script(self) -> str:
        """A script that needs nothing else, to be run in a copy of the source."""
        lines = ["#!/bin/sh", "# Run this in a copy of the source.", "set -eu"]
        if self.wrapper:
            path = f"{WRAPPER_FOLDER}/{SCRIPT}"
            lines += [
                f"mkdir -p {WRAPPER_FOLDER}",
                f"cat >{path} <<'END OF THE WRAPPER'\n{self.wrapper.script}END OF THE WRAPPER",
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
                lines += ["(", *self.exports(step, f'"$PWD/{WRAPPER_FOLDER}"'), step.command, ")"]
        if self.bolt:
            lines += [f'set -- "$(dirname "$0")/{LAYOUT}"', self.bolt.rstrip()]
        return "\n".join(lines) + "\n"


def steps_for(
    plan: Plan, recipe: Recipe, language: Language, target: Mapping[str, str], reads_flags: bool
) -> BuildSteps:
    program, toolchain = plan.program, recipe.toolchain
    tools = toolchain_of(toolchain, language)
    compiler = tools.command
    common = {
        **toolchain.compilers(),
        **tools.variables(),
        # Keeps __DATE__ and __TIME__ from making equal builds differ.
        "SOURCE_DATE_EPOCH": "0",
        **target,
    }
    wrapper, wrapping = None, watching(toolchain, compiler)
    if recipe.wrapper:
        added = recipe.added_flags if plan.names_flags else ""
        wrapping = wrapping_for(recipe, tools, added, program.exempt)
        wrapper = wrapping.wrapper()
        # A cache in front of the wrapper does not see our flags, and would serve another point.
        common |= wrapper.variables | {"CCACHE_DISABLE": "1"}

    # A packager maps the project's own folder, which is not where we build. Ours is mapped anyway.
    exported = {name: _PREFIX_MAP.sub("", each).strip() for name, each in exported_flags().items()}
    # Set, they would replace a Makefile's `CFLAGS ?=` and configure's default.
    offers = not (wrapper and plan.names_flags and not reads_flags)

    def flags(own: str) -> dict[str, str]:
        return exported | {
            name: f"{exported.get(name, '')} {toolchain.flags} {own}".strip()
            for name in FLAG_VARIABLES
            if offers
        }

    # Through $CFLAGS they would reach the exempt files too, and those for a CPU of their own.
    offered = recipe.added_flags if recipe.machine_flags is None else recipe.flags_for_any_cpu
    if wrapper and plan.names_flags and program.exempt:
        offered = ""
    if wrapper and plan.names_flags:
        # The wrapper adds them again, and LLVM takes none of its own options twice.
        offered = " ".join(re.sub(r"-Wp,-mllvm,\S+|-mllvm \S+", "", offered).split())
    uncounted = profiles.NOT_COUNTING if recipe.counts else {}
    probing = {"PERFLOOM_SETUP": "1"} if wrapper else {}
    return BuildSteps(
        setup=Step(command=program.setup or "", variables=common | flags("") | probing),
        build=Step(
            command=program.build or "",
            variables=common | flags(offered) | variables(recipe.parameters) | uncounted,
        ),
        wrapper=wrapper,
        profile=recipe.profile,
        maps_paths=bool(program.build) and compilers.maps_paths(compiler),
        portable=portable_for(
            plan,
            recipe,
            tools,
            wrapping,
            target,
            exported,
            f"{toolchain.flags} {offered}".strip() if offers else None,
        ),
    )


def reads_flags(program: Program, source: Path) -> bool:
    """Whether the commands, or a script that they name, use $CFLAGS or its like."""
    named = {Path(word).name for word in re.findall(r"[\w./+-]+", program.commands)}
    scripts = (
        path.read_text(errors="replace")
        for path in source.rglob("*")
        if path.name in named and not _NO_SCRIPT.fullmatch(path.name) and path.is_file()
    )
    return bool(_READS_FLAGS.search(program.commands)) or any(map(_READS_FLAGS.search, scripts))
