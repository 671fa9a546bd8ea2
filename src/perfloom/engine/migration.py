"""Takes over a study of perfloom 0.1.0, when it is next run. `store/migration.py` comes first.

That release had no guard and no `cpu`. Its first version kept no decisions, so a study's folder
and work files were the only home of its answer and its rounds.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import StudyInfo, digest
from perfloom.engine.kinds import study_of
from perfloom.measure.machines import Seen, seen_as
from perfloom.search.flags.words import LEVEL, settings
from perfloom.store import paths
from perfloom.store.migration import adopted
from perfloom.store.owned import STUDY, Owned
from perfloom.study.decisions import question
from perfloom.study.loop import Study
from perfloom.study.rows import Round
from perfloom.study.workspace import Prepared
from perfloom.system.commands import thread_settings
from perfloom.tune.guard import Guard


def adopt(study: Study) -> None:
    """Must come before the study's other steps, whose outputs replace the files that it reads."""
    plan, own = study.plan, study.workspace
    # By its question, as the store may have an answer for each config that the study has had.
    mark = adopted(plan.paths) / study.decisions.ending
    if not mark.parent.exists() or mark.exists():
        return
    if study.kind.is_final and not study.decisions.is_finished:
        with own.store.staging() as copy, suppress(FileNotFoundError, ValidationError):
            _copy_only_answer(plan.folder, copy)
            _keep_answer(study_of(plan.but(draft=copy), own.prepared, own.jobs, type(own)))
        _keep_rounds(study)
    mark.touch()


def recorded(folder: Path) -> tuple[Plan, Prepared]:
    """What a study's folder says that it was run with."""
    plan = Plan.model_validate_json((folder / paths.PLAN).read_bytes())
    prepared = Prepared.model_validate_json((folder / paths.PREPARED).read_bytes())
    if not prepared.surroundings:
        # The first version had no wrapper.
        plan = plan.but(program=plan.program.model_copy(update={"wrapper": False}))
    return plan, prepared


def boards_of(plan: Plan) -> list[Seen]:
    """That release recorded them only in the study's folder."""
    try:
        facts = {machine["name"]: machine for machine in _info(plan.folder).machines}
        return [seen_as(host, plan.target, facts[host]) for host in dict.fromkeys(plan.target.ssh)]
    except (FileNotFoundError, ValidationError, KeyError):
        return []


def _info(folder: Path) -> StudyInfo:
    return StudyInfo.model_validate_json((folder / paths.INFO).read_bytes())


def _copy_only_answer(folder: Path, copy: Path) -> None:
    """Nothing may change in the study's folder. An answer that the store has is not copied."""
    with suppress(FileNotFoundError, ValueError):
        if json.loads((folder / paths.PREPARED).read_bytes()).get("surroundings"):
            return
    for name in Owned(folder, STUDY).names():
        if (path := folder / name).is_file() or path.is_symlink():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy / name, follow_symlinks=False)


def _keep_answer(study: Study) -> None:
    prepared, folder = study.workspace.prepared, study.plan.folder
    asked = question(study.plan, prepared)
    asked["study"].pop("cpu", None)
    key = digest(asked | {"surroundings": prepared.surroundings})
    is_stored = study.decisions.restore(folder, key)
    if (is_stored or (_is_finished(study) and _builds_alike(study))) and _may_stay(study):
        study.decisions.keep(folder)


def _keep_rounds(study: Study) -> None:
    files = study.plan.paths.output("build", study.plan.name, "*")
    for path in files.parent.glob(files.name):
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
    prepared = Prepared.model_validate_json((folder / paths.PREPARED).read_bytes())
    if prepared.surroundings or not (folder / paths.ANSWER).exists():
        return False
    plan = Plan.model_validate_json((folder / paths.PLAN).read_bytes())
    if plan.program.build:
        # What counts as source has changed since, so the builds decide.
        prepared.source = study.workspace.prepared.source
    # That release let another exit status pass, and kept exported thread counts from the program.
    was_wrong = study.plan.compares_status or thread_settings()
    if was_wrong or question(plan, prepared) != question(study.plan, study.workspace.prepared):
        return False
    machines = _info(folder).machines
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
