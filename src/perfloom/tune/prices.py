"""What a study's builds and runs have cost so far, and what its next steps will therefore cost."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace

from perfloom.config.model import AS_BUILT
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Build, is_noisy
from perfloom.study import rows, standings
from perfloom.study.rows import Row
from perfloom.study.workspace import Workspace

# The least seconds for laying out a run's folder and checking what it wrote.
AROUND_A_RUN = 0.012
# A point of a race runs alone once, and then in two pairs of turns on average.
RUNS_A_POINT = 5
# The baseline runs beside the points of each round.
RUNS_A_ROUND = 3
# A run that counts for a profile takes about this many plain ones.
RUNS_TO_TRAIN = 3
# The run-off, the turns that may show a likely gain, and the levers' shares.
RUNS_TO_CHOOSE = 120
# The baseline's first runs, which show what of its output is steady, and its signs.
RUNS_TO_BEGIN = 10
# The shortest confirmation that can give an answer, and the shortest that is planned for.
FEWEST_RUNS_TO_END, USUAL_RUNS_TO_END = 20, 50
# Until one is known, a build with LTO or counters is taken for this many of the baseline.
SLOWER_WITH_LEVERS = 1.4
# Of the budget: the most that a build may take which only adds a line to the answer.
MOST_FOR_A_REMARK = 0.08
# A gain of five standard errors is confirmed even where the search has flattered it by half.
ERRORS_IN_A_GAIN = 5
# The fewest confirming passes that are planned for, and the most: more would starve the search.
FEWEST_PASSES, MOST_PASSES = 40, 400
# Of the whole budget, so that most of it goes to finding a gain and not to proving one.
MOST_TO_END = 0.35
# A winner for speed has a few searched flags, which are left out in turn and compared.
BUILDS_TO_REDUCE, RUNS_TO_REDUCE = 3, 30
# A winner for size has about a dozen, and takes this many builds side by side.
BUILDS_TO_REDUCE_A_SIZE = 25


@dataclass(frozen=True)
class Prices:
    """In seconds."""

    build: float
    # Of one point on all its datasets.
    run: float
    # How many builds fit on the cores at once, which is fewer where each uses several.
    jobs: int
    # That the confirmation should get. A size needs none.
    passes: float
    # A finalist's tests with their build, and the build that shows what `cpu: native` would add.
    tests: float = 0
    native: float = 0
    # Of `setup`, for each new toolchain.
    setup: float = 0
    # Those that an earlier, unclear confirmation would have needed.
    passes_to_settle: int = 0

    def of_round(self, points: int, trains: bool) -> float:
        builds = math.ceil(points / self.jobs) * (2 if trains else 1)
        runs = points * (RUNS_A_POINT + RUNS_TO_TRAIN * trains) + RUNS_A_ROUND
        return builds * self.build + runs * self.run

    def of_ending(self, budget: float) -> float:
        wanted = self._to_confirm(self.passes)
        if wanted > MOST_TO_END * budget:
            # Whole runs cannot show so small a gain in time, which is better spent on a larger one.
            wanted = min(self._to_confirm(FEWEST_PASSES), MOST_TO_END * budget)
        least = max(USUAL_RUNS_TO_END * self.run, self._to_confirm(self.passes_to_settle))
        return self.tests + self.native + max(least, wanted)

    def _to_confirm(self, passes: float) -> float:
        """A pass runs the baseline and the finalist."""
        return (RUNS_TO_CHOOSE + 2 * passes) * self.run if passes else 0

    @property
    def of_remark(self) -> float:
        """It compares two builds of its own."""
        return math.ceil(2 / self.jobs) * self.build

    @property
    def of_reduction(self) -> float:
        builds = BUILDS_TO_REDUCE if self.passes else BUILDS_TO_REDUCE_A_SIZE / self.jobs
        return builds * self.build + RUNS_TO_REDUCE * self.run

    def points_in(self, seconds: float, trains: bool, most: int) -> int:
        return max(n for n in range(most + 1) if not n or self.of_round(n, trains) <= seconds)


def prices_of(workspace: Workspace, study: FlagsStudy, history: list[Row]) -> Prices:
    """The latest builds tell most of the next: the levers make a build slower than the baseline."""
    jobs, programs = workspace.jobs, len(workspace.members) or 1
    built = [row for row in history if "compile_time" in row.build.metrics]
    latest = [row for row in built if row.role != "baseline"][-2 * jobs * programs :] or built
    build = programs * statistics.fmean(_seconds_of(row.build) for row in latest)
    build *= SLOWER_WITH_LEVERS if latest[-1].role == "baseline" else 1
    jobs = max(1, round(jobs / statistics.fmean(row.build.cores for row in latest)))
    seconds, around = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for row in (baseline := rows.baseline_of(history)):
        seconds[row.dataset] += (each.seconds for each in row.samples)
        around[row.dataset] += (float(each.state.get("around", 0)) for each in row.samples)
    run = sum(map(statistics.fmean, seconds.values()))
    run += sum(max(AROUND_A_RUN, statistics.median(each)) for each in around.values())
    passes, tests = _passes(study, history, seconds), workspace.test(baseline[0]).seconds
    # They come with a build, which was the baseline's and will be a finalist's.
    tests = tests and max(tests - baseline[0].build.metrics.get("compile_time", 0), 0) + build
    found = Prices(build, run, jobs, passes, tests, setup=baseline[0].build.setup_seconds)
    is_cheap = found.of_remark <= MOST_FOR_A_REMARK * workspace.plan.budget
    is_wanted = passes and study.cpu == AS_BUILT and is_cheap
    return replace(found, native=found.of_remark) if is_wanted else found


def _seconds_of(build: Build) -> float:
    return build.metrics["compile_time"] + build.extra_seconds


def _passes(study: FlagsStudy, history: list[Row], seconds: dict[str, list[float]]) -> float:
    """A small gain on a noisy machine takes many."""
    if not is_noisy(study.objectives):
        return 0
    ranked = standings.ranking(history, study.objectives, standings.took_turns(history))
    gain = -math.log(ranked[0][0])
    logs = [[*map(math.log, each)] for each in seconds.values() if len(each) > 1 and min(each)]
    if gain <= 0 or not logs:
        return FEWEST_PASSES
    variance = 2 * statistics.fmean(map(statistics.variance, logs)) / len(logs)
    return min(max(variance / (gain / ERRORS_IN_A_GAIN) ** 2, FEWEST_PASSES), MOST_PASSES)
