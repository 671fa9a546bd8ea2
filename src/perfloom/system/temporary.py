"""Temporary folders named for their process, so that a later run can clear up after a kill."""

import os
import re
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def prefix() -> str:
    """How the names of this process's folders start. Its length never varies."""
    return f"{_machine()}{os.getpid():06x}_"


def _machine() -> str:
    """A process id means nothing on another host, or in another container, that shares a folder."""
    place = f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return f"perfloom-{zlib.crc32(place.encode()):08x}"


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=prefix(), dir=parent) as folder:
        yield Path(folder)


def is_running(pid: int) -> bool:
    """One that has ended is not, even if its parent has yet to ask for its status."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def remove_abandoned(*parents: Path) -> None:
    """Removes this user's temporary folders and files whose process is gone."""
    name = re.compile(rf"{_machine()}([0-9a-f]{{6}})_")
    for parent in {Path(tempfile.gettempdir()), *parents}:
        for path in parent.glob("perfloom-*"):
            if (found := name.match(path.name)) and not is_running(int(found[1], 16)):
                # Another run may be removing it too.
                with suppress(FileNotFoundError):
                    if path.lstat().st_uid == os.getuid():
                        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()
