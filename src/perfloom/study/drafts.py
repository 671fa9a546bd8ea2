"""The parts of a study's folder that depend on where it is, and on nothing that was measured."""

import json
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from pydantic import Field

from perfloom.builds.export.scripts import system_of
from perfloom.builds.steps import BuildSteps
from perfloom.builds.winner import PROCEDURE
from perfloom.config.model import Plan
from perfloom.core.records import StudyInfo
from perfloom.store.owned import STUDY, Owned
from perfloom.study.workspace import Workspace
from perfloom.system.files import write_text

# By program, what its baseline build is like. Other studies learn from it.
FEATURES = "features.json"


class _Drafted(Plan, frozen=True):
    """A study whose folder is a draft, which holds nothing of the user's."""

    draft: Path = Field(exclude=True)

    @property
    def folder(self) -> Path:
        return self.draft

    @cached_property
    def members(self) -> dict[str, Plan]:
        return {name: _in_draft(each, self.draft) for name, each in super().members.items()}


def _in_draft(plan: Plan, draft: Path) -> Plan:
    fields = {name: getattr(plan, name) for name in plan.model_fields_set}
    return _Drafted.model_construct(**fields, draft=draft)


@contextmanager
def rewriting(plan: Plan) -> Iterator[Plan]:
    """What this plan writes replaces perfloom's files in the study's folder."""
    with (owned := Owned(plan.folder, STUDY)).draft() as draft:
        yield _in_draft(plan, draft)
        owned.take(draft)


@contextmanager
def on_a_copy(plan: Plan) -> Iterator[Plan]:
    """For a migration, which must change nothing in the study's folder.

    The copy is empty unless the folder is from before answers were stored, and so their only home.
    """
    is_stored = False
    with suppress(FileNotFoundError, ValueError):
        is_stored = json.loads((plan.folder / "raw/prepared.json").read_bytes()).get("surroundings")
    with (owned := Owned(plan.folder, STUDY)).draft() as draft:
        for name in () if is_stored else owned.names():
            if (path := plan.folder / name).is_file() or path.is_symlink():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, draft / name, follow_symlinks=False)
        yield _in_draft(plan, draft)


def enable_reproduction(workspace: Workspace) -> None:
    folder = workspace.plan.folder
    home = shlex.quote(str(Path(workspace.plan.results, "studies", workspace.plan.name)))
    info = StudyInfo.model_validate_json((folder / "study.json").read_bytes())
    if info.skipped:
        return
    info.details["reproduce"] = f"perfloom reproduce {home} {{point}}"
    if (procedure := folder / "winner" / PROCEDURE).exists():
        system = system_of(BuildSteps.model_validate_json(procedure.read_bytes()))
        info.details["export"] = f"perfloom export {home} --to {system}"
    write_text(folder / "study.json", info.model_dump_json(indent=2) + "\n")
    write_text(folder / "raw/plan.json", workspace.plan.model_dump_json(exclude_unset=True))
    write_text(folder / "raw/prepared.json", workspace.prepared.model_dump_json())
