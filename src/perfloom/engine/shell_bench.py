"""Compares shell commands or git revisions, as a bench study that leaves nothing behind."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfloom.builds import sources
from perfloom.config.programs import Program, Source
from perfloom.core.answers import Answer
from perfloom.core.errors import UserError
from perfloom.core.events import Event, Reader, emit, read_by
from perfloom.measure.tools import RUNNER, compiled
from perfloom.store.entries import Store
from perfloom.store.paths import Paths
from perfloom.system.commands import environment, run_command
from perfloom.system.temporary import remove_abandoned, temporary_folder

WORKING_TREE = "."
_LONGEST = 24 * 3600


@dataclass(frozen=True)
class Request:
    """The options of `perfloom bench`."""

    commands: Sequence[str]
    revs: Sequence[str]
    build: str | None
    threshold: float
    budget: float
    turns: bool
    warmup: int
    prepare: str | None
    exit_codes: Sequence[int]
    same_output: bool


def bench(request: Request, reader: Reader) -> Answer:
    remove_abandoned()
    with temporary_folder() as scratch, read_by(reader):
        # Each takes some tenths of a second. A failure to compile recurs, and is told, below.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(compiled, "cc", Store(Paths(scratch).store), [RUNNER])
            from perfloom.analysis.summary import summarise
            from perfloom.engine.kinds import study_of
            from perfloom.engine.preflight import checked_config
            from perfloom.study.folder import fit_to_pass_on
            from perfloom.study.study_data import study_data
        places = _copies(request, scratch) or [Path.cwd()] * len(request.commands)
        commands = [*request.commands] * max(1, len(request.revs))
        names = _told_apart(request.revs or commands)
        variants = {
            name: {"run": _run(command, place, request.prepare, scratch)}
            for name, command, place in zip(names, commands, places, strict=True)
        }
        program = {
            "binary": "/bin/sh",
            "check": "stdout" if request.same_output else "exit",
            "exit_codes": [0, *request.exit_codes],
            "timeout": _LONGEST,
        }
        keys = {key: getattr(request, key) for key in ("threshold", "budget", "turns")}
        study = {"kind": "bench", "program": "sh", "variants": variants, "warm_up": request.warmup}
        raw = {"programs": {"sh": program}, "studies": {"bench": study | keys}}
        plan = checked_config(raw | {"results": str(scratch)}).plans["bench"]
        with _in_our_words(names[0], request):
            running = study_of(plan)
            data = study_data(running.kind, running.workspace.prepared, running.confirm())
    found = summarise(fit_to_pass_on(data)).answer
    warnings = [_reworded(each, names[0]) for each in found.warnings]
    return found.but(answer=_reworded(found.answer, names[0]), warnings=warnings)


def _told_apart(names: Sequence[str]) -> list[str]:
    shown = [" ".join(name.split()) for name in names]
    shown = ["the working tree" if name == WORKING_TREE else name for name in shown]
    return [name + f" (#{n})" * (shown.count(name) > 1) for n, name in enumerate(shown, 1)]


def _copies(request: Request, scratch: Path) -> list[Path]:
    """A built copy of each revision. Their paths are of one length, which can change a time."""
    store, places = Store(Paths(scratch).store), []
    for number, rev in enumerate(request.revs):
        source = Source(folder=".") if rev == WORKING_TREE else Source(git=".", rev=rev)
        tree = store.path(sources.fetch(Program(source=source), store, with_history=True).tree)
        places.append(shutil.copytree(tree, scratch / f"rev-{number:03}", symlinks=True))
    for rev, place in zip(request.revs, places, strict=True):
        if request.build:
            emit(Event("began", f"building {rev}"))
            done = run_command(_as_typed(request.build, scratch), place, {}, _LONGEST)
            if done.status:
                raise UserError(f"{rev} does not build:\n{done.message}")
    return places


def _run(command: str, place: Path, prepare: str | None, scratch: Path) -> str:
    """Only $PROGRAM, the shell of the command itself, is timed."""
    lines = [f"cd {shlex.quote(str(place))}", 'set -- "$PROGRAM"', _own_variables(scratch)]
    if prepare:
        failed = "{ echo '--prepare failed.' >&2; exit 127; }"
        lines.append(f"sh -c {shlex.quote(prepare)} >/dev/null || {failed}")
    return "\n".join([*lines, f'"$1" -c {shlex.quote(command)} sh'])


def _as_typed(command: str, scratch: Path) -> str:
    return f"{_own_variables(scratch)}\nsh -c {shlex.quote(command)}"


def _own_variables(scratch: Path) -> str:
    """A study's runs get a fixed environment. A command that was typed gets the user's."""
    fixed = environment()
    changed = {name: value for name, value in os.environ.items() if fixed.get(name) != value}
    # The command may itself be perfloom, which would wait for its own timing to end.
    changed |= {"PERFLOOM_LOCK": str(scratch / "lock")}
    changed |= {name: os.environ[name] for name in ("LC_ALL", "PROGRAM") if name in os.environ}
    return "unset LC_ALL PROGRAM; export " + shlex.join(f"{k}={v}" for k, v in changed.items())


@contextmanager
def _in_our_words(first: str, request: Request) -> Iterator[None]:
    """An error's way out is an option here, and no key of a config."""
    from perfloom.study.trials import DoesNotRun, UnsteadyOutput

    try:
        yield
    except UnsteadyOutput as error:
        text = f"the output of {error.name} differs between runs. Leave out --same-output."
    except DoesNotRun as error:
        text = str(error)
        if request.revs:
            text += "\nIt runs in a copy of the revision."
            text += " Give a file that git lacks by its full path."
        elif error.exit_status:
            text += "\nIf that status is no failure, give it with --exit-code."
    except UserError as error:
        text = str(error)
    else:
        return
    raise UserError(_reworded(text, first))


def _reworded(text: str, first: str) -> str:
    """The command line has no baseline or `series`."""
    return text.replace(", and change the study's `series`", "").replace("the baseline", first)
