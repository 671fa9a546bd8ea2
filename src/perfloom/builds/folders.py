"""Which files of a user's own folder make up a program's source."""

import re
import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from perfloom.archives import MOST_BYTES, MOST_FILES
from perfloom.builds.procedure import WRAPPER_FOLDER
from perfloom.commands import run_tool
from perfloom.config.programs import Program
from perfloom.errors import UserError

EXPORTS = "perfloom-export"
_NEVER_SOURCE = {".git", ".hg", ".svn", ".snakemake", ".venv", "__pycache__"}
_NEVER_SOURCE |= {WRAPPER_FOLDER, EXPORTS}
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|c\+\+|cu|s|asm|f|for|f\d\d|y|l)", re.I)
# What marks a folder that a tool fills: Meson, Cargo and others, and perfloom.
_MARKS = ("meson-private", "CACHEDIR.TAG", "store/format")
_CONFIG = re.compile(rb'(?ms)(^studies|"studies")\s*:.*\bkind\b')


class SourceFile(NamedTuple):
    path: Path
    # Its name inside the source.
    name: Path
    # For a folder that the source holds already, its name there. This one becomes a link to it.
    same_as: Path | None = None


def local_files(program: Program, results: Path) -> Iterator[SourceFile]:
    """The user's own files and folders that make up the source."""
    if program.source is None:
        if program.runs_binary:
            yield SourceFile(Path(program.binary).expanduser(), Path(program.binary_name))
    elif program.source.folder:
        root, found, size = Path(program.source.folder), list[SourceFile](), 0
        for each in _walk(program, root, results):
            found.append(each)
            size += each.path.stat().st_size
            if len(found) > MOST_FILES or size > MOST_BYTES:
                raise UserError(
                    f"{root} holds more than {MOST_BYTES >> 30} GiB or {MOST_FILES:,} files. "
                    "Give the folder that holds only the program."
                )
        stems = {each.path.stem for each in found if _COMPILED.fullmatch(each.path.suffix)}
        yield from (each for each in found if not (program.build and _is_stale(each.path, stems)))


def _walk(program: Program, root: Path, results: Path) -> Iterator[SourceFile]:
    """Enters each folder once, however many links lead to it."""
    # With no build, the folder is the program, products and all.
    unwanted = {root / program.binary, *_ignored(program, root)} if program.build else set()
    entered: dict[Path, Path] = {}
    # Links wait until last, so that a folder is copied under its own name.
    folders, links = deque([root]), deque[Path]()
    while folders or links:
        folder = (folders or links).popleft()
        real, name = folder.resolve(), folder.relative_to(root)
        if real in entered:
            yield SourceFile(folder, name, entered[real])
            continue
        if folder != root:
            if real == results.resolve() or folder.parent.resolve().is_relative_to(real):
                continue
            yield SourceFile(folder, name)
        entered[real] = name
        for path in sorted(folder.iterdir()):
            if path.name in _NEVER_SOURCE or path in unwanted or (program.build and _is_made(path)):
                continue
            if path.is_dir():
                (links if path.is_symlink() else folders).append(path)
            elif path.is_file():
                yield SourceFile(path, name / path.name)


def _ignored(program: Program, root: Path) -> set[Path]:
    """What git ignores, but for what the config asks for by name."""
    assert program.source
    if program.source.ignored or not shutil.which("git"):
        return set()
    listing = [
        "git",
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ]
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


def left_out_hint(program: Program, message: str) -> str:
    """A line for a failure that misses a file which git ignores."""
    if not (program.source and program.source.folder):
        return ""
    root = Path(program.source.folder)
    lines = re.findall(r".*(?:No such file|not found|No rule to make).*", message)
    missed = {
        part for word in re.findall(r"[\w./+-]+", " ".join(lines)) for part in Path(word).parts
    }
    for path in sorted(_ignored(program, root) - {root / program.binary}):
        if path.name in missed and path.suffix not in (".o", ".lo"):
            return (
                f"\ngit ignores {path.relative_to(root)}, so the copy lacks it. If the build needs "
                "it, add `ignored: true` beside the source's `folder`."
            )
    return ""


def _is_made(path: Path) -> bool:
    """Whether it is a tool's own folder, CMake's cache, or a perfloom config."""
    if path.name in ("CMakeCache.txt", "CMakeFiles"):
        return True
    if path.is_dir():
        return any((path / mark).exists() for mark in _MARKS)
    is_data = path.suffix in (".yaml", ".yml", ".json") and path.is_file()
    return is_data and bool(_CONFIG.search(_start(path, 2**20)))


def _is_stale(path: Path, stems: set[str]) -> bool:
    """Left in place, a compiler's product would make `make` skip the compile and our flags."""
    if not path.is_file():
        return False
    if path.suffix == ".mod":
        # gfortran's modules are compressed. go.mod and its like are text.
        return _start(path, 2) == b"\x1f\x8b"
    return path.suffix in (".o", ".lo") and any(stem in path.stem for stem in stems)


def _start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
