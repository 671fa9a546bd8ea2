"""Writing files so that a reader, or a run that resumes after a kill, never sees half of one."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path that is renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def begins_with(path: Path, start: bytes, soon_after: bytes = b"") -> bool:
    """Tells a file of ours from another of the same name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(4096)
    return head.startswith(start) and soon_after in head


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def file_digest(path: Path | str) -> str:
    # `hashlib.file_digest` clears a large buffer for each file, however small.
    total = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while part := file.read(2**16):
            total.update(part)
    return total.hexdigest()


class State(NamedTuple):
    """A folder has only its kind, and a link only its target."""

    is_folder: bool = False
    link: str = ""
    mode: int = 0
    size: int = 0
    time: int = 0

    @property
    def is_file(self) -> bool:
        return not (self.is_folder or self.link)


def states_in(top: Path) -> dict[str, State]:
    """By name, a folder before what it holds. `Path.rglob` would take five times as long."""
    found, folders = {}, [""]
    for folder in folders:
        with os.scandir(top / folder) as entries:
            for each in entries:
                if each.is_symlink():
                    found[folder + each.name] = State(link=str(Path(each).readlink()))
                elif each.is_dir():
                    found[folder + each.name] = State(is_folder=True)
                    folders.append(f"{folder}{each.name}/")
                elif each.is_file():
                    own = each.stat()
                    found[folder + each.name] = State(
                        False, "", own.st_mode, own.st_size, own.st_mtime_ns
                    )
    return found


@lru_cache(maxsize=4)
def stored_states(top: Path) -> Mapping[str, State]:
    """Of a stored source, which many steps ask for. Whoever changes one clears this cache."""
    return states_in(top)


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
