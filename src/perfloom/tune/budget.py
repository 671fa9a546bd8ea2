"""Plans a study's wall time from what its builds and runs have cost so far."""

import math
import statistics
from dataclasses import dataclass

from pydantic import BaseModel

from perfloom.config.model import AS_BUILT
from perfloom.core.events import Event, duration, emit
from perfloom.core.records import is_noisy
from perfloom.study import rows, standings
from perfloom.study.decisions import Decisions
from perfloom.study.rows import Row
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace

# Seconds for starting Snakemake and its jobs, and for the tables and the report.
OVERHEAD = 7
# The runs of a point in a race, and those of a round besides.
_RUNS_A_POINT, _RUNS_A_ROUND = 5, 3
# The runs after a search: of the run-off and the steps in turns, and of the shortest ending.
_RUNS_TO_CHOOSE, _FEWEST_TO_END = 120, 50
# The confirmation aims at a standard error of this share of the leader's gain, within these passes.
_SHARE_OF_GAIN, _PASSES = 1 / 5, (40, 400)
_MOST_TO_END = 0.35
# Of the time that is left for fresh whole runs.
HOLD_OUT_SHARE = 0.25
# A search's winner is reduced in this many builds, one after another, and this many runs.
_BUILDS_TO_REDUCE, _RUNS_TO_REDUCE = 3, 30
# A winner for size has many more flags, and takes about this many builds in all.
_BUILDS_TO_REDUCE_A_SIZE = 25


@dataclass(frozen=True)
class Costs:
    """In seconds."""

    build: float
    # Of one point on all its datasets.
    run: float
    jobs: int
    # Of the confirmation, which a size does not need.
    passes: float
    # Of the tests and the other builds that come after the search.
    checks: float = 0
    # That an earlier, unclear confirmation would have needed.
    passes_to_settle: int = 0

    def of_round(self, points: int, profiled: bool) -> float:
        # A profile takes a build of its own, and a slow run.
        builds = math.ceil(points / self.jobs) * self.build * (2 if profiled else 1)
        return builds + (points * (_RUNS_A_POINT + 3 * profiled) + _RUNS_A_ROUND) * self.run

    def of_ending(self, budget: float) -> float:
        wanted = (_RUNS_TO_CHOOSE + 2 * self.passes) * self.run * bool(self.passes)
        if wanted > _MOST_TO_END * budget:
            # Whole runs cannot show so small a gain in time, which is better spent on a larger one.
            wanted = (_RUNS_TO_CHOOSE + 2 * _PASSES[0]) * self.run
        settling = (_RUNS_TO_CHOOSE + 2 * self.passes_to_settle) * bool(self.passes_to_settle)
        least = max(_FEWEST_TO_END, settling) * self.run
        return self.checks + max(least, min(wanted, _MOST_TO_END * budget))

    @property
    def of_reduction(self) -> float:
        builds = _BUILDS_TO_REDUCE if self.passes else _BUILDS_TO_REDUCE_A_SIZE / self.jobs
        return builds * self.build + _RUNS_TO_REDUCE * self.run

    def least_budget(self, profiled: bool) -> float:
        """For the baseline, one round of levers, and a confirmation."""
        levers = self.of_round(self.jobs, profiled)
        return OVERHEAD + self.build + levers + self.checks + _FEWEST_TO_END * self.run

    def points_in(self, seconds: float, profiled: bool, most: int) -> int:
        return max(n for n in range(most + 1) if not n or self.of_round(n, profiled) <= seconds)

    def points_to_search(self, seconds: float, is_first: bool) -> int:
        """Leaves time to reduce the best. A first round for a size gains more than that would."""
        most, fewest = max(4, 2 * self.jobs), min(self.jobs, 2)
        count = self.points_in(seconds - self.of_reduction, False, most)
        if count < fewest and is_first and not self.passes:
            count = self.points_in(seconds, False, most)
        return count if count >= fewest else 0


def costs_of(workspace: Workspace, history: list[Row]) -> Costs:
    """The latest builds tell most of the next: the levers make a build slower than the baseline."""
    jobs, programs = workspace.jobs, len(workspace.members) or 1
    built = [row for row in history if "compile_time" in row.build.metrics]
    latest = [row for row in built if row.role != "baseline"][-2 * jobs * programs :] or built
    seconds: dict[str, list[float]] = {}
    for row in rows.baseline_of(history):
        seconds.setdefault(row.dataset, []).extend(sample.seconds for sample in row.samples)
    build = programs * statistics.fmean(row.build.metrics["compile_time"] for row in latest)
    passes, settling = (
        _passes(workspace, history, seconds),
        workspace.store.get(*_settling(workspace), Settling),
    )
    tests = workspace.test(rows.baseline_of(history)[0]).seconds
    return Costs(
        build,
        # With the laying out and the checking of each run.
        sum(sum(each) / len(each) + 0.012 for each in seconds.values()),
        jobs,
        passes,
        # A winner's tests take a build of their own, and so does the look at what `cpu` would add.
        tests
        + build
        * (bool(tests) + bool(passes and getattr(workspace.plan.study, "cpu", "") == AS_BUILT)),
        settling.passes if settling else 0,
    )


class Settling(BaseModel):
    passes: int


def _settling(workspace: Workspace) -> tuple[str, str]:
    return "settling", Decisions(workspace).search


def to_settle(workspace: Workspace, history: list[Row], passes: int) -> float:
    """The budget, in whole minutes, that confirms with these passes. It will keep time for them."""
    workspace.store.put(*_settling(workspace), Settling(passes=passes))
    costs = costs_of(workspace, history)
    ending = costs.of_ending(0) / (1 - HOLD_OUT_SHARE * bool(workspace.plan.checked))
    return 60 * math.ceil((workspace.plan.budget + ending) / 60)


def _passes(workspace: Workspace, history: list[Row], seconds: dict[str, list[float]]) -> float:
    """A small gain on a noisy machine takes many."""
    ranked = standings.ranking(history, workspace.plan.objectives, standings.took_turns(history))
    if not is_noisy(workspace.plan.objectives):
        return 0
    gain = -math.log(ranked[0][0])
    logs = [[*map(math.log, each)] for each in seconds.values() if len(each) > 1 and min(each)]
    if gain <= 0 or not logs:
        return _PASSES[0]
    variance = 2 * statistics.fmean(map(statistics.variance, logs)) / len(logs)
    return min(max(variance / (_SHARE_OF_GAIN * gain) ** 2, _PASSES[0]), _PASSES[1])


def forecast(trials: Trials, first: list[Row]) -> None:
    """Tells the user what fits, from the first round."""
    budget, costs = trials.workspace.plan.budget, costs_of(trials.workspace, first)
    least = costs.least_budget(bool(trials.workspace.prepared.levers["profile"]))
    points = costs.points_in(budget - OVERHEAD - costs.build - costs.of_ending(budget), False, 9999)
    useful = f"The least useful budget is {duration(least)}."
    text = f"A build takes {duration(costs.build)} and a run {duration(costs.run)}, so "
    text += f"{duration(budget)} fits about {points} builds and a confirmation. {useful}"
    emit(Event("note", text))
    if least > budget:
        trials.notes.warnings.append(f"The `budget` was too small to keep. {useful}")
