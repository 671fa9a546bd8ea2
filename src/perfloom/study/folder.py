"""Writes a study's folder: its tables, its answer, and the files that go with them."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perfloom.analysis.summary import summarise, write_summary
from perfloom.core.answers import Answer
from perfloom.core.errors import UserError
from perfloom.importers.t4 import write_t4
from perfloom.measure.sampler import Sampler
from perfloom.store import paths
from perfloom.store.tables import StudyData, write_study
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Round, Row, rows_of
from perfloom.study.study_data import study_data
from perfloom.study.workspace import Workspace
from perfloom.system.commands import busy_machine, without_environment


def write_measured(workspace: Workspace, kind: Kind, rounds: list[Round]) -> None:
    folder, measured = workspace.plan.folder, rows_of(rounds)
    data = study_data(kind, workspace.prepared, rounds)
    if data.info.skipped:
        write(folder, data)
        return
    with busy_machine():
        answer = write(folder, kind.finish(workspace, measured, data))
    _copy_kept_files(workspace, measured, folder / paths.KEPT_FILES)
    if answer.baseline:
        workspace.write_winner(next(row for row in measured if row.point == answer.point))
    for host in workspace.plan.target.ssh:
        # A board that was switched off by now must not cost the study its answer.
        target = workspace.plan.target.model_copy(update={"ssh": [host], "retry": 0})
        plan = workspace.plan.but(target=target)
        with suppress(UserError), Sampler(plan, workspace.store) as sampler:
            sampler.machines[0].remove(None)


def write(folder: Path, data: StudyData) -> Answer:
    if data.info.origin != "imported":
        data = fit_to_pass_on(data)
    summary = summarise(data)
    write_study(folder, data)
    if data.info.kind == "sweep" and not data.info.skipped:
        write_t4(data, folder / paths.T4)
    write_summary(folder, summary)
    return summary.answer


def fit_to_pass_on(data: StudyData) -> StudyData:
    """Reasons and warnings quote what the user's commands printed."""
    points = data.points.copy()
    if "reason" in points:
        said = points["reason"].dropna().unique()
        points["reason"] = points["reason"].replace({t: without_environment(t) for t in said})
    warnings = [*map(without_environment, data.info.warnings)]
    return replace(data, points=points, info=data.info.model_copy(update={"warnings": warnings}))


def _copy_kept_files(workspace: Workspace, measured: list[Row], folder: Path) -> None:
    names = [*(workspace.plan.fleet or workspace.plan.datasets)]
    several, numbers = len(names) > 1, {name: str(index) for index, name in enumerate(names, 1)}
    for row in measured:
        kept = row.samples[0].kept if row.samples else ""
        if kept and (tree := workspace.store.tree(kept)):
            place = folder / row.point / (numbers[row.dataset] if several else "")
            shutil.copytree(tree, place, dirs_exist_ok=True)
