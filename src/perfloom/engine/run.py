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
from perfloom.core.errors import MissingTool
from perfloom.core.events import Event, Reader, emit
from perfloom.core.records import digest
from perfloom.engine import migration
from perfloom.engine.boards_off import prepare_without_boards
from perfloom.engine.kinds import prepared_for, study_of
from perfloom.engine.readers import reading
from perfloom.store import usage
from perfloom.store.entries import tree_digest
from perfloom.store.owned import STUDY, Owned
from perfloom.study import drafts, loop
from perfloom.study.loop import Step
from perfloom.study.workspace import Prepared
from perfloom.system import temporary
from perfloom.system.commands import busy_machine
from perfloom.system.files import file_digest, write_json, write_text

# In a study's work folder. It changes when failures are forgotten, so that Snakemake looks again.
RETRIED = "retried.json"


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


def output(step: Step) -> str:
    """The file, under the results, that shows a step to be done."""
    return {
        "prepare": "work/{name}/prepared.json",
        "build": "work/{name}/proposed-{round}.json",
        "measure": "work/{name}/measured-{round}.json",
        "confirm": "work/{name}/confirmed.json",
        "summarise": "studies/{name}/best.json",
        "import_study": "studies/{name}/best.json",
        "train": "models/{name}/model.json",
        "aggregate": "measurements.parquet",
        "write_report": "report.html",
    }[step.rule].format(**step._asdict())


def log(step: Step) -> str:
    """The file, under the results, that the rules give a step's job for its error."""
    return {
        "build": "logs/studies/{name}/build-{round}.log",
        "measure": "logs/studies/{name}/measure-{round}.log",
        "import_study": "logs/studies/{name}/import.log",
        "train": "logs/models/{name}.log",
        "aggregate": "logs/aggregate.log",
        "write_report": "logs/report.log",
    }.get(step.rule, "logs/studies/{name}/{rule}.log").format(**step._asdict())


def subject(step: Step) -> str:
    """What an error of a step is about."""
    section = "models" if step.rule == "train" else "studies"
    return f"{section}.{step.name}" if step.name else output(step)


def perform(
    config: Config, raw: Mapping[str, Any], step: Step, jobs: int, reader: Reader | None = None
) -> None:
    """`raw` is the config as it was written, and `jobs` the most builds to run at once."""
    if step.rule in ("prepare", "build", "measure", "confirm", "summarise"):
        plan, store = config.plans[step.name], Path(config.results, "store")
        # ssh's sockets are always in /tmp.
        parents = ["/tmp", config.results, str(store / "staging"), plan.target.workdir]
        temporary.remove_abandoned(*map(Path, filter(None, parents)))
        with (
            reading(Path(config.results), step.name, step.rule == "prepare", reader),
            usage.recording(store, f"{step.rule}-{step.round}") as journal,
        ):
            _of_study(plan, step, jobs, journal)
    else:
        with busy_machine():
            _of_tables(config, raw, step)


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
        with drafts.rewriting(plan) as drafted:
            study_of(drafted, prepared, jobs).summarise()
        emit(Event("ended"))
        return
    if not study.decisions.is_finished:
        match step.rule:
            case "build":
                study.build(step.round)
            case "measure" if plan.budget:
                study.measure()
            case "measure":
                study.measure(step.round, retry=not prepared.boards_are_off)
            case "confirm":
                study.confirm()
    mark_done(Path(plan.results, output(step)))


def mark_done(path: Path) -> None:
    """Snakemake takes a small file with the same content for unchanged, so this has the time."""
    write_json(path, {"done": time.time()})


def _read_prepared(plan: Plan) -> Prepared | None:
    try:
        path = Path(plan.results, output(Step("prepare", plan.name)))
        return Prepared.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _prepare(plan: Plan, jobs: int) -> Prepared:
    try:
        prepared = prepare_without_boards(plan) or prepared_for(plan)
        with drafts.on_a_copy(plan) as copy:
            migration.adopt(study_of(copy, prepared, jobs))
    except MissingTool as error:
        if not plan.study.optional:
            raise
        prepared = Prepared(skipped=str(error))
    write_text(Path(plan.results, output(Step("prepare", plan.name))), prepared.model_dump_json())
    return prepared


def _of_tables(config: Config, raw: Mapping[str, Any], step: Step) -> None:
    """Each of these loads large libraries, and only when it is its turn."""
    results, name = Path(config.results), step.name
    if step.rule == "train":
        _train(config, step)
    elif step.rule == "aggregate":
        from perfloom.analysis.aggregate import aggregate

        aggregate(map(config.folder, config.studies), results / output(step))
    elif step.rule == "write_report":
        from perfloom.report.page import write_report

        write_report(results, list(config.studies), list(config.models), dict(raw))
    elif isinstance(study := config.studies[name], ImportStudy):
        from perfloom.importers.read import read_import
        from perfloom.study import folder

        data = read_import(name, study)
        with (owned := Owned(config.folder(name), STUDY)).draft() as draft:
            folder.write(draft, data)
            owned.take(draft)


def _train(config: Config, step: Step) -> None:
    """Training can take minutes, so a model that is up to date is left alone."""
    results, model = Path(config.results), config.models[step.name]
    read = [config.folder(name) / "raw" for name in model.study] + [*map(Path, model.input_files())]
    key = digest(model.model_dump(), config.seed, code_version(), [*map(tree_digest, read)])
    stamp = results / "work" / f".model-{step.name}"
    if not ((results / output(step)).exists() and stamp.exists() and stamp.read_text() == key):
        from perfloom.engine.train import train_model

        stamp.unlink(missing_ok=True)
        train_model(step.name, model, results, config.seed)
        write_text(stamp, key)


@cache
def code_version() -> str:
    files = [path for path in sorted(Path(perfloom.__file__).parent.rglob("*.*")) if path.is_file()]
    return digest([file_digest(path) for path in files if path.suffix != ".pyc"])[:16]
