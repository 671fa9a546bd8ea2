"""What an export must know of the source that was tuned."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from perfloom.builds.data import build_files
from perfloom.builds.folders import EXPORTS
from perfloom.store import paths
from perfloom.store.entries import Store

# The names of tools, and of the variables that hold them.
_TOOL = re.compile(rb"[\w.+-]+")
_FORTRAN = re.compile(r"\.(f|for|f\d\d)", re.I)
_MOST_LANDMARKS = 20


@dataclass(frozen=True)
class Source:
    # Names at its top, by which a script tells that folder from others.
    landmarks: list[str]
    # The objects and archives that come with it.
    prebuilt: list[str]
    # The words of its build files, or None if they are not known.
    words: set[str] | None
    has_fortran: bool

    def names(self, word: str) -> bool:
        return self.words is None or word in self.words


def source_of(study: Path, member: str, project: str | None, commands: str) -> Source:
    """From the store, or else from the project's folder as it is today."""
    stored = _stored(study, member)
    top = stored or (Path(project) if project and Path(project).is_dir() else None)
    if not top:
        return Source([], [], None, True)
    files = [
        path
        for path in top.rglob("*")
        if path.is_file() and EXPORTS not in path.relative_to(top).parts
    ]
    words = {
        word for text in (commands.encode(), *build_files(top)) for word in _TOOL.findall(text)
    }
    at_top = sorted(path.name for path in top.iterdir() if not path.name.startswith("."))
    return Source(
        landmarks=[name for name in at_top if name != EXPORTS][:_MOST_LANDMARKS],
        prebuilt=sorted(
            str(p.relative_to(top)) for p in files if stored and p.suffix in (".o", ".a")
        ),
        words={word.decode() for word in words},
        has_fortran=any(_FORTRAN.fullmatch(path.suffix) for path in files),
    )


def _stored(study: Path, member: str) -> Path | None:
    store = paths.Paths.around(study).store
    if not ((study / paths.PREPARED).is_file() and store.is_dir()):
        return None
    prepared = json.loads((study / paths.PREPARED).read_bytes())
    tree = Store(store).path((prepared["members"][member] if member else prepared)["source"])
    return tree if tree.is_dir() else None
