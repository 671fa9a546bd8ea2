"""Measures a round's points, and keeps the best so far where the user can read it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy, SweepStudy
from perfloom.errors import MissingTool, UserError
from perfloom.files import write_json
from perfloom.measure.runs import lacks_command
from perfloom.stages import rows, turns
from perfloom.stages.bench import Bench, Prepared
from perfloom.stages.instruments import instruments_for
from perfloom.stages.rows import Round, Row, flag_set
from perfloom.stages.trials import Trials


@contextmanager
def trials_for(plan: Plan, prepared: Prepared, jobs: int, result: Round) -> Iterator[Trials]:
    """Connects to the target, and records its machines and the instruments' notes in `result`."""
    with Bench(plan, prepared, jobs) as bench:
        result.machines = [board.facts for board in bench.boards]
        yield Trials(bench, instruments_for(bench, result))


def measure_round(
    plan: Plan, prepared: str, proposed: str, earlier: Sequence[str], output: str, jobs: int
) -> None:
    batch = rows.read(proposed, Round)
    result = Round(skipped=batch.skipped, warnings=batch.warnings)
    if batch.proposals:
        history = rows.rows_of(rows.read(path, Round) for path in earlier)
        try:
            with trials_for(plan, rows.read(prepared, Prepared), jobs, result) as trials:
                result.rows = _measure(trials, batch, history)
                if isinstance(plan.study, FlagsStudy) and batch.proposals[0].round:
                    _take_turns(trials, history, result)
        except MissingTool as error:
            if not plan.study.optional:
                raise
            result = Round(skipped=str(error))
    rows.write(output, result)


def _measure(trials: Trials, batch: Round, history: list[Row]) -> list[Row]:
    plan, study = trials.bench.plan, trials.bench.plan.study
    proposals, number = batch.proposals, batch.proposals[0].round
    is_sweep = isinstance(study, SweepStudy)
    schedule = trials.schedule(f"measuring round {number}", study.samples or (5 if is_sweep else 3))
    if not study.samples:
        schedule = replace(schedule, objectives=plan.objectives, fewest=3 if is_sweep else 2)
    baselines = []
    if isinstance(study, FlagsStudy):
        baseline = flag_set(study.baseline, "baseline", number)
        baselines = trials.establish(baseline)
        proposals = [baseline, *(each for each in proposals if each.role != "baseline")]
    else:
        trials.recall(history)
    measured = trials.run(proposals, schedule, baselines, _progress_writer(plan, number, history))
    if all(lacks_command(row.reason) for row in (*history, *measured)):
        raise UserError(f"no point runs: {measured[0].reason}")
    return measured


def _take_turns(trials: Trials, history: list[Row], result: Round) -> None:
    searched = [*history, *result.rows]
    obstacle = "" if turns.in_use(history) else turns.obstacle(trials, searched)
    result.details["turns"] = f"not taken, as {obstacle}" if obstacle else "taken"
    if not obstacle:
        result.rows += turns.rank(trials, searched)
        _progress_writer(trials.bench.plan, result.rows[0].round, history)(result.rows)


def _progress_writer(plan: Plan, number: int, history: list[Row]) -> Callable[[list[Row]], None]:
    def write(current: list[Row]) -> None:
        if not plan.objectives:
            return
        objective, per = plan.objectives[0], getattr(plan.study, "per", [])
        best: dict[str, dict[str, object]] = {}
        for cost, row in rows.ranking([*history, *current], plan.objectives):
            if isinstance(plan.study, FlagsStudy):
                score = {"apparent_gain": 1 / cost}
            else:
                score = {objective.metric: -cost if objective.maximize else cost}
            problem = str([row.parameters[name] for name in per])
            best.setdefault(problem, {"point": row.point, **row.parameters, **score})
        note = "Unconfirmed: the best of many noisy samples looks better than it is."
        progress = {"round": number, "note": note, "best": list(best.values())}
        write_json(Path(plan.results) / "studies" / plan.name / "progress.json", progress)

    return write
