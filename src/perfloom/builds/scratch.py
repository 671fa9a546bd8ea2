"""The folders that builds run in, all with paths of one length.

Build systems write the folder's path into their files, some of them binary. All these paths are
equally long, so one can take another's place in any file, and a program's addresses stay the same.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfloom.system.commands import run_tool
from perfloom.system.temporary import prefix, temporary_folder

# Under a temporary folder that leaves no room, the length is the next multiple.
_LENGTH = 96
# What tempfile adds to a prefix.
_RANDOM = 8


@dataclass(frozen=True)
class Scratch:
    root: Path

    @property
    def folder(self) -> Path:
        """The copy of the source."""
        return self.root / "build"

    @property
    def tools(self) -> Path:
        return self.root / "tools"

    @property
    def log(self) -> Path:
        return self.root / "compiles"

    @property
    def mapping(self) -> str:
        return f"-ffile-prefix-map={self.folder}=."

    def tidy(self, message: str) -> str:
        message = message.replace(f" {self.mapping}", "").replace(f"{self.tools}/", "")
        return message.replace(str(self.folder), ".")


def rewrite(path: Path, content: bytes) -> None:
    """Keeps the file's mode and times, even if it is read-only."""
    before = path.stat()
    path.unlink()
    path.write_bytes(content)
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def root_length() -> int:
    return -(-_shortest() // _LENGTH) * _LENGTH


def _shortest() -> int:
    return len(os.fsencode(Path(tempfile.gettempdir()).resolve() / prefix())) + _RANDOM


@contextmanager
def scratch_of(tree: Path) -> Iterator[Scratch]:
    with temporary_folder(padding=root_length() - _shortest()) as root:
        scratch = Scratch(root.resolve())
        # Three times as fast as Python's copy, and free where the file system shares blocks.
        run_tool(["cp", "-a", "--reflink=auto", tree, scratch.folder])
        yield scratch
