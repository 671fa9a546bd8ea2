"""The kinds of study whose points are held to the target's ceilings."""

from typing import TYPE_CHECKING

from perfloom.roofline.ceilings import note_ceilings
from perfloom.study.kinds.counters import Counters
from perfloom.study.kinds.kind import Kind, Tell
from perfloom.study.kinds.sweep import Sweep
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace

if TYPE_CHECKING:
    from perfloom.store.tables import StudyData


class _OnRoofline(Kind):
    def measure(
        self, trials: Trials, proposals: list[Proposal], history: list[Row], tell: Tell
    ) -> list[Row]:
        measured = super().measure(trials, proposals, history, tell)
        note_ceilings(trials.workspace, history + measured, trials.notes)
        return measured

    def finish(self, workspace: Workspace, measured: list[Row], data: "StudyData") -> "StudyData":
        # Loads pandas, which building and measuring do without.
        from perfloom.roofline.limits import with_limits

        return with_limits(self.plan, measured, super().finish(workspace, measured, data))


class SweepOnRoofline(_OnRoofline, Sweep):
    pass


class CountersOnRoofline(_OnRoofline, Counters):
    pass
