"""The content-addressed store: immutable entries, each written by one atomic rename."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from perfloom.core.errors import UserError
from perfloom.core.records import digest
from perfloom.store import usage
from perfloom.system.files import file_digest, states_in, write_text
from perfloom.system.temporary import temporary_folder

FORMAT = 1

Record = TypeVar("Record", bound=BaseModel)


class StoredTree(BaseModel):
    tree: str
    # What a moving name, such as a branch or a package, stood for.
    version: str = ""


def tree_digest(root: Path, follow: bool = False) -> str:
    """A hash of the names, contents, links and execute bits at or under a path."""

    # Without pathlib, which would take most of the time on a large source.
    def entry(path: str, is_link: bool, is_folder: bool, above: tuple[str, ...]) -> object:
        if is_link and not follow:
            return ["link", str(Path(path).readlink())]
        if not is_folder:
            return [file_digest(path), bool(os.stat(path).st_mode & 0o100)]  # noqa: PTH116
        if (real := os.path.realpath(path)) in above:
            raise UserError(
                f"{path} is a link that leads back to {real}, so {root} has no end. Remove it."
            )
        with os.scandir(path) as inside:
            found = [(e.name, e.path, e.is_symlink(), e.is_dir()) for e in inside]
        return {
            os.fsencode(n).hex(): entry(at, link, folder, (*above, real))
            for n, at, link, folder in found
        }

    return digest(entry(str(root), False, root.is_dir(), ()))


# The state that each stored folder was in when this process last found it whole.
_whole: dict[Path, int] = {}


def _state(path: Path) -> int:
    return hash(frozenset(states_in(path).items()))


class Store:
    """A damaged entry reads as a missing one, so its work is redone."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.staging_folder = self.root / "staging"
        self._verified: set[str] = set()
        marker = self.root / "format"
        if not marker.exists():
            write_text(marker, f"{FORMAT}\n")
        if (found := marker.read_text(errors="replace").strip()) != str(FORMAT):
            raise UserError(
                f'{marker} says "{found:.20}", and this perfloom reads store format {FORMAT}. '
                f"Upgrade perfloom or, if that file is damaged, write {FORMAT} into it."
            )

    def _path(self, shelf: str, key: str) -> Path:
        return self.root / shelf / key[:2] / f"{key}.json"

    def get(self, shelf: str, key: str, kind: type[Record]) -> Record | None:
        try:
            checksum, value = json.loads(self._path(shelf, key).read_bytes())
            usage.note(self.root, shelf, key)
            return kind.model_validate(value) if checksum == digest(key, value) else None
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def put(self, shelf: str, key: str, record: BaseModel) -> None:
        value = record.model_dump(mode="json")
        usage.note(self.root, shelf, key)
        write_text(self._path(shelf, key), json.dumps([digest(key, value), value]))

    def discard(self, shelf: str, key: str) -> None:
        self._path(shelf, key).unlink(missing_ok=True)

    def path(self, tree: str) -> Path:
        """Where a stored folder is, with no look at whether it is whole."""
        return self.root / "trees" / tree

    def tree(self, name: str) -> Path | None:
        """The stored folder with this digest."""
        path = self.path(name)
        usage.note(self.root, "trees", name)
        if name not in self._verified:
            if not path.is_dir():
                return None
            if _whole.get(path) != (state := _state(path)) and tree_digest(path) != name:
                shutil.rmtree(path, ignore_errors=True)
                return None
            self._verified.add(name)
            _whole[path] = state
        return path

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, on the store's file system, for `add_tree` to take."""
        self.staging_folder.mkdir(exist_ok=True)
        with temporary_folder(self.staging_folder) as folder:
            (folder / "tree").mkdir()
            yield folder / "tree"

    def add_tree(self, staged: Path) -> str:
        name = tree_digest(staged)
        (self.root / "trees").mkdir(exist_ok=True)
        if self.tree(name) is None:
            try:
                staged.rename(self.path(name))
                _whole[self.path(name)] = _state(self.path(name))
            except OSError:
                # Another job may have stored the same content meanwhile.
                if self.tree(name) is None:
                    raise
        return name
