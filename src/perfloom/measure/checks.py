"""What a run leaves behind for its output to be checked, read from the board."""

import shlex
from pathlib import Path

from perfloom.config.model import Plan
from perfloom.config.programs import Check
from perfloom.errors import UserError
from perfloom.measure import outputs
from perfloom.measure.boards import Board
from perfloom.measure.samples import Output

_FAILED = "cksum failed with status "


def _compared(plan: Plan) -> list[str]:
    """The files that `check` compares, from the scratch folder."""
    if not plan.compares_output:
        return []
    files = plan.check.files if isinstance(plan.check, Check) else []
    return [f"run/{name}" for name in files] or ["stdout"]


def summing(plan: Plan) -> str:
    """A script that sums them on the target, so that a large output need not cross the link."""
    names = _compared(plan)
    return f'cksum {shlex.join(names)} || echo "{_FAILED}$?"' if names else ":"


def read_output(board: Board, sums: str, scratch: Path) -> tuple[Output, str]:
    """What is compared with the baseline's output, and any failure that needs no baseline."""
    plan, names = board.plan, _compared(board.plan)
    if not names:
        return Output(), ""
    said, failed, status = sums.partition(_FAILED)
    if status == "127":
        raise UserError(f'{board.name} has no "cksum", which outputs are compared by. Install it.')
    if failed:
        return Output(), f"a file that `check` compares is missing: {said.strip()[-200:]}"
    metrics, tolerance = (
        plan.program.metrics,
        isinstance(plan.check, Check) and plan.check.tolerance,
    )
    output = Output(checksum=sums)
    if tolerance or (metrics and names == ["stdout"]):
        paths = [board.session.get(f"{board.scratch}/{name}", scratch) for name in names]
        output = outputs.condense(paths, metrics, board.store if tolerance else None)
    # Only an output that was never seen before costs a copy.
    if not outputs.excerpt(output, board.store):
        starts = {name: _start(board, name, scratch) for name in names}
        outputs.keep_excerpt(output, starts, metrics, board.store)
    return output, ""


def _start(board: Board, name: str, scratch: Path) -> bytes:
    copy = f"head -c {outputs.EXCERPT_BYTES} {shlex.quote(name)} >start"
    board.session.require(f"cd {shlex.quote(board.scratch)}; {copy}")
    return board.session.get(f"{board.scratch}/start", scratch).read_bytes()
