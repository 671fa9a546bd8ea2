"""Looks after a results folder's store: forgets failures, and removes what no study uses."""

import csv
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from perfloom.builds.testing import Tested
from perfloom.core.errors import UserError, suggest
from perfloom.core.records import Build
from perfloom.engine.ownership import LOCK
from perfloom.engine.run import RETRIED, mark_done
from perfloom.measure.samples import Sample
from perfloom.store import usage
from perfloom.store.entries import Store, StoredTree
from perfloom.store.owned import in_the_way
from perfloom.store.usage import EARLIER, HASH, Entry
from perfloom.study import decisions
from perfloom.study.rows import Round
from perfloom.study.training import Counts
from perfloom.study.trials import wrong_sample


@dataclass(frozen=True)
class Pruned:
    # The studies whose entries stay.
    kept: list[str]
    # How many entries went, by shelf.
    entries: dict[str, int]
    bytes: int


def forget_failures(
    results: Path, studies: Collection[str], dry_run: bool = False
) -> dict[str, int]:
    """Makes the next run try what failed in these studies. Counts them by shelf."""
    with _holding(results) as store:
        asked = usage.questions(store.root)
        chosen = [question for name, question in asked.items() if name in studies]
        used = {entry for question in chosen for entry in usage.entries(store.root, question)}
        if EARLIER in asked:
            # They may be this study's. The other studies keep their answers.
            used |= {e for e in usage.entries(store.root, EARLIER) if e.shelf != "answers"}
        failed = [entry for entry in used if _is_failure(store, entry, used)]
        if failed and not dry_run:
            for name in studies:
                mark_done(results / "work" / name / RETRIED)
            for shelf, key in failed:
                if shelf == "decisions":
                    decisions.reopen(store, key)
                else:
                    store.discard(shelf, key)
    return dict(Counter(entry.shelf for entry in failed))


def _is_failure(store: Store, entry: Entry, used: set[Entry]) -> bool:
    """Also true of a decision or an answer that rests on one."""
    match entry.shelf:
        case "samples" if sample := store.get(*entry, Sample):
            return sample.status != "ok" or wrong_sample(sample) in used
        case "builds" if build := store.get(*entry, Build):
            return bool(build.error)
        case "profiles" if counts := store.get(*entry, Counts):
            return bool(counts.error)
        case "tests" if tested := store.get(*entry, Tested):
            return bool(tested.error)
        case "decisions" if decided := store.get(*entry, Round):
            return any(row.status != "ok" for row in decided.rows)
        case "answers" if (kept := store.get(*entry, StoredTree)) and (at := store.tree(kept.tree)):
            with (at / "points.csv").open(encoding="utf-8-sig", newline="") as file:
                return any(row["status"] != "ok" for row in csv.DictReader(file))
    return False


def prune(results: Path, drop: Collection[str] = (), dry_run: bool = False) -> Pruned:
    """Keeps what each study used when it was last run, but for the studies in `drop`."""
    with _holding(results) as store:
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
def _holding(results: Path) -> Iterator[Store]:
    if not (results / "store" / "format").exists():
        raise UserError(
            f"{results.absolute()} holds no store. Give the folder that a config's `results` names."
        )
    lock = results / LOCK
    in_the_way([lock] if lock.exists() and lock.stat().st_size else [])
    try:
        with FileLock(lock, blocking=False):
            store = Store(results / "store")
            usage.begin(store.root)
            yield store
    except Timeout:
        raise UserError(f"A run is using {results.absolute()}. Wait for it to end.") from None
