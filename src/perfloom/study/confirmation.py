"""Ends a flags study: picks finalists, reduces them, and measures them on fresh samples."""

from perfloom.config.studies import FlagsStudy
from perfloom.search.reduce import without
from perfloom.study import precision, reduction, rows, standings, turn_taking
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.trials import Trials

# A search's few samples a point rank its best points poorly, so these meet again.
RUNOFF_POINTS = 8
RUNOFF_PASSES = 10
EFFECT_PASSES = 12
# A timeout is not reduced, as each step would wait for it again.
REDUCED_FAILURES = ("build_failed", "crashed", "wrong_output")

Leaders = list[tuple[float, Row]]


def confirm_finalists(trials: Trials, study: FlagsStudy, searched: list[Row]) -> list[Row]:
    baseline = flag_set(study.baseline, "baseline")
    in_turns = standings.took_turns(searched)
    leaders, added = _run_off(trials, study, searched)
    finalists: dict[str, Proposal] = {}
    for cost, row in leaders[: study.finalists]:
        forms: list[Proposal] = [row]
        if study.reduce and study.search.rounds and cost < 1:
            forms = reduction.shrink_finalist(trials, study, row, cost, in_turns)
        for form, build in zip(forms, trials.bench.build(forms), strict=True):
            # Two may have shrunk to one binary, or to the baseline's.
            finalists.setdefault(build.binary, form)
    finalists.pop(trials.bench.build([baseline])[0].binary, None)
    rivals = [baseline, *finalists.values()]
    if study.confirm or not finalists:
        passes = study.confirm or precision.FEWEST_PASSES
        return added + trials.run_afresh(rivals, "confirming", passes, "confirm")
    # The search's own samples flatter its leader more than the run-off's do.
    (cost, _), *_ = _leaders(trials, added, standings.took_turns(added)) or leaders
    return added + precision.until_precise(trials, rivals, cost)


def _run_off(trials: Trials, study: FlagsStudy, searched: list[Row]) -> tuple[Leaders, list[Row]]:
    """The best points in their final order, and the rows that it took to find that order."""
    in_turns, most = standings.took_turns(searched), max(RUNOFF_POINTS, study.finalists)
    leaders = _leaders(trials, searched, in_turns)
    ranked = {row.build.binary for _, row in leaders}
    # A point that could take no turns enters by its whole runs, and then all meet on whole runs.
    others = [each for each in _leaders(trials, searched, False)[:most] if in_turns]
    runners = leaders[:most] + [each for each in others if each[1].build.binary not in ranked]
    if not trials.is_noisy or len(runners) <= study.finalists:
        return runners, []
    baseline, points = flag_set(study.baseline, "baseline"), [row for _, row in runners]
    added = turn_taking.compare(trials, baseline, points, "run-off", RUNOFF_PASSES, in_turns)
    met = {row.point for row in added}
    both = [row for row in (*searched, *added) if row.point in met]
    return _leaders(trials, both, standings.took_turns(added)), added


def _leaders(trials: Trials, measured: list[Row], in_turns: bool) -> Leaders:
    """The best points first: one for each binary, the shortest, and none with the baseline's."""
    shortest: dict[str, tuple[float, Row]] = {}
    for cost, row in standings.ranking(measured, trials.bench.plan.objectives, in_turns):
        known_cost, known = shortest.setdefault(row.build.binary, (cost, row))
        if len(reduction.words_of(row)) < len(reduction.words_of(known)):
            shortest[row.build.binary] = (known_cost, row)
    own = {row.build.binary for row in rows.baseline_of(measured)}
    return [leader for binary, leader in shortest.items() if binary not in own]


def failures(trials: Trials, study: FlagsStudy, searched: list[Row]) -> list[Row]:
    """One small bug report for each kind of failure."""
    found: list[Row] = []
    for status in REDUCED_FAILURES:
        if failed := [row for row in searched if row.status == status]:
            shortest = min(failed, key=lambda row: len(reduction.words_of(row)))
            found += reduction.shrink_failure(trials, study, shortest)
    return found


def effects(trials: Trials, study: FlagsStudy, winner: Proposal, in_turns: bool) -> list[Row]:
    flags, fixed = reduction.words_of(winner), reduction.fixed_words(study)
    parts = [
        flag_set(" ".join(without(flags, [flag])), "without", dropped=flag)
        for flag in dict.fromkeys(flags)
        if flag not in fixed
    ]
    what = "each flag's effect"
    return turn_taking.compare(trials, winner, parts, what, EFFECT_PASSES, in_turns, "effect")
