"""Tells what a flags study compares of its runs, and what it leaves out."""

from collections.abc import Collection, Iterable

from perfloom.core.events import Event, emit
from perfloom.core.records import Notes, digest
from perfloom.measure.reference import Reference
from perfloom.study.workspace import Workspace

_MOST_NAMES, _LONGEST = 8, 100


def note(references: Collection[Reference], notes: Notes) -> None:
    notes.details["compared"] = _bounded(name for each in references for name in each.compared)
    notes.details["left_out"] = _bounded(name for each in references for name in each.left_out)


def _bounded(names: Iterable[str]) -> list[str]:
    found = [n if len(n) <= _LONGEST else f"{n[: _LONGEST - 1]}…" for n in dict.fromkeys(names)]
    if len(found) <= _MOST_NAMES:
        return found
    return [*found[: _MOST_NAMES - 1], f"{len(found) - _MOST_NAMES + 1} more"]


def warn(workspace: Workspace, references: Collection[Reference]) -> None:
    """Once for a study, each of whose steps comes here, and maybe in a process of its own."""
    plan = workspace.plan
    if plan.program.test or any(each.compared for each in references):
        return
    key = digest(plan.model_dump(mode="json"), workspace.prepared.source)
    if workspace.store.get("warned", key, Notes):
        return
    why = (
        "its runs print and write nothing that is the same each time"
        if plan.compares_output
        else "`check` compares only the exit status"
    )
    text = (
        f"Nothing shows whether a build of {plan.program.binary_name} is right: {why}. "
        "Add the project's tests with `--test`, or `test` in a config."
    )
    emit(Event("warning", text))
    workspace.store.put("warned", key, Notes(warnings=[text]))
