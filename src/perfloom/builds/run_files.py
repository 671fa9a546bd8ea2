"""The files of a source that only its runs read, such as a script or an input.

A source that differs from the one before it only in those keeps its builds.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds.scratch import Scratch
from perfloom.config.programs import Program
from perfloom.core.records import digest
from perfloom.store.entries import Store, tree_digest
from perfloom.system.files import State, states_in


class _Reads(BaseModel):
    """What the builds of a source have read or changed of its files, besides code."""

    names: list[str] = []


class Stored(BaseModel):
    """A source as a study last had it."""

    tree: str
    # What its builds are stored under, and would be if no earlier source's served.
    key: str
    own_key: str
    private: str
    data: list[str]
    times: dict[str, int]


@contextmanager
def noting_reads(
    scratch: Scratch, names: Collection[str], key: str, store: Store
) -> Iterator[None]:
    """By the files' access times. Where a file system keeps none, all count as read."""
    (probe := scratch.root / "probe").write_text("\n")
    files = {name: f"{scratch.folder}/{name}" for name in names} | {"": str(probe)}
    before = {name: _times(path) for name, path in files.items()}
    for name, times in before.items():
        if times:
            os.utime(files[name], ns=(0, times[1]))
    yield
    probe.read_text()
    read = {n for n, t in before.items() if not t or _times(files[n]) != (0, t[1])}
    known = store.get("reads", key, _Reads) or _Reads()
    store.put("reads", key, _Reads(names=sorted({*known.names, *(read if "" in read else names)})))


def _times(path: str) -> tuple[int, int] | None:
    try:
        own = os.lstat(path)
    except OSError:
        return None
    return own.st_atime_ns, own.st_mtime_ns


def unread(names: Collection[str], key: str, store: Store) -> set[str]:
    """Those that no build of this source has touched. None are, until it has had one."""
    reads = store.get("reads", key, _Reads)
    return {*names} - {*reads.names} if reads else set()


def datasets_in(program: Program) -> list[str]:
    """By their names in the project's folder."""
    top = Path((program.source and program.source.folder) or "").resolve()
    paths = (Path(each.path) for each in program.datasets.values() if each.path)
    real = (path.parent.resolve() / path.name for path in paths)
    return [str(path.relative_to(top)) for path in real if path.is_relative_to(top)]


def is_among(name: str, tops: Sequence[str]) -> bool:
    return any(name == top or name.startswith(f"{top}/") for top in tops)


def _place(program: Program) -> str:
    return digest(program.source and program.source.folder, program.commands, program.binary)


def remember(program: Program, source: Stored, store: Store) -> None:
    store.put("latest", _place(program), source)


def key_for(program: Program, now: Stored, plain: Collection[str], store: Store) -> str:
    """`plain` has its files that are no code."""
    last = store.get("latest", _place(program), Stored)
    if not last or last.private != now.private or not store.path(last.tree).is_dir():
        return now.own_key
    if last.own_key == now.own_key:
        return last.key
    old, new = (states_in(store.path(each.tree)) for each in (last, now))
    inputs, named = datasets_in(program), [*program.files, *last.data]
    # A file that comes or goes in a folder of `files` would change what each build holds.
    mine = [
        n for n in plain if is_among(n, inputs) or n in named or (is_among(n, named) and n in old)
    ]
    free = unread(mine, last.key, store)

    def rest(source: Stored, states: Mapping[str, State]) -> object:
        times = {name: time for name, time in source.times.items() if name not in free}
        ranks = {time: rank for rank, time in enumerate(sorted({*times.values()}))}
        contents = {
            n: [ranks[t], tree_digest(store.path(source.tree) / n)] for n, t in times.items()
        }
        return contents, {name: each.link for name, each in states.items() if each.link}

    return last.key if rest(last, old) == rest(now, new) else now.own_key
