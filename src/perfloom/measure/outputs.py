"""Reads what a program printed, in bounded memory: its metrics, and what `check` compares."""

import hashlib
import math
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from perfloom.config.programs import Metric
from perfloom.measure.samples import Output
from perfloom.store import Store

_CHUNK = 2**20
# Fortran writes a double's exponent with a D.
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?")
_FORTRAN = bytes.maketrans(b"dD", b"ee")


def _pieces(path: Path) -> Iterator[bytes]:
    """Runs of whole lines. Only a line of over a mebibyte is cut, between words if it has any."""
    with path.open("rb") as file:
        rest = b""
        while chunk := file.read(_CHUNK):
            rest += chunk
            cut = rest.rfind(b"\n") + 1 or rest.rfind(b" ") + 1 or len(rest)
            if len(chunk) == _CHUNK:
                yield rest[:cut]
                rest = rest[cut:]
        yield rest


def _without_metrics(
    path: Path, metrics: Mapping[str, Metric], found: dict[str, bytes]
) -> Iterator[bytes]:
    patterns = {name: re.compile(metric.pattern.encode(), re.M) for name, metric in metrics.items()}
    for piece in _pieces(path):
        # One search of the whole piece spares most pieces a loop over their lines.
        if not any(pattern.search(piece.replace(b"\r", b"\n")) for pattern in patterns.values()):
            yield piece
            continue
        others = []
        for line in piece.splitlines(keepends=True):
            text = line.rstrip(b"\r\n")
            matches = {name: m[1] for name, each in patterns.items() if (m := each.search(text))}
            found |= matches
            if not matches:
                others.append(line)
        yield b"".join(others)


def read_metrics(stdout: Path, metrics: Mapping[str, Metric]) -> tuple[dict[str, float], str]:
    """The values, and what is wrong with them, if anything."""
    found: dict[str, bytes] = {}
    for _ in _without_metrics(stdout, metrics, found):
        pass
    values = {}
    for name, metric in metrics.items():
        if name not in found:
            if metric.optional:
                continue
            return (
                {},
                f'no output line matches the pattern of the metric "{name}": {metric.pattern}',
            )
        text = found[name] or b""
        try:
            values[name] = float(text.translate(_FORTRAN))
        except ValueError:
            values[name] = math.nan
        if not math.isfinite(values[name]):
            shown = text[:40].decode(errors="replace")
            return {}, f'the metric "{name}" is "{shown}", which is not a finite number.'
    return values, ""


def condense(paths: Sequence[Path], metrics: Mapping[str, Metric], numbers: Store | None) -> Output:
    """With a store for them, numbers are set aside to be compared with a tolerance."""
    pieces = (piece for path in paths for piece in _without_metrics(path, metrics, {}))
    checksum = hashlib.sha256()
    if numbers is None:
        for piece in pieces:
            checksum.update(piece)
        return Output(checksum=checksum.hexdigest())
    with numbers.staging() as staged:
        with (staged / "numbers").open("wb") as file:
            for piece in pieces:
                # Padding goes too, as it changes with a number's sign and length.
                checksum.update(b"".join(_NUMBER.sub(b"#", piece).split()))
                found = _NUMBER.findall(piece)
                array("d", (float(text.translate(_FORTRAN)) for text in found)).tofile(file)
        return Output(checksum=checksum.hexdigest(), numbers=numbers.add_tree(staged))


def difference(output: Output, expected: Output, tolerance: float | None, store: Store) -> str:
    """How an output differs from the expected one, or "" if it passes."""
    if output.checksum != expected.checksum:
        return "the output differs" + (" in more than its numbers" if tolerance else "")
    if output.numbers == expected.numbers:
        return ""
    assert tolerance
    ours, theirs = (store.root / "trees" / each.numbers / "numbers" for each in (output, expected))
    with ours.open("rb") as first, theirs.open("rb") as second:
        while chunk := first.read(_CHUNK):
            for got, wanted in zip(
                array("d", chunk), array("d", second.read(_CHUNK)), strict=False
            ):
                if not math.isclose(got, wanted, rel_tol=tolerance, abs_tol=tolerance):
                    return f"the output has {got!r} for {wanted!r}, so it differs"
    return ""
