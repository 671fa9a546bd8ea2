"""Lays a build out as a study's `winner/`, where it runs under its base name."""

import shlex
import shutil
from pathlib import Path

from perfloom.builds.binaries import linkage
from perfloom.builds.builder import Builder
from perfloom.builds.export.portable import portable_for
from perfloom.builds.products import search_path
from perfloom.builds.recipes import Recipe
from perfloom.builds.wrapper import write_script
from perfloom.core.errors import UserError
from perfloom.core.records import Build
from perfloom.system.files import write_text

# What an export is made from.
PROCEDURE, PORTABLE = "build.json", "export.json"


def write_winner(builder: Builder, recipe: Recipe, folder: Path) -> None:
    """The build, ready to run, with what makes it again: build.sh, and an export's input."""
    store, build, steps = builder.store, builder.build(recipe), builder.steps(recipe)
    if build.error:
        raise UserError(f"the winner no longer builds:\n{build.error}")
    _lay_out(store.path(build.tree), build, builder.plan.program.binary, folder.resolve())
    write_script(folder / "build.sh", steps.script())
    write_text(folder / PROCEDURE, steps.model_dump_json(indent=2))
    write_text(folder / PORTABLE, portable_for(builder, recipe, build).model_dump_json(indent=2))
    for name, tree in steps.stored_folders.items():
        shutil.copytree(store.path(tree), folder / name)


def _lay_out(tree: Path, build: Build, binary: str, folder: Path) -> None:
    start = folder / Path(binary).name
    # In `app/app`, a folder has the name that the program needs.
    taken = Path(binary).parent != Path() and (tree / start.name).exists()
    top = folder / "files" if taken else folder
    shutil.copytree(tree, top, symlinks=True)
    real = top / binary
    found = linkage(real)
    places = [top / each for each in build.library_folders]
    if not set(places) <= set(search_path(found, real) if found else []):
        if real == start:
            real = real.rename(f"{real}.bin")
        write_script(start, _launcher(real, places, folder))
    elif real != start:
        # A link, so that the program still finds what lies beside it.
        start.symlink_to(real.relative_to(folder))


def _launcher(real: Path, places: list[Path], folder: Path) -> str:
    def word(path: Path) -> str:
        return f'"$here"/{shlex.quote(str(path.relative_to(folder)))}'

    return (
        "#!/bin/sh\n# Starts the program with the libraries that were built with it.\n"
        'here=$(dirname "$(readlink -f "$0")")\n'
        f"export LD_LIBRARY_PATH={':'.join(map(word, places))}"
        '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n'
        f'exec {word(real)} "$@"\n'
    )
