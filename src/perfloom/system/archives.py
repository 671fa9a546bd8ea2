"""Unpacks an archive so that nothing can land outside its folder."""

import os
import shutil
import stat
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from perfloom.core.errors import UserError

MOST_BYTES = 8 * 2**30
MOST_FILES = 500_000


@dataclass(frozen=True)
class _Member:
    name: str
    mode: int
    size: int
    modified: float
    open: Callable[[], IO[bytes] | None]
    link: str = ""


def _members(archive: Path) -> Iterator[_Member]:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for item in tar:
                kind = stat.S_IFDIR if item.isdir() else stat.S_IFLNK if item.issym() else 0
                if not item.isdev():
                    read = partial(tar.extractfile, item)
                    size = tar.getmember(item.linkname).size if item.islnk() else item.size
                    yield _Member(
                        item.name, kind | item.mode, size, item.mtime, read, item.linkname
                    )
        return
    with zipfile.ZipFile(archive) as packed:
        for info in packed.infolist():
            mode = stat.S_IFDIR if info.is_dir() else info.external_attr >> 16
            link = os.fsdecode(packed.read(info)) if stat.S_ISLNK(mode) else ""
            modified = time.mktime((*info.date_time, 0, 0, -1))
            unzip = partial(packed.open, info)
            yield _Member(info.filename, mode, info.file_size, modified, unzip, link)


def unpack(archive: Path, folder: Path) -> Path:
    """Returns the root of the files: the one folder that holds them all, if there is one."""
    # tarfile's own filters are missing from the Python 3.11 of Debian 12 and Raspberry Pi OS.
    folder = folder.resolve()
    total = 0
    links = []
    try:
        for count, member in enumerate(_members(archive)):
            total += member.size
            if total > MOST_BYTES or count >= MOST_FILES:
                raise UserError(
                    f"{archive.name} unpacks to more than {MOST_BYTES >> 30} GiB or "
                    f"{MOST_FILES:,} files. Unpack what the build needs, and give that folder."
                )
            path = _inside(folder, folder / member.name, member.name, archive)
            (path if stat.S_ISDIR(member.mode) else path.parent).mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(member.mode):
                path.symlink_to(member.link)
                links.append(path)
            elif not stat.S_ISDIR(member.mode) and (content := member.open()):
                with content, path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(0o755 if member.mode & 0o100 else 0o644)
                # make decides by these times whether to rerun autoconf.
                os.utime(path, (member.modified, member.modified))
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, KeyError) as error:
        raise UserError(f"{archive.name} is not a whole tar or zip file: {error}.") from None
    for path in links:
        _inside(folder, path, str(path.relative_to(folder)), archive)
    top = list(folder.iterdir())
    return top[0] if len(top) == 1 and top[0].is_dir() and not top[0].is_symlink() else folder


def _inside(folder: Path, path: Path, name: str, archive: Path) -> Path:
    resolved = Path(os.path.realpath(path))
    if not resolved.is_relative_to(folder):
        raise UserError(f'{archive.name} is refused: "{name}" leads outside its folder.')
    return resolved
