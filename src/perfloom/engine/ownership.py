"""Keeps a run off the user's own files in a results folder, and its own files out of git."""

import os
from collections.abc import Iterator
from pathlib import Path

from perfloom.config.model import Config
from perfloom.engine import run
from perfloom.engine.readers import events_log
from perfloom.store.owned import LIST, MODEL, PROGRESS, STUDY, Owned, in_the_way
from perfloom.store.usage import FOLDER
from perfloom.study.loop import Step
from perfloom.system.files import begins_with, write_text

LOCK = ".lock"
_LOOSE = (
    *(LOCK, "report.html", "measurements.parquet", "work/.model-*", "logs/models/*.log"),
    *("logs/remember.log", "logs/aggregate.log", "logs/report.log"),
)


def job_logs(config: Config) -> dict[Path, Step]:
    """Each is empty, or holds its job's error."""
    return {Path(config.results, run.log(step)): step for step in run.steps(config)}


def check(config: Config, with_logs: bool) -> None:
    """Stops if a file of the user's is where a run writes. Only Snakemake's jobs have logs."""
    results = Path(config.results)
    starts: dict[Path, tuple[bytes, ...]] = {
        results / "report.html": (b"", b"<title>perfloom report</title>"),
        results / "measurements.parquet": (b"PAR1",),
    }
    starts |= {events_log(results, name): (b'{"time": ',) for name in config.plans}
    blank = [results / LOCK, *[results / "logs/remember.log"] * with_logs]
    if with_logs:
        starts |= {at: (f"{run.subject(s)}: ".encode(),) for at, s in job_logs(config).items()}
    found = [at for at, start in starts.items() if _has_content(at) and not begins_with(at, *start)]
    found += filter(_has_content, blank)
    found += (path for folder in _folders(config) for path in folder.obstacles())
    found += _foreign_work(config)
    store = results / "store"
    if config.plans and not _is_store(store):
        # A kill may have cut the first write short.
        found += [store] * any(path.suffix != ".tmp" for path in store.glob("*"))
    in_the_way(found)


def settle(config: Config) -> None:
    """For the run that holds the lock."""
    results = Path(config.results)
    # The .gitignore of the project's own folder is one to commit.
    _ignore(results, *_LOOSE, itself=not Path.cwd().is_relative_to(results.resolve()))
    if config.plans:
        (results / "store" / FOLDER).mkdir(parents=True, exist_ok=True)
    if _is_store(results / "store"):
        _ignore(results / "store", "*")
    others = [Owned(at, STUDY) for at in results.glob("studies/*/")]
    others += [Owned(at, MODEL) for at in results.glob("models/*/")]
    for each in {*_folders(config), *(each for each in others if each.is_ours)}:
        each.take_stock()
        trees = (f"{name}/" for name in each.layout.trees)
        _ignore(each.folder, LIST, PROGRESS, *each.layout.files, *trees)
        if each.layout == STUDY:
            _ignore(results / "work" / each.folder.name, "*.json")
            _ignore(events_log(results, each.folder.name).parent, "*.log", "events.jsonl")


def _folders(config: Config) -> list[Owned]:
    models = [Owned(Path(config.results, "models", name), MODEL) for name in config.models]
    return [Owned(config.folder(name), STUDY) for name in config.studies] + models


def _foreign_work(config: Config) -> Iterator[Path]:
    """Once a study has begun, these are ours whatever they hold, as a crash may cut one short."""
    results = Path(config.results)
    for step in run.steps(config):
        path = results / run.output(step)
        if path.parent == results / "work" / step.name and _has_content(path):
            first = Step("prepare", step.name)
            logs = [events_log(results, step.name), results / run.log(first)]
            is_prepared = begins_with(results / run.output(first), b"{", b'"skipped"')
            if not (is_prepared or any(map(Path.exists, logs))):
                yield path


def _is_store(folder: Path) -> bool:
    return (folder / "format").is_file() or (folder / FOLDER).is_dir()


def _has_content(path: Path) -> bool:
    return os.path.lexists(path) and not (path.is_file() and path.stat().st_size == 0)


def _ignore(folder: Path, *patterns: str, itself: bool = True) -> None:
    """Names our files, so that git still sees the user's. One that is there stays as it is."""
    if not os.path.lexists(path := folder / ".gitignore"):
        # The last two are what a kill leaves of a file or a draft.
        names = [*[path.name] * itself, *patterns, f".{'?' * 32}.tmp", f"perfloom-{'?' * 14}_*"]
        write_text(path, "# Written by perfloom.\n" + "".join(f"/{name}\n" for name in names))


def ignore_snakemake() -> None:
    _ignore(Path(".snakemake"), "*")
