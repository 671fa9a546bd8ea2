"""When a study lets its points take turns on a core, and the rows that come of it."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from perfloom.core.records import BUILD_METRICS, TURN_METRICS, Phase
from perfloom.measure import turns
from perfloom.measure.samples import Instrument
from perfloom.study import rows
from perfloom.study.rows import Proposal, Row
from perfloom.study.standings import took_turns
from perfloom.study.trials import Race, Trials, no_race

# Whole runs of the baseline that lie within this factor need no help.
STEADY = 1.02
# CPU time stands for time only where the two are this close.
ONE_BUSY_CORE = (0.9, 1.1)
# Seconds. A shorter run has too few turns.
SHORTEST_RUN = 0.04
SHARE_OF_MEMORY = 1 / 8


def obstacle(trials: Trials, searched: Sequence[Row]) -> str:
    """Why the study should not take turns, or nothing if it should."""
    baseline = rows.baseline_of(searched)
    if why := obstacle_for_all(trials, baseline):
        return why
    times = rows.values(baseline, "cpu_time" if trials.workspace.plan.program.serve else "time")
    if all(max(each.values()) <= STEADY * min(each.values()) for each in times.values()):
        return "whole runs are steady enough"
    return _clash(trials, baseline[0])


def obstacle_for_all(trials: Trials, measured: Sequence[Row], least_busy: float = 1) -> str:
    """Why turns would mislead about any of these points that work, or nothing."""
    plan, working = trials.workspace.plan, [row for row in measured if row.status == "ok"]
    timed = {objective.metric for objective in plan.objectives} - set(BUILD_METRICS)
    printed = {name for each in (plan.program, *plan.fleet.values()) for name in each.metrics}
    if not timed or timed - TURN_METRICS or TURN_METRICS & printed:
        return "they stand only for `time` and `cpu_time`, as perfloom takes them"
    if plan.program.serve and timed != {"cpu_time"}:
        return "they stand only for a server's `cpu_time`"
    if plan.tuned:
        return "the points run in different ways"
    if plan.needs_gpu or list(trials.instruments(working[0].parameters)) != [Instrument()]:
        return "the program runs with a GPU, a launcher or a meter"
    reasons = (_unfit_runs(trials, own, least_busy) for own in rows.by_point(working).values())
    return next(filter(None, reasons), "")


def _keeps_one_core_busy(own: Sequence[Row], least: float = 1) -> bool:
    cpu = rows.values(own, "cpu_time")
    # The largest, as other programs on the machine can only lower it.
    busy = (
        max(cpu[dataset][block] / time for block, time in blocks.items())
        for dataset, blocks in rows.values(own, "time").items()
    )
    # A server waits for its client, and only its CPU time is compared.
    is_server = any("server" in sample.state for row in own for sample in row.samples)
    least = 0 if is_server else min(least, ONE_BUSY_CORE[0])
    return all(least <= each <= ONE_BUSY_CORE[1] for each in busy)


def fit_for_turns(measured: list[Row]) -> set[str]:
    return {point for point, own in rows.by_point(measured).items() if _keeps_one_core_busy(own)}


def _unfit_runs(trials: Trials, own: list[Row], least_busy: float) -> str:
    times, memory = (rows.values(own, name) for name in ("time", "max_rss"))
    if not _keeps_one_core_busy(own, least_busy):
        return "the program waits, or uses several cores"
    if any(statistics.median(blocks.values()) < SHORTEST_RUN for blocks in times.values()):
        return f"a run takes under {SHORTEST_RUN * 1000:g} ms"
    most = max(max(blocks.values()) for blocks in memory.values())
    if most > SHARE_OF_MEMORY * turns.memory(trials.sampler.machines[0]):
        return "the program takes over an eighth of the machine's memory"
    return ""


def _clash(trials: Trials, baseline: Proposal) -> str:
    """A program may need a port, a lock or a file for itself."""
    for row in _take(trials, baseline, [baseline], "trying two at once", 1):
        if row.status != "ok":
            return f"two copies of the baseline do not run at once: {row.reason}"
    return ""


def rank(
    trials: Trials, searched: Sequence[Row], pairs: int = 2, race: Race = no_race
) -> list[Row]:
    """Rows that set the working points against the baseline, for those that have none yet."""
    baseline = rows.baseline_of(searched)[0]
    lacking = [
        own[0]
        for own in rows.by_point(searched).values()
        if all(row.status == "ok" for row in own)
        and own[0].build.binary != baseline.build.binary
        and not took_turns(own)
        # A flag such as -fopenmp gains nothing on one core.
        and _keeps_one_core_busy(own)
    ]
    taken = rows.by_point(_take(trials, baseline, lacking, "ranking", pairs, race=race))
    # Only a whole run can show that a point fails.
    return [row for own in taken.values() if all(r.status == "ok" for r in own) for row in own]


def compare(
    trials: Trials,
    reference: Proposal,
    proposals: Sequence[Proposal],
    what: str,
    passes: int,
    in_turns: bool,
    phase: Phase = "search",
    race: Race = no_race,
) -> list[Row]:
    """Fresh rows of the points and their reference: in turns if it can, or else of whole runs."""
    if not proposals:
        return []
    if in_turns:
        # Only a whole run checks the output against the baseline's, and shows waiting or threads.
        alone = trials.run_afresh(
            [reference, *proposals], f"{what}, alone", 1, phase, warm_up=False
        )
        if _all_ran(alone) and not all(map(_keeps_one_core_busy, rows.by_point(alone).values())):
            # Another program may have taken the core for a moment.
            alone = trials.run_afresh(
                [reference, *proposals], f"{what}, alone", 3, phase, fit_for_turns, False
            )
        why = "a point failed, waited or used several cores"
        if _all_ran(alone) and all(map(_keeps_one_core_busy, rows.by_point(alone).values())):
            # A pair is two runs, so this costs about what the passes would.
            taken = _take(trials, reference, proposals, what, passes // 2, phase, race)
            if _all_ran(taken):
                return [*alone, *taken]
            why = "a point failed in turns"
        trials.notes.details.setdefault("without_turns", {})[what] = why
    return trials.run_afresh([reference, *proposals], what, passes, phase, race)


def _all_ran(taken: Sequence[Row]) -> bool:
    return all(row.status in ("ok", "build_failed") for row in taken)


def _take(
    trials: Trials,
    reference: Proposal,
    proposals: Sequence[Proposal],
    what: str,
    pairs: int,
    phase: Phase = "search",
    race: Race = no_race,
) -> list[Row]:
    schedule = replace(trials.schedule(f"{what}, in turns", pairs), series=what)
    return trials.run_in_turns(reference, proposals, schedule, phase, race)
