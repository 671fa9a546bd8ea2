"""Takes over a study from perfloom 0.1.0, which kept its samples but not its decisions."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from perfloom.config.model import Plan
from perfloom.records import StudyInfo
from perfloom.study.bench import Prepared
from perfloom.study.decisions import question
from perfloom.study.loop import Study
from perfloom.study.rows import Round


def adopt(study: Study) -> None:
    """Must come before the study's other steps, whose outputs replace the files that it reads."""
    if not (study.kind.is_final and (study.bench.store.root / "samples").exists()):
        return
    with suppress(FileNotFoundError, ValidationError):
        if _is_finished(study):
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
    if question(plan, prepared) != question(study.plan, study.bench.prepared):
        return False
    machines = StudyInfo.model_validate_json((folder / "study.json").read_bytes()).machines
    with study.bench.connect() as sampler:
        now = [(board.facts["cpu"], board.facts["cores"]) for board in sampler.boards]
    return plan.teachers == study.plan.teachers and all(
        (machine["cpu"], machine["cores"]) in now for machine in machines
    )
