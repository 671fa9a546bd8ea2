"""Runs two subjects on one core, where they take turns, and compares their CPU times.

A shared machine's speed changes from one run to the next. The kernel switches between the two
every few milliseconds, so both meet the same changes, and the ratio is nearly free of them.
"""

import copy
import re
import shlex
from collections.abc import Callable, Sequence
from functools import lru_cache

from perfloom.core.records import TURN_RATIO
from perfloom.measure import checks, outputs, runs
from perfloom.measure.layout import Layout, layout_of, supervised
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Sample, Subject
from perfloom.measure.session import LinkLost, Session
from perfloom.measure.timings import read_timings, read_traces

# The runner's 8 GiB, in blocks of 512 bytes. It does not see the seats' output files.
_MOST_OUTPUT = 2**24


def memory(machine: Machine) -> int:
    """In bytes."""
    line = machine.retrying(lambda: machine.session.require("grep MemTotal /proc/meminfo"))
    return int(line.split()[1]) * 1024


def run(
    machine: Machine,
    subject: Subject,
    partner: Subject,
    goes_first: bool,
    fault: Callable[[Sample], str] | None = None,
) -> Sample:
    """The subject's CPU time over the partner's, or how either failed.

    Where outputs may vary, `fault` says what is wrong with one.
    """
    step = 1 if goes_first else -1
    own, other = machine.retrying(lambda: _run(machine, [subject, partner][::step]))[::step]
    if failed := next((each for each in (own, other) if each.status != "ok"), None):
        return failed
    if fault:
        how = "" if own.output == other.output else fault(own) or fault(other)
    else:
        tolerance = checks.tolerance_of(machine.plan)
        how = outputs.difference(own.output, other.output, tolerance, machine.store, "its partner")
    if how:
        return Sample(status="wrong_output", reason=how)
    if not (own.metrics["cpu_time"] and other.metrics["cpu_time"]):
        return Sample(status="crashed", reason="the kernel counted no CPU time.")
    return Sample(
        metrics={TURN_RATIO: own.metrics["cpu_time"] / other.metrics["cpu_time"]},
        state={"partner_cpu_time": other.metrics["cpu_time"]},
        machine=machine.name,
        origin="emulated" if machine.plan.target.emulator else "measured",
    )


def _run(machine: Machine, pair: list[Subject]) -> list[Sample]:
    seats = [_seat(machine, number) for number in range(len(pair))]
    layouts, runner = list(map(layout_of, seats, pair)), shlex.quote(machine.runner)
    here, limit = f"cd {shlex.quote(machine.scratch)}", machine.plan.program.timeout * len(pair)
    both = "".join(f"({_start(*each)}) &\n" for each in zip(seats, layouts, strict=True)) + "wait"
    folders = shlex.join(["run", *(f"{seat.scratch}/bin" for seat in seats)])
    # A file outside their folders is that of both.
    watch = pair[0].watch.model_copy(update={"outside": ()})
    traced = f"{runner} trace {checks.words(machine.plan, watch)}"
    script = [
        f"{here}; : >whole; [ -d run ] && [ -d seat-0 ] || mkdir -p {folders}",
        *(f"{each.script}; {runner} lay {each.words}" for each in layouts),
        f"{here}; ({supervised(machine, both, limit, 'stdout', _cores(machine))})",
        'read -r line <whole; echo "$line"',
        *(f"cd {shlex.quote(seat.scratch)}; {traced}" for seat in seats),
    ]
    timing, _, traces = machine.session.require("\n".join(script)).partition("\n")
    status = read_timings(timing)[0].status
    if status == "interrupted":
        raise LinkLost("the run was interrupted")
    if status != "0":
        reason = f"the two did not end within twice the `timeout` ({status})."
        return [Sample(status="timeout", reason=reason, timeout=machine.plan.program.timeout)] * 2
    ended = zip(seats, pair, layouts, read_traces(traces), strict=True)
    return [runs.conclude(seat, own, laid.exports, trace) for seat, own, laid, trace in ended]


def _seat(machine: Machine, number: int) -> Machine:
    """The same machine and connection, with a scratch folder of its own."""
    seat = copy.copy(machine)
    seat.scratch = f"{machine.scratch}/seat-{number}"
    return seat


def _cores(machine: Machine) -> Sequence[int]:
    """The last that we may use, as the first tends to serve the interrupts.

    Two servers share it, and their clients the one before.
    """
    cores = machine.plan.target.cores or _allowed_cores(machine.session)
    return cores[-2 if machine.plan.program.serve else -1 :]


@lru_cache(maxsize=64)
def _allowed_cores(session: Session) -> list[int]:
    spans = re.findall(r"(\d+)-?(\d*)", session.require("grep Cpus_allowed_list /proc/self/status"))
    return [core for first, last in spans for core in range(int(first), int(last or first) + 1)]


def _start(seat: Machine, layout: Layout) -> str:
    timed = [seat.runner, "time", f"{seat.scratch}/whole", "sh", "-euc", layout.command]
    return (
        f"cd {shlex.quote(seat.scratch)}; {layout.exports}; cd run; ulimit -f {_MOST_OUTPUT} || :\n"
        f"exec {shlex.join(timed)} >../stdout 2>../stderr"
    )
