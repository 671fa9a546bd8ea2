"""Writes a study's folder: its tables, its answer, and the files that go with them."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from perfloom.analysis.summary import summarise, write_summary
from perfloom.builds.recipes import recipe_of
from perfloom.config.imports import ImportStudy
from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy
from perfloom.errors import UserError
from perfloom.files import write_text
from perfloom.importers.read import read_import
from perfloom.importers.t4 import write_t4
from perfloom.stages import counters, rows
from perfloom.stages.bench import Bench, Prepared
from perfloom.stages.rows import Round, Row
from perfloom.stages.study_data import study_data
from perfloom.tables import StudyData, write_study


def summarise_import(name: str, study: ImportStudy, folder: Path) -> None:
    data = read_import(name, study)
    _clear(folder)
    _write(folder, data)


def summarise_measured(plan: Plan, prepared: str, earlier: Sequence[str], folder: Path) -> None:
    setup = rows.read(prepared, Prepared)
    rounds = [rows.read(path, Round) for path in earlier]
    _clear(folder)
    data = counters.finish(plan, study_data(plan, setup, rounds), folder)
    best = _write(folder, data)
    if data.info.skipped:
        return
    write_text(folder / "raw" / "plan.json", plan.model_dump_json(exclude_unset=True))
    rows.write(folder / "raw" / "prepared.json", setup)
    measured = rows.rows_of(rounds)
    with Bench(plan, setup) as bench:
        _copy_kept_files(bench, measured, folder / "files")
        if isinstance(plan.study, FlagsStudy) and "point" in best:
            winner = next(row for row in measured if row.point == best["point"])
            bench.builder.write_winner(recipe_of(plan, winner.parameters), folder / "winner")
    if plan.target.ssh:
        _clean_boards(plan, setup)


def _clean_boards(plan: Plan, prepared: Prepared) -> None:
    """A board that was switched off by now must not cost the study its answer."""
    for host in plan.target.ssh:
        target = plan.target.model_copy(update={"ssh": [host], "retry": 0})
        with (
            suppress(UserError),
            Bench(plan.model_copy(update={"target": target}), prepared) as bench,
        ):
            bench.boards[0].remove(None)


def _clear(folder: Path) -> None:
    """Removes what an earlier config wrote and this one may not."""
    for name in ("files", "winner", "raw"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in ("progress.json", "t4.json"):
        (folder / name).unlink(missing_ok=True)


def _write(folder: Path, data: StudyData) -> dict[str, Any]:
    summary = summarise(data)
    write_study(folder, data)
    if data.info.kind == "sweep" and not data.info.skipped:
        write_t4(data, folder / "t4.json")
    write_summary(folder, summary)
    return dict(summary.best)


def _copy_kept_files(bench: Bench, measured: list[Row], folder: Path) -> None:
    several = len(bench.plan.datasets) > 1
    numbers = {name: str(index) for index, name in enumerate(bench.plan.datasets, 1)}
    for row in measured:
        if row.samples and row.samples[0].kept and (tree := bench.store.tree(row.samples[0].kept)):
            place = folder / row.point / (numbers[row.dataset] if several else "")
            shutil.copytree(tree, place, dirs_exist_ok=True)
