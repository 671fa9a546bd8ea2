"""Which entries of the store each study uses, noted as it asks for them.

`uses/studies/NAME` holds the question that the study was last run with, and `uses/QUESTION/` has a
list of entries for each step. So a config that is edited and then put back finds its lists again.
"""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from perfloom.system.files import write_text

FOLDER = "uses"
# Every entry is named by one. Whatever else lies in a store is not ours.
HASH = re.compile(r"[0-9a-f]{64}")


class Entry(NamedTuple):
    shelf: str
    key: str


class Journal:
    """One step's list. A line is written before its entry is, so a kill leaves none unlisted."""

    def __init__(self, root: Path, step: str) -> None:
        self._root, self._step = root, step
        self._seen: set[Entry] = set()
        self._file: TextIO | None = None
        self._lock = threading.Lock()

    def belongs_to(self, study: str, question: str) -> None:
        """The question is known only after the source and the datasets have been stored."""
        path = self._root / FOLDER / question / self._step
        with self._lock:
            self._seen |= set(_read(path))
            write_text(path, "".join(map(_line, self._seen)))
            self._file = path.open("a", buffering=1)
        write_text(self._root / FOLDER / "studies" / study, question)

    def note(self, entry: Entry) -> None:
        with self._lock:
            if entry not in self._seen and self._file:
                self._file.write(_line(entry))
            self._seen.add(entry)

    def close(self) -> None:
        with self._lock:
            file, self._file = self._file, None
            if file:
                file.close()


# By store. One run at a time has a results folder, and a process does one of its steps at a time.
_journals: dict[Path, Journal] = {}


@contextmanager
def recording(root: Path, step: str) -> Iterator[Journal]:
    root = root.absolute()
    _journals[root] = journal = Journal(root, step)
    try:
        yield journal
    finally:
        del _journals[root]
        journal.close()


def note(root: Path, shelf: str, key: str) -> None:
    if journal := _journals.get(root):
        journal.note(Entry(shelf, key))


def assign(root: Path, study: str, used: Iterable[Entry]) -> None:
    """For a study that has no steps, and is its own question."""
    write_text(root / FOLDER / study / "all", "".join(map(_line, used)))
    write_text(root / FOLDER / "studies" / study, study)


def stored(root: Path) -> dict[Entry, Path]:
    records = {Entry(path.parts[-3], path.stem): path for path in root.glob("*/??/*.json")}
    records = {e: path for e, path in records.items() if e.shelf not in ("staging", FOLDER)}
    records |= {Entry("trees", path.name): path for path in root.glob("trees/*")}
    return {entry: path for entry, path in records.items() if HASH.fullmatch(entry.key)}


def questions(root: Path) -> dict[str, str]:
    """By study."""
    return {path.name: path.read_text() for path in sorted(root.glob(f"{FOLDER}/studies/[!.]*"))}


def entries(root: Path, question: str) -> set[Entry]:
    return {entry for path in (root / FOLDER / question).glob("[!.]*") for entry in _read(path)}


def _line(entry: Entry) -> str:
    return f"{entry.shelf} {entry.key}\n"


def _read(path: Path) -> Iterator[Entry]:
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    return (Entry(*words) for words in map(str.split, lines) if len(words) == 2)
