"""Takes what a run needs out of a finished build: the binary, `files`, libraries and plugins."""

import os
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from perfloom.builds.binaries import Linkage, linkage
from perfloom.builds.data import WORKINGS, plain_files
from perfloom.builds.scratch import Scratch, rewrite
from perfloom.config.programs import Program
from perfloom.system.files import State


class Unusable(Exception):
    """The build succeeded, but what it made cannot be timed."""


@dataclass(frozen=True)
class _Made:
    """The files that `setup` and `build` added or changed, by their paths in the build."""

    libraries: dict[Path, Linkage]
    archives: list[Path]
    # The symbolic links to each library.
    links: dict[Path, list[Path]]


def gather(
    program: Program,
    scratch: Scratch,
    changed: Mapping[str, State],
    into: Path,
    data: Collection[str],
    withheld: Collection[Path],
) -> list[str]:
    """Fills a folder that is laid out like the build, and returns the libraries in it.

    `changed` has what the build's folder holds and the source does not.
    """
    folder = scratch.folder
    for name in (program.binary, *program.files):
        if not (folder / name).exists():
            raise Unusable(_not_made(name, changed))
        _copy(_behind_libtool(folder / name), into / name)
    take_data(folder, into, data, withheld)
    made = _made(folder, changed)
    libraries = _loaded(made, folder, into, into / program.binary)
    for library in libraries:
        _copy(folder / library, into / library)
        soname = library.with_name(Path(made.libraries[library].soname).name or library.name)
        for link in (into / each for each in (*made.links.get(library, []), soname)):
            if not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(into / library, link.parent))
    for path in plain_files(into):
        _detach(path, into, scratch)
    return sorted(str(each) for each in libraries if each != Path(program.binary))


def take_data(folder: Path, into: Path, data: Collection[str], withheld: Collection[Path]) -> None:
    """Of a private file that is needed and never read, a run gets only the name."""
    for name in withheld:
        if (into / name).is_file():
            (into / name).unlink()
    for name in map(Path, data):
        path, to = folder / name, into / name
        if os.path.lexists(to) or not os.path.lexists(path):
            continue
        to.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            copy_link(path, to, folder)
        elif path.is_dir():
            to.mkdir()
        elif name in withheld:
            to.touch(0o600)
        else:
            shutil.copy2(_behind_libtool(path), to)


def copy_link(path: Path, to: Path, top: Path) -> None:
    """One that leads to a place under `top` does so in any copy."""
    target = path.readlink()
    to.symlink_to(os.path.relpath(target, path.parent) if target.is_relative_to(top) else target)


def _copy(path: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        shutil.copytree(path, to, dirs_exist_ok=True)
    elif not to.exists():
        shutil.copy(path, to)


def _behind_libtool(path: Path) -> Path:
    """Until a program is installed, libtool puts a script in its place, tied to the build."""
    real = path.parent / ".libs" / path.name
    if path.is_file() and real.is_file():
        with path.open("rb") as file:
            if b"temporary wrapper script for" in file.read(500):
                return real
    return path


def made_libraries(folder: Path, changed: Mapping[str, State]) -> list[str]:
    return [*map(str, _made(folder, changed).libraries)]


def _made(folder: Path, changed: Mapping[str, State]) -> _Made:
    made = _Made({}, [], {})
    for name in sorted(map(Path, changed)):
        if not (path := folder / name).is_file() or WORKINGS & set(name.parts):
            continue
        if path.is_symlink():
            if path.resolve().is_relative_to(folder):
                made.links.setdefault(path.resolve().relative_to(folder), []).append(name)
        elif path.suffix == ".a":
            made.archives.append(name)
        elif path.suffix != ".o" and (found := linkage(path)) and found.is_library:
            made.libraries[name] = found
    return made


def _loaded(made: _Made, folder: Path, into: Path, binary: Path) -> list[Path]:
    """The made libraries that the kept programs need, and all others if they can open plugins."""
    pending = [(p.relative_to(into), found) for p in plain_files(into) if (found := linkage(p))]
    chosen: list[Path] = []

    def take(libraries: list[Path]) -> None:
        pending.extend((each, made.libraries[each]) for each in libraries if each not in chosen)
        chosen.extend(each for each in libraries if each not in chosen)

    def follow() -> bool:
        opens = False
        while pending:
            user, found = pending.pop(0)
            opens |= bool({"dlopen", "dlmopen", "lt_dlopen", "g_module_open"} & found.imports)
            for needed in found.needed:
                take(_providers(needed, user, found, made, folder)[:1])
        return opens

    # A script's interpreter may open anything.
    if follow() or (binary.is_file() and _is_script(binary)):
        # A second library with the same soname, such as an installed copy, is never loaded.
        sonames = {made.libraries[each].soname for each in chosen} - {""}
        take([each for each, found in made.libraries.items() if found.soname not in sonames])
        follow()
    return chosen


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _providers(needed: str, user: Path, found: Linkage, made: _Made, folder: Path) -> list[Path]:
    """The made libraries that answer to a name, the one that the loader would pick first."""
    name, places = Path(needed).name, search_path(found, folder / user)
    alike = {p: own for p, own in made.libraries.items() if own.architecture == found.architecture}
    fitting = [
        path
        for path, own in alike.items()
        if name in (own.soname, path.name, *(link.name for link in made.links.get(path, [])))
    ]
    if not fitting:
        twins = [path for path, own in alike.items() if _stem(own.soname) == _stem(name)]
        twins += [
            path
            for path in made.archives
            if _stem(path.name) == _stem(name) and found.imports & _index(folder / path)
        ]
        if twins:
            raise Unusable(
                f"{user} would load the system's {needed}, not the {twins[0]} that the build made, "
                "so the flags would not reach what is timed. Make the build link its own library."
            )
        return []
    outside = Path(needed).is_absolute() and not Path(needed).is_relative_to(folder)
    holders = [place for place in places if (place / name).exists()]
    if outside or (found.search_path_first and holders and not holders[0].is_relative_to(folder)):
        raise Unusable(
            f"{user} would load {needed if outside else holders[0] / name}, not the {fitting[0]} "
            "that the build made, as it was linked with that path. Take the path out of the link, "
            "or add `-Wl,--enable-new-dtags` to the toolchain's `flags` if it is an rpath."
        )
    picked = [(place / name).resolve() for place in holders]
    return sorted(fitting, key=lambda path: [*picked, folder / path].index(folder / path))


def search_path(found: Linkage, path: Path) -> list[Path]:
    """The folders in which a file looks for its libraries by itself."""
    text = re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: str(path.parent), found.search_path)
    return [Path(place).resolve() for place in text.split(":") if place.startswith("/")]


def _stem(name: str) -> str:
    return re.sub(r"\.(so(\.\d+)*|a)$", "", name)


def _index(archive: Path) -> set[str]:
    """The symbols that a static library defines, from the table that is its first member."""
    with archive.open("rb") as file:
        header = file.read(68)
        if header[8:10] != b"/ ":
            return set()
        table = file.read(int(header[56:66]))
    return set(table[4 + 4 * int.from_bytes(table[:4]) :].decode(errors="replace").split("\0"))


def _detach(path: Path, top: Path, scratch: Scratch) -> None:
    """Puts paths that hold in any copy of the folder in place of the build's, at equal length."""
    content, folder = path.read_bytes(), os.fsencode(scratch.folder)
    if os.fsencode(scratch.root) not in content:
        return
    if (found := linkage(path)) and (own := os.fsencode(found.search_path)):
        origin = os.fsencode(f"$ORIGIN/{os.path.relpath(top, path.parent)}")
        if len(origin) <= len(folder):
            content = content.replace(
                own + b"\0", own.replace(folder, _padded(origin, folder)) + b"\0"
            )
    # A run starts in the top folder.
    for old in (folder, os.fsencode(scratch.root)):
        content = content.replace(old, _padded(b".", old))
    rewrite(path, content)


def _padded(path: bytes, like: bytes) -> bytes:
    return path.ljust(len(like), b"/")


def _not_made(name: str, changed: Mapping[str, State]) -> str:
    executables = (each for each, state in changed.items() if state.mode & 0o100)
    programs = sorted(each for each in executables if WORKINGS.isdisjoint(each.split("/")))
    return (
        f'the build made no "{name}". Set `binary` (by default "program") and `files` to what it '
        f"makes. New executables: {', '.join(programs[:10]) or 'none'}."
    )
