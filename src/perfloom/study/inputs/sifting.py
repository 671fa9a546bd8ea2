"""Finds by a trial build what of a user's folder is to stay out of the stored source.

That is the private files which the build does not read, and the built files which it makes again.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import compilers, folders, run_files, sources
from perfloom.builds.folders import SourceFile
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.builds.scratch import scratch_of
from perfloom.builds.steps import readers_of_flags, steps_for
from perfloom.config.model import Plan
from perfloom.config.programs import Program
from perfloom.core.records import digest
from perfloom.measure.watching import watch_here
from perfloom.store.entries import Store, StoredTree
from perfloom.study.inputs.needs import points_of
from perfloom.system.temporary import temporary_folder


class Sifted(BaseModel, frozen=True):
    # The private and the ignored files that are stored, as something reads them.
    read: list[str] = []
    # The libraries, objects and programs that the build makes again.
    stale: list[str] = []


def fetch(program: Program, sifted: Sifted, store: Store) -> StoredTree:
    program, commit = sources.as_folder(program)
    if not (program.source and program.source.folder):
        return sources.fetch(program, store)
    results, read, stale = store.root.parent, set(sifted.read), set(sifted.stale)
    files = [each for each in folders.source_files(program, results) if str(each.name) not in stale]
    files = [each for each in files if not each.private or str(each.name) in read]
    if read:
        files += [
            each for each in folders.ignored_files(program, results) if str(each.name) in read
        ]
    return StoredTree(tree=sources.store_files(program, files, store), version=commit)


def withheld(program: Program, sifted: Sifted, store: Store) -> list[SourceFile]:
    """The private files and folders that `fetch` leaves out, as long as the user has them."""
    program, _ = sources.as_folder(program)
    if not (program.source and program.source.folder and Path(program.source.folder).is_dir()):
        return []
    settled = {*sifted.read, *sifted.stale}
    files = folders.source_files(program, store.root.parent)
    return [each for each in files if each.private and str(each.name) not in settled]


def sift(plan: Plan, target: Mapping[str, str], store: Store) -> Sifted:
    program, _ = sources.as_folder(plan.program)
    if not (program.source and program.source.folder):
        return Sifted()
    files = list(folders.source_files(program, store.root.parent))
    private = {each.name for each in files if each.private and each.path.is_file()}
    named = private & set(map(Path, (program.binary, *program.files)))
    built = folders.built_among(files) if program.build else set()
    if not ((private or built) and program.commands.strip()):
        return Sifted(read=sorted(map(str, named)))
    recipe = recipe_of(plan, next(points_of(plan)))
    own = [*program.files, *run_files.datasets_in(program)]
    others = (each for each in files if each.private or not run_files.is_among(str(each.name), own))
    key = digest(folders.stamp(others), program.commands, str(recipe), sorted(map(str, named)))
    if known := store.get("sifted", key, Sifted):
        return known
    while True:
        read, stale, error = _trial(plan, recipe, target, files, built, store)
        kept = built - stale
        if error is None or not kept:
            break
        # It cannot do without some of them: those that it asks for, or else any of the rest.
        built -= {name for name in kept if _is_missed(name, error)} or kept
    stored = (private & read | named) - stale
    sifted = Sifted(read=sorted(map(str, stored)), stale=sorted(map(str, stale)))
    # The real build tells of a failure, and the user will mend its cause.
    if error is None:
        store.put("sifted", key, sifted)
    return sifted


def _is_missed(name: Path, message: str) -> bool:
    library = re.match(r"lib([^.]+)", name.name)
    return name.name in message or bool(library and f"-l{library[1]}" in message)


def _trial(
    plan: Plan,
    recipe: Recipe,
    target: Mapping[str, str],
    files: Sequence[SourceFile],
    without: set[Path],
    store: Store,
) -> tuple[set[Path], set[Path], str | None]:
    """What the build reads, what it makes of `without`, and how it fails."""
    program, read, error = plan.program, set[Path](), None
    laid = [each for each in files if each.name not in without]
    with temporary_folder() as empty, scratch_of(empty) as scratch:
        sources.copy_folder(program, laid, scratch.folder)
        language = compilers.language_of(program, scratch.folder)
        steps = steps_for(plan, recipe, language, target, readers_of_flags(program, scratch.folder))
        for step in (steps.setup, steps.build):
            if step.command and error is None:
                values = steps.environment(step, scratch)
                done = watch_here(
                    step.command, scratch.folder, values, program.build_timeout, store
                )
                read, error = read | done.read, done.message if done.status else None
        return read, {name for name in without if (scratch.folder / name).exists()}, error
