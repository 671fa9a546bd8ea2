"""Takes over a study from perfloom 0.1.0, which had no guard, and at first kept no decisions."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import StudyInfo
from perfloom.search.flags.words import LEVEL, settings
from perfloom.study.decisions import question
from perfloom.study.loop import Study
from perfloom.study.rows import Round
from perfloom.study.workspace import Prepared
from perfloom.system.commands import thread_settings
from perfloom.tune.guard import Guard


def adopt(study: Study) -> None:
    """Must come before the study's other steps, whose outputs replace the files that it reads."""
    if not (study.kind.is_final and (study.workspace.store.root / "samples").exists()):
        return
    decisions, folder = study.decisions, study.plan.folder
    if decisions.is_finished:
        return
    with suppress(FileNotFoundError, ValidationError):
        is_there = decisions.restore(folder, decisions.unguarded)
        if (is_there or (_is_finished(study) and _builds_alike(study))) and _may_stay(study):
            decisions.keep(folder)
    for path in Path(study.plan.results, "work", study.plan.name).glob("proposed-*.json"):
        with suppress(ValidationError):
            batch = Round.model_validate_json(path.read_bytes())
            # The file does not say which config it is from. Points that suit this one lead it to
            # their stored samples.
            suits = 0 < len(batch.proposals) == study.plan.round_size and batch.proposals[0].round
            points = (each.parameters for each in batch.proposals)
            if suits and all(study.kind.could_propose(study.workspace, point) for point in points):
                study.decisions.once(["proposed", batch.proposals[0].round], batch.model_copy)
                path.unlink()


def _is_finished(study: Study) -> bool:
    """Whether its folder holds that release's answer to the same question, on the same machine."""
    folder = study.plan.folder
    prepared = Prepared.model_validate_json((folder / "raw/prepared.json").read_bytes())
    if prepared.surroundings or not (folder / "best.json").exists():
        return False
    plan = Plan.model_validate_json((folder / "raw/plan.json").read_bytes())
    if plan.program.build:
        # What counts as source has changed since, so the builds decide.
        prepared.source = study.workspace.prepared.source
    # That release let another exit status pass, and kept exported thread counts from the program.
    was_wrong = study.plan.compares_status or thread_settings()
    if was_wrong or question(plan, prepared) != question(study.plan, study.workspace.prepared):
        return False
    machines = StudyInfo.model_validate_json((folder / "study.json").read_bytes()).machines
    if study.workspace.prepared.boards_are_off:
        return plan.teachers == study.plan.teachers
    with study.workspace.connect() as sampler:
        now = [(machine.facts["cpu"], machine.facts["cores"]) for machine in sampler.machines]
    return plan.teachers == study.plan.teachers and all(
        (machine["cpu"], machine["cores"]) in now for machine in machines
    )


def _builds_alike(study: Study) -> bool:
    """That release's flags could lose to a project's own, and it left built libraries behind.

    An answer from such builds is wrong. One build at each -O level shows it.
    """
    from perfloom.analysis.phrases import records
    from perfloom.analysis.summary import read_summary

    summary = read_summary(study.plan.folder)
    built = records(summary.points.dropna(subset="binary"))
    winner = [row for row in built if row["point"] == summary.answer.point][:1]
    levels = {settings(str(row.get("flags")))[LEVEL]: row for row in reversed(built)}
    tried = [*winner, *levels.values()]
    proposals = [study.kind.proposal_of(row) for row in tried]
    built_now = [f"b{each.binary[:11]}" for each in study.workspace.build(proposals)]
    return built_now == [row["binary"] for row in tried]


def _may_stay(study: Study) -> bool:
    """Whether the guard would have let its winner through. That then gets what an export needs."""
    from perfloom.analysis.phrases import records
    from perfloom.analysis.summary import read_summary

    summary, keys, baseline = read_summary(study.plan.folder), study.plan.study, study.kind.baseline
    if not (baseline and isinstance(keys, FlagsStudy)):
        return True
    answer, guard = summary.answer, Guard(study.workspace, keys)
    row = next(row for row in records(summary.points) if row["point"] == answer.point)
    winner = study.kind.proposal_of(row)
    if winner.point != baseline.point:
        floor = 1 / (1 + guard.max_loss / 100)
        loses = any((each.gain_high or 1) < floor for each in answer.datasets + answer.hold_out)
        is_same_code = f"b{study.workspace.build([winner])[0].binary[:11]}" == row["binary"]
        was_flattered = study.plan.checked != keys.hold_out
        if loses or was_flattered or not is_same_code or guard.of_build(winner):
            return False
        with study.trials(Round()) as trials:
            # As the first pass of a round, which the store has unless there is more to compare.
            schedule = replace(trials.schedule("checking the winner", 1), warm_up=False)
            taken = trials.run([baseline, winner], schedule, trials.establish(baseline))
        if any(row.status != "ok" for row in taken) or guard.of_runs(winner, taken):
            return False
    study.workspace.write_winner(winner)
    return True
