"""Which files in a study's or a model's folder perfloom wrote. It touches no others.

Such a folder is written as an empty draft, whose files then take the place of those that the
folder's list names. A file is listed before it arrives, so a kill leaves none unlisted.
"""

import filecmp
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.system.files import begins_with, write_text
from perfloom.system.temporary import remove_abandoned, temporary_folder

LIST = ".perfloom-files"
PROGRESS = "progress.json"
_LAUNCHER = b"#!/bin/sh\n# Starts the program with the libraries"
_TABLES = ("equations", "ranking", "what_if", "recommendations", "held_out", "predictions")


@dataclass(frozen=True)
class Layout:
    # The last shows the folder to be finished.
    files: tuple[str, ...]
    # Those whose files are named by the user's program.
    trees: tuple[str, ...]
    # Paths under the results. One of them shows that a release without lists was at work here.
    traces: tuple[str, ...]


STUDY = Layout(
    files=(
        *(f"raw/{name}" for name in ("points.parquet", "samples.parquet")),
        *("raw/plan.json", "raw/prepared.json", "winner/build.sh", "winner/build.json"),
        *("t4.json", "mummi.tsv", "extra-p.jsonl", "features.json"),
        *("study.json", "points.csv", "points.parquet", "best.json"),
    ),
    trees=("winner", "files"),
    traces=(
        *("studies/{}/raw/points.parquet", "studies/{}/raw/samples.parquet"),
        *("logs/studies/{}/events.jsonl", "logs/studies/{}/import.log"),
        *("logs/studies/{}/summarise.log", "work/{}/prepared.json"),
    ),
)
MODEL = Layout(
    files=(
        *(f"{name}.csv" for name in (*_TABLES, "scores")),
        *("held_out.parquet", "predictions.parquet", "model.skops", "model.json"),
    ),
    trees=(),
    traces=("models/{}/model.skops", "work/.model-{}", "logs/models/{}.log"),
)


def in_the_way(paths: Iterable[Path]) -> None:
    if names := "".join(f"\n  {path}" for path in sorted(paths)):
        raise UserError(
            f"perfloom would have to replace what it did not write:{names}\n"
            "Move that away, or set `results` to another folder."
        )


@dataclass(frozen=True)
class Owned:
    folder: Path
    layout: Layout

    def obstacles(self) -> list[Path]:
        """The user's files that have one of our names."""
        ours = self._listed() if self._has_list else {*self.layout.files} if self.is_ours else set()
        names = {*self.layout.files, PROGRESS, LIST} - ours - self._recognised()
        return [self.folder / name for name in names if os.path.lexists(self.folder / name)]

    @property
    def is_ours(self) -> bool:
        results, name = self.folder.parents[1], self.folder.name
        return (
            self._has_list
            or any((results / each.format(name)).exists() for each in self.layout.traces)
            or begins_with(self.folder / "study.json", b'{\n  "name": ', b'"origin": ')
        )

    def names(self) -> set[str]:
        found = self._listed() if self._has_list else self._unlisted() if self.is_ours else set()
        return found | self._recognised() - {LIST}

    def take_stock(self) -> None:
        """Before Snakemake removes the files by which a folder without a list is known."""
        if not self._has_list:
            self._list(self.names())

    def clear(self) -> None:
        for name in sorted(self.names(), key=lambda name: name != self.layout.files[-1]):
            path = self.folder / name
            if path.is_symlink() or path.is_file():
                path.unlink()
            for each in (Path(name), *Path(name).parents[:-1]):
                with suppress(OSError):
                    (self.folder / each).rmdir()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        self.folder.mkdir(parents=True, exist_ok=True)
        remove_abandoned(self.folder)
        try:
            with temporary_folder(self.folder) as draft:
                yield draft
        finally:
            with suppress(OSError):
                self.folder.rmdir()

    def take(self, draft: Path) -> None:
        """Puts the draft's files in place of ours."""
        # An answer that an earlier release stored may hold a copy of the user's files too.
        new, old = self._present(draft), self.names()
        above = {str(each) for name in new for each in Path(name).parents}
        in_the_way(
            self.folder / name
            for name in self._present(self.folder) - old
            if (name in above and not _is_folder(self.folder / name))
            or any(
                str(each) in new and not _is_folder(draft / each)
                for each in (Path(name), *Path(name).parents)
            )
        )
        self._list(old)
        self.clear()
        self._list(new)
        for name in sorted(new, key=lambda name: name == self.layout.files[-1]):
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if _is_folder(draft / name):
                path.mkdir(exist_ok=True)
            else:
                (draft / name).replace(path)

    @property
    def _has_list(self) -> bool:
        return begins_with(self.folder / LIST, b"[")

    def _list(self, names: set[str]) -> None:
        write_text(self.folder / LIST, json.dumps(sorted(names), indent=0) + "\n")

    def _listed(self) -> set[str]:
        try:
            names = json.loads((self.folder / LIST).read_bytes())
        except ValueError:
            return self._unlisted()
        # A results folder may have come from someone else.
        inside = self.folder.resolve()
        return {n for n in names if (self.folder / n).parent.resolve().is_relative_to(inside)}

    def _recognised(self) -> set[str]:
        """These two are written outside a draft."""
        starts = {PROGRESS: b'{\n  "round": ', LIST: b"["}
        return {name for name, start in starts.items() if begins_with(self.folder / name, start)}

    def _present(self, root: Path) -> set[str]:
        named = (root / name for name in self.layout.files if os.path.lexists(root / name))
        leaves = (leaf for tree in self.layout.trees for leaf in _leaves(root / tree))
        return {str(path.relative_to(root)) for path in (*named, *leaves)}

    def _unlisted(self) -> set[str]:
        """What an earlier release wrote: our names, and what it copied out of the store."""
        present = self._present(self.folder)
        if not (others := present - {*self.layout.files}):
            return present
        stored, links = defaultdict[int, list[Path]](list), set[Path]()
        for path in _leaves(self.folder.parents[1] / "store/trees"):
            if path.is_symlink():
                links.add(path.readlink())
            elif path.is_file():
                stored[path.stat().st_size].append(path)

        def is_copy(path: Path) -> bool:
            if path.is_symlink():
                return path.readlink() in links or path.name == path.readlink().name
            if path.is_dir() or begins_with(path, _LAUNCHER):
                return True
            return any(filecmp.cmp(path, at, shallow=False) for at in stored[path.stat().st_size])

        return present - {name for name in others if not is_copy(self.folder / name)}


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _leaves(path: Path) -> Iterator[Path]:
    """Files, links and empty folders."""
    inside = [*path.iterdir()] if _is_folder(path) else []
    for each in inside:
        yield from _leaves(each)
    if not inside and os.path.lexists(path):
        yield path
