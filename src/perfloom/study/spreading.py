"""A round of a study on a budget, as several jobs of a cluster.

Each job stores its own decision, so one that is cancelled loses no other's work. A measuring job
runs the baseline beside its own points, so that no ratio spans two nodes.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel

from perfloom.core.records import digest
from perfloom.study.decisions import Decisions
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Proposal, Round

# Each takes a whole node, and runs of the baseline of its own.
MOST_MEASURING_JOBS = 4

Measure = Callable[[list[Proposal]], Round]


class Jobs(BaseModel):
    """What the next round needs. With no measuring job, the search is over."""

    round: int = 0
    build: int = 0
    measure: int = 0


@dataclass(frozen=True)
class Spread:
    decisions: Decisions
    kind: Kind
    proposals: list[Proposal]

    @property
    def jobs(self) -> Jobs:
        number = self.proposals[0].round
        return Jobs(round=number, build=len(self._to_build), measure=len(self._to_measure))

    @property
    def is_begun(self) -> bool:
        return bool(self.kind.plan.budget and any(self._stored("measure", self._to_measure)))

    @property
    def is_measured(self) -> bool:
        return all(self._stored("measure", self._to_measure))

    def build(self, part: int, build: Callable[[list[Proposal]], object]) -> None:
        def decide(points: list[Proposal]) -> Round:
            build(points)
            return Round()

        self._once("build", self._to_build[part], decide)

    def measure(self, part: int, measure: Measure) -> None:
        self._once("measure", self._to_measure[part], measure)

    def gather(self, measure: Measure) -> Round:
        """Measures here what no job has. Jobs count as side by side, as a queue costs nothing."""
        built = [each for each in self._stored("build", self._to_build) if each]
        elsewhere = [each for each in self._stored("measure", self._to_measure) if each]
        whole = Round()
        whole.seconds = sum(max([0, *(e.seconds for e in each)]) for each in (built, elsewhere))
        for points in self._to_measure:
            own = self._once("measure", points, measure)
            whole.rows += own.rows
            whole.machines += own.machines
            whole.warnings += own.warnings
            whole.details |= own.details
            whole.skipped = whole.skipped or own.skipped
            whole.settled &= own.settled
        return whole

    @property
    def _to_build(self) -> list[list[Proposal]]:
        groups = defaultdict[str, list[Proposal]](list)
        for each in self.proposals:
            groups[digest(self.kind.built_together(each))].append(each)
        return [*groups.values()]

    @property
    def _to_measure(self) -> list[list[Proposal]]:
        """One job drives all the boards of a pool, and the first round sets the baseline up."""
        points = self.proposals
        if self.kind.plan.target.ssh or not points[0].round:
            return [points]
        count = min(len(points), MOST_MEASURING_JOBS, max(2, math.ceil(len(points) / 2)))
        return [points[part::count] for part in range(count)]

    def _name(self, rule: str, points: list[Proposal]) -> list[object]:
        return ["part", rule, points[0].round, [each.point for each in points]]

    def _once(self, rule: str, points: list[Proposal], decide: Measure) -> Round:
        return self.decisions.once(self._name(rule, points), partial(decide, points))

    def _stored(self, rule: str, parts: list[list[Proposal]]) -> list[Round | None]:
        return [self.decisions.stored(self._name(rule, points)) for points in parts]
