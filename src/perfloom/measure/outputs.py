"""Reads what a program printed, in bounded memory: its metrics, and what `check` compares."""

import hashlib
import math
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from perfloom.config.programs import Metric
from perfloom.core.records import digest
from perfloom.measure.samples import Output
from perfloom.store.entries import Store, StoredTree

# How much of each distinct output is kept, to show where another differs from it.
EXCERPT_BYTES = 2**20
_SHOWN = 100
_LINES_SHOWN = 3
_ROUNDING = (
    " Only last digits differ, as when a multiply and an add are fused. Allow that with "
    "`check: {tolerance: 1e-6}`, or prevent it with -ffp-contract=off."
)
_CHUNK = 2**20
# Fortran writes a double's exponent with a D.
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?")
_FORTRAN = bytes.maketrans(b"dD", b"ee")

# A line's number, the line, and the one that was expected. None stands for an absent one.
Differing = tuple[int, bytes | None, bytes | None]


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


def _key(output: Output) -> str:
    return digest(output.checksum, output.numbers)


def excerpt(output: Output, store: Store) -> StoredTree | None:
    return store.get("outputs", _key(output), StoredTree)


def blanked(text: bytes, metrics: Mapping[str, Metric]) -> bytes:
    """Lines with metrics are emptied rather than dropped, so that the others keep their numbers."""
    patterns = [re.compile(metric.pattern.encode()) for metric in metrics.values()]
    if not patterns:
        return text
    return b"\n".join(
        b"" if any(pattern.search(line.rstrip(b"\r")) for pattern in patterns) else line
        for line in text.split(b"\n")
    )


def keep_excerpt(
    output: Output, starts: Mapping[str, bytes], metrics: Mapping[str, Metric], store: Store
) -> None:
    """`starts` are the first bytes of each compared file."""
    with store.staging() as staged:
        for name, start in starts.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(blanked(start, metrics))
        store.put("outputs", _key(output), StoredTree(tree=store.add_tree(staged)))


def difference(
    output: Output,
    expected: Output,
    tolerance: float | None,
    store: Store,
    name: str = "the baseline",
) -> str:
    """Whole sentences on how a run differs from that of `name`, or "" if it passes."""
    if None not in (output.status, expected.status) and output.status != expected.status:
        return f"the exit status is {output.status}, and that of {name} is {expected.status}."
    if output.checksum != expected.checksum:
        how = " in more than its numbers" if tolerance else ""
    elif not (how := _beyond_tolerance(output, expected, tolerance, store)):
        return ""
    shown = _first_lines(output, expected, tolerance, store)
    return f"the output differs from that of {name}{how}.{shown}"


def _beyond_tolerance(
    output: Output, expected: Output, tolerance: float | None, store: Store
) -> str:
    if output.numbers == expected.numbers:
        return ""
    assert tolerance
    for got, wanted in stored_numbers(output, expected, store):
        if not math.isclose(got, wanted, rel_tol=tolerance, abs_tol=tolerance):
            return f" by more than the `tolerance`: it has {got!r} for {wanted!r}"
    return ""


def stored_numbers(output: Output, expected: Output, store: Store) -> Iterator[tuple[float, float]]:
    """The pairs of two outputs that differ in their numbers alone."""
    if output.checksum != expected.checksum or output.numbers == expected.numbers:
        return
    ours, theirs = (store.path(each.numbers) / "numbers" for each in (output, expected))
    with ours.open("rb") as first, theirs.open("rb") as second:
        while chunk := first.read(_CHUNK):
            yield from zip(array("d", chunk), array("d", second.read(_CHUNK)), strict=False)


def numbers_in_lines(text: bytes, expected: bytes) -> Iterator[tuple[float, float]]:
    """The pairs in those lines that differ in their numbers alone."""
    for lines in zip(text.split(b"\n"), expected.split(b"\n"), strict=False):
        for a, b in (lines[0] != lines[1] and _number_pairs(*lines)) or []:
            yield float(a.translate(_FORTRAN)), float(b.translate(_FORTRAN))


def apart(a: float, b: float) -> float:
    """The least `tolerance` that takes one for the other."""
    return 0 if a == b else abs(a - b) / max(1, abs(a), abs(b))


def _first_lines(output: Output, expected: Output, tolerance: float | None, store: Store) -> str:
    """Nothing, unless the store has an excerpt of both."""
    ours, theirs = (
        store.tree(kept.tree) if (kept := excerpt(each, store)) else None
        for each in (output, expected)
    )
    if not (ours and theirs):
        return ""
    for path in sorted(path.relative_to(ours) for path in ours.rglob("*") if path.is_file()):
        got, wanted = ((folder / path).read_bytes() for folder in (ours, theirs))
        if got == wanted:
            continue
        where = "" if path == Path("stdout") else f" of {path.relative_to('run')}"
        if b"\0" in got or b"\0" in wanted:
            return f" It first differs at byte {common(got, wanted) + 1}{where}."
        pairs = enumerate(zip_longest(got.split(b"\n"), wanted.split(b"\n")), 1)
        differing = [(number, a, b) for number, (a, b) in pairs if not alike(a, b, tolerance)]
        if differing:
            return lines_shown(differing, where, tolerance)
    return f" The difference lies beyond the first {EXCERPT_BYTES >> 20} MiB."


def lines_shown(differing: Sequence[Differing], where: str, tolerance: float | None) -> str:
    shown = "".join(
        f" Line {number}{where} is {_quoted(a, b)}, not {_quoted(b, a)}."
        for number, a, b in differing[:_LINES_SHOWN]
    )
    is_rounding = not tolerance and all(_last_digits(a, b) for _, a, b in differing)
    return shown + _ROUNDING * is_rounding


def _number_pairs(a: bytes | None, b: bytes | None) -> list[tuple[bytes, bytes]] | None:
    """None unless two lines differ in their numbers alone."""
    if a is None or b is None:
        return None
    if len({b"".join(_NUMBER.sub(b"#", line).split()) for line in (a, b)}) > 1:
        return None
    return list(zip(_NUMBER.findall(a), _NUMBER.findall(b), strict=False))


def _close(pair: tuple[bytes, bytes], relative: float, absolute: float) -> bool:
    a, b = (float(text.translate(_FORTRAN)) for text in pair)
    return math.isclose(a, b, rel_tol=relative, abs_tol=absolute)


def alike(a: bytes | None, b: bytes | None, tolerance: float | None) -> bool:
    if a == b or not tolerance:
        return a == b
    pairs = _number_pairs(a, b)
    return pairs is not None and all(_close(pair, tolerance, tolerance) for pair in pairs)


def _last_digits(a: bytes | None, b: bytes | None) -> bool:
    """Whole numbers that differ are no rounding, however close they are."""
    changed = [pair for pair in _number_pairs(a, b) or [] if pair[0] != pair[1]]
    return bool(changed) and all(
        re.search(rb"[.eEdD]", b"".join(pair)) and _close(pair, 1e-4, 1e-12) for pair in changed
    )


def common(*versions: Sequence[object]) -> int:
    """The length of their common start."""
    columns = enumerate(zip(*versions, strict=False))
    return next((at for at, each in columns if len(set(each)) > 1), min(map(len, versions)))


def _quoted(line: bytes | None, other: bytes | None) -> str:
    """The part of a line around its first difference from the other."""
    if line is None:
        return "absent"
    start = max(0, common(line, other or b"") - _SHOWN // 2) if len(line) > _SHOWN else 0
    text = repr(line[start : start + _SHOWN].decode(errors="replace"))[1:-1]
    return f'"{"…" * bool(start)}{text}{"…" * (len(line) > start + _SHOWN)}"'
