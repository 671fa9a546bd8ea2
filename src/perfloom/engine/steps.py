"""All the steps of a config, and how each is done. Snakemake and `perfloom.run` both use this."""

import time
from collections.abc import Mapping
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import perfloom
from perfloom.config.imports import ImportStudy
from perfloom.config.model import Config, Plan
from perfloom.core.errors import MissingTool, about
from perfloom.core.events import Event, Reader, emit
from perfloom.core.records import digest
from perfloom.engine import migration
from perfloom.engine.boards_off import prepare_without_boards
from perfloom.engine.kinds import prepared_for, study_of
from perfloom.engine.readers import reading
from perfloom.engine.snakemake.memory import mark_done
from perfloom.store import paths, usage
from perfloom.store.entries import Store, tree_digest
from perfloom.store.owned import STUDY, Owned
from perfloom.study import loop
from perfloom.study.loop import Step
from perfloom.study.spreading import Jobs
from perfloom.study.workspace import Prepared
from perfloom.system import temporary
from perfloom.system.commands import busy_machine
from perfloom.system.files import file_digest, write_json, write_text


def steps(config: Config) -> dict[Step, list[Step]]:
    """Each step with those that it waits for. Studies come one after another, teachers first."""
    teachers = {
        name: [each for each in getattr(study, "learn_from", []) if each in config.studies]
        for name, study in config.studies.items()
    }
    needs: dict[Step, list[Step]] = {}
    last: dict[str, Step] = {}
    for name in TopologicalSorter(teachers).static_order():
        if name in config.plans:
            needs |= loop.steps(config.plans[name])
            needs[Step("prepare", name)] = [last[each] for each in teachers[name]]
        else:
            needs[Step("import_study", name)] = []
        last[name] = next(reversed(needs))
    studies = [last[name] for name in config.studies]
    models = {Step("train", name): [last[s] for s in m.study] for name, m in config.models.items()}
    return needs | models | {Step("aggregate"): studies, Step("write_report"): [*studies, *models]}


def subject(step: Step) -> str:
    """What an error of a step is about."""
    section = "models" if step.rule == "train" else "studies"
    return f"{section}.{step.name}" if step.name else str(paths.Paths(Path()).output(*step))


def perform(
    config: Config, raw: Mapping[str, Any], step: Step, jobs: int, reader: Reader | None = None
) -> None:
    """`raw` is the config as it was written, and `jobs` the most builds to run at once."""
    with about(subject(step)):
        if step.rule in ("prepare", "propose", "build", "measure", "confirm", "summarise"):
            plan, results = config.plans[step.name], config.paths
            # ssh's sockets are always in /tmp.
            parents = [Path("/tmp"), results.root, Store(results.store).staging_folder]
            temporary.remove_abandoned(*parents, Path(plan.target.workdir or "/tmp"))
            with (
                reading(results, step.name, step.rule == "prepare", reader),
                usage.recording(results.store, f"{step.rule}-{paths.label(*step[2:])}") as journal,
            ):
                _of_study(plan, step, jobs, journal)
        else:
            with busy_machine():
                _of_tables(config, raw, step)


def hurry(config: Config, step: Step) -> bool:
    """Ends the search of a study on a budget where it stands, if it has something to confirm."""
    if step.rule not in ("measure", "confirm") or (plan := config.plans[step.name]).is_hurried:
        return False
    prepared = _read_prepared(plan)
    if not (plan.budget and prepared and study_of(plan, prepared).has_searched):
        return False
    config.plans[step.name] = plan.but(is_hurried=True)
    return True


def _of_study(plan: Plan, step: Step, jobs: int, journal: usage.Journal) -> None:
    prepared = None if step.rule == "prepare" else _read_prepared(plan)
    prepared = prepared or _prepare(plan, jobs)
    study = study_of(plan, prepared, jobs)
    # A study that is skipped today may run again tomorrow, and keeps what it used before.
    if not prepared.skipped:
        journal.belongs_to(plan.name, study.decisions.search)
    if step.rule == "prepare":
        return
    if step.rule == "summarise":
        with Owned(plan.folder, STUDY).draft() as draft:
            study_of(plan.but(draft=draft), prepared, jobs).summarise()
        emit(Event("ended"))
        return
    if step.rule == "propose":
        jobs_next = Jobs() if study.decisions.is_finished else study.upcoming()
        # With the time, for the reason that `mark_done` has it.
        write_json(plan.paths.output(*step), jobs_next.model_dump() | {"done": time.time()})
        return
    if not study.decisions.is_finished:
        match step.rule:
            case "build" | "measure" if step.part is not None:
                study.do_part(step.rule, jobs_of(plan, step.round).round, step.part)
            case "build":
                study.build(step.round)
            case "measure" if plan.budget:
                study.measure()
            case "measure":
                study.measure(step.round, retry=not prepared.boards_are_off)
            case "confirm":
                study.confirm()
    mark_done(plan.paths.output(*step))


def jobs_of(plan: Plan, number: int) -> Jobs:
    """As the `propose` step of that number left them. The first job needs no proposal."""
    if not number:
        return Jobs(measure=1)
    return Jobs.model_validate_json(plan.paths.output("propose", plan.name, number).read_bytes())


def _read_prepared(plan: Plan) -> Prepared | None:
    try:
        return Prepared.model_validate_json(plan.paths.output("prepare", plan.name).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _prepare(plan: Plan, jobs: int) -> Prepared:
    try:
        prepared = prepare_without_boards(plan) or prepared_for(plan)
        migration.adopt(study_of(plan, prepared, jobs))
    except MissingTool as error:
        if not plan.study.optional:
            raise
        prepared = Prepared(skipped=str(error))
    write_text(plan.paths.output("prepare", plan.name), prepared.model_dump_json())
    return prepared


def _of_tables(config: Config, raw: Mapping[str, Any], step: Step) -> None:
    """Each of these loads large libraries, and only when it is its turn."""
    results, name = config.paths, step.name
    if step.rule == "train":
        _train(config, step)
    elif step.rule == "aggregate":
        from perfloom.analysis.aggregate import aggregate

        aggregate(map(config.folder, config.studies), results.measurements)
    elif step.rule == "write_report":
        from perfloom.report.page import write_report

        write_report(results.root, list(config.studies), list(config.models), dict(raw))
    elif isinstance(study := config.studies[name], ImportStudy):
        from perfloom.importers.read import read_import
        from perfloom.study import folder

        data = read_import(name, study)
        with Owned(config.folder(name), STUDY).draft() as draft:
            folder.write(draft, data)


def _train(config: Config, step: Step) -> None:
    """Training can take minutes, so a model that is up to date is left alone."""
    results, model = config.paths, config.models[step.name]
    read = [config.folder(name) / paths.RAW for name in model.study]
    read += map(Path, model.input_files())
    key = digest(model.model_dump(), config.seed, code_version(), [*map(tree_digest, read)])
    stamp = results.stamp(step.name)
    if not (results.output(*step).exists() and stamp.exists() and stamp.read_text() == key):
        from perfloom.engine.train import train_model

        stamp.unlink(missing_ok=True)
        train_model(step.name, model, results.root, config.seed)
        write_text(stamp, key)


@cache
def code_version() -> str:
    files = [path for path in sorted(Path(perfloom.__file__).parent.rglob("*.*")) if path.is_file()]
    return digest([file_digest(path) for path in files if path.suffix != ".pyc"])[:16]
