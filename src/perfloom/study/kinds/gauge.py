"""Builds and compares commits for a bisect study."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from perfloom.builds.commits import Commits
from perfloom.core.estimator import Ratio
from perfloom.core.records import INSTRUCTIONS, TURN_METRICS
from perfloom.search.bisection import OutOfTime
from perfloom.study import functions, standings
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials, no_race

# Seconds. Valgrind would take too long to count the instructions of a longer run.
SHORT_RUN = 2
# Of a rise in time: the most by which the instructions may change, for the work to be the same.
SAME_WORK = 0.01


@dataclass
class CommitGauge:
    trials: Trials
    commits: Commits
    # Makes a commit known to the workspace.
    point_at: Callable[[str], Proposal]
    deadline: float
    in_turns: bool = False
    # For the study's tables: each commit's first run, and its latest pairs with the good commit.
    alone: dict[str, list[Row]] = field(default_factory=dict)
    compared: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def is_exact(self) -> bool:
        metric = self.trials.workspace.plan.objectives[0].metric
        return not self.trials.is_noisy or metric == INSTRUCTIONS

    def works(self, commit: str) -> bool:
        self._mind_the_time()
        what = f"trying {commit[:10]}"
        self.alone[commit] = self.trials.run_afresh([self.point_at(commit)], what, 1, warm_up=False)
        return all(row.status == "ok" for row in self.alone[commit])

    def compare(self, reference: str, commit: str, pairs: int, series: str) -> Ratio | None:
        self._mind_the_time()
        trials, theirs, own = self.trials, self.point_at(reference), self.point_at(commit)
        if len({each.binary for each in trials.workspace.build([theirs, own])}) == 1:
            return Ratio(0, 0, 0, pairs)
        what = f"comparing {commit[:10]}" if series == "levels" else f"{series} {commit[:10]}"
        if self.is_exact:
            taken = [*self.alone[reference], *self.alone[commit]]
        elif self.in_turns:
            schedule = replace(trials.schedule(what, pairs), series=series)
            taken = trials.run_in_turns(theirs, [own], schedule, "search", no_race)
            taken += self.alone[reference]
        else:
            taken = trials.run_afresh([theirs, own], what, pairs, warm_up=False)
        new, old = ([row for row in taken if row.point == each.point] for each in (own, theirs))
        if series == "levels":
            self.compared[commit] = [*new, *old]
        objective = trials.workspace.plan.objectives[0]
        if self.is_exact:
            new, old = ([_in_one_block(row) for row in each] for each in (new, old))
        return standings.ratio(new, old, objective, self.in_turns)

    def does_the_same_work(self, earlier: str, later: str, rise: float) -> bool:
        plan, seconds = self.trials.workspace.plan, self.alone[earlier][0].samples[0].seconds
        if (
            plan.objectives[0].metric not in TURN_METRICS
            or plan.program.serve
            or seconds > SHORT_RUN
        ):
            return False
        self._mind_the_time()
        old, new = (functions.instructions(self.trials, self.point_at(e)) for e in (earlier, later))
        return bool(old) and abs(new / old - 1) < SAME_WORK * rise

    def branches(self, parent: str, merge: str) -> list[list[str]]:
        return self.commits.branches(parent, merge)

    def _mind_the_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime


def _in_one_block(row: Row) -> Row:
    """Exact counts pair up, whenever they were taken."""
    samples = [each.model_copy(update={"block": ""}) for each in row.samples]
    return row.model_copy(update={"samples": samples})
