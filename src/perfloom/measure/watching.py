"""Runs a command once, untimed, to see which files of its folder it reads and writes."""

import os
import shlex
import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.measure.layout import dataset_name, layout_of, supervised
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Subject
from perfloom.measure.tools import compiled
from perfloom.store.entries import Store
from perfloom.system.commands import run_command
from perfloom.system.temporary import temporary_folder

_TOOL = Path(__file__).with_name("watch.c")
# Seconds for watching the folders and summing the files.
_GRACE = 60


@dataclass(frozen=True)
class Watched:
    status: int
    read: set[Path]
    written: set[Path]
    listed: set[Path]
    # Checksums of the written files, and under "" of the standard output.
    sums: dict[str, str]
    # The end of its standard error.
    message: str


def watch_here(
    command: str, folder: Path, values: Mapping[str, str], timeout: float, store: Store
) -> Watched:
    with temporary_folder() as scratch:
        watched = _watching(str(compiled("cc", store, [_TOOL])), scratch, timeout, command)
        done = run_command(watched, folder, values, timeout + _GRACE)
        return _parse(scratch / "report", done.message)


def watch_run(machine: Machine, subject: Subject, folder: Path) -> Watched:
    """Runs a subject with this folder in place of its build's."""
    program, name = machine.plan.program, uuid.uuid4().hex
    subject = replace(subject, build=subject.build.model_copy(update={"tree": name}))
    tool = machine.compile([_TOOL], static=bool(machine.host))

    def attempt() -> Watched:
        # The layout finds it there, and so does not look in the store.
        machine.put({".": folder}, name)
        layout, there = layout_of(machine, subject), f"{machine.put({'watch': tool})}/watch"
        command = _watching(there, Path(machine.scratch), program.timeout, layout.command)
        running = supervised(machine, command, program.timeout + _GRACE, "stdout")
        message = machine.session.require(
            f"{layout.script}\n: >report; {shlex.quote(machine.runner)} lay {layout.words}\n"
            f"({layout.exports}\n{running})\ntail -c 500 stderr"
        )
        with temporary_folder() as scratch:
            return _parse(machine.session.get(f"{machine.scratch}/report", scratch), message)

    watched = machine.retrying(attempt)
    machine.remove([name])
    if not subject.dataset.path:
        return watched
    # The dataset is laid out for each run anyway, perhaps in its place in the project.
    dataset = dataset_name(machine, subject)
    read, listed = (
        {path for path in paths if not path.is_relative_to(dataset)}
        for paths in (watched.read, watched.listed)
    )
    return replace(watched, read=read, listed=listed)


def _watching(tool: str, scratch: Path, timeout: float, command: str) -> str:
    return shlex.join([tool, str(scratch / "report"), str(timeout), "sh", "-euc", command])


def _parse(report: Path, message: str) -> Watched:
    texts = defaultdict[str, list[str]](list)
    for record in os.fsdecode(report.read_bytes()).split("\0"):
        texts[record[:1]].append(record[1:])
    if not texts["e"]:
        raise UserError(f"cannot see which files the program uses: {message}")
    read, written, listed = (set(map(Path, texts[letter])) for letter in "rwl")
    sums = {name: total for total, _, name in (each.partition(" ") for each in texts["s"])}
    return Watched(int(texts["e"][0]), read, written, listed, sums | {"": texts["o"][0]}, message)
