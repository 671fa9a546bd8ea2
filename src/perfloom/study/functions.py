"""Which functions a change in time comes from."""

import math
import statistics
from collections import Counter
from dataclasses import replace

from perfloom.core.events import Event, emit
from perfloom.core.records import INSTRUCTIONS, TURN_METRICS, Notes, digest
from perfloom.measure import profiles
from perfloom.measure.samples import Instrument
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials

# perf's runs of each build go on until a function's change is this many standard errors.
FEWEST_RUNS, MOST_RUNS, SURE = 4, 16, 4
# Of the functions that are named.
LEAST_ERRORS, LEAST_SHARE, MOST_NAMED = 3, 0.05, 5
# Counts of instructions say nothing of a change that is mostly in what each one costs.
LEAST_EXPLAINED = 0.2
# Of its time. A profile shows nothing of a wait.
LEAST_BUSY = 0.2
_NO_TOOL = (
    "No functions are named. That takes `perf`, with the right to sample "
    "(kernel.perf_event_paranoid=2), or Valgrind, and a command that starts `$PROGRAM`."
)

Profile = dict[str, float]


def changed(trials: Trials, before: Proposal, runs: list[Row], ratio: float) -> dict[str, float]:
    """Each function's share of the change, the largest first.

    `runs` are of the later build, and `ratio` is the one that was measured.
    """
    after, timed = runs[0], [s.metrics for row in runs for s in row.samples if "time" in s.metrics]
    metric, machine = trials.workspace.plan.objectives[0].metric, trials.sampler.machines[0]
    if metric not in (*TURN_METRICS, INSTRUCTIONS):
        return {}
    if metric == "time" and all(each["cpu_time"] < LEAST_BUSY * each["time"] for each in timed):
        trials.notes.warnings.append("No functions are named, as the program mostly waits.")
        return {}
    tool = (profiles.by_instructions if metric == INSTRUCTIONS else profiles.profiler)(machine)
    if not tool:
        trials.notes.warnings.append(_NO_TOOL)
        return {}
    emit(Event("began", "looking at the functions"))
    pairs, found = list[list[Profile]](), dict[str, tuple[float, float]]()
    while len(pairs) < (1 if tool.exact else MOST_RUNS):
        pairs.append([_profile(trials, each, tool, len(pairs)) for each in (before, after)])
        if not all(pairs[-1]):
            return {}
        if tool.exact or len(pairs) >= FEWEST_RUNS:
            found = (_by_counts if tool.exact else _by_samples)(pairs, ratio)
            if _is_settled(found):
                break
    trials.notes.details["profiler"] = tool.name
    sure = {
        n: s for n, (s, error) in found.items() if abs(s) > max(LEAST_SHARE, LEAST_ERRORS * error)
    }
    largest = sorted(sure, key=lambda name: -abs(sure[name]))[:MOST_NAMED]
    return {name: round(sure[name], 3) for name in sorted(largest, key=lambda name: -sure[name])}


def instructions(trials: Trials, point: Proposal) -> float:
    """Of its runs, or 0 if they cannot be counted."""
    plan, tool = trials.workspace.plan, profiles.by_instructions(trials.sampler.machines[0])
    if not tool or plan.target.emulator or not plan.program.starts_by_variable:
        return 0
    return sum(_profile(replace(trials, notes=Notes()), point, tool, 0).values())


def _profile(trials: Trials, point: Proposal, tool: Instrument, number: int) -> Profile:
    """Over all the inputs. It is empty if a run fails."""
    total, (build,) = Counter[str](), trials.workspace.build([point])
    for (subject,) in replace(trials, instruments=lambda _: [tool]).subjects(point, build).values():
        sample = trials.sampler.obtain(subject, digest("functions", number), 0, "functions")
        if sample.status != "ok":
            trials.notes.warnings.append(
                f"No functions are named: under {tool.name}, {sample.reason}"
            )
            return {}
        total.update(sample.metrics)
    return dict(total)


def _by_counts(pairs: list[list[Profile]], ratio: float) -> dict[str, tuple[float, float]]:
    ((before, after),) = pairs
    change = sum(after.values()) - sum(before.values())
    if change / sum(before.values()) / (ratio - 1) < LEAST_EXPLAINED:
        return {}
    return {
        name: ((after.get(name, 0) - before.get(name, 0)) / change, 0) for name in before | after
    }


def _by_samples(pairs: list[list[Profile]], ratio: float) -> dict[str, tuple[float, float]]:
    """With its standard error. A function's part of a run is steadier than the run's length."""
    found, totals = {}, [[sum(each.values()) for each in pair] for pair in pairs]
    for name in {name for pair in pairs for each in pair for name in each}:
        shares = [
            (ratio * new.get(name, 0) / of_new - old.get(name, 0) / of_old) / (ratio - 1)
            for (old, new), (of_old, of_new) in zip(pairs, totals, strict=True)
        ]
        # A few runs may agree by chance, and then the noise of counting is the better guess.
        samples = sum(each.get(name, 0) for pair in pairs for each in pair)
        counting = math.sqrt(samples) / sum(own for own, _ in totals) / abs(ratio - 1)
        error = statistics.stdev(shares) / math.sqrt(len(shares))
        found[name] = statistics.fmean(shares), max(error, counting / 2)
    return found


def _is_settled(found: dict[str, tuple[float, float]]) -> bool:
    share, error = max(found.values(), default=(0, 0))
    return share > SURE * error
