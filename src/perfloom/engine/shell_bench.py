"""Compares shell commands or git revisions, as a bench study that leaves nothing behind."""

import os
import shlex
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from perfloom.builds import sources
from perfloom.config.programs import Program, Source
from perfloom.core.answers import Answer
from perfloom.core.errors import UserError
from perfloom.core.events import Event, Reader, emit, read_by
from perfloom.measure.tools import RUNNER, compiled
from perfloom.store.entries import Store
from perfloom.system.commands import environment, run_command, without_environment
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
            pool.submit(compiled, "cc", Store(scratch / "store"), [RUNNER])
            from perfloom.engine.kinds import study_of
            from perfloom.engine.preflight import checked_config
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
        try:
            running = study_of(plan)
            found = running.answer(running.confirm())
        except UserError as error:
            raise UserError(_reworded(str(error), names[0], request)) from None
    warnings = [without_environment(_reworded(each, names[0], request)) for each in found.warnings]
    answer, comparisons = found.answer.replace("the baseline", names[0]), []
    for each in found.comparisons:
        if each.reason:
            reason = without_environment(each.reason)
            answer = answer.replace(each.reason, reason)
            each = each.model_copy(update={"reason": reason})
        comparisons.append(each)
    return found.but(answer=answer, warnings=warnings, comparisons=comparisons)


def _told_apart(names: Sequence[str]) -> list[str]:
    shown = [" ".join(name.split()) for name in names]
    shown = ["the working tree" if name == WORKING_TREE else name for name in shown]
    return [name + f" (#{n})" * (shown.count(name) > 1) for n, name in enumerate(shown, 1)]


def _copies(request: Request, scratch: Path) -> list[Path]:
    """A built copy of each revision. Their paths are of one length, which can change a time."""
    store, places = Store(scratch / "store"), []
    for number, rev in enumerate(request.revs):
        source = Source(folder=".") if rev == WORKING_TREE else Source(git=".", rev=rev)
        tree = store.path(sources.fetch(Program(source=source), store).tree)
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


def _reworded(text: str, first: str, request: Request) -> str:
    """In the words of the command line, which has no baseline, `check` or `series`."""
    if "differs between runs" in text:
        return text.replace("the baseline", first).partition(", so outputs")[0] + (
            ". Leave out --same-output."
        )
    hint = ""
    if "does not run" in text and request.revs:
        hint = "\nIt runs in a copy of the revision. Give a file that git lacks by its full path."
    elif "does not run" in text and "status 127" not in text and "exited with" in text:
        hint = "\nIf that status is no failure, give it with --exit-code."
    text = text.replace(", and change the study's `series`", "")
    return text.replace("the baseline", first) + hint
