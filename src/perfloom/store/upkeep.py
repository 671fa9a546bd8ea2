"""Looks after a store between runs, and removes what no study uses."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfloom.core.errors import UserError, suggest
from perfloom.store import usage
from perfloom.store.entries import Store
from perfloom.store.locks import lock
from perfloom.store.migration import EARLIER, migrate
from perfloom.store.paths import Paths
from perfloom.store.usage import HASH, Entry


@dataclass(frozen=True)
class Pruned:
    # The studies whose entries stay.
    kept: list[str]
    # How many entries went, by shelf.
    entries: dict[str, int]
    bytes: int


def prune(results: Path, drop: Collection[str] = (), dry_run: bool = False) -> Pruned:
    """Keeps what each study used when it was last run, but for the studies in `drop`."""
    with holding(Paths(results)) as store:
        root, asked = store.root, usage.questions(store.root)
        require_known(drop, asked)
        kept = {name: question for name, question in asked.items() if name not in drop}
        stored, used = usage.stored(root), set[Entry]()
        for name, question in kept.items():
            if not (own := usage.entries(root, question)):
                raise UserError(
                    f'the list of what the study "{name}" uses is damaged, so nothing was removed. '
                    f"To give up its entries, add `--drop {name}`."
                )
            used |= own
        records = [stored[entry] for entry in used if entry in stored and entry.shelf != "trees"]
        # A record names the stored folders that it needs by their hashes.
        for path in records:
            used |= {Entry("trees", n) for n in HASH.findall(path.read_text(errors="replace"))}
        unused = {entry: path for entry, path in stored.items() if entry not in used}
        lists = root / usage.FOLDER
        questions = (at for at in lists.glob("*/") if at.name == EARLIER or HASH.fullmatch(at.name))
        doomed = [
            *(lists / "studies" / name for name in set(drop)),
            *unused.values(),
            *(path for path in questions if path.name not in kept.values()),
            # What killed runs left half written.
            *root.glob("staging/perfloom-*"),
            *(path for path in root.glob(f"*/??/.{'?' * 32}.tmp") if path.parts[-3] != "staging"),
        ]
        size = sum(each.lstat().st_size for path in doomed for each in (path, *path.rglob("*")))
        for path in [] if dry_run else doomed:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return Pruned(list(kept), dict(Counter(entry.shelf for entry in unused)), size)


def require_known(names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f'no study named "{name}". {suggest(name, known, "studies")}')


@contextmanager
def holding(results: Paths) -> Iterator[Store]:
    """The store, while no run uses it."""
    if not (results.store / "format").exists():
        raise UserError(
            f"{results.root.absolute()} holds no store. Give the folder that a config's `results` "
            "names."
        )
    with lock(results):
        store = Store(results.store)
        migrate(results)
        yield store
