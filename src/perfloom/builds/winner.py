"""Lays a build out as a study's `winner/`, where it runs under its base name."""

import shlex
import shutil
from pathlib import Path

from perfloom.builds.binaries import linkage
from perfloom.builds.products import search_path
from perfloom.builds.profiles import has_threads
from perfloom.builds.steps import BuildSteps
from perfloom.core.records import Build
from perfloom.system.files import write_text

# What an export is made from.
PROCEDURE, PORTABLE = "build.json", "export.json"


def write_winner(
    tree: Path, build: Build, binary: str, procedure: BuildSteps, folder: Path
) -> None:
    folder = folder.resolve()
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
        _write_script(start, _launcher(real, places, folder))
    elif real != start:
        # A link, so that the program still finds what lies beside it.
        start.symlink_to(real.relative_to(folder))
    _write_script(folder / "build.sh", procedure.script())
    write_text(folder / PROCEDURE, procedure.model_dump_json(indent=2))
    if procedure.portable:
        built = {"libraries": build.libraries, "has_threads": has_threads(tree)}
        portable = procedure.portable.model_copy(update=built)
        write_text(folder / PORTABLE, portable.model_dump_json(indent=2))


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


def _write_script(path: Path, text: str) -> None:
    write_text(path, text)
    path.chmod(0o755)
