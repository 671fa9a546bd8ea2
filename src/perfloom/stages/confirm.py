"""Ends a flags study: picks finalists, reduces them, and measures them on fresh samples."""

from collections.abc import Sequence

from perfloom.analysis.summary import summarise
from perfloom.builds.recipes import recipe_of
from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy
from perfloom.search.reduce import without
from perfloom.stages import precision, reduction, rows, turns
from perfloom.stages.bench import Prepared
from perfloom.stages.measure import trials_for
from perfloom.stages.rows import Proposal, Round, Row, flag_set
from perfloom.stages.study_data import study_data
from perfloom.stages.trials import Trials, build_points

# A search's few samples a point rank its best points poorly, so these meet again.
RUNOFF_POINTS = 8
RUNOFF_PASSES = 10
EFFECT_PASSES = 12
# A timeout is not reduced, as each step would wait for it again.
REDUCED_FAILURES = ("build_failed", "crashed", "wrong_output")


def confirm(plan: Plan, prepared: str, earlier: Sequence[str], output: str, jobs: int) -> None:
    study, setup = plan.study, rows.read(prepared, Prepared)
    assert isinstance(study, FlagsStudy)
    rounds = [rows.read(path, Round) for path in earlier]
    result = Round()
    if not any(each.skipped for each in rounds):
        with trials_for(plan, setup, jobs, result) as trials:
            baseline = flag_set(study.baseline, "baseline")
            trials.establish(baseline)
            searched = rows.rows_of(rounds)
            reducing = study.reduce and plan.rounds > 0
            result.rows = confirm_finalists(trials, study, searched, reducing)
            if reducing:
                result.rows += _failures(trials, study, searched)
                best = summarise(study_data(plan, setup, [*rounds, result])).best
                if best["verdict"] == "better":
                    result.rows += _effects(trials, study, flag_set(best["flags"], "reduced"))
            result.details["extra_builds"] = len(
                trials.bench.builder.used - _keys(trials, searched)
            )
    for row in result.rows:
        row.round = plan.rounds + 1
    rows.write(output, result)


def _keys(trials: Trials, searched: list[Row]) -> set[str]:
    return {
        trials.bench.builder.key(recipe_of(trials.bench.plan, row.parameters)) for row in searched
    }


def confirm_finalists(
    trials: Trials, study: FlagsStudy, searched: list[Row], reducing: bool
) -> list[Row]:
    baseline = flag_set(study.baseline, "baseline")
    leaders = _leaders(trials, searched)
    added: list[Row] = []
    runners = [row for _, row in leaders[: max(RUNOFF_POINTS, study.finalists)]]
    history = rows.by_point(searched)
    trials.takes_turns = bool(runners) and all(turns.in_use(history[row.point]) for row in runners)
    if trials.is_noisy and len(leaders) > study.finalists:
        added = turns.compare(trials, baseline, runners, "run-off", RUNOFF_PASSES)
        points = {row.point for row in added}
        # The search's few turns would otherwise outrank a run-off of whole runs.
        earlier = [] if turns.in_use(searched) and not turns.in_use(added) else searched
        leaders = _leaders(trials, [row for row in (*earlier, *added) if row.point in points])
    finalists: dict[str, Proposal] = {}
    for cost, row in leaders[: study.finalists]:
        finalist: Proposal = row
        if reducing and cost < 1:
            flags = reduction.shrink_finalist(trials, study, row, cost)
            finalist = flag_set(" ".join(flags), "reduced")
        # Two may have shrunk to one binary, or to the baseline's.
        finalists.setdefault(build_points(trials.bench, [finalist])[0].binary, finalist)
    finalists.pop(build_points(trials.bench, [baseline])[0].binary, None)
    rivals = [baseline, *finalists.values()]
    if study.confirm or not finalists or rows.is_first_method(searched):
        passes = study.confirm or precision.FEWEST_PASSES
        return added + trials.run_afresh(rivals, "confirming", passes, "confirm")
    # The search's own samples flatter its leader more than the run-off's do.
    (cost, _), *_ = _leaders(trials, added or searched)
    return added + precision.until_precise(trials, rivals, cost)


def _leaders(trials: Trials, measured: list[Row]) -> list[tuple[float, Row]]:
    """The best points first: one for each binary, the shortest, and none with the baseline's."""
    shortest: dict[str, tuple[float, Row]] = {}
    for cost, row in rows.ranking(measured, trials.bench.plan.objectives):
        known_cost, known = shortest.setdefault(row.build.binary, (cost, row))
        if len(reduction.words_of(row)) < len(reduction.words_of(known)):
            shortest[row.build.binary] = (known_cost, row)
    shortest.pop(rows.baseline_of(measured)[0].build.binary, None)
    return list(shortest.values())


def _failures(trials: Trials, study: FlagsStudy, searched: list[Row]) -> list[Row]:
    """One small bug report for each kind of failure."""
    found: list[Row] = []
    for status in REDUCED_FAILURES:
        if failed := [row for row in searched if row.status == status]:
            shortest = min(failed, key=lambda row: len(reduction.words_of(row)))
            found += reduction.shrink_failure(trials, study, shortest)
    return found


def _effects(trials: Trials, study: FlagsStudy, winner: Proposal) -> list[Row]:
    flags, fixed = reduction.words_of(winner), reduction.fixed_words(study)
    parts = [
        flag_set(" ".join(without(flags, [flag])), "without", dropped=flag)
        for flag in dict.fromkeys(flags)
        if flag not in fixed
    ]
    return turns.compare(trials, winner, parts, "each flag's effect", EFFECT_PASSES, "effect")
