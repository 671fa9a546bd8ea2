"""Builds and measures one point again, with an empty store, and compares it with the study's."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.summary import summarise
from perfloom.config.model import Plan
from perfloom.config.programs import Dataset, Program
from perfloom.core.errors import UserError
from perfloom.core.records import EXACT_METRICS
from perfloom.engine import migration
from perfloom.engine.kinds import kind_of, study_of
from perfloom.store import paths
from perfloom.store.entries import Store
from perfloom.store.paths import Paths
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Proposal, Round
from perfloom.study.study_data import study_data
from perfloom.study.training import Counts
from perfloom.study.workspace import Prepared, Workspace
from perfloom.system.temporary import temporary_folder


@dataclass(frozen=True)
class Finding:
    what: str
    stored: str
    fresh: str
    # None where there is no interval to judge by.
    agrees: bool | None

    def __str__(self) -> str:
        verdict = {True: "agrees", False: "DIFFERS", None: "too few samples to judge"}[self.agrees]
        return f"{self.what}: stored {self.stored}, now {self.fresh}: {verdict}"


def reproduce(folder: Path, point: str, samples: int) -> list[Finding]:
    if not (folder / paths.PLAN).exists():
        raise UserError(f"{folder} is not the folder of a study that perfloom measured.")
    plan, prepared = migration.recorded(folder)
    if plan.study.kind == "bisect":
        raise UserError("To measure a culprit again, compare it with its parent in a bench study.")
    table = pd.read_parquet(folder / paths.POINTS)
    stored = table[
        (table["point"] == point) & table["dataset"].isin(plan.fleet or plan.datasets or [""])
    ]
    if stored.empty:
        raise UserError(f'there is no point "{point}" in {folder / paths.POINTS_CSV}.')
    results = Paths.around(folder).root
    original = Workspace(plan.but(results=str(results)), prepared)
    workspaces = (original, *original.variants.values(), *original.members.values())
    sources, fleet = {each.source for each in workspaces}, original.members.items()
    fixed = {"program": _as_stored(original), "fleet": {n: _as_stored(own) for n, own in fleet}}
    kind, records = kind_of(plan), phrases.records(table)
    own = next(row for row in records if row["point"] == point)
    proposals = [kind.proposal_of(row) for row in (*_reference(kind, records, own), own)]
    # Inside the results, as the nodes of a cluster share those.
    with temporary_folder(results) as empty:
        store = Store(Paths(empty).store)
        for source in sources:
            shutil.copytree(source, store.path(source.name), symlinks=True)
        # Two training runs seldom count alike, so the profiles are a part of the recipe.
        for path in (original.store.root / "profiles").glob("*/*.json"):
            counts = original.store.get("profiles", path.stem, Counts)
            if counts and (tree := original.store.tree(counts.tree) if counts.tree else None):
                shutil.copytree(tree, store.path(tree.name), dirs_exist_ok=True)
                store.put("profiles", path.stem, counts)
        measured = _measure(plan.but(results=str(empty), **fixed), prepared, proposals, samples)
    fresh = summarise(study_data(kind, prepared, [measured])).points.query("point == @point")
    now = {row["dataset"]: row for row in fresh.to_dict("records")}
    if len(stored) < len(now):
        # The race dropped it early, so its stored `binary` stands for fewer programs.
        stored = stored.drop(columns="binary")
    pairs = ((old, now[old["dataset"]]) for old in stored.to_dict("records"))
    return [finding for old, new in pairs for finding in _compare(kind, old, new)]


def _as_stored(workspace: Workspace) -> Program:
    """The program, with the datasets that the study had."""
    inputs = (each for each in workspace.inputs(workspace.prepared.datasets) if each.path)
    datasets = {each.name: Dataset(path=str(each.path)) for each in inputs}
    return workspace.plan.program.model_copy(update={"datasets": datasets})


def _reference(
    kind: Kind, table: list[dict[str, Any]], own: dict[str, Any]
) -> list[dict[str, Any]]:
    """The point whose output this one's was compared with, if there is one."""
    if kind.reference:
        return [row for row in table if row["point"] == kind.reference.point][:1]
    alike = (row for row in table if kind.group(row, "") == kind.group(own, ""))
    return [row for row in alike if row["status"] == "ok" and kind.plan.check != "exit"][:1]


def _measure(plan: Plan, prepared: Prepared, proposals: list[Proposal], samples: int) -> Round:
    result, study = Round(), study_of(plan, prepared, 2)
    with study.trials(result) as trials:
        if study.kind.baseline:
            trials.establish(study.kind.baseline)
        distinct = {proposal.point: proposal for proposal in proposals}
        result.rows = trials.run_afresh(list(distinct.values()), "reproducing", samples)
        for machine in trials.sampler.machines:
            machine.remove(None)
    return result


def _compare(kind: Kind, old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[Finding]:
    on = f" on {old['dataset']}" if old["dataset"] else ""
    for column in (name for name in ("status", "binary") if name in old):
        yield Finding(column + on, old[column], new[column], str(old[column]) == str(new[column]))
    metrics = [objective.metric for objective in kind.plan.objectives] or ["time"]
    if kind.reference and old["point"] != kind.reference.point:
        # A ratio to the baseline holds when the machine's speed has drifted, and a time does not.
        metrics = [kind.relative, *(metric for metric in metrics if metric in EXACT_METRICS)]
    for metric in metrics:
        if pd.notna(old.get(metric)) and pd.notna(new.get(metric)):
            (a, b), (c, d) = ((row[f"{metric}_low"], row[f"{metric}_high"]) for row in (old, new))
            agrees = None if pd.isna([a, b, c, d]).any() else bool(a <= d and c <= b)
            yield Finding(metric + on, _shown(old[metric], a, b), _shown(new[metric], c, d), agrees)


def _shown(value: float, low: float, high: float) -> str:
    return f"{value:.4g} ({low:.4g} to {high:.4g})" if low < high else f"{value:.8g}"
