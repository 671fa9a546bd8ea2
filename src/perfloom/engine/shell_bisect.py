"""Bisects a typed command, as a bisect study whose builds and samples stay in the user's cache."""

import os
import re
import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perfloom.builds.commits import Commits
from perfloom.config.load import load
from perfloom.core.answers import Answer
from perfloom.core.errors import ConfigMistakes
from perfloom.core.events import Reader, read_by
from perfloom.core.records import digest
from perfloom.engine import typed
from perfloom.engine.kinds import study_of
from perfloom.report.page import write_report
from perfloom.store.answers import read_answer
from perfloom.store.locks import lock
from perfloom.store.paths import Paths
from perfloom.system.commands import exported_flags, identity
from perfloom.system.files import file_digest
from perfloom.system.temporary import remove_abandoned

NAME = "bisect"
# Built copies are large, so those that no search has used for so long are removed.
DAYS_KEPT = 7
_BUILD_VARIABLES = ("PATH", "CC", "CXX", "FC", "RUSTFLAGS", "GOFLAGS")


@dataclass(frozen=True)
class Request:
    """The options of `perfloom bisect`."""

    good: str
    bad: str
    command: str
    build: str | None
    serve: str | None
    ready: str | None
    stop: str | None
    threshold: float
    budget: float
    turns: bool
    metric: str | None
    size: str | None
    printed: str | None
    higher_is_better: bool
    prepare: str | None
    exit_codes: tuple[int, ...]


def bisect(request: Request, reader: Reader) -> tuple[Answer, Path]:
    """Also gives the path of its report."""
    commits = Commits(Path())
    good, bad = map(commits.resolve, (request.good, request.bad))
    commits.path(good, bad)
    results = Paths(_home(request.build))
    shell = typed.Shell(results.root, True, request.prepare)
    program = shell.program(request.command, request.serve, request.ready, request.stop)
    program["exit_codes"] = [0, *request.exit_codes]
    if request.printed:
        program["metrics"] = {"printed value": request.printed}
    metric = "binary_size" if request.size else request.printed and "printed value"
    study = {"kind": "bisect", "program": "sh", "good": good, "bad": bad}
    study["series"] = digest(request.size, _inputs(request))
    keys = {key: getattr(request, key) for key in ("threshold", "budget", "turns")}
    keys["maximize" if request.higher_is_better else "minimize"] = metric or request.metric or []
    raw = {"programs": {"sh": program}, "studies": {NAME: study | keys}}
    # The checks of a config would ask for a source, which the copies stand in for.
    config, mistakes = load(raw | {"results": str(results.root)})
    if mistakes:
        raise ConfigMistakes(
            [re.sub(r"^programs.*printed value:", "--printed:", m) for m in mistakes]
        )
    copies = partial(typed.Copies, shell=shell, command=request.build, revs={}, size=request.size)
    remove_abandoned()
    with lock(results), read_by(reader), typed.in_our_words(good[:10], True):
        running = study_of(config.plans[NAME], workspace=copies)
        shutil.rmtree(results.study(NAME), ignore_errors=True)
        running.measure(0, retry=True)
        running.summarise()
        write_report(results.root, [NAME], [], {"perfloom bisect": _as_typed(request)})
        found = read_answer(results.study(NAME))
    warnings = [typed.reworded(each, good[:10]) for each in found.warnings]
    return found.but(warnings=warnings), results.report


def _as_typed(request: Request) -> dict[str, object]:
    return {key: [*v] if isinstance(v, tuple) else v for key, v in vars(request).items() if v}


def _home(build: str | None) -> Path:
    """One for each folder and way to build it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "perfloom", NAME)
    cache.mkdir(0o700, parents=True, exist_ok=True)
    tools = [identity(each) for each in ("cc", "c++", "clang")]
    variables = {name: os.environ.get(name) for name in _BUILD_VARIABLES} | exported_flags()
    key = digest(str(Path.cwd()), build, _files_named(build or ""), tools, variables)
    (home := cache.absolute() / key[:16]).mkdir(exist_ok=True)
    home.touch()
    for other in cache.iterdir():
        if other.stat().st_mtime < time.time() - DAYS_KEPT * 86400:
            shutil.rmtree(other, ignore_errors=True)
    return home


def _inputs(request: Request) -> list[object]:
    commands = [request.command, request.serve, request.prepare]
    return _files_named(" ".join(filter(None, commands)))


def _files_named(command: str) -> list[object]:
    """The content of the files that it names by their full paths, which are in no revision."""
    found = re.findall(r"(>|-o|)\s*(?<![\w./])([/~][^\s'\";|&<>]*)", os.path.expandvars(command))
    paths = (Path(word).expanduser() for writes, word in found if not writes and len(word) < 255)
    return [[str(path), file_digest(path)] for path in paths if path.is_file()]
