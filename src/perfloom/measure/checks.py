"""What a run leaves behind for its output to be checked, read from the board."""

import shlex
from pathlib import Path

from perfloom.config.model import Plan
from perfloom.config.programs import Check
from perfloom.measure import outputs
from perfloom.measure.boards import Board
from perfloom.measure.samples import Output
from perfloom.measure.timings import Trace


def compared(plan: Plan) -> list[str]:
    """The files that `check` compares, from the scratch folder."""
    if not plan.compares_output:
        return []
    files = plan.check.files if isinstance(plan.check, Check) else []
    return [f"run/{name}" for name in files] or ["stdout"]


def read_output(board: Board, trace: Trace, scratch: Path, is_there: bool) -> tuple[Output, str]:
    """What is compared with the baseline's output, and any failure that needs no baseline.

    The runner sums the files, so that a large output need not cross the link. `is_there` is false
    once a later run has replaced them.
    """
    plan, names = board.plan, compared(board.plan)
    if not names:
        return Output(), ""
    if trace.missing:
        return Output(), f"a file that `check` compares is missing: {trace.missing[-200:]}"
    metrics, tolerance = (
        plan.program.metrics,
        isinstance(plan.check, Check) and plan.check.tolerance,
    )
    output = Output(checksum=trace.sums)
    if tolerance or (metrics and names == ["stdout"]):
        paths = [board.session.get(f"{board.scratch}/{name}", scratch) for name in names]
        output = outputs.condense(paths, metrics, board.store if tolerance else None)
    # Only an output that was never seen before costs a copy.
    if is_there and not outputs.excerpt(output, board.store):
        starts = {name: _start(board, name, scratch) for name in names}
        outputs.keep_excerpt(output, starts, metrics, board.store)
    return output, ""


def _start(board: Board, name: str, scratch: Path) -> bytes:
    copy = f"head -c {outputs.EXCERPT_BYTES} {shlex.quote(name)} >start"
    board.session.require(f"cd {shlex.quote(board.scratch)}; {copy}")
    return board.session.get(f"{board.scratch}/start", scratch).read_bytes()
