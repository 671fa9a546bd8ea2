"""Which files in a study's or a model's folder perfloom wrote. It touches no others.

Such a folder is written as an empty draft, whose files then take the place of those that the
folder's list names. A file is listed before it arrives, so a kill leaves none unlisted.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.store import paths, usage
from perfloom.store.paths import LIST, PROGRESS, Paths
from perfloom.system.files import begins_with, write_text
from perfloom.system.temporary import remove_abandoned, temporary_folder

_TABLES = ("equations", "ranking", "what_if", "recommendations", "held_out", "predictions")


@dataclass(frozen=True)
class Layout:
    # The last shows the folder to be finished.
    files: tuple[str, ...]
    # Those whose files are named by the user's program.
    trees: tuple[str, ...]


STUDY = Layout(
    files=(
        *(paths.RAW_POINTS, paths.RAW_SAMPLES, paths.PLAN, paths.PREPARED),
        *(f"{paths.WINNER}/build.sh", f"{paths.WINNER}/build.json"),
        *(paths.T4, paths.MUMMI, paths.EXTRA_P, paths.FEATURES),
        *(paths.INFO, paths.POINTS_CSV, paths.POINTS, paths.ANSWER),
    ),
    trees=(paths.WINNER, paths.KEPT_FILES),
)
MODEL = Layout(
    files=(
        *(f"{name}.csv" for name in _TABLES),
        *(paths.SCORES, paths.HELD_OUT, paths.PREDICTIONS, paths.SAVED_MODEL, paths.MODEL),
    ),
    trees=(),
)


def in_the_way(files: Iterable[Path]) -> None:
    if names := "".join(f"\n  {path}" for path in sorted(files)):
        raise UserError(
            f"perfloom would have to replace what it did not write:{names}\n"
            "Move that away, or set `results` to another folder."
        )


@dataclass(frozen=True)
class Owned:
    folder: Path
    layout: Layout

    def obstacles(self, ours: Iterable[str] = ()) -> list[Path]:
        """The user's files that have one of our names."""
        names = {*self.layout.files, PROGRESS, LIST} - {*ours} - self.names()
        names -= {LIST} if begins_with(self.folder / LIST, b"[") else set()
        return [self.folder / name for name in names if os.path.lexists(self.folder / name)]

    def names(self) -> set[str]:
        # It is written outside a draft.
        has_progress = begins_with(self.folder / PROGRESS, b'{\n  "round": ')
        return {*(self.listed() or ()), *[PROGRESS] * has_progress}

    def _clear(self) -> None:
        for name in sorted(self.names(), key=lambda name: name != self.layout.files[-1]):
            path = self.folder / name
            if path.is_symlink() or path.is_file():
                path.unlink()
            for each in (Path(name), *Path(name).parents[:-1]):
                with suppress(OSError):
                    (self.folder / each).rmdir()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder, whose files take the place of ours if the block succeeds."""
        self.folder.mkdir(parents=True, exist_ok=True)
        remove_abandoned(self.folder)
        try:
            with temporary_folder(self.folder) as draft:
                yield draft
                self._take(draft)
        finally:
            with suppress(OSError):
                self.folder.rmdir()

    def _take(self, draft: Path) -> None:
        # A stored answer may hold files that are none of ours.
        new, old = self.present(draft), self.names()
        above = {str(each) for name in new for each in Path(name).parents}
        in_the_way(
            self.folder / name
            for name in self.present(self.folder) - old
            if (name in above and not _is_folder(self.folder / name))
            or any(
                str(each) in new and not _is_folder(draft / each)
                for each in (Path(name), *Path(name).parents)
            )
        )
        self.write_list(old)
        self._clear()
        self.write_list(new)
        for name in sorted(new, key=lambda name: name == self.layout.files[-1]):
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if _is_folder(draft / name):
                path.mkdir(exist_ok=True)
            else:
                (draft / name).replace(path)

    def write_list(self, names: set[str]) -> None:
        write_text(self.folder / LIST, json.dumps(sorted(names), indent=0) + "\n")

    def listed(self) -> set[str] | None:
        """None if the list is missing or damaged."""
        if not begins_with(self.folder / LIST, b"["):
            return None
        try:
            names = json.loads((self.folder / LIST).read_bytes())
        except ValueError:
            return None
        # A results folder may have come from someone else.
        inside = self.folder.resolve()
        return {n for n in names if (self.folder / n).parent.resolve().is_relative_to(inside)}

    def present(self, root: Path) -> set[str]:
        named = (root / name for name in self.layout.files if os.path.lexists(root / name))
        inside = (leaf for tree in self.layout.trees for leaf in leaves(root / tree))
        return {str(path.relative_to(root)) for path in (*named, *inside)}


def folders(results: Paths) -> list[Owned]:
    """Some may be the user's own."""
    studies = [Owned(results.study(name), STUDY) for name in results.studies()]
    return studies + [Owned(results.model(name), MODEL) for name in results.models()]


def is_store(folder: Path) -> bool:
    return (folder / "format").is_file() or (folder / usage.FOLDER).is_dir()


def keep_out_of_git(folder: Path, *patterns: str, itself: bool = True) -> None:
    """Names our files, so that git still sees the user's. One that is there stays as it is."""
    if not os.path.lexists(path := folder / ".gitignore"):
        # The last two are what a kill leaves of a file or a draft.
        names = [*[path.name] * itself, *patterns, f".{'?' * 32}.tmp", f"perfloom-{'?' * 14}_*"]
        write_text(path, "# Written by perfloom.\n" + "".join(f"/{name}\n" for name in names))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def leaves(path: Path) -> Iterator[Path]:
    """Files, links and empty folders."""
    inside = [*path.iterdir()] if _is_folder(path) else []
    for each in inside:
        yield from leaves(each)
    if not inside and os.path.lexists(path):
        yield path
