"""What a run leaves behind for its output to be checked, read from its machine."""

import shlex
from pathlib import Path

from perfloom.config.model import Plan
from perfloom.config.programs import Check
from perfloom.measure import listings, outputs
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Output, Watch
from perfloom.measure.timings import Trace


def compared(plan: Plan) -> list[str]:
    """The files that `check` compares, from the scratch folder."""
    if not plan.compares_output:
        return []
    files = plan.check.files if isinstance(plan.check, Check) else []
    return [f"run/{name}" for name in files] or ["stdout"]


def compares_written(plan: Plan) -> bool:
    """By default, and under a bare `tolerance`. Any other `check` means just what it says."""
    check = plan.program.check
    is_bare = isinstance(check, Check) and not (check.files or check.command)
    # A server's logs and data files are its own affair.
    return plan.study.tunes_flags and not plan.program.serve and (check is None or is_bare)


def tolerance_of(plan: Plan) -> float | None:
    return plan.check.tolerance if isinstance(plan.check, Check) else None


def words(plan: Plan, watch: Watch) -> str:
    """What the runner is told to compare, for a shell."""
    if not watch.lists:
        return shlex.join(compared(plan))
    inside = shlex.join(["+sketches", *compared(plan), *["+written"] * compares_written(plan)])
    return " ".join([inside, *(f"+{word}" for word in watch.outside)])


def read_output(
    machine: Machine, watch: Watch, trace: Trace, scratch: Path, is_there: bool
) -> tuple[Output, str]:
    """What is compared with the baseline's output, and any failure that needs no baseline.

    The runner sums the files, so that a large output need not cross the link. `is_there` is false
    once a later run has replaced them.
    """
    plan, names = machine.plan, compared(machine.plan)
    if not names:
        return Output(), ""
    if trace.missing:
        return Output(), f"a file that `check` compares is missing: {trace.missing[-200:]}"
    metrics, tolerance = plan.program.metrics, tolerance_of(plan)
    output = Output(checksum=trace.sums)
    if tolerance or (metrics and names == ["stdout"]):
        paths = [machine.session.get(f"{machine.scratch}/{name}", scratch) for name in names]
        output = outputs.condense(paths, metrics, machine.store if tolerance else None)
    if watch.lists:
        return _listed(machine, watch, trace, output, scratch), ""
    # Only an output that was never seen before costs a copy.
    if is_there and not outputs.excerpt(output, machine.store):
        starts = {name: _start(machine, name, scratch) for name in names}
        outputs.keep_excerpt(output, starts, metrics, machine.store)
    return output, ""


def _listed(machine: Machine, watch: Watch, trace: Trace, named: Output, scratch: Path) -> Output:
    """Stores the run's listing. Only a file that was never seen before costs a copy."""
    plan, store = machine.plan, machine.store
    files = listings.read_files(trace.files)
    files = {name: file for name, file in files.items() if name not in watch.logs}
    output = listings.output_of(named, files, compared(plan))
    if listings.stored(plan, store, output):
        return output
    tolerance = tolerance_of(plan)
    for name, file in files.items():
        if file.kind == "sketched" and listings.sketch(store, file) is None:
            copy = machine.session.get(f"{machine.scratch}/sketches/{file.sum}", scratch)
            listings.keep_sketch(store, file, copy.read_bytes(), machine.scratch)
        metrics = plan.program.metrics if name == "stdout" else {}
        if (tolerance or metrics) and file.is_cut and "\\x" not in name:
            if b"\0" in (listings.sketch(store, file) or b""):
                continue
            whole = machine.session.get(str(Path(machine.scratch, name)), scratch)
            file.whole = outputs.condense([whole], metrics, store if tolerance else None)
    return listings.keep(plan, store, output, listings.Listing(named=named, files=files))


def _start(machine: Machine, name: str, scratch: Path) -> bytes:
    copy = f"head -c {outputs.EXCERPT_BYTES} {shlex.quote(name)} >start"
    machine.session.require(f"cd {shlex.quote(machine.scratch)}; {copy}")
    return machine.session.get(f"{machine.scratch}/start", scratch).read_bytes()
