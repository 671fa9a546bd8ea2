"""Runs a subject once on a machine, and turns what happened into a sample."""

import re
import shlex
import signal
import time
from functools import partial
from pathlib import Path

from perfloom.config.programs import Check
from perfloom.core.errors import UserError
from perfloom.measure import checks, inspection, outputs
from perfloom.measure.layout import LOCK, layout_of, supervised
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Instrument, Reading, Sample, Subject, failure
from perfloom.measure.session import LinkLost
from perfloom.measure.timings import Timing, Trace, read_timings, read_traces, statuses_of, usage_of
from perfloom.system.archives import unpack
from perfloom.system.commands import MESSAGE_BYTES, is_disk_full
from perfloom.system.temporary import temporary_folder

# The signals that come from outside, such as from a board that is shutting down.
_OUTSIDE = {
    str(-number) for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
}
# With fewer bytes than this left, a disk counts as full, and as one that a program may well fill.
_FULL, _TIGHT = 2**20, 2**30


def run(machine: Machine, subject: Subject, repeats: int = 1) -> list[Sample]:
    """A sample of each run, up to and including the first that fails."""
    origin = subject.instrument.origin or (
        "emulated" if machine.plan.target.emulator else "measured"
    )
    samples: list[Sample] = []
    while len(samples) < repeats and not failure(samples):
        count = repeats - len(samples) if _needs_only_a_trace(machine, subject) else 1
        taken, last = machine.retrying(partial(_run, machine, subject, count))
        if failure(taken) and _was_killed(last):
            # Only a second death shows that the program is to blame.
            taken[-1:], last = machine.retrying(partial(_run, machine, subject, 1))
        if taken[-1].status in ("crashed", "wrong_output") and _is_tight(last):
            # It may have filled the disk and cleared up without a word. If so, this raises.
            machine.retrying(partial(_run, machine, subject, 1, watch_disk=True))
        samples += taken
    return [each.model_copy(update={"machine": machine.name, "origin": origin}) for each in samples]


def _needs_only_a_trace(machine: Machine, subject: Subject) -> bool:
    """Then the runner can repeat a run by itself, as no file of it is read afterwards."""
    program, check = machine.plan.program, machine.plan.check
    reads_files = isinstance(check, Check) and (check.tolerance or check.command)
    return subject.instrument == Instrument() and not (
        reads_files or program.metrics or program.keep
    )


def _was_killed(trace: Trace) -> bool:
    timings = [trace.whole, *trace.times] if trace.whole and trace.whole.status != "timeout" else []
    return any(timing.status in _OUTSIDE for timing in timings)


def _is_tight(trace: Trace) -> bool:
    return trace.free is not None and trace.free < _TIGHT


def _run(
    machine: Machine, subject: Subject, count: int, watch_disk: bool = False
) -> tuple[list[Sample], Trace]:
    """The samples, and the trace of the last.

    It takes one round trip and one process besides the program's, as each adds to every sample.
    """
    plan, layout, began = machine.plan, layout_of(machine, subject), time.monotonic()
    limit, cores = subject.limit * subject.instrument.slowdown, plan.target.cores
    words = shlex.join([str(limit), ",".join(map(str, cores)), layout.command])
    words += f" {checks.words(plan, subject.watch)}"
    how = f"{'watch' if watch_disk else 'slow' if subject.is_slowed else 'run'} {count}"
    command = f"{shlex.quote(machine.runner)} {how} {layout.words} {LOCK} {words}"
    state = f"core={(cores or [0])[0]}\n{inspection.STATE}"
    script = [
        f"{layout.script}\n{state}",
        f"({layout.exports}\n{subject.instrument.script}\nexec {command})",
        state,
    ]
    text = machine.session.require("\necho next\n".join(script))
    before, traced, after = f"\n{text}\n".split("\nnext\n")
    traces, state_then = read_traces(traced), inspection.read_state(before, after)
    machine.free = traces[-1].free
    last = conclude(machine, subject, layout.exports, traces[-1])
    # For a budget: laying out many files, summing a large output or ending a child takes time too.
    inside = sum(each.whole.end - each.whole.start for each in traces if each.whole)
    state_then["around"] = round(max(0, time.monotonic() - began - inside) / len(traces), 3)
    if plan.program.serve:
        state_then["server"] = True
    samples: list[Sample] = []
    for trace in traces:
        sample = last
        if trace.outcome != traces[-1].outcome:
            sample = conclude(machine, subject, layout.exports, trace, is_there=False)
        if sample.status != "ok":
            return [*samples, sample], trace
        assert trace.whole
        seconds = round(trace.whole.end - trace.whole.start, 6)
        metrics = sample.metrics if trace is traces[-1] else usage_of(trace.times or [trace.whole])
        update = {"metrics": metrics, "state": state_then, "seconds": seconds}
        samples.append(sample.model_copy(update=update))
    return samples, traces[-1]


def conclude(
    machine: Machine, subject: Subject, exports: str, trace: Trace, is_there: bool = True
) -> Sample:
    """The sample of a run that has ended."""
    instrument, command, timings = subject.instrument, trace.whole, trace.times
    if not command:
        return Sample(status="crashed", reason="it ended the process that timed it.")
    if failed := _failure(machine, subject, command, trace):
        return failed
    if not timings and (instrument.outer or instrument.inner or machine.plan.target.emulator):
        raise UserError(
            "the program's `run` never starts `$PROGRAM`, which is what a launcher, a collector, "
            "a meter or an emulator is put in front of. Use it, and name the file in `binary`."
        )
    with temporary_folder() as scratch:
        return _collect(machine, subject, exports, trace, scratch, is_there)


def _failure(machine: Machine, subject: Subject, command: Timing, trace: Trace) -> Sample | None:
    """Raises where the fault is the target's rather than the point's."""
    program, stderr, timings = machine.plan.program, trace.stderr, trace.times
    if command.status == "interrupted":
        raise LinkLost("the run was interrupted")
    if command.status == "timeout":
        reason = f"it ran for more than the `timeout` of {program.timeout:g} s."
        if subject.limit < program.timeout:
            reason = f"it was ended after {subject.limit:g} s, many times the baseline's time."
        reason += f" {stderr}" * bool(program.serve)
        return Sample(status="timeout", reason=reason, timeout=subject.limit)
    if command.status == "flood":
        return _wrong("it printed more than 8 GiB.")
    # A program that a pipe's reader hangs up on has not crashed.
    fine = {*map(str, program.exit_codes), str(-signal.SIGPIPE)}
    failures = [timing.status for timing in timings if timing.status not in fine]
    if command.status not in ("0", *fine):
        failures.append(command.status)
    if not failures:
        return None
    _require_space(machine, trace.free, stderr)
    if re.search(r"Exec format error|Invalid ELF image", stderr):
        raise UserError(machine.wrong_architecture(subject.build.architecture))
    if re.search(r"qemu-[\w-]+: Could not open", stderr):
        raise UserError(
            f"{machine.name} cannot start the program: {stderr}\nThe emulator does not know where "
            "the target's loader is. Name its prefix with `-L` in the target's `emulator`, as in "
            "`qemu-arm -L /usr/arm-linux-gnueabihf`."
        )
    if re.search(r"perfloom: cannot run .*: No such file", stderr):
        raise UserError(
            f"{machine.name} cannot start the program: {stderr}\nIf its loader or libraries are "
            "missing there, add `-static` to the toolchain's `flags`."
        )
    code = int(failures[0])
    how = f"it was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else ""
    how = how or f"it exited with status {code}"
    reason = f"{how}: {stderr}" if stderr else f"{how}."
    return Sample(status="crashed", reason=reason, exit_status=code)


def _wrong(reason: str, timeout: float | None = None) -> Sample:
    return Sample(status="wrong_output", reason=reason, timeout=timeout)


def _require_space(machine: Machine, free: int | None, stderr: str = "") -> None:
    if is_disk_full(stderr) or (free is not None and free < _FULL):
        raise UserError(
            f"the disk of {machine.scratch} on {machine.name} is full, or that of $TMPDIR. Free "
            "some space, or move them with TMPDIR or the target's `workdir`. The same command "
            "resumes."
        )


def _collect(
    machine: Machine, subject: Subject, exports: str, trace: Trace, scratch: Path, is_there: bool
) -> Sample:
    """Reads and checks what a run that exited well left behind."""
    program, instrument = machine.plan.program, subject.instrument
    assert trace.whole
    timings, reported = trace.times or [trace.whole], dict[str, float]()
    problem = ""
    if program.metrics:
        stdout = machine.session.get(f"{machine.scratch}/stdout", scratch)
        reported, problem = outputs.read_metrics(stdout, program.metrics)
    reading = Reading()
    if instrument.read:
        reading = instrument.read(_get_folder(machine, "out", ["."], scratch / "out") / "out")
    kept = ""
    if program.keep:
        with machine.store.staging() as staged:
            folder = _get_folder(machine, "run", program.keep, staged) / "run"
            kept = machine.store.add_tree(folder) if folder.exists() else ""
    # A program need not notice that its output was cut short, nor a pipeline that a part failed.
    _require_space(machine, trace.free, trace.stderr if _is_tight(trace) else "")
    output, wrong = checks.read_output(machine, subject.watch, trace, scratch, is_there)
    failed = _wrong(wrong) if wrong else _check_by_command(machine, exports)
    if failed:
        return _wrong(problem or failed.reason, failed.timeout)
    if problem:
        return _wrong(problem)
    if machine.plan.compares_status:
        output = output.model_copy(update={"status": statuses_of(timings)})
    # The timer may have seen only a launcher, so an instrument's figures go before its own.
    metrics = (
        usage_of(timings) | reading.metrics | reported if instrument.timed else reading.metrics
    )
    return Sample(metrics=metrics, output=output, kept=kept, notes=[*reading.notes, *trace.notes])


def _get_folder(machine: Machine, folder: str, names: list[str], into: Path) -> Path:
    """Copies those of the names that exist in one of the run's folders."""
    paths = shlex.join(f"{folder}/{name}" for name in names)
    machine.session.require(
        f"cd {shlex.quote(machine.scratch)}; set -- whole\n"
        f'for path in {paths}; do if [ -e "$path" ]; then set -- "$@" "$path"; fi; done\n'
        'tar chf files.tar "$@"'
    )
    into.mkdir(exist_ok=True)
    unpack(machine.session.get(f"{machine.scratch}/files.tar", into), into)
    return into


def _check_by_command(machine: Machine, exports: str) -> Sample | None:
    """The failure, if there is a `check` command and it fails."""
    check = machine.plan.check
    if not (isinstance(check, Check) and check.command):
        return None
    here = f"cd {shlex.quote(machine.scratch)}"
    checking = supervised(machine, check.command, machine.plan.program.timeout, "verdict")
    text = machine.session.require(
        f"{here}; : >whole\n({exports} OUTPUT=../stdout\n{checking})\n"
        f"cat whole; cat verdict stderr | tail -c {MESSAGE_BYTES}"
    )
    timing, _, message = text.partition("\n")
    ended = read_timings(timing)[0].status
    if ended == "0":
        return None
    if ended == "interrupted" or ended in _OUTSIDE:
        raise LinkLost("the check was interrupted")
    if ended == "127":
        raise UserError(f"the `check` command cannot run on {machine.name}: {message}")
    (trace,) = read_traces(machine.session.require(f"{here}; {shlex.quote(machine.runner)} trace"))
    _require_space(machine, trace.free)
    if ended == "timeout":
        reason = "the `check` command ran for more than the `timeout`."
        return _wrong(reason, machine.plan.program.timeout)
    return _wrong(f"the `check` command failed ({ended}). {message}".strip())
