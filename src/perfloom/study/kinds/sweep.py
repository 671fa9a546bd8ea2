"""A sweep: the best values of a program's parameters, from the whole grid or a search."""

from collections.abc import Iterator

from perfloom.config.model import Plan
from perfloom.config.studies import SweepStudy
from perfloom.core.errors import suggest
from perfloom.core.records import Point, digest
from perfloom.search.propose import Trial, propose
from perfloom.study import rows, standings
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Proposal, Row
from perfloom.study.workspace import Workspace


class Sweep(Kind):
    study: SweepStudy
    passes = 5

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.per = self.study.per

    def mistakes(self) -> Iterator[str]:
        for parameter in self.per:
            if parameter not in self.parameters:
                known = suggest(parameter, self.parameters, "parameters")
                yield f'per: "{parameter}" is not in the space. {known}'
        if self.study.search and not self.study.search.rounds:
            yield "search.rounds: a sweep needs at least 1. Remove `search` for the whole grid."

    def listed(self) -> list[Proposal]:
        return [] if self.study.search else super().listed()

    def propose(self, workspace: Workspace, history: list[Row], count: int) -> list[Point]:
        assert self.study.search
        trials = [
            Trial(own[0].parameters, standings.costs(own, self.plan.objectives, [], False))
            for own in rows.by_point(history).values()
        ]
        strategy = self.study.search.strategy
        return [*propose(self.space, trials, count, self.plan.seed, strategy, self.per)]

    def group(self, point: Point, dataset: str) -> str:
        return digest(dataset, [point[name] for name in self.per])
