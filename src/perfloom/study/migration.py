"""Takes over a study from perfloom 0.1.0, which kept its samples but not its decisions."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from perfloom.commands import thread_settings
from perfloom.config.model import Plan
from perfloom.records import StudyInfo
from perfloom.search.flags.words import LEVEL, settings
from perfloom.study.bench import Prepared
from perfloom.study.decisions import question
from perfloom.study.loop import Study
from perfloom.study.rows import Round


def adopt(study: Study) -> None:
    """Must come before the study's other steps, whose outputs replace the files that it reads."""
    if not (study.kind.is_final and (study.bench.store.root / "samples").exists()):
        return
    with suppress(FileNotFoundError, ValidationError):
        if _is_finished(study) and _builds_alike(study):
            study.decisions.keep(study.plan.folder)
    for path in Path(study.plan.results, "work", study.plan.name).glob("proposed-*.json"):
        with suppress(ValidationError):
            batch = Round.model_validate_json(path.read_bytes())
            # The file does not say which config it is from. Points that suit this one lead it to
            # their stored samples.
            suits = 0 < len(batch.proposals) == study.plan.round_size and batch.proposals[0].round
            points = (each.parameters for each in batch.proposals)
            if suits and all(study.kind.could_propose(study.bench, point) for point in points):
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
        prepared.source = study.bench.prepared.source
    # That release let another exit status pass, and kept exported thread counts from the program.
    was_wrong = study.plan.compares_status or thread_settings()
    if was_wrong or question(plan, prepared) != question(study.plan, study.bench.prepared):
        return False
    machines = StudyInfo.model_validate_json((folder / "study.json").read_bytes()).machines
    if study.bench.prepared.boards_are_off:
        return plan.teachers == study.plan.teachers
    with study.bench.connect() as sampler:
        now = [(board.facts["cpu"], board.facts["cores"]) for board in sampler.boards]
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
    if [f"b{each.binary[:11]}" for each in study.bench.build(proposals)] != [
        row["binary"] for row in tried
    ]:
        return False
    if winner:
        # With what an export needs.
        study.bench.write_winner(proposals[0])
    return True
