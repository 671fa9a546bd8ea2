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
from dataclasses import replace
from typing import NamedTuple

from perfloom.answers import Answer
from perfloom.commands import busy_machine
from perfloom.config.model import Plan
from perfloom.errors import MissingTool, UserError
from perfloom.events import Event, emit
from perfloom.measure.runs import lacks_command
from perfloom.records import digest
from perfloom.study import places, rows, standings
from perfloom.study.bench import Bench
from perfloom.study.decisions import Decisions
from perfloom.study.kinds import kind_of
from perfloom.study.rows import Proposal, Round, Row
from perfloom.study.trials import Trials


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
    for number in range(plan.rounds + 1):
        build, measure = Step("build", plan.name, number), Step("measure", plan.name, number)
        needs[build] = needs[last] if _builds_ahead(plan, number) else [last]
        needs[measure], last = [build, last], measure
    if kind_of(plan).baseline:
        needs[Step("confirm", plan.name)], last = [last], Step("confirm", plan.name)
    return needs | {Step("summarise", plan.name): [last]}


def _builds_ahead(plan: Plan, number: int) -> bool:
    """A board's next round is proposed and built while the board measures this one."""
    return bool(plan.target.ssh) and number > 1


class Study:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.plan, self.kind = bench, bench.plan, kind_of(bench.plan)
        self.decisions = Decisions(bench.store, bench.plan, bench.prepared)
        self._measured: list[Round] = []

    def build(self, number: int) -> None:
        proposals = self._proposed(number).proposals
        builds = self.bench.build(proposals) if proposals else []
        if not number and builds and all(build.error for build in builds):
            self.bench.forget_failures(proposals)
            raise UserError(f"no point builds:\n{builds[0].error}")

    def measure(self, number: int, retry: bool = False) -> Round:
        batch = self._proposed(number)
        if not batch.proposals:
            return batch
        name: list[object] = ["measured", number, [each.point for each in batch.proposals]]
        return self.decisions.once(name, lambda: self._measure(number, batch.proposals), retry)

    def confirm(self) -> Round:
        """Fresh samples of the few best points, as the best of many noisy ones flatters."""
        rounds = self._rounds(self.plan.rounds + 1)
        if not self.kind.baseline or any(each.skipped for each in rounds):
            return Round()
        name: list[object] = [self.decisions.ending, digest([e.model_dump() for e in rounds])]
        return self.decisions.once(name, lambda: self._confirm(rounds))

    def summarise(self) -> None:
        """Writes the study's folder, and records it."""
        places.clear(self.plan.folder)
        if not self.decisions.restore(self.plan.folder):
            # Loads pandas, which building and measuring do without.
            from perfloom.study.folder import write_measured

            rounds = self.all_rounds()
            with busy_machine():
                write_measured(self.bench, self.kind, rounds)
            if all(each.settled for each in rounds):
                self.decisions.keep(self.plan.folder)
        places.enable_reproduction(self.bench)

    def all_rounds(self) -> list[Round]:
        return [*self._rounds(self.plan.rounds + 1), self.confirm()]

    def answer(self, rounds: list[Round]) -> Answer:
        from perfloom.analysis.summary import summarise
        from perfloom.study.study_data import study_data

        return summarise(study_data(self.kind, self.bench.prepared, rounds)).answer

    @contextmanager
    def trials(self, result: Round) -> Iterator[Trials]:
        """Connects to the target. Its machines and any notes go into `result`."""
        with self.bench.connect() as sampler:
            result.machines = [board.facts for board in sampler.boards]
            instruments = self.kind.instruments(sampler.boards[0], result)
            yield Trials(self.bench, sampler, instruments, self.kind.group, result)

    def _rounds(self, count: int) -> list[Round]:
        if skipped := self.bench.prepared.skipped:
            return [Round(skipped=skipped, settled=False)]
        while len(self._measured) < count:
            self._measured.append(self.measure(len(self._measured)))
        return self._measured[:count]

    def _proposed(self, number: int) -> Round:
        rounds = self._rounds(number - _builds_ahead(self.plan, number))
        if skipped := next((each for each in rounds if each.skipped), None):
            return skipped
        return self.decisions.once(["proposed", number], lambda: self._propose(number, rounds))

    def _propose(self, number: int, rounds: list[Round]) -> Round:
        underway = self._proposed(number - 1).proposals if len(rounds) < number else []
        pending, count = [each.parameters for each in underway], self.plan.round_size
        with busy_machine():
            if not number:
                return self.kind.listed(self.bench)
            points = self.kind.propose(self.bench, rows.rows_of(rounds), count + len(pending))
        fresh = [dict(point) for point in points if point not in pending][:count]
        return Round(
            proposals=[Proposal(parameters=p, role="proposed", round=number) for p in fresh]
        )

    def _measure(self, number: int, proposals: list[Proposal]) -> Round:
        history, result = rows.rows_of(self._rounds(number)), Round()
        try:
            with self.trials(result) as trials:
                result.rows = self._race(trials, number, proposals, history)
                if all(lacks_command(row.reason) for row in (*history, *result.rows)):
                    raise UserError(f"no point runs: {result.rows[0].reason}")
                if number:
                    result.rows += self.kind.sharpen(trials, [*history, *result.rows])
                    self._tell_leaders(number, [*history, *result.rows])
        except MissingTool as error:
            if not self.plan.study.optional:
                raise
            return Round(skipped=str(error), settled=False)
        result.settled = self.kind.is_final and not any(
            lacks_command(r.reason) for r in result.rows
        )
        return result

    def _race(
        self, trials: Trials, number: int, proposals: list[Proposal], history: list[Row]
    ) -> list[Row]:
        """Shuffled passes over a round's points. Those clearly behind get fewer of them."""
        kind, fixed, baselines = self.kind, self.plan.study.samples, []
        schedule = trials.schedule(f"measuring round {number}", fixed or kind.passes)
        if not fixed:
            schedule = replace(schedule, objectives=self.plan.objectives, fewest=kind.fewest)
        if kind.baseline:
            baseline = kind.baseline.model_copy(update={"round": number})
            baselines = trials.establish(baseline)
            proposals = [baseline, *(each for each in proposals if each.role != "baseline")]
        trials.recall(history)
        return trials.run(
            proposals, schedule, baselines, lambda new: self._tell_leaders(number, history + new)
        )

    def _confirm(self, rounds: list[Round]) -> Round:
        assert self.kind.baseline
        with self.trials(result := Round()) as trials:
            trials.establish(self.kind.baseline)
            result.rows = self.kind.confirm(
                trials, rows.rows_of(rounds), lambda new: self.answer([*rounds, Round(rows=new)])
            )
        for row in result.rows:
            row.round = self.plan.rounds + 1
        return result

    def _tell_leaders(self, number: int, measured: list[Row]) -> None:
        best = standings.leaders(measured, self.plan.objectives, self.kind.per)
        emit(Event("leader", round=number, best=best))
