"""What an export needs to know of a winner, to make it again on another machine."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import compilers
from perfloom.builds.recipes import Recipe
from perfloom.builds.toolchains import Toolchain
from perfloom.builds.wrapper import Wrapping
from perfloom.config.model import Plan
from perfloom.config.programs import Dataset
from perfloom.system.commands import run_variables, variables


class Profiling(BaseModel, frozen=True):
    """Words for the shell, as `profiles` gives them."""

    use: str
    count: str
    count_threads: str
    merge: str
    # Whether counts are found by the path of each object.
    by_object: bool


class Training(BaseModel, frozen=True):
    run: str
    inputs: list[Dataset]
    variables: dict[str, str]
    exit_codes: list[int]
    emulator: str
    # Whether the source includes what git ignores.
    takes_ignored: bool


class Portable(BaseModel, frozen=True):
    wrapping: Wrapping
    compiler: str
    compiler_name: str
    version: str
    # The project's folder, if the source is one.
    project: str | None
    binary: str
    # What the build is told besides its compilers and flags.
    variables: dict[str, str]
    # The packager's flags, and ours that follow them in $CFLAGS, if any do.
    exported: dict[str, str]
    offered: str | None
    profiling: Profiling | None
    training: Training
    # These are known once it is built.
    libraries: list[str] = []
    has_threads: bool = False


def portable_for(
    plan: Plan,
    recipe: Recipe,
    tools: Toolchain,
    wrapping: Wrapping,
    target: Mapping[str, str],
    exported: dict[str, str],
    offered: str | None,
) -> Portable:
    program, source, compiler = plan.program, plan.program.source, tools.command
    own = (tool.names for tool in wrapping.tools if tool.command == compiler)
    names = [name for name in next(own, []) if name in wrapping.variables.values()]
    others = {name: compilers.portable(each) for name, each in tools.variables().items()}
    return Portable(
        wrapping=wrapping,
        compiler=compilers.portable(compiler),
        compiler_name=next(iter(names), compilers.name_of(compiler)),
        version=compilers.release(compiler),
        project=str(Path(source.folder).resolve()) if source and source.folder else None,
        binary=program.binary,
        variables={**others, **target, **variables(recipe.parameters)},
        exported=exported,
        offered=offered,
        profiling=_profiling(tools) if recipe.profile else None,
        training=Training(
            run=program.run,
            inputs=[program.datasets[name] for name in plan.training or []],
            variables=run_variables(plan.parameters({})),
            exit_codes=program.exit_codes,
            emulator=compilers.portable(plan.target.emulator or ""),
            takes_ignored=bool(source and source.ignored),
        ),
    )


def _profiling(tools: Toolchain) -> Profiling:
    return Profiling(
        use=tools.using(),
        count=tools.instrumenting('"$PERFLOOM_COUNTS"', is_atomic=False),
        count_threads=tools.instrumenting('"$PERFLOOM_COUNTS"', is_atomic=True),
        merge=tools.merging(),
        by_object=tools.finds_counts_by_object,
    )
