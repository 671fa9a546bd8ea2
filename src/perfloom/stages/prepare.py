"""A study's first job: finds its tools, and fixes its source and datasets."""

import shutil
from pathlib import Path

from perfloom.builds import compilers, sources
from perfloom.commands import identity
from perfloom.config.model import Plan
from perfloom.errors import MissingTool
from perfloom.stages import rows
from perfloom.stages.bench import Bench, Prepared


def prepare(plan: Plan, output: str | Path) -> None:
    try:
        prepared = _prepare(plan)
    except MissingTool as error:
        if not plan.study.optional:
            raise
        prepared = Prepared(skipped=str(error))
    rows.write(output, prepared)


def _prepare(plan: Plan) -> Prepared:
    program, prepared = plan.program, Prepared()
    for tool in program.requires:
        if tool != "gpu" and not shutil.which(tool):
            raise MissingTool(f'the program requires "{tool}", which is not on the PATH.')
    with Bench(plan, prepared) as bench:
        fetched = sources.fetch(program, bench.store)
        prepared.source, prepared.source_version = fetched.tree, fetched.version
        prepared.language = compilers.language_of(program, bench.source)
        prepared.compiler = compilers.compiler_for(plan.toolchain, prepared.language)
        if program.build:
            if not identity(prepared.compiler):
                raise MissingTool(f'the compiler "{prepared.compiler}" is not on the PATH.')
            prepared.warnings = [
                f"The source holds the built library {path.name}. If the build keeps it, the flags "
                "do not reach it: remove it, or start `build` with a clean."
                for path in sorted([*bench.source.rglob("*.a"), *bench.source.rglob("*.so")])[:1]
            ]
            prepared.compiler_version = compilers.version(prepared.compiler)
        # Reaching the target now spares the builds for one that is not there.
        facts = bench.boards[0].facts
        if plan.needs_gpu:
            prepared.build_variables = {"CUDA_ARCH": str(facts["gpu_architecture"])}
        prepared.datasets = {each.name: each.content for each in bench.datasets if each.path}
    return prepared
