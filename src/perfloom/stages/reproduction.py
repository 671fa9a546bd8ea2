"""Builds and measures one point again, with an empty store, and compares it with the study's."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from perfloom.analysis.summary import summarise
from perfloom.config.model import Plan
from perfloom.config.programs import Dataset
from perfloom.config.studies import FlagsStudy, SweepStudy
from perfloom.errors import UserError
from perfloom.records import EXACT_METRICS, point_id
from perfloom.stages import rows
from perfloom.stages.bench import Bench, Prepared
from perfloom.stages.measure import trials_for
from perfloom.stages.rows import Proposal, Round, flag_set
from perfloom.stages.study_data import study_data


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
    if not (folder / "raw" / "plan.json").exists():
        raise UserError(f"{folder} is not the folder of a study that perfloom measured.")
    plan = rows.read(folder / "raw" / "plan.json", Plan)
    prepared = rows.read(folder / "raw" / "prepared.json", Prepared)
    table = pd.read_parquet(folder / "points.parquet")
    stored = table[table["point"] == point]
    if stored.empty:
        raise UserError(f'there is no point "{point}" in {folder / "points.csv"}.')
    results = folder.resolve().parents[1]
    original = Bench(plan.model_copy(update={"results": str(results)}), prepared)
    source = original.source
    datasets = {each.name: Dataset(path=str(each.path)) for each in original.datasets if each.path}
    program = plan.program.model_copy(update={"datasets": datasets})
    proposals = [_proposal(plan, row) for row in (*_reference(plan, table, stored), stored.iloc[0])]
    # Inside the results, as the nodes of a cluster share those.
    with tempfile.TemporaryDirectory(prefix=".reproduce-", dir=results) as empty:
        shutil.copytree(source, Path(empty, "store", "trees", source.name), symlinks=True)
        plan = plan.model_copy(update={"results": empty, "program": program})
        measured = _measure(plan, prepared, proposals, samples)
    fresh = summarise(study_data(plan, prepared, [measured])).points.query("point == @point")
    pairs = zip(stored.to_dict("records"), fresh.to_dict("records"), strict=True)
    return [finding for old, new in pairs for finding in _compare(plan, old, new)]


def _reference(plan: Plan, table: pd.DataFrame, stored: pd.DataFrame) -> list[pd.Series]:
    """The point whose output this one's was compared with, if there is one."""
    if isinstance(plan.study, FlagsStudy):
        return [table[table["role"] == "baseline"].iloc[0]]
    if not isinstance(plan.study, SweepStudy) or plan.check == "exit":
        return []
    per = plan.study.per
    alike = (table[per] == stored.iloc[0][per]).all(axis=1)
    return [row for _, row in table[alike & (table["status"] == "ok")].head(1).iterrows()]


def _proposal(plan: Plan, row: pd.Series) -> Proposal:
    if isinstance(plan.study, FlagsStudy):
        return flag_set(row["flags"], "baseline" if row["role"] == "baseline" else "listed")
    # The table holds 1 as 1.0 or "1" where other values are floats or text. The config is exact.
    parameters = {
        name: next(value for value in values if value == row[name] or str(value) == row[name])
        for name, values in plan.study.space.items()
    }
    assert point_id(parameters) == row["point"]
    return Proposal(parameters=parameters)


def _measure(plan: Plan, prepared: Prepared, proposals: list[Proposal], samples: int) -> Round:
    result = Round()
    with trials_for(plan, prepared, 2, result) as trials:
        if isinstance(plan.study, FlagsStudy):
            trials.establish(proposals[0])
        distinct = {proposal.point: proposal for proposal in proposals}
        result.rows = trials.run_afresh(list(distinct.values()), "reproducing", samples)
        for board in trials.bench.boards:
            board.remove(None)
    return result


def _compare(plan: Plan, old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[Finding]:
    on = f" on {old['dataset']}" if old["dataset"] else ""
    for column in ("status", "binary"):
        yield Finding(column + on, old[column], new[column], str(old[column]) == str(new[column]))
    metrics = [objective.metric for objective in plan.objectives] or ["time"]
    if isinstance(plan.study, FlagsStudy) and old["role"] != "baseline":
        # A ratio to the baseline holds when the machine's speed has drifted, and a time does not.
        metrics = ["gain", *(metric for metric in metrics if metric in EXACT_METRICS)]
    for metric in metrics:
        if pd.notna(old.get(metric)) and pd.notna(new.get(metric)):
            (a, b), (c, d) = ((row[f"{metric}_low"], row[f"{metric}_high"]) for row in (old, new))
            agrees = None if pd.isna([a, b, c, d]).any() else bool(a <= d and c <= b)
            yield Finding(metric + on, _shown(old[metric], a, b), _shown(new[metric], c, d), agrees)


def _shown(value: float, low: float, high: float) -> str:
    return f"{value:.4g} ({low:.4g} to {high:.4g})" if low < high else f"{value:.8g}"
