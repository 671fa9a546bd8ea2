"""What an export needs to know of a winner besides its steps, to make it on another machine."""

from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import compilers
from perfloom.builds.binaries import has_threads
from perfloom.builds.builder import Builder
from perfloom.builds.recipes import Recipe
from perfloom.builds.toolchains import toolchain_of
from perfloom.builds.wrapper import Wrapper, watching
from perfloom.config.model import Plan
from perfloom.config.programs import Dataset
from perfloom.core.records import Build
from perfloom.system.commands import run_variables, variables


class Profiling(BaseModel, frozen=True):
    """Words for the shell, as a `Toolchain` gives them."""

    use: str
    count: str
    merge: str
    by_object: bool


class Training(BaseModel, frozen=True):
    run: str
    # A server's commands, and the seconds that a run of it may take.
    serve: str = ""
    ready: str = ""
    stop: str = ""
    timeout: float = 0
    inputs: list[Dataset]
    variables: dict[str, str]
    exit_codes: list[int]
    emulator: str
    # What starts its ranks, and whether it is for a board whose code this machine cannot run.
    launcher: str = ""
    is_foreign: bool = False
    # Whether the source includes what git ignores.
    takes_ignored: bool


class Portable(BaseModel, frozen=True):
    wrapper: Wrapper
    compiler: str
    compiler_name: str
    version: str
    # The project's folder, if the source is one.
    project: str | None
    # The program, and then its libraries.
    binaries: list[str]
    # What the build is told besides its compilers and flags.
    variables: dict[str, str]
    profiling: Profiling | None
    training: Training


def portable_for(builder: Builder, recipe: Recipe, build: Build) -> Portable:
    plan, tools = builder.plan, toolchain_of(recipe.toolchain, builder.language)
    program, source, compiler = plan.program, plan.program.source, tools.command
    wrapper = builder.steps(recipe).wrapper or watching(recipe.toolchain, compiler)
    own = next((tool.names for tool in wrapper.tools if tool.command == compiler), [])
    names = (name for name in own if name in wrapper.variables.values())
    others = {name: compilers.portable(each) for name, each in tools.variables().items()}
    profiling = None
    if recipe.profile:
        threads = has_threads(builder.store.path(build.tree).absolute()) or "openmp" in recipe.flags
        profiling = Profiling(
            use=tools.using(),
            count=tools.instrumenting('"$PERFLOOM_COUNTS"', is_atomic=threads),
            merge=tools.merging(),
            by_object=tools.finds_counts_by_object,
        )
    return Portable(
        wrapper=wrapper,
        compiler=compilers.portable(compiler),
        compiler_name=next(names, compilers.name_of(compiler)),
        version=compilers.release(compiler),
        project=str(Path(source.folder).resolve()) if source and source.folder else None,
        binaries=builder.binaries(build),
        variables={**others, **builder.target, **variables(recipe.parameters)},
        profiling=profiling,
        training=Training(
            run=program.run,
            serve=program.serve or "",
            ready=program.ready or "",
            stop=program.stop or "",
            timeout=program.timeout,
            inputs=[program.datasets[name] for name in plan.training or []],
            variables=run_variables(plan.parameters({})),
            exit_codes=program.exit_codes,
            emulator=compilers.portable(plan.target.emulator or ""),
            launcher=_launcher(plan),
            is_foreign=bool(plan.target.ssh and not plan.target.emulator) and tools.is_cross,
            takes_ignored=bool(source and source.ignored),
        ),
    )


def _launcher(plan: Plan) -> str:
    """mpirun closes the descriptor that BOLT's counts go to, so each rank opens it again."""
    ranks = plan.parameters({}).get("ranks")
    if not ranks or plan.program.names_launcher:
        return ""
    again = "" if plan.target.emulator else """ sh -c 'exec "$@" 9<"$PERFLOOM_OUT"' sh"""
    return f"{Path(plan.toolchain.mpirun).name} -n {ranks}{again}"
