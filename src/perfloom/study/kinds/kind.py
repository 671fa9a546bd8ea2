"""What the loop asks of a kind of study. The answers given here suit any grid of parameters."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from perfloom.answers import Answer
from perfloom.config.model import Plan
from perfloom.measure.boards import Board
from perfloom.measure.collectors.setups import Instruments, for_timing
from perfloom.records import Notes, Point, digest
from perfloom.search.space import Space
from perfloom.study.bench import Bench
from perfloom.study.rows import Proposal, Round, Row
from perfloom.study.trials import Trials
from perfloom.study.unused import unused_parameters, unused_warning

if TYPE_CHECKING:
    from perfloom.tables import StudyData


class Kind:
    # The point that runs in every pass, and that gains are relative to. It calls for confirmation.
    baseline: Proposal | None = None
    # The most passes of a round, and the fewest before a point that is behind is dropped.
    passes, fewest = 3, 2
    # Whether a finished study stays as it is, whatever the machine can do by now.
    is_final = True
    choices_key = "space"

    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        # The columns that describe a point, and those among them that define its problem.
        self.parameters, self.per = list(plan.study.choices), list[str]()
        self.details = plan.study.model_dump(include={"space", "where", "flags"})

    @property
    def space(self) -> Space:
        return Space(self.study.choices, self.details["where"])

    def mistakes(self) -> Iterable[str]:
        return []

    def listed(self, bench: Bench) -> Round:
        """The proposals of round 0."""
        return Round(proposals=[Proposal(parameters=point) for point in self.space.grid()])

    def propose(self, bench: Bench, history: list[Row], count: int) -> list[Point]:
        return []

    def could_propose(self, bench: Bench, point: Point) -> bool:
        return self.space.cell(point) is not None and self.space.allows(point)

    def proposal_of(self, row: Mapping[str, Any]) -> Proposal:
        """From its row of the table, which holds 1 as 1.0 or "1" beside floats or text."""
        parameters = {
            name: next(value for value in values if value == row[name] or str(value) == row[name])
            for name, values in self.study.choices.items()
        }
        return Proposal(parameters=parameters)

    def group(self, point: Point, dataset: str) -> str:
        """Equal for runs that solve one problem, so that their outputs can be compared."""
        return digest(dataset, {name: point[name] for name in self.parameters})

    def instruments(self, board: Board, notes: Notes) -> Instruments:
        return for_timing(board)

    def sharpen(self, trials: Trials, searched: list[Row]) -> list[Row]:
        """More rows that rank the points so far, after each round of a search."""
        return []

    def confirm(
        self, trials: Trials, searched: list[Row], judge: Callable[[list[Row]], Answer]
    ) -> list[Row]:
        """The rows that the answer rests on. `judge` gives the answer if these were all."""
        return []

    def finish(self, bench: Bench, measured: list[Row], data: "StudyData") -> "StudyData":
        """Completes the tables, and writes any files of its own."""
        data.info.unused = unused_parameters(bench, measured)
        data.info.warnings += map(unused_warning, data.info.unused)
        return data
