"""A counters study: time, hardware counters and energy at every point of a grid."""

from typing import TYPE_CHECKING

from perfloom.config.studies import CountersStudy
from perfloom.core.records import Notes
from perfloom.measure.collectors.setups import Instruments, for_counters
from perfloom.measure.machines import Machine
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Row
from perfloom.study.workspace import Workspace

if TYPE_CHECKING:
    from perfloom.store.tables import StudyData


class Counters(Kind):
    study: CountersStudy
    # A counter that was forbidden may be allowed by now. No sample steers this kind, so the same
    # collectors find all of theirs in the store.
    is_final = False

    def instruments(self, machine: Machine, notes: Notes) -> Instruments:
        return for_counters(machine, self.study, notes)

    def finish(self, workspace: Workspace, measured: list[Row], data: "StudyData") -> "StudyData":
        from perfloom.measure.collectors import results

        return results.finish(
            self.plan, super().finish(workspace, measured, data), self.plan.folder
        )
