"""Whether a program that was rewritten after its link still runs once a packager strips it."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from perfloom.builds.builder import Builder
from perfloom.core.records import Build, digest
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Instrument, Sample
from perfloom.study.training import Counts, Trainer, run_once
from perfloom.system.commands import Finished, run_command
from perfloom.system.temporary import temporary_folder


def after_strip(trainer: Trainer, build: Build, original: Build, writer: str) -> str:
    """What goes wrong, or nothing. `writer` is the tool that made the build of the original."""
    name = digest("stripped", build.tree)
    if not (known := trainer.stored(name)):
        error = _try(trainer, build, original, writer)
        trainer.keep(name, known := Counts(tree="" if error else build.tree, error=error))
    return known.error


def _try(trainer: Trainer, build: Build, original: Build, writer: str) -> str:
    with Sampler(trainer.builder.plan, trainer.builder.store) as sampler:

        def run(each: Build) -> Sample:
            return run_once(sampler, each, trainer.inputs()[0], Instrument())

        if (whole := run(build)).status != "ok":
            return f"after {writer}, {whole.reason}"
        for tool, stripped in _stripped(trainer.builder, build, original):
            if stripped.error:
                return f"`{tool}` fails on what {writer} wrote: {stripped.error}"
            if (sample := run(stripped)).status != "ok":
                return f"after {writer} and `{tool}`, {sample.reason}"
            # An output that differs from run to run shows nothing.
            if sample.output != whole.output and run(build).output == whole.output:
                return f"after {writer} and `{tool}`, its output differs."
    return ""


def _stripped(builder: Builder, build: Build, original: Build) -> Iterator[tuple[str, Build]]:
    """The build as each installed tool strips it, if that tool can strip the original."""
    store, files = builder.store, shlex.join(f"./{name}" for name in builder.binaries(build))

    def strip(tool: str, tree: str, folder: Path) -> Finished:
        shutil.copytree(store.path(tree), folder, symlinks=True, dirs_exist_ok=True)
        command = f"chmod u+w {files}; {tool} {files}"
        return run_command(command, folder, {}, builder.plan.program.build_timeout)

    for tool in filter(shutil.which, ("strip", "llvm-strip")):
        with store.staging() as staged, temporary_folder() as other:
            if not (done := strip(tool, build.tree, staged)).status:
                yield tool, builder.describe(store.add_tree(staged), build.libraries, {})
            elif not strip(tool, original.tree, other).status:
                yield tool, Build(error=done.message)
