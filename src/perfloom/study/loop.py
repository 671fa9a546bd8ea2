"""A measured study, from its config to its answer.

    prepare ─▶ build ─▶ measure ─▶ confirm ─▶ summarise
                 ▲         │
                 └─ round ─┘

`steps` lists the steps, and `Study` has a method for each after `bench.prepare`. A step asks for
the decisions of those before it, which come from the store. So any process can do any step: a
Snakemake job on a cluster's node, or `perfloom.run`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from perfloom.config.model import Plan
from perfloom.core.answers import Answer
from perfloom.core.errors import MissingTool, UserError
from perfloom.core.events import Event, emit
from perfloom.core.records import digest
from perfloom.measure.runs import lacks_command
from perfloom.study import drafts, rows, standings
from perfloom.study.decisions import Decisions
from perfloom.study.kinds import kind_of
from perfloom.study.rows import Proposal, Round, Row
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace
from perfloom.system.commands import busy_machine
from perfloom.tune import budget


class Step(NamedTuple):
    # The name of its Snakemake rule.
    rule: str
    # Its study or model.
    name: str = ""
    round: int = 0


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
    if kind_of(plan).baseline:
        needs[Step("confirm", plan.name)], last = [last], Step("confirm", plan.name)
    return needs | {Step("summarise", plan.name): [last]}


def _builds_ahead(plan: Plan, number: int) -> bool:
    """A board's next round is proposed and built while the board measures this one."""
    return bool(plan.target.ssh) and number > 1 and not plan.budget


class Study:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.plan, self.kind = workspace, workspace.plan, kind_of(workspace.plan)
        self.decisions = Decisions(workspace.store, workspace.plan, workspace.prepared)
        self._measured: list[Round] = []

    def build(self, number: int) -> None:
        proposals = self._proposed(number).proposals
        listed = rows.rows_of(self._rounds(min(number, 1)))
        builds = self.kind.build(self.workspace, proposals, listed) if proposals else []
        if not number and builds and all(build.error for build in builds):
            self.workspace.forget_failures(proposals)
            raise UserError(f"no point builds:\n{builds[0].error}")

    def measure(self, number: int, retry: bool = False) -> Round:
        batch = self._proposed(number)
        if not batch.proposals:
            return batch
        name: list[object] = ["measured", number, [each.point for each in batch.proposals]]
        return self.decisions.once(name, lambda: self._measure(number, batch.proposals), retry)

    def rounds(self) -> list[Round]:
        count = self.plan.rounds + 1
        while self.plan.budget and self._proposed(count).proposals:
            count += 1
        return self._rounds(count)

    def confirm(self) -> Round:
        """Fresh samples of the few best points, as the best of many noisy ones flatters."""
        rounds = self.rounds()
        if not self.kind.baseline or any(each.skipped for each in rounds):
            return Round()
        name: list[object] = [self.decisions.ending, digest([each.model_dump() for each in rounds])]
        return self.decisions.once(name, lambda: self._confirm(rounds))

    def summarise(self) -> None:
        """Writes the study's folder, and records it."""
        if not self.decisions.restore(self.plan.folder):
            # Loads pandas, which building and measuring do without.
            from perfloom.study.folder import write_measured

            write_measured(self.workspace, self.kind, rounds := self.all_rounds())
            if all(each.settled for each in rounds):
                self.decisions.keep(self.plan.folder)
        drafts.enable_reproduction(self.workspace)

    def all_rounds(self) -> list[Round]:
        return [*self.rounds(), self.confirm()]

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

    def _rounds(self, count: int) -> list[Round]:
        if skipped := self.workspace.prepared.skipped:
            return [Round(skipped=skipped, settled=False)]
        while len(self._measured) < count:
            self._measured.append(self.measure(len(self._measured)))
        return self._measured[:count]

    def _proposed(self, number: int) -> Round:
        rounds = self._rounds(number - _builds_ahead(self.plan, number))
        if skipped := next((each for each in rounds if each.skipped), None):
            return skipped
        propose = partial(self._propose, number, rounds)
        return self.decisions.once(["proposed", number], propose, retry=True)

    def _propose(self, number: int, rounds: list[Round]) -> Round:
        history, kind = rows.rows_of(rounds), self.kind
        with busy_machine():
            if not number:
                return kind.listed(self.workspace)
            if self.plan.budget:
                found = kind.propose_within(self.workspace, history, self._seconds_left(rounds))
            else:
                underway = self._proposed(number - 1).proposals if len(rounds) < number else []
                found = kind.propose_beside(self.workspace, history, underway)
        proposals = [each.model_copy(update={"round": number}) for each in found]
        # A larger budget goes on from where this one ended.
        return Round(proposals=proposals, settled=bool(found) or not self.plan.budget)

    def _seconds_left(self, rounds: list[Round]) -> float:
        spent = sum(each.seconds + self._proposed(n).seconds for n, each in enumerate(rounds))
        return self.plan.budget - budget.OVERHEAD - self.workspace.prepared.seconds - spent

    def _measure(self, number: int, proposals: list[Proposal]) -> Round:
        history, result = rows.rows_of(self._rounds(number)), Round()

        def tell(new: list[Row]) -> None:
            best = standings.leaders(history + new, self.plan.objectives, self.kind.per)
            emit(Event("leader", round=number, best=best))

        try:
            with self.trials(result) as trials:
                result.rows = self.kind.measure(trials, proposals, history, tell)
                if all(lacks_command(row.reason) for row in (*history, *result.rows)):
                    raise UserError(f"no point runs: {result.rows[0].reason}")
        except MissingTool as error:
            if not self.plan.study.optional:
                raise
            return Round(skipped=str(error), settled=False)
        may_mend = any(lacks_command(row.reason) for row in result.rows)
        result.settled = self.kind.is_final and not may_mend
        return result

    def _confirm(self, rounds: list[Round]) -> Round:
        assert self.kind.baseline
        with self.trials(result := Round()) as trials:

            def judge(new: list[Row]) -> Answer:
                return self.answer([*rounds, Round(rows=new, details=result.details)])

            trials.establish(self.kind.baseline)
            seconds = self._seconds_left(rounds)
            result.rows = self.kind.confirm(trials, rows.rows_of(rounds), judge, seconds)
        for row in result.rows:
            row.round = len(rounds)
        return result
