"""The parts of a study's folder that depend on where it is, and on nothing that was measured."""

import shlex

from perfloom.builds.export.scripts import system_of
from perfloom.builds.steps import BuildSteps
from perfloom.builds.winner import PROCEDURE
from perfloom.core.records import StudyInfo
from perfloom.store import paths
from perfloom.study.workspace import Workspace
from perfloom.system.files import write_text


def enable_reproduction(workspace: Workspace) -> None:
    folder = workspace.plan.folder
    home = shlex.quote(str(workspace.plan.paths.study(workspace.plan.name)))
    info = StudyInfo.model_validate_json((folder / paths.INFO).read_bytes())
    if info.skipped:
        return
    if info.kind != "bisect":
        info.details["reproduce"] = f"perfloom reproduce {home} {{point}}"
    if (procedure := folder / paths.WINNER / PROCEDURE).exists():
        system = system_of(BuildSteps.model_validate_json(procedure.read_bytes()))
        info.details["export"] = f"perfloom export {home} --to {system}"
    write_text(folder / paths.INFO, info.model_dump_json(indent=2) + "\n")
    write_text(folder / paths.PLAN, workspace.plan.model_dump_json(exclude_unset=True))
    write_text(folder / paths.PREPARED, workspace.prepared.model_dump_json())
