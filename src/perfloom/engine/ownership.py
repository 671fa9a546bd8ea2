"""Takes a results folder for a run: off the user's own files, and with its own out of git."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from perfloom.config.model import Config
from perfloom.engine.steps import steps
from perfloom.store import migration, owned, usage
from perfloom.store.locks import lock
from perfloom.store.owned import MODEL, STUDY, Owned, keep_out_of_git
from perfloom.store.paths import LIST, PROGRESS
from perfloom.system.files import begins_with


@contextmanager
def taken(config: Config) -> Iterator[None]:
    check(config)
    with lock(config.paths):
        if config.plans:
            (config.paths.store / usage.FOLDER).mkdir(parents=True, exist_ok=True)
        migration.migrate(config.paths)
        _settle(config)
        yield


def check(config: Config, more: Iterable[Path] = ()) -> None:
    """Stops if a file of the user's is where a run writes, or if `more` names any."""
    results = config.paths
    starts: dict[Path, tuple[bytes, ...]] = {
        results.report: (b"", b"<title>perfloom report</title>"),
        results.measurements: (b"PAR1",),
    }
    starts |= {results.events(name): (b'{"time": ',) for name in config.plans}
    found = [at for at, start in starts.items() if has_content(at) and not begins_with(at, *start)]
    found += filter(has_content, [results.lock])
    for each in _folders(config):
        found += each.obstacles(ours=each.layout.files if migration.lacks_list(each) else ())
    if config.plans and not owned.is_store(results.store):
        # A kill may have cut the first write short.
        found += [results.store] * any(path.suffix != ".tmp" for path in results.store.glob("*"))
    owned.in_the_way([*found, *_foreign_work(config), *more])


def _settle(config: Config) -> None:
    results = config.paths
    loose = [results.lock, results.report, results.measurements, results.stamp("*")]
    loose += [results.log(rule, "*") for rule in ("train", "remember", "aggregate", "write_report")]
    # The .gitignore of the project's own folder is one to commit.
    is_apart = not Path.cwd().is_relative_to(results.root.resolve())
    names = (str(path.relative_to(results.root)) for path in loose)
    keep_out_of_git(results.root, *names, itself=is_apart)
    if owned.is_store(results.store):
        keep_out_of_git(results.store, "*")
    for each in _folders(config):
        if each.listed() is None:
            each.write_list(set())
    for each in (each for each in owned.folders(results) if each.listed() is not None):
        trees, name = (f"{tree}/" for tree in each.layout.trees), each.folder.name
        keep_out_of_git(each.folder, LIST, PROGRESS, *each.layout.files, *trees)
        if each.layout == STUDY:
            keep_out_of_git(results.work(name), "*.json")
            keep_out_of_git(results.events(name).parent, "*.log", results.events(name).name)


def _folders(config: Config) -> list[Owned]:
    models = [Owned(config.paths.model(name), MODEL) for name in config.models]
    return [Owned(config.folder(name), STUDY) for name in config.studies] + models


def _foreign_work(config: Config) -> Iterator[Path]:
    """Once a study has begun, these are ours whatever they hold, as a crash may cut one short."""
    results = config.paths
    for step in steps(config):
        if (path := results.output(*step)).parent == results.work(step.name) and has_content(path):
            logs = [results.events(step.name), results.log("prepare", step.name)]
            is_prepared = begins_with(results.output("prepare", step.name), b"{", b'"skipped"')
            if not (is_prepared or any(map(Path.exists, logs))):
                yield path


def has_content(path: Path) -> bool:
    return os.path.lexists(path) and not (path.is_file() and path.stat().st_size == 0)
