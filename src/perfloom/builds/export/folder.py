"""Puts an export's files into a folder, where it replaces and removes only its own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perfloom.builds.folders import EXPORTS
from perfloom.builds.steps import LAYOUT
from perfloom.builds.wrapper import PROFILE, SCRIPT
from perfloom.core.answers import FIRST_AFTER_LINK
from perfloom.core.errors import UserError
from perfloom.system.files import replacing, write_text

# The list of an export's files, and in each folder of counts a list as `cksum` prints it.
MANIFEST, CONTENTS = ".perfloom-files", "CONTENTS"
_HEADING = "# The files that `perfloom export` wrote here, and replaces the next time."
# How the files begin that an export without a list has.
_MARKS = {
    "variables.sh": "# For make and configure. Read it with",
    "cache.cmake": "# An initial cache, for `cmake -C`",
    "native.ini": "# For `meson setup --native-file`",
    f"{FIRST_AFTER_LINK}.sh": "file=",
    f"bin/{SCRIPT}": "#!/bin/sh\nflags=",
}


def install(staged: Path, folder: Path) -> None:
    """Makes the folder hold the staged files, and those that git needs to keep them as they are."""
    _write_lists(staged)
    new, ours = set(_files(staged, staged)), _ours(folder)
    parents = {parent for name in new for parent in name.parents[:-1]}
    taken = [name for name in new - ours if os.path.lexists(folder / name)]
    taken += [p for p in parents if (folder / p).is_symlink() or (folder / p).is_file()]
    taken += [name for name in _files(folder / PROFILE, folder) if name not in ours]
    taken += [name for name in _files(folder / LAYOUT, folder) if name not in ours]
    if taken:
        raise UserError(
            f"{folder / min(taken)} is in the way of the export, and perfloom did not write it. "
            "Nothing was changed. Move it, or give a new folder as `--output`."
        )
    # First, so that an export which is cut short is still known as ours.
    _write_manifest(folder, ours | new)
    for name in new - {Path(MANIFEST)}:
        with replacing(folder / name) as temporary:
            shutil.copy(staged / name, temporary, follow_symlinks=False)
    for name in ours - new:
        (folder / name).unlink()
    for parent in sorted({p for name in ours - new for p in name.parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()
    _write_manifest(folder, new)
    # An export is named after its program, and so is a line of most projects' .gitignore.
    for parent in folder.parents[:2]:
        if parent.name == EXPORTS and not os.path.lexists(parent / ".gitignore"):
            text = "# The exports are kept, whatever the project ignores.\n!.gitignore\n!*/\n"
            write_text(parent / ".gitignore", text)


def _write_lists(staged: Path) -> None:
    own = [Path(name) for name in (MANIFEST, ".gitignore", ".gitattributes")]
    counts = [name for name in (PROFILE, LAYOUT) if (staged / name).exists()]
    names = sorted(n for n in [*own, *_files(staged, staged)] if n.parts[0] not in counts)
    patterns = [*map(str, names), *(f"{name}/**" for name in counts)]
    kept = [*(f"{name}/" for name in ("bin", *counts)), *patterns]
    texts = {
        ".gitignore": [
            "# The build needs these, whatever the project ignores.",
            *(f"!{each}" for each in kept),
        ],
        ".gitattributes": [
            "# git must not change their line ends, or leave them out of an archive.",
            *(f"{pattern} -text -filter -export-ignore" for pattern in patterns),
        ],
        MANIFEST: [],
    }
    for name, lines in texts.items():
        (staged / name).write_text("\n".join(lines) + "\n")


def _write_manifest(folder: Path, names: set[Path]) -> None:
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_text("\n".join([_HEADING, *sorted(map(str, names))]) + "\n")


def _files(folder: Path, top: Path) -> Iterator[Path]:
    """Links count as files, and are not followed."""
    for path in [] if folder.is_symlink() else folder.rglob("*"):
        if path.is_symlink() or not path.is_dir():
            yield path.relative_to(top)


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def _ours(folder: Path) -> set[Path]:
    """The files in the folder that an earlier export wrote, or its renew.sh."""
    names: set[Path] = set()
    if (listed := _text(folder / MANIFEST).splitlines())[:1] == [_HEADING]:
        names = set(map(Path, listed[1:]))
        for counts in (PROFILE, LAYOUT):
            lines = _text(folder / counts / CONTENTS).splitlines()
            names |= {Path(counts, line.split(" ", 2)[-1]) for line in lines}
    elif _text(folder / "variables.sh").startswith(_MARKS["variables.sh"]):
        names = {Path(n) for n, mark in _MARKS.items() if _text(folder / n).startswith(mark)}
        links = (path for path in folder.glob("bin/*") if path.is_symlink())
        names |= {path.relative_to(folder) for path in links if path.readlink() == Path(SCRIPT)}
        names |= {*_files(folder / "bin" / PROFILE, folder), *_files(folder / LAYOUT, folder)}
    return {
        name
        for name in names
        if (folder / name).parent.resolve() == folder / name.parent and not name.is_absolute()
        if (folder / name).is_symlink() or (folder / name).is_file()
    }
