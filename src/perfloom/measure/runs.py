"""Runs a subject once on a board, and turns what happened into a sample."""

import re
import shlex
import signal
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from perfloom.archives import unpack
from perfloom.commands import DEFAULT_LOCK, MESSAGE_BYTES, is_disk_full
from perfloom.config.programs import Check
from perfloom.errors import UserError
from perfloom.measure import checks, machine, outputs
from perfloom.measure.boards import Board
from perfloom.measure.samples import Instrument, Reading, Sample, Subject
from perfloom.measure.session import LinkLost
from perfloom.measure.timings import Timing, read_timings, statuses_of, usage_of
from perfloom.records import Status

# A dataset up to this size is copied for each run, so a program may change or remove it.
COPIED_BYTES = 64 * 2**20
# The signals that come from outside, such as from a board that is shutting down.
_OUTSIDE = {
    str(-number) for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
}
_CHECK_TIMED_OUT = "the `check` command ran for more than the `timeout`."
_PART = "\n--perfloom--\n"
_NEXT = "printf '\\n--perfloom--\\n'"


class Traces(NamedTuple):
    """What a run is concluded from, as `tracing` prints it."""

    whole: str
    times: str
    sums: str
    disk: str
    stderr: str


def tracing(board: Board) -> str:
    """One script with few processes, as each round trip and each process adds to every run."""
    whole, times = (
        f'while read -r line; do echo "$line"; done <{name}' for name in ("whole", "times")
    )
    stderr = f"[ ! -s stderr ] || tail -c {MESSAGE_BYTES} stderr"
    return f"; {_NEXT}; ".join([whole, times, checks.summing(board.plan), "df -Pk .", stderr])


def run(board: Board, subject: Subject) -> Sample:
    sample, killed = board.retrying(lambda: _run(board, subject))
    if killed:
        # Only a second death shows that the program is to blame.
        sample, _ = board.retrying(lambda: _run(board, subject))
    origin = subject.instrument.origin or ("emulated" if board.plan.target.emulator else "measured")
    return sample.model_copy(update={"machine": board.name, "origin": origin})


def lacks_command(reason: str) -> bool:
    """The shell's status for a missing command or library, which the user may yet install."""
    return reason.startswith("it exited with status 127")


def _run(board: Board, subject: Subject) -> tuple[Sample, bool]:
    program = board.plan.program
    timeout = subject.limit * subject.instrument.slowdown
    exports, setup = set_up(board, subject)
    command = supervised(board, program.run, timeout, "stdout")
    state = f"core={(board.plan.target.cores or [0])[0]}\n{machine.STATE}"
    script = [
        f"{setup}\n{state}",
        f"({exports}\n{subject.instrument.script}\n{command})\n{state}",
        tracing(board),
    ]
    before, after, *traces = parts(board.session.require(f"\n{_NEXT}\n".join(script)), 7)
    sample, killed = conclude(board, subject, exports, Traces(*traces))
    if sample.status == "ok":
        (whole,) = read_timings(traces[0])
        state_then = machine.read_state(before, after)
        seconds = round(whole.end - whole.start, 6)
        sample = sample.model_copy(update={"state": state_then, "seconds": seconds})
    return sample, killed


def parts(text: str, count: int) -> list[str]:
    """The last may be a program's own words, so it is never split."""
    return [part.strip() for part in f"\n{text}\n".split(_PART, count - 1)]


def conclude(board: Board, subject: Subject, exports: str, traces: Traces) -> tuple[Sample, bool]:
    """The sample of a run that has ended, and whether it was killed from outside."""
    instrument = subject.instrument
    (command,), timings = read_timings(traces.whole), read_timings(traces.times)
    status, reason = _judge(board, subject, command, timings, traces)
    if status != "ok":
        killed = any(timing.status in _OUTSIDE for timing in (command, *timings))
        limit = subject.limit if status == "timeout" else None
        return Sample(status=status, reason=reason, timeout=limit), killed and not limit
    if not timings and (instrument.outer or instrument.inner or board.plan.target.emulator):
        raise UserError(
            "the program's `run` never starts `$PROGRAM`, which is what a launcher, a collector, "
            "a meter or an emulator is put in front of. Use it, and name the file in `binary`."
        )
    with tempfile.TemporaryDirectory(prefix="perfloom-") as scratch:
        return _collect(board, subject, exports, timings or [command], traces, Path(scratch)), False


def set_up(board: Board, subject: Subject) -> tuple[str, str]:
    """The script that exports a run's variables, and the one that lays out its folder."""
    plan, instrument, dataset = board.plan, subject.instrument, subject.dataset
    build = board.store.root / "trees" / subject.build.tree
    files = board.put({".": build}, subject.build.tree)
    tools = board.put(instrument.tools) if instrument.tools else f"{board.scratch}/bin"
    words = [
        *instrument.outer,
        *(board.runner, "time", f"{board.scratch}/times"),
        *instrument.inner,
        *shlex.split(plan.target.emulator or ""),
        f"{board.scratch}/run/{plan.program.binary_name}",
    ]
    # One word on the PATH, so that it works in quotes and after a `cd`.
    libraries = _library_path(board, subject)
    launcher = f'#!/bin/sh\n{libraries}exec {shlex.join(words)} "$@"'
    values = {"PERFLOOM_TOOLS": tools, "PERFLOOM_OUT": f"{board.scratch}/out"}
    if plan.program.runs_binary:
        values["PROGRAM"] = "perfloom-program"
    if subject.variables.get("threads", "").isdigit():
        values["OMP_NUM_THREADS"] = subject.variables["threads"]
    setup = [
        f"cd {shlex.quote(board.scratch)}",
        f"[ ! -e run ] && [ ! -e out ] || rm -rf run out; cp -RPp {shlex.quote(files)} run",
        "mkdir out" if instrument != Instrument() else "",
        ": >times; : >whole",
        f"printf '%s\\n' {shlex.quote(launcher)} >bin/perfloom-program",
        "[ -x bin/perfloom-program ] || chmod +x bin/perfloom-program",
    ]
    if dataset.path:
        # Some programs go by the suffix.
        suffix = re.search(r"(\.[A-Za-z0-9]+)*$", dataset.path.name)
        values["DATASET"] = name = f"dataset{suffix[0] if suffix else ''}"
        copy = shlex.quote(f"{board.put({'dataset': dataset.path}, dataset.content, True)}/dataset")
        size = sum(path.stat().st_size for path in (dataset.path, *dataset.path.rglob("*")))
        setup.append(f"rm -rf run/{name}" if not plan.program.build else "")
        setup.append(f"{'cp -R' if size <= COPIED_BYTES else 'ln -s'} {copy} run/{name}")
    exports = _exports({**subject.variables, **values, **instrument.variables})
    if not re.search(r"\$\{?PROGRAM\b", plan.program.run):
        # Otherwise the command's other tools keep the system's libraries.
        exports = libraries + exports
    return f'{exports} PATH="$PWD/bin":{shlex.quote(tools)}:"$PATH"', "\n".join(setup)


def _library_path(board: Board, subject: Subject) -> str:
    """A line that puts the build's own libraries before any others of their names."""
    folders = ":".join(f"{board.scratch}/run/{each}" for each in subject.build.library_folders)
    others = '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
    return f"export LD_LIBRARY_PATH={shlex.quote(folders)}{others}\n" if folders else ""


def _exports(values: Mapping[str, str]) -> str:
    return "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())


def supervised(
    board: Board, command: str, timeout: float, stdout: str, cores: Sequence[int] = ()
) -> str:
    pinned = ",".join(map(str, cores or board.plan.target.cores))
    arguments = shlex.join([str(timeout), pinned, f"{board.scratch}/whole", "sh", "-euc", command])
    lock = f'"${{PERFLOOM_LOCK:-{DEFAULT_LOCK}}}"'
    return (
        f"cd run; {shlex.quote(board.runner)} supervise {lock} {arguments} "
        f">../{stdout} 2>../stderr || {{ status=$?; tail -c 500 ../stderr; exit $status; }}"
    )


def _judge(
    board: Board, subject: Subject, command: Timing, timings: list[Timing], traces: Traces
) -> tuple[Status, str]:
    """Raises where the fault is the target's rather than the point's."""
    program, stderr = board.plan.program, traces.stderr
    if command.status == "interrupted":
        raise LinkLost("the run was interrupted")
    if command.status == "timeout" and subject.limit < program.timeout:
        return "timeout", f"it was ended after {subject.limit:g} s, many times the baseline's time."
    if command.status == "timeout":
        return "timeout", f"it ran for more than the `timeout` of {program.timeout:g} s."
    if command.status == "flood":
        return "wrong_output", "it printed more than 8 GiB."
    # A program that a pipe's reader hangs up on has not crashed.
    fine = {*map(str, program.exit_codes), str(-signal.SIGPIPE)}
    failures = [timing.status for timing in timings if timing.status not in fine]
    if command.status not in ("0", *fine):
        failures.append(command.status)
    if not failures:
        return "ok", ""
    _require_space(board, traces.disk, stderr)
    if re.search(r"Exec format error|Invalid ELF image", stderr):
        raise UserError(board.wrong_architecture(subject.build.architecture))
    if re.search(r"qemu-[\w-]+: Could not open", stderr):
        raise UserError(
            f"{board.name} cannot start the program: {stderr}\nThe emulator does not know where "
            "the target's loader is. Name its prefix with `-L` in the target's `emulator`, as in "
            "`qemu-arm -L /usr/arm-linux-gnueabihf`."
        )
    if re.search(r"perfloom: cannot run .*: No such file", stderr):
        raise UserError(
            f"{board.name} cannot start the program: {stderr}\nIf its loader or libraries are "
            "missing there, add `-static` to the toolchain's `flags`."
        )
    code = int(failures[0])
    how = f"it was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else ""
    how = how or f"it exited with status {code}"
    return "crashed", f"{how}: {stderr}" if stderr else f"{how}."


def _require_space(board: Board, usage: str, stderr: str = "") -> None:
    free = re.search(r"(\d+)\s+\d+%", usage)
    if is_disk_full(stderr) or (free and int(free[1]) < 1024):
        raise UserError(
            f"the disk of {board.scratch} on {board.name} is full. Free some space, or set the "
            "target's `workdir`. The same command then resumes."
        )


def _collect(
    board: Board,
    subject: Subject,
    exports: str,
    timings: list[Timing],
    traces: Traces,
    scratch: Path,
) -> Sample:
    """Reads and checks what a run that exited well left behind."""
    program, instrument = board.plan.program, subject.instrument
    reported: dict[str, float] = {}
    problem = ""
    if program.metrics:
        stdout = board.session.get(f"{board.scratch}/stdout", scratch)
        reported, problem = outputs.read_metrics(stdout, program.metrics)
    reading = Reading()
    if instrument.read:
        reading = instrument.read(_get_folder(board, "out", ["."], scratch / "out") / "out")
    kept = ""
    if program.keep:
        with board.store.staging() as staged:
            folder = _get_folder(board, "run", program.keep, staged) / "run"
            kept = board.store.add_tree(folder) if folder.exists() else ""
    # A program need not notice that its output was cut short.
    _require_space(board, traces.disk)
    output, failure = checks.read_output(board, traces.sums, scratch)
    failure = failure or _check_by_command(board, exports)
    if board.plan.compares_status:
        output = output.model_copy(update={"status": statuses_of(timings)})
    if problem or failure:
        limit = program.timeout if failure == _CHECK_TIMED_OUT else None
        return Sample(status="wrong_output", reason=problem or failure, timeout=limit)
    # The timer may have seen only a launcher, so an instrument's figures go before its own.
    metrics = (
        usage_of(timings) | reading.metrics | reported if instrument.timed else reading.metrics
    )
    return Sample(metrics=metrics, output=output, kept=kept, notes=reading.notes)


def _get_folder(board: Board, folder: str, names: list[str], into: Path) -> Path:
    """Copies those of the names that exist in one of the run's folders."""
    paths = shlex.join(f"{folder}/{name}" for name in names)
    board.session.require(
        f"cd {shlex.quote(board.scratch)}; set -- whole\n"
        f'for path in {paths}; do if [ -e "$path" ]; then set -- "$@" "$path"; fi; done\n'
        'tar chf files.tar "$@"'
    )
    into.mkdir(exist_ok=True)
    unpack(board.session.get(f"{board.scratch}/files.tar", into), into)
    return into


def _check_by_command(board: Board, exports: str) -> str:
    """Why the `check` command fails, if there is one and it does."""
    check = board.plan.check
    if not (isinstance(check, Check) and check.command):
        return ""
    here = f"cd {shlex.quote(board.scratch)}"
    checking = supervised(board, check.command, board.plan.program.timeout, "verdict")
    text = board.session.require(
        f"{here}; : >whole\n({exports} OUTPUT=../stdout\n{checking})\n"
        f"cat whole; cat verdict stderr | tail -c {MESSAGE_BYTES}"
    )
    timing, _, message = text.partition("\n")
    ended = read_timings(timing)[0].status
    if ended == "0":
        return ""
    if ended == "interrupted" or ended in _OUTSIDE:
        raise LinkLost("the check was interrupted")
    if ended == "127":
        raise UserError(f"the `check` command cannot run on {board.name}: {message}")
    _require_space(board, board.session.require(f"{here}; df -Pk ."))
    if ended == "timeout":
        return _CHECK_TIMED_OUT
    return f"the `check` command failed ({ended}). {message}".strip()
