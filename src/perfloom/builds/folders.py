"""Which files of a user's own folder make up a program's source."""

import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from perfloom.builds.data import COMPILED, is_code
from perfloom.builds.steps import WRAPPER_FOLDER
from perfloom.config.programs import Program
from perfloom.core.errors import UserError
from perfloom.core.records import digest
from perfloom.system.archives import MOST_BYTES, MOST_FILES
from perfloom.system.commands import run_tool

EXPORTS = "perfloom-export"
_NEVER_SOURCE = {".git", ".hg", ".svn", ".snakemake", ".venv", "__pycache__"}
_NEVER_SOURCE |= {WRAPPER_FOLDER, EXPORTS}
_MOST_IGNORED = 20_000
# What marks a folder that a tool fills: Meson, Cargo and others, and perfloom.
_MARKS = ("meson-private", "CACHEDIR.TAG", "store/format")
_CONFIG = re.compile(rb'(?ms)(^studies|"studies")\s*:.*\bkind\b')


class SourceFile(NamedTuple):
    path: Path
    # Its name inside the source.
    name: Path
    # For a folder that the source holds already, its name there. This one becomes a link to it.
    same_as: Path | None = None
    # Whether only its owner may read it, by its own mode or by that of a folder in the source.
    private: bool = False


def local_files(program: Program, results: Path) -> Iterator[SourceFile]:
    """All of the user's own that a build or a run may read."""
    yield from source_files(program, results)
    yield from ignored_files(program, results)


def source_files(program: Program, results: Path) -> Iterator[SourceFile]:
    """The user's own files and folders that make up the source."""
    if program.source is None:
        if program.runs_binary:
            yield SourceFile(Path(program.binary).expanduser(), Path(program.binary_name))
    elif program.source.folder:
        root, found, size = Path(program.source.folder), list[SourceFile](), 0
        # With no build, the folder is the program, products and all.
        unwanted = (
            {root / program.binary, *ignored_paths(program, root)} if program.build else set()
        )
        for each in _walk(program, root, results, [root], unwanted):
            found.append(each)
            size += each.path.stat().st_size
            if len(found) > MOST_FILES or size > MOST_BYTES:
                raise UserError(
                    f"{root} holds more than {MOST_BYTES >> 30} GiB or {MOST_FILES:,} files. "
                    "Give the folder that holds only the program."
                )
        stems = {each.path.stem for each in found if COMPILED.fullmatch(each.path.suffix)}
        yield from (each for each in found if not (program.build and _is_stale(each.path, stems)))


def ignored_files(program: Program, results: Path) -> list[SourceFile]:
    """What git ignores and a run may yet read, the nearest to the top first."""
    if not (program.build and program.source and program.source.folder):
        return []
    root = Path(program.source.folder)
    tops = sorted(ignored_paths(program, root) - {root / program.binary})
    tops = [path for path in tops if _NEVER_SOURCE.isdisjoint(path.relative_to(root).parts)]
    tops = [path for path in tops if os.access(path, os.R_OK) and not _is_made(path, path.is_dir())]
    files = [_file(path, root) for path in tops if path.is_file()]
    inner = [path for path in tops if path.is_dir()]
    files += islice(_walk(program, root, results, inner, {root / program.binary}), _MOST_IGNORED)
    return [each for each in files if not (each.same_as or is_code(each.name))]


def built_among(files: Iterable[SourceFile]) -> set[Path]:
    """The libraries, objects and programs, which may be left from a build or be ready-made."""
    candidates = (
        each
        for each in files
        if re.search(r"\.(a|o|so[.\d]*)$", each.name.name) or os.access(each.path, os.X_OK)
    )
    kinds = (b"\x7fELF", b"!<ar", b"!<th", b"BC\xc0\xde")
    return {
        each.name for each in candidates if each.path.is_file() and _start(each.path, 4) in kinds
    }


def stamp(files: Iterable[SourceFile]) -> str:
    """Changes with an edit, and unlike a hash of their contents lets nobody test a guess."""
    states = ((each, each.path.stat()) for each in files if each.path.is_file())
    return digest([[str(each.name), s.st_size, s.st_mtime_ns, each.private] for each, s in states])


def lay(files: Iterable[SourceFile], folder: Path) -> None:
    """Copies those that the folder lacks. A copy is no more readable than its original."""
    made = set[Path]()
    for path, name, same_as, private in files:
        if os.path.lexists(copy := folder / name):
            continue
        if copy.parent not in made:
            copy.parent.mkdir(parents=True, exist_ok=True)
            made.add(copy.parent)
        if same_as:
            copy.symlink_to(os.path.relpath(same_as, name.parent))
        elif path.is_dir():
            copy.mkdir()
        else:
            # Other links are followed, as the copy is built far from what they point to.
            shutil.copy2(path, copy)
            copy.chmod(path.stat().st_mode & (0o700 if private else 0o777) | 0o200)


def is_private(path: Path, root: Path) -> bool:
    name = path.relative_to(root)
    return any(_is_closed(root / each) for each in (name, *name.parents[:-1]))


def _file(path: Path, root: Path) -> SourceFile:
    return SourceFile(path, path.relative_to(root), private=is_private(path, root))


def _is_closed(path: Path) -> bool:
    return not path.stat().st_mode & (0o011 if path.is_dir() else 0o044)


def _walk(
    program: Program, root: Path, results: Path, tops: Sequence[Path], unwanted: set[Path]
) -> Iterator[SourceFile]:
    """Enters each folder once, however many links lead to it."""
    entered: dict[Path, Path] = {}
    # Links wait until last, so that a folder is copied under its own name.
    folders, links = deque(tops), deque[Path]()
    while folders or links:
        folder = (folders or links).popleft()
        real, name = folder.resolve(), folder.relative_to(root)
        if real in entered:
            yield SourceFile(folder, name, entered[real])
            continue
        closed = folder != root and is_private(folder, root)
        if folder != root:
            if real == results.resolve() or folder.parent.resolve().is_relative_to(real):
                continue
            yield SourceFile(folder, name, private=closed)
        entered[real] = name
        # Entries know their kind, where a path would ask the kernel each time.
        for entry in sorted(os.scandir(folder), key=lambda each: each.name):
            path = folder / entry.name
            if entry.name in _NEVER_SOURCE or path in unwanted or not os.access(entry, os.R_OK):
                continue
            if program.build and _is_made(path, entry.is_dir()):
                continue
            if entry.is_dir():
                (links if entry.is_symlink() else folders).append(path)
            elif entry.is_file():
                # A link may lead into a private folder.
                real_folders = path.resolve().parents if entry.is_symlink() else ()
                hidden = (each for each in real_folders if not root.resolve().is_relative_to(each))
                private = closed or not entry.stat().st_mode & 0o044 or any(map(_is_closed, hidden))
                yield SourceFile(path, name / entry.name, private=private)


def ignored_paths(program: Program, root: Path) -> set[Path]:
    """What git ignores, but for what the config asks for by name."""
    assert program.source
    if program.source.ignored or not shutil.which("git"):
        return set()
    listing = ["git", "ls-files", "-z", "-o", "--ignored", "--exclude-standard", "--directory"]
    names = {Path(name) for name in run_tool(listing, root, check=False).split("\0") if name}
    if Path() in names or _starts_from(program, names):
        return set()
    datasets = " ".join(each.command or "" for each in program.datasets.values())
    wanted = [Path(name) for name in (*program.files, *re.findall(r"[\w./+-]+", datasets))]
    return {root / name for name in names if not any(w.is_relative_to(name) for w in wanted)}


def _starts_from(program: Program, ignored: set[Path]) -> bool:
    """A generated `configure` or Makefile needs other generated files, and we cannot tell which."""
    if re.search(r"autoreconf|autogen|bootstrap|cmake|meson", program.commands):
        return False
    return Path("configure" if "configure" in program.commands else "Makefile") in ignored


def _is_made(path: Path, is_folder: bool) -> bool:
    """Whether it is a tool's own folder, CMake's cache, or a perfloom config."""
    if path.name in ("CMakeCache.txt", "CMakeFiles"):
        return True
    if is_folder:
        return any((path / mark).exists() for mark in _MARKS)
    is_data = path.suffix in (".yaml", ".yml", ".json") and path.is_file()
    return is_data and bool(_CONFIG.search(_start(path, 2**20)))


def _is_stale(path: Path, stems: set[str]) -> bool:
    """Left in place, a compiler's product would make `make` skip the compile and our flags."""
    if path.suffix not in (".mod", ".o", ".lo") or not path.is_file():
        return False
    if path.suffix == ".mod":
        # gfortran's modules are compressed. go.mod and its like are text.
        return _start(path, 2) == b"\x1f\x8b"
    # As main.o, main.c.o or automake's libp_la-main.lo. A trial build decides on the others.
    stem = path.name.partition(".")[0]
    named = not stems.isdisjoint([path.stem, stem, stem.partition("-")[2]])
    return (
        named
        if path.suffix == ".o"
        else path.suffix == ".lo" and any(s in path.stem for s in stems)
    )


def _start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
