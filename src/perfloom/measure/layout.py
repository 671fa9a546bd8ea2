"""The shell scripts and words that set a run up on a machine, and have the runner start it."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from perfloom.core.records import CARRIED
from perfloom.measure.habitat import neutral_name, own_name
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Instrument, Subject
from perfloom.system.commands import DEFAULT_LOCK

# A dataset up to this size is copied for each run, and a larger one after a run that changed it.
COPIED_BYTES = 64 * 2**20
LOCK = f'"${{PERFLOOM_LOCK:-{DEFAULT_LOCK}}}"'


class Layout(NamedTuple):
    # A script that enters the scratch folder, and writes what `$PROGRAM` stands for.
    script: str
    # A script that exports the run's variables.
    exports: str
    # What `runner lay` takes.
    words: str
    # The script of the run itself.
    command: str


def layout_of(machine: Machine, subject: Subject) -> Layout:
    plan, instrument, dataset = machine.plan, subject.instrument, subject.dataset
    files = machine.put_build(subject.build.tree)
    tools = machine.put(instrument.tools) if instrument.tools else f"{machine.scratch}/bin"
    words = [
        *instrument.outer,
        *(machine.runner, "time", f"{machine.scratch}/times"),
        *instrument.inner,
        *shlex.split(plan.target.emulator or ""),
        f"{machine.scratch}/run/{plan.program.binary_name}",
    ]
    # One word on the PATH, so that it works in quotes and after a `cd`.
    libraries = _library_path(machine, subject)
    values = {"PERFLOOM_TOOLS": tools, "PERFLOOM_OUT": f"{machine.scratch}/out"}
    # Again, as an mpirun of the user's own hands no variables to other nodes.
    again = f"{_exports(values)}\n{instrument.script}\n" if instrument.script else ""
    launcher = f'#!/bin/sh\n{libraries}{again}exec {shlex.join(words)} "$@"'
    if plan.program.runs_binary:
        values["PROGRAM"] = "perfloom-program"
    if subject.variables.get("threads", "").isdigit():
        values["OMP_NUM_THREADS"] = subject.variables["threads"]
    script = [
        f"cd {shlex.quote(machine.scratch)}",
        "rm -rf out; mkdir out" if instrument != Instrument() else ":",
        # Over the old text, as truncating a file makes ext4 write it to the disk.
        f"printf '%s\\n' {shlex.quote(launcher)} 1<>bin/perfloom-program",
        "[ -x bin/perfloom-program ] || chmod +x bin/perfloom-program",
    ]
    laid = [files, "", "", "none"]
    if dataset.path:
        values["DATASET"] = name = dataset_name(machine, subject)
        copy = f"{machine.put({'dataset': dataset.path}, dataset.content, True)}/dataset"
        size = sum(path.stat().st_size for path in (dataset.path, *dataset.path.rglob("*")))
        laid[1:] = copy, f"run/{name}", "copy" if size <= COPIED_BYTES else "reuse"
    exports = _exports({**subject.variables, **values, **instrument.variables})
    if not plan.program.starts_by_variable:
        # Otherwise the command's other tools keep the system's libraries.
        exports = libraries + exports
    exports += f' PATH="$PWD/bin":{shlex.quote(tools)}:"$PATH"'
    return Layout("\n".join(script), exports, shlex.join(laid), _command(machine, subject))


def _command(machine: Machine, subject: Subject) -> str:
    program = machine.plan.program
    if not program.serve:
        return program.run
    # The runner's own limit comes first. This one serves if the runner is killed.
    seconds = 2 * subject.limit * subject.instrument.slowdown + 60
    words = [machine.server_tool, f"{machine.scratch}/served", machine.home, str(seconds)]
    around = subject.instrument.around_load
    load = shlex.join([*around, "sh", "-euc", program.run]) if around else program.run
    words += [program.serve, program.ready or "", program.stop or "", load]
    return f"exec {shlex.join(words)}"


def dataset_name(machine: Machine, subject: Subject) -> str:
    tree = machine.store.path(subject.build.tree)
    own = subject.watch.named and own_name(machine.plan, subject.dataset, tree)
    return own or neutral_name(subject.dataset)


def _library_path(machine: Machine, subject: Subject) -> str:
    """A line that puts the build's own libraries before any others of their names."""
    build = subject.build
    carried = [CARRIED] * (machine.store.path(build.tree) / CARRIED).is_dir()
    folders = ":".join(f"{machine.scratch}/run/{e}" for e in (*build.library_folders, *carried))
    others = '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
    return f"export LD_LIBRARY_PATH={shlex.quote(folders)}{others}\n" if folders else ""


def _exports(values: Mapping[str, str]) -> str:
    return "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())


def supervised(
    machine: Machine, command: str, timeout: float, stdout: str, cores: Sequence[int] = ()
) -> str:
    pinned = ",".join(map(str, cores or machine.plan.target.cores))
    arguments = shlex.join(
        [str(timeout), pinned, f"{machine.scratch}/whole", "sh", "-euc", command]
    )
    return (
        f"cd run; {shlex.quote(machine.runner)} supervise {LOCK} {arguments} "
        f">../{stdout} 2>../stderr || {{ status=$?; tail -c 500 ../stderr; exit $status; }}"
    )
