"""The folders that builds run in, all with paths of one length.

Build systems write the folder's path into their files, some of them binary. All these paths are
equally long, so one can take another's place in any file, and a program's addresses stay the same.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perfloom.system.commands import run_tool
from perfloom.system.files import remove, states_in, stored_states
from perfloom.system.temporary import prefix

# Under a temporary folder that leaves no room, the length is the next multiple.
_LENGTH = 96
# What tempfile adds to a prefix.
_RANDOM = 8
# Above this, a new copy for each build costs a noticeable part of a second.
MANY_FILES = 3000

Holder = tempfile.TemporaryDirectory[str]
_spares: list[tuple[Path, Holder]] = []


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
    """A copy of a stored folder. That of a large one is put back in order and used again."""
    is_large = len(stored_states(tree)) > MANY_FILES
    holder = _restored(tree) if is_large else None
    with ExitStack() as cleanup:
        if not holder:
            holder = tempfile.TemporaryDirectory(
                prefix=prefix() + "_" * (root_length() - _shortest())
            )
        cleanup.enter_context(holder)
        scratch = Scratch(Path(holder.name).resolve())
        if not scratch.folder.exists():
            # Three times as fast as Python's copy, and free where the file system shares blocks.
            run_tool(["cp", "-a", "--reflink=auto", tree, scratch.folder])
        yield scratch
        if is_large:
            cleanup.pop_all()
            _spares.append((tree, holder))


def _restored(tree: Path) -> Holder | None:
    """Spares of other sources are removed on the way, which bounds the disk that they take."""
    while True:
        try:
            own, holder = _spares.pop()
        except IndexError:
            return None
        # A build may have left a folder that cannot be written to.
        with suppress(OSError):
            if own == tree:
                _restore(Scratch(Path(holder.name)), tree)
                return holder
        holder.cleanup()


def _restore(scratch: Scratch, tree: Path) -> None:
    wanted, found = stored_states(tree), states_in(scratch.folder)
    for path in {*scratch.root.iterdir()} - {scratch.folder}:
        remove(path)
    for name in reversed(found):
        if found[name] != wanted.get(name):
            remove(scratch.folder / name)
    for name, state in wanted.items():
        if state != found.get(name) and state.is_folder:
            (scratch.folder / name).mkdir()
        elif state != found.get(name):
            shutil.copy2(tree / name, scratch.folder / name, follow_symlinks=False)


@atexit.register
def _remove_spares() -> None:
    while _spares:
        _spares.pop()[1].cleanup()
