"""What a study has decided, kept in the store like its samples.

A later release may search, rank or judge in another way. It finds the decisions made, and so
neither measures a finished study again nor changes its answer.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy
from perfloom.core.details import Details
from perfloom.core.records import digest, is_noisy
from perfloom.store.entries import Store, StoredTree
from perfloom.study.rows import Round
from perfloom.study.workspace import Prepared, Workspace

# Paths say where things are today, and `Prepared` holds their content.
_PLACES: Any = {
    "results": True,
    "program": {"source", "datasets", "description"},
    "fleet": {"__all__": {"source", "datasets", "description"}},
    "study": {"learn_from"},
}
# A search stays valid when these change.
_ENDING: Any = dict.fromkeys(["finalists", "confirm", "reduce"], True) | {"search": {"rounds"}}
# The details of a decision that is to be made again.
_REOPENED = Details(reopened=True)


def reopen(store: Store, key: str) -> None:
    """Its time stays on the books, or a study on a budget would spend that time once more."""
    if found := store.get("decisions", key, Round):
        store.put("decisions", key, Round(details=_REOPENED, seconds=found.seconds))


def question(plan: Plan, prepared: Prepared) -> dict[str, Any]:
    """All that an answer depends on. Defaults are left out, so that a new key changes nothing."""
    given = plan.model_dump(mode="json", exclude=_PLACES, exclude_defaults=True)
    found = prepared.model_dump(include={"source", "compiler_version", "build_variables"})
    # As lists, since the order of the parameters and datasets is that of the table.
    order = [*plan.study.choices, *getattr(plan.study, "variants", []), *prepared.datasets.items()]
    return given | found | {"order": order}


class Decisions:
    def __init__(self, workspace: Workspace) -> None:
        plan, prepared = workspace.plan, workspace.prepared
        self._store, self._clock = workspace.store, workspace.clock
        whole: dict[str, Any] = question(plan, prepared) | {"surroundings": prepared.surroundings}
        whole |= prepared.model_dump(include={"libraries"}, exclude_defaults=True)
        ending = _ENDING | dict.fromkeys(["learn_from", *["budget"] * bool(plan.budget)], True)
        study = plan.study.model_dump(mode="json", exclude=ending, exclude_defaults=True)
        study["search"] = [plan.round_size, study.get("search") or {}, bool(plan.budget)]
        program = {key: value for key, value in whole["program"].items() if key != "test"}
        is_guarded = {"guarded": True} if plan.study.tunes_flags else {}
        # These searched among builds that cannot win: native ones, or without unwind tables.
        differs = isinstance(plan.study, FlagsStudy) and (
            plan.study.has_recipes or (plan.searches and not is_noisy(plan.objectives))
        )
        search = {"study": study, "program": program}
        self.search = digest(whole | search | (is_guarded if differs else {}))
        self.ending = digest(whole | is_guarded)

    def stored(self, name: list[object]) -> Round | None:
        return self._store.get("decisions", digest(self.search, name), Round)

    def once(self, name: list[object], decide: Callable[[], Round], retry: bool = False) -> Round:
        """The stored decision of this name, or a new one. `retry` passes over an unsettled one.

        Its time is that of `decide`, added to any that this says other jobs have spent.
        """
        key, found = digest(self.search, name), self.stored(name)
        spent = found.seconds if found and found.details == _REOPENED else None
        if found is None or spent is not None or (retry and not found.settled):
            began, found = self._clock(), decide()
            found.seconds = spent or round(found.seconds + self._clock() - began, 3)
            self._store.put("decisions", key, found)
        return found

    @property
    def is_finished(self) -> bool:
        return self._store.get("answers", self.ending, StoredTree) is not None

    def keep(self, folder: Path) -> None:
        """Records a finished study's folder."""
        with self._store.staging() as staged:
            shutil.copytree(folder, staged, symlinks=True, dirs_exist_ok=True)
            self._store.put("answers", self.ending, StoredTree(tree=self._store.add_tree(staged)))

    def restore(self, folder: Path, key: str = "") -> bool:
        kept = self._store.get("answers", key or self.ending, StoredTree)
        if not (tree := kept and self._store.tree(kept.tree)):
            return False
        # With new times, or Snakemake would take the files for outdated.
        shutil.copytree(tree, folder, symlinks=True, copy_function=shutil.copy, dirs_exist_ok=True)
        return True
