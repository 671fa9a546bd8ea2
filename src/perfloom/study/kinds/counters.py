"""A counters study: time, hardware counters and energy at every point of a grid."""

from typing import TYPE_CHECKING

from perfloom.config.studies import CountersStudy
from perfloom.measure.boards import Board
from perfloom.measure.collectors.setups import Instruments, for_counters
from perfloom.records import Notes
from perfloom.study.bench import Bench
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Row

if TYPE_CHECKING:
    from perfloom.tables import StudyData


class Counters(Kind):
    study: CountersStudy
    # A counter that was forbidden may be allowed by now. No sample steers this kind, so the same
    # collectors find all of theirs in the store.
    is_final = False

    def instruments(self, board: Board, notes: Notes) -> Instruments:
        return for_counters(board, self.study, notes)

    def finish(self, bench: Bench, measured: list[Row], data: "StudyData") -> "StudyData":
        from perfloom.measure.collectors import results

        return results.finish(self.plan, super().finish(bench, measured, data), self.plan.folder)
