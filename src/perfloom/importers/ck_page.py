"""The table of a CK result page that was saved as text, where only spaces part the cells."""

import re
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.importers.rows import Row
from perfloom.importers.source import error_at, numbered_lines, quote, read_text

_UID = re.compile(r"[0-9a-f]{16}")
# Either end of a row is enough to know one, so that a damaged row is not taken for page text.
_LIKE_ROW = re.compile(r"^\d+ (linux|android|win|mac|mingw)|±|View [0-9a-f]{16}\b", re.I)
_SPREAD = re.compile(r" ?(?:±|\+/?-) ?(\d+(?:\.\d+)?) ?% ?\((\d+)\)")
_FIGURE = re.compile(r"None|(\d{1,20}(?:\.\d+)?(?:e-\d+)?)(?:±([\d.]+)/(\d+))?")
# From Calibration to Algorithm accuracy.
_FIGURES = 9
_PLATFORM = re.compile(r"(?P<cpu>.+) \d{1,4} (?P<compiler>\D.*)")


def read_page(path: Path, encoding: str) -> tuple[list[Row], list[str]]:
    rows = []
    for number, raw in numbered_lines(read_text(path, encoding)):
        line = " ".join(raw.split())
        if _LIKE_ROW.search(line) and not line.startswith("#"):
            try:
                rows.append(_row(_SPREAD.sub(r"±\1/\2", line).split()))
            except ValueError as error:
                problem = f"{error} in the row {quote(line)}. Copy the row again, or delete it."
                raise error_at(path, number, problem) from None
    if not rows:
        raise UserError(
            f"{path} holds no row of a CK result page. For raw results, give the entry's folder."
        )
    widest = max(float(row.columns["spread"] or 0) for row in rows)
    warnings = [
        f"A CK page gives each row's fastest run only, and a row's runs differ by up to "
        f"{widest:.1%}. Import the entry's folder for all samples and the hashes of the code."
    ]
    if hidden := sum(row.columns["flags"] is None for row in rows):
        warnings.append(f"The page hides the flags of {hidden} of its rows: they are unknown.")
    return rows, warnings


def _row(words: list[str]) -> Row:
    uids = [index for index, word in enumerate(words) if _UID.fullmatch(word)]
    if not uids or "View" not in words[: uids[-1]]:
        raise ValueError("the point's UID is missing")
    if any(word != "View" for word in words[words.index("View") : uids[-1]]):
        raise ValueError("there is more than one row on the line")
    cells = words[: words.index("View")]
    start = _find_figures(cells)
    figures = [_FIGURE.fullmatch(word) for word in cells[start : start + _FIGURES]]
    values = [float(match[1]) if match and match[1] else None for match in figures]
    calibration, total, energy_a15, energy_a7, object_size, binary_size, *_ = values
    rest = cells[start + _FIGURES :]
    first_flag = next((i for i, word in enumerate(rest) if word.startswith("-")), len(rest))
    fault = " ".join(word for word in rest[:first_flag] if word != "None")
    # The four names before the figures hold no spaces. The CPU's and the compiler's do.
    program, command, dataset, file = (_known(word) for word in cells[start - 4 : start])
    platform = _PLATFORM.fullmatch(" ".join(cells[3 : start - 4]))
    spread, count = figures[1].groups()[1:] if figures[1] else (None, None)
    columns = {
        "flags": " ".join(rest[first_flag:]) or None,
        "program": program,
        "command": command,
        "dataset_uoa": dataset,
        "dataset_file": file,
        "compiler": _known(platform["compiler"]) if platform else None,
        "cpu": platform["cpu"] if platform else None,
        "uid": words[uids[-1]],
        "calibration": int(calibration) if calibration else None,
        "fastest_total": total,
        "spread": round(float(spread) / 100, 6) if spread else None,
        "stated_samples": int(count) if count else None,
    }
    if fault or total is None:
        return Row(columns, {}, "crashed", fault or "the page gives no time")
    totals = {"time": total, "energy_a15": energy_a15, "energy_a7": energy_a7}
    sizes = {"binary_size": binary_size, "object_size": object_size}
    samples = {name: [v / (calibration or 1)] for name, v in totals.items() if v is not None}
    return Row(columns, samples | {name: [v] for name, v in sizes.items() if v is not None})


def _known(word: str) -> str | None:
    return None if word == "None" else word


def _find_figures(cells: list[str]) -> int:
    """Where Calibration stands. Names before the figures, and Faults after, may be None too."""
    kinds = "".join("f" if _FIGURE.fullmatch(cell) else "w" for cell in cells)
    run = re.search(f"f{{{_FIGURES},}}", kinds)
    if run:
        fault_follows = run.end() < len(cells) and not cells[run.end()].startswith("-")
        start = run.end() - _FIGURES - (not fault_follows)
        spreads = [index for index in range(*run.span()) if "±" in cells[index]]
        if start >= max(run.start(), 7) and spreads[:1] in ([], [start + 1]):
            return start
    raise ValueError("a figure between Calibration and Faults is missing or unreadable")
