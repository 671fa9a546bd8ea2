"""Forgets a study's failures, so that its next run tries them again."""

import csv
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from perfloom.builds.testing import Tested
from perfloom.core.records import Build
from perfloom.engine.snakemake.memory import mark_done
from perfloom.measure.samples import Sample
from perfloom.store import usage
from perfloom.store.entries import Store, StoredTree
from perfloom.store.migration import EARLIER
from perfloom.store.paths import POINTS_CSV, Paths
from perfloom.store.upkeep import holding
from perfloom.store.usage import Entry
from perfloom.study import decisions
from perfloom.study.rows import Round
from perfloom.study.training import Counts
from perfloom.study.trials import wrong_sample


def forget_failures(
    results: Path, studies: Collection[str], dry_run: bool = False
) -> dict[str, int]:
    """Counts them by shelf."""
    with holding(Paths(results)) as store:
        asked = usage.questions(store.root)
        chosen = [question for name, question in asked.items() if name in studies]
        used = {entry for question in chosen for entry in usage.entries(store.root, question)}
        if EARLIER in asked:
            # They may be this study's. The other studies keep their answers.
            used |= {e for e in usage.entries(store.root, EARLIER) if e.shelf != "answers"}
        failed = [entry for entry in used if _is_failure(store, entry, used)]
        if failed and not dry_run:
            for name in studies:
                mark_done(Paths(results).retried(name))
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
            with (at / POINTS_CSV).open(encoding="utf-8-sig", newline="") as file:
                return any(row["status"] != "ok" for row in csv.DictReader(file))
    return False
