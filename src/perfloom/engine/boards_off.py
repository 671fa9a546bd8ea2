"""Lets a study that has all its samples go on to its answer while its boards are switched off."""

from perfloom.config.model import Plan
from perfloom.core.events import Event, emit
from perfloom.engine import migration
from perfloom.engine.kinds import prepared_for, study_of
from perfloom.measure import machines
from perfloom.measure.sampler import Sampler
from perfloom.store.entries import Store
from perfloom.study.workspace import Prepared, Workspace


class _NeedsBoards(Exception):
    pass


class _Unconnected(Workspace):
    def connect(self) -> Sampler:
        raise _NeedsBoards


def prepare_without_boards(plan: Plan) -> Prepared | None:
    """None unless a board is off and, were it as last seen, nothing would be left to measure."""
    known = machines.last_seen(plan.target, Store(plan.paths.store)) or migration.boards_of(plan)
    if not known or all(machines.answers(host, plan.target) for host in plan.target.ssh):
        return None
    prepared = prepared_for(plan, known).model_copy(update={"boards_are_off": True})
    try:
        study = study_of(plan, prepared, workspace=_Unconnected)
        migration.adopt(study)
        if not study.decisions.is_finished:
            study.confirm()
    except _NeedsBoards:
        return None
    emit(Event("note", "A board does not answer. The study is finished, and keeps its results."))
    return prepared
