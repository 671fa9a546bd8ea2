"""Lays out any point of a finished flags study as its winner, for an export."""

from pathlib import Path

from perfloom.analysis import phrases
from perfloom.analysis.summary import read_summary
from perfloom.config.studies import FlagsStudy
from perfloom.core.errors import UserError, suggest
from perfloom.engine import migration
from perfloom.engine.kinds import study_of
from perfloom.store import paths
from perfloom.store.locks import lock
from perfloom.tune.guard import Guard


def lay_out(folder: Path, point: str, into: Path) -> bool:
    """Its build must pass the guard, and the tests. True if its gain is confirmed."""
    plan, prepared = migration.recorded(folder) if (folder / paths.PLAN).exists() else (None, None)
    if not (plan and isinstance(plan.study, FlagsStudy)):
        raise UserError(f"{folder} is not the folder of a flags study that perfloom measured.")
    table = read_summary(folder).points
    if not (own := phrases.records(table[table["point"] == point])):
        raise UserError(
            f'--point: there is no "{point}". {suggest(point, {*table["point"]}, "points")}'
        )
    results = paths.Paths.around(folder)
    with lock(results):
        study = study_of(plan.but(results=str(results.root), draft=into), prepared)
        chosen, guard = study.kind.proposal_of(own[0]), Guard(study.workspace, plan.study)
        failed = next((row["reason"] for row in own if row["status"] != "ok"), "")
        if reason := failed or guard.of_build(chosen) or guard.of_tests(chosen):
            raise UserError(f"{point} is not safe to export: {reason}")
        study.workspace.write_winner(chosen)
    return any(row.get("confirmed") for row in own)
