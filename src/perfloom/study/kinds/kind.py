"""What the loop asks of a kind of study. The answers given here suit any grid of parameters."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from perfloom.answers import Answer
from perfloom.config.model import Plan
from perfloom.measure.boards import Board
from perfloom.measure.collectors.setups import Instruments, for_timing
from perfloom.records import Build, Notes, Point, digest
from perfloom.search.space import Space
from perfloom.study.bench import Bench
from perfloom.study.ceilings import note_ceilings
from perfloom.study.rows import Proposal, Round, Row
from perfloom.study.trials import Trials
from perfloom.study.unused import unused_parameters, unused_warning

if TYPE_CHECKING:
    from perfloom.tables import StudyData

# Gets a round's rows so far, after each pass.
Tell = Callable[[list[Row]], None]


class Kind:
    # The point that runs in every pass, and that gains are relative to. It calls for confirmation.
    baseline: Proposal | None = None
    # The most passes of a round.
    passes = 3
    # Whether a finished study stays as it is, whatever the machine can do by now.
    is_final = True
    choices_key = "space"
    # What a point's row shows for the parameters that the point leaves out.
    defaults: Point = {}
    # The column of a point's figure over the `reference`'s.
    relative = "gain"

    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        # The columns that describe a point, and those among them that define its problem.
        self.parameters, self.per = list(plan.study.choices), list[str]()
        self.details = plan.study.model_dump(include={"space", "where", "flags"})

    @property
    def reference(self) -> Proposal | None:
        return self.baseline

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

    def propose_beside(
        self, bench: Bench, history: list[Row], underway: list[Proposal]
    ) -> list[Proposal]:
        """A round of a search, with none of the points that a board is still measuring."""
        pending, count = [each.parameters for each in underway], self.plan.round_size
        points = [p for p in self.propose(bench, history, count + len(pending)) if p not in pending]
        return [Proposal(parameters=dict(point), role="proposed") for point in points[:count]]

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

    def build(self, bench: Bench, proposals: list[Proposal], listed: list[Row]) -> list[Build]:
        """What a round is sure to need. `listed` has the rows of round 0, once there are any."""
        return bench.build(proposals)

    @contextmanager
    def connect(self, bench: Bench, notes: Notes) -> Iterator[Trials]:
        with bench.connect() as sampler:
            instruments = self.instruments(sampler.boards[0], notes)
            yield Trials(bench, sampler, instruments, self.group, notes, bench.datasets)

    def propose_within(self, bench: Bench, history: list[Row], seconds: float) -> list[Proposal]:
        """For a study on a budget: the next round, or none if the time left is for the ending."""
        return []

    def measure(
        self,
        trials: Trials,
        proposals: list[Proposal],
        history: list[Row],
        tell: Tell,
    ) -> list[Row]:
        """Shuffled passes, fewer for a point that is clearly behind."""
        fixed = self.study.samples
        schedule = trials.schedule(f"measuring round {proposals[0].round}", fixed or self.passes)
        if not getattr(self.study, "warm_up", True):
            schedule = replace(schedule, warm_up=False)
        if not fixed:
            schedule = replace(schedule, objectives=self.plan.objectives, fewest=3)
        trials.recall(history)

        def after_pass(rows: list[Row]) -> list[str]:
            tell(rows)
            return []

        measured = trials.run(proposals, schedule, race=after_pass)
        note_ceilings(trials.bench, history + measured, trials.notes)
        return measured

    def confirm(
        self,
        trials: Trials,
        searched: list[Row],
        judge: Callable[[list[Row]], Answer],
        seconds: float,
    ) -> list[Row]:
        """The rows that the answer rests on. `judge` gives the answer if these were all."""
        return []

    def finish(self, bench: Bench, measured: list[Row], data: "StudyData") -> "StudyData":
        """Completes the tables, and writes any files of its own."""
        data.info.unused = unused_parameters(bench, measured)
        data.info.warnings += map(unused_warning, data.info.unused)
        return data
