"""A measured study, from its config to its answer.

    prepare ─▶ build ─▶ measure ─▶ confirm ─▶ summarise
                 ▲         │
                 └─ round ─┘

`steps` lists the steps, and `Study` has a method for each after `prepare`. A step first catches up
with those before it, whose decisions it finds in the store. So any process can do any step: a
Snakemake job on a cluster's node, `perfloom.run`, or the same command after a kill.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from perfloom.builds import failures
from perfloom.config.model import Plan
from perfloom.core.answers import Answer
from perfloom.core.errors import MissingTool, UserError
from perfloom.core.events import Event, emit
from perfloom.core.records import digest
from perfloom.study import drafts, rows, standings
from perfloom.study.decisions import Decisions
from perfloom.study.kinds.kind import Kind, Position
from perfloom.study.rows import Proposal, Round, Row
from perfloom.study.spreading import Jobs, Spread
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace
from perfloom.system.commands import busy_machine


class Step(NamedTuple):
    # The name of its Snakemake rule.
    rule: str
    # Its study or model.
    name: str = ""
    round: int = 0
    # On a cluster, which of a round's jobs it is. `study.spreading` has those steps.
    part: int | None = None


def steps(plan: Plan) -> dict[Step, list[Step]]:
    """Each step with those that it waits for, in an order in which they can run."""
    prepare = last = Step("prepare", plan.name)
    needs: dict[Step, list[Step]] = {prepare: []}
    if plan.budget:
        # The clock decides how many rounds there are, so one step does them all.
        needs[Step("measure", plan.name)], last = [last], Step("measure", plan.name)
    for number in range(0 if plan.budget else plan.rounds + 1):
        build, measure = Step("build", plan.name, number), Step("measure", plan.name, number)
        needs[build] = needs[last] if _builds_ahead(plan, number) else [last]
        needs[measure], last = [build, last], measure
    if plan.study.tunes_flags:
        needs[Step("confirm", plan.name)], last = [last], Step("confirm", plan.name)
    return needs | {Step("summarise", plan.name): [last]}


def _builds_ahead(plan: Plan, number: int) -> bool:
    """A board's next round is proposed and built while the board measures this one."""
    return bool(plan.target.ssh) and number > 1 and not plan.budget


def _measured(number: int, proposals: list[Proposal]) -> list[object]:
    return ["measured", number, [each.point for each in proposals]]


class Study:
    def __init__(self, workspace: Workspace, kind: Kind) -> None:
        self.workspace, self.plan, self.kind = workspace, workspace.plan, kind
        self.decisions = Decisions(workspace)
        skipped = workspace.prepared.skipped
        # What each round proposed and what it measured, as far as the steps have come.
        self._proposed: list[Round] = []
        self.rounds = [Round(skipped=skipped, settled=False)] if skipped else []

    def build(self, number: int) -> None:
        self.measure(number - 1 - _builds_ahead(self.plan, number))
        if self._is_skipped or not (proposals := self._propose(number)):
            return
        builds = self.kind.build(self.workspace, proposals, rows.rows_of(self.rounds[:1]))
        if not number and all(build.error for build in builds):
            self.workspace.forget_failures(proposals)
            more = failures.directions(builds[0], self.workspace.store)
            raise UserError(f"no point builds:\n{builds[0].error}{more}")

    def measure(self, last: int | None = None, retry: bool = False) -> None:
        """The rounds up to `last`, or all. `retry` measures that one again if it is unsettled."""
        if last is None and not self.plan.budget:
            last = self.plan.rounds
        while not self._is_skipped and (last is None or len(self.rounds) <= last):
            number = len(self.rounds)
            if self.plan.is_hurried and not self._has_measured(number):
                return
            if proposals := self._propose(number):
                name = _measured(number, proposals)
                take = partial(self._measure_round, proposals)
                self.rounds.append(self.decisions.once(name, take, retry and number == last))
            elif self.plan.budget:
                return
            else:
                self.rounds.append(self._proposed[number])

    def upcoming(self) -> Jobs:
        """For a study on a budget: those of its first round that still needs a machine."""
        while not self._is_skipped and (proposals := self._propose(number := len(self.rounds))):
            spread = self._spread(proposals)
            if not (self._has_measured(number) or spread.is_measured):
                return spread.jobs
            self.measure(number)
        return Jobs()

    def do_part(self, rule: str, number: int, part: int) -> None:
        """One of the jobs that build or measure a round side by side."""
        self.measure(number - 1)
        if self._is_skipped or self._has_measured(number):
            return
        spread = self._spread(self._propose(number))
        if rule == "build":
            spread.build(part, self.workspace.build)
        else:
            spread.measure(part, self._measure)

    def _spread(self, proposals: list[Proposal]) -> Spread:
        return Spread(self.decisions, self.kind, proposals)

    def _measure_round(self, proposals: list[Proposal]) -> Round:
        spread = self._spread(proposals)
        return spread.gather(self._measure) if spread.is_begun else self._measure(proposals)

    def _has_measured(self, number: int) -> bool:
        proposed = self.decisions.stored(["proposed", number])
        return bool(proposed and self.decisions.stored(_measured(number, proposed.proposals)))

    @property
    def has_searched(self) -> bool:
        """Whether there is a best so far."""
        return self._has_measured(1)

    def confirm(self) -> list[Round]:
        """All the rounds, and then fresh samples of the few best points if there is a baseline."""
        self.measure()
        if self._is_skipped or not self.kind.baseline:
            return self.rounds
        searched = digest([each.model_dump() for each in self.rounds])
        name: list[object] = [self.decisions.ending, searched, *["hurried"] * self.plan.is_hurried]
        return [*self.rounds, self.decisions.once(name, self._confirm)]

    def summarise(self) -> None:
        """Writes the study's folder, and records it."""
        if not self.decisions.restore(self.plan.folder):
            # Loads pandas, which building and measuring do without.
            from perfloom.study.folder import write_measured

            write_measured(self.workspace, self.kind, rounds := self.confirm())
            if all(each.settled for each in rounds) and not self.plan.is_hurried:
                self.decisions.keep(self.plan.folder)
        drafts.enable_reproduction(self.workspace)

    def answer(self, rounds: list[Round]) -> Answer:
        from perfloom.analysis.summary import summarise
        from perfloom.study.study_data import study_data

        return summarise(study_data(self.kind, self.workspace.prepared, rounds)).answer

    @contextmanager
    def trials(self, result: Round) -> Iterator[Trials]:
        """Connects to the target. Its machines and any notes go into `result`."""
        with self.kind.connect(self.workspace, result) as trials:
            result.machines = [machine.facts for machine in trials.sampler.machines]
            yield trials

    @property
    def _is_skipped(self) -> bool:
        return any(each.skipped for each in self.rounds)

    @property
    def _seconds_left(self) -> float:
        """Only the time of finished steps counts, so a kill or a cluster's queue costs none."""
        if self.plan.is_hurried:
            return 0
        done = [*self._proposed[: len(self.rounds)], *self.rounds]
        return self.plan.budget - self.workspace.prepared.seconds - sum(e.seconds for e in done)

    def _tell_time_left(self) -> None:
        """A reader's own clock would count a cluster's queue too."""
        if self.plan.budget:
            emit(Event("deadline", seconds=max(self._seconds_left, 0.001)))

    def _propose(self, last: int) -> list[Proposal]:
        for number in range(len(self._proposed), last + 1):
            decide = partial(self._next_round, number)
            self._proposed.append(self.decisions.once(["proposed", number], decide, retry=True))
        return self._proposed[last].proposals

    def _next_round(self, number: int) -> Round:
        is_ahead = _builds_ahead(self.plan, number)
        history = rows.rows_of(self.rounds[: number - is_ahead])
        underway = self._proposed[number - 1].proposals if is_ahead else []
        with busy_machine():
            position = Position(number, history, underway, self._seconds_left)
            found = self.kind.next_round(self.workspace, position)
        proposals = [each.model_copy(update={"round": number}) for each in found]
        # A larger budget goes on from where this one ended.
        return Round(proposals=proposals, settled=bool(found) or not self.plan.budget)

    def _measure(self, proposals: list[Proposal]) -> Round:
        history, result = rows.rows_of(self.rounds), Round()
        self._tell_time_left()

        def tell(new: list[Row]) -> None:
            best = standings.leaders(history + new, self.plan.objectives, self.kind.per)
            emit(Event("leader", round=len(self.rounds), best=best))

        try:
            with self.trials(result) as trials:
                result.rows = self.kind.measure(trials, proposals, history, tell)
                if not history and all(row.lacks_command for row in result.rows):
                    raise UserError(f"no point runs: {result.rows[0].reason}")
        except MissingTool as error:
            if not self.plan.study.optional:
                raise
            return Round(skipped=str(error), settled=False)
        may_mend = any(row.lacks_command for row in result.rows)
        result.settled = self.kind.is_final and not may_mend
        return result

    def _confirm(self) -> Round:
        self._tell_time_left()
        with self.trials(result := Round()) as trials:

            def judge(new: list[Row]) -> Answer:
                return self.answer([*self.rounds, Round(rows=new, details=result.details)])

            position = Position(len(self.rounds), rows.rows_of(self.rounds), [], self._seconds_left)
            result.rows = self.kind.confirm(trials, position, judge)
        for row in result.rows:
            row.round = len(self.rounds)
        return result
