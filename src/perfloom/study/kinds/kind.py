"""What the loop asks of a kind of study. The answers given here suit any grid of parameters."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from perfloom.config.model import Plan
from perfloom.config.studies import Spaced
from perfloom.core.answers import Answer
from perfloom.core.details import Details
from perfloom.core.records import Build, Notes, Point, digest
from perfloom.measure.collectors.setups import Instruments, for_timing
from perfloom.measure.machines import Machine
from perfloom.search.space import Space
from perfloom.study.levers import Lever
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.study.unused import unused_parameters, unused_warning
from perfloom.study.workspace import Workspace

if TYPE_CHECKING:
    from perfloom.store.tables import StudyData

# Gets a round's rows so far, after each pass.
Tell = Callable[[list[Row]], None]
# Gives the study's answer, were these rows all that is added to its rounds.
Judge = Callable[[list[Row]], Answer]


class Position(NamedTuple):
    """Where a study stands before a round, or before its ending."""

    number: int
    history: list[Row]
    # The round before, if a board is still measuring it.
    underway: list[Proposal]
    # Of its budget, if it has one.
    seconds_left: float


class Kind:
    levers: Sequence[Lever] = ()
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
        self.details = Details()
        if isinstance(study := plan.study, Spaced):
            self.details = Details(space=study.space, where=study.where, flags=study.flags)

    @property
    def reference(self) -> Proposal | None:
        return self.baseline

    @property
    def space(self) -> Space:
        return Space(self.study.choices, self.details["where"])

    def mistakes(self) -> Iterable[str]:
        return []

    def next_round(self, workspace: Workspace, position: Position) -> list[Proposal]:
        """Round 0 has what the config lists, and the others what a search proposes."""
        if position.number:
            return self.searched(workspace, position, self.plan.round_size)
        return self.listed()

    def listed(self) -> list[Proposal]:
        return [Proposal(parameters=point) for point in self.space.grid()]

    def searched(self, workspace: Workspace, position: Position, count: int) -> list[Proposal]:
        """With none of the points that a board is still measuring."""
        pending = [each.parameters for each in position.underway]
        points = self.propose(workspace, position.history, count + len(pending))
        fresh = [Proposal(parameters=dict(p), role="proposed") for p in points if p not in pending]
        return fresh[:count]

    def propose(self, workspace: Workspace, history: list[Row], count: int) -> list[Point]:
        return []

    def could_propose(self, workspace: Workspace, point: Point) -> bool:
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

    def built_together(self, proposal: Proposal) -> object:
        """Equal for the points that one of a cluster's jobs should build."""
        return proposal.parameters

    def instruments(self, machine: Machine, notes: Notes) -> Instruments:
        return for_timing(machine)

    def build(
        self, workspace: Workspace, proposals: list[Proposal], listed: list[Row]
    ) -> list[Build]:
        """What a round is sure to need. `listed` has the rows of round 0, once there are any."""
        return workspace.build(proposals)

    @contextmanager
    def connect(self, workspace: Workspace, notes: Notes) -> Iterator[Trials]:
        with workspace.connect() as sampler:
            instruments = self.instruments(sampler.machines[0], notes)
            yield Trials(workspace, sampler, instruments, self.group, notes, workspace.datasets)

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

        return trials.run(proposals, schedule, race=after_pass)

    def confirm(self, trials: Trials, position: Position, judge: Judge) -> list[Row]:
        """The rows that the answer rests on."""
        return []

    def finish(self, workspace: Workspace, measured: list[Row], data: "StudyData") -> "StudyData":
        """Completes the tables, and writes any files of its own."""
        data.info.unused = unused_parameters(workspace, measured)
        data.info.warnings += map(unused_warning, data.info.unused)
        return data
