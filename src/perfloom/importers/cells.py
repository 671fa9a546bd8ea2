"""Turning a table's text into numbers, whichever way a spreadsheet or a locale wrote them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from perfloom.importers.source import error_at, finite, quote

# Most columns are like this, and are read at a fraction of the cost.
_PLAIN = r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_MISSING = r"(?i)|-+|–|—|\?|#?n/?a|-?nan|null|none|[+-]?inf(inity)?|<not (counted|supported)>"
_FAILURE = r"(?i)[a-z_ ]*(fail|error|crash|time ?out|timed out|invalid|killed)[a-z_ ]*|oom|dnf"
# Each unit's quantity and its size, so that a column may mix 800MHz with 1.2GHz.
_UNITS = {
    **{f"{prefix}Hz": ("Hz", 1000.0**power) for power, prefix in enumerate(["", "k", "M", "G"])},
    **{
        prefix + base: (base, size)
        for base in "sWJVA"
        for prefix, size in {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "": 1.0}.items()
    },
    **{unit: (unit, 1.0) for unit in ["%", "°C", "GB/s", "MB/s"]},
}
# 7A and 7V are more often labels than quantities.
_UNIT = "|".join(unit for unit in _UNITS if unit not in ("A", "V"))
_UNITS_ROW = re.compile(
    rf"[\[(].{{1,20}}[\])]|{'|'.join(_UNITS)}|k?Wh|[kKMG]i?B|[KMG]?(bytes?|hz)|[num]?sec(ond)?s?"
    r"|[A-Za-zµ]{1,12}/[A-Za-z]{1,12}|fps|cycles?|inst|warp|block|thread|sector|request|-|"
)
_GROUPING = " '’\u202f"


def _number_pattern(mark: str) -> str:
    other = "," if mark == "." else "."
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{other}{_GROUPING}][0-9]{{3}})+)"
    return rf"[-+−]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+−]?[0-9]+)?"


_NUMBER = {mark: rf"{_number_pattern(mark)} ?({_UNIT})?" for mark in ".,"}
_ONE_NUMBER = {mark: re.compile(pattern) for mark, pattern in _NUMBER.items()}


@dataclass(frozen=True)
class Parsed:
    table: pd.DataFrame
    # The units that were written in the cells, by column.
    units: dict[str, str]
    # By line, a word such as FAILED that stood in the place of a number.
    failures: dict[int, str]


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _ONE_NUMBER.values())


def as_number(cell: str, mark: str) -> float:
    """One cell of a tool's table. Raises ValueError for anything but a number."""
    if not _ONE_NUMBER[mark].fullmatch(cell):
        raise ValueError(f'{quote(cell)} is not a number with the decimal mark "{mark}"')
    return finite(re.sub(rf"[^\w{mark}+%-]", "", cell.replace("−", "-")).replace(",", "."))


def decimal_mark(cells: Iterable[tuple[int, str]], path: Path, *, grouped: bool = False) -> str:
    """The mark of a tool's cells, given with their lines.

    `grouped` says that the tool groups thousands, and never writes exactly three decimals.
    """
    doubtful = None
    for line, cell in cells:
        fits = [mark for mark, pattern in _ONE_NUMBER.items() if pattern.fullmatch(cell)]
        if len(fits) == 1:
            return fits[0]
        if fits and ("." if grouped else ",") in cell:
            doubtful = doubtful or (line, cell)
    if doubtful:
        raise _ambiguous(path, *doubtful)
    return "."


def _ambiguous(path: Path, line: int, cell: str) -> Exception:
    return error_at(
        path,
        line,
        f"{quote(cell)} could have a decimal mark or a thousands separator, and no other "
        'number in the file tells which. Set the study\'s `decimal` to "." or ",".',
    )


def parse_cells(
    cells: pd.DataFrame,
    path: Path,
    separator: str,
    *,
    decimal: str | None = None,
    text: Collection[str] = (),
) -> Parsed:
    """`cells` is indexed by line. The columns in `text` may mix numbers and words."""
    columns, units, failures = {}, {}, dict[int, str]()
    first = cells.iloc[0]
    if len(cells) > 1 and _is_units_row(first, cells.iloc[1]):
        units = {str(name): unit.strip("[]()") for name, unit in first.items() if unit.strip("-")}
        cells = cells.iloc[1:]
    file_mark = decimal or _choose_decimal_mark(cells, path, separator)
    for name in cells.columns:
        column, mark = cells[name], file_mark
        if mark == "." and column.str.fullmatch(_PLAIN).all():
            columns[name] = _from_plain(column, path)
            continue
        numeric = column.str.fullmatch(_NUMBER[mark])
        # A spreadsheet leaves 1.2GHz as it is, whatever its own mark.
        if not numeric.any():
            mark = "."
            numeric = column.str.fullmatch(_NUMBER[mark])
        rest = column[~numeric]
        words = rest[~rest.str.fullmatch(_MISSING)]
        failed = words.str.fullmatch(_FAILURE)
        stray = words[~failed]
        if len(words) and (numeric.sum() <= len(stray) or name in text):
            columns[name] = _as_words(column)
            continue
        if len(stray):
            raise error_at(
                path,
                stray.index[0],
                f'{quote(stray.iloc[0])} is not a number like the rest of "{name}", whose decimal '
                f'mark is "{mark}". Mend or empty the cell. If the column holds text, list it '
                "under the study's `parameters` or `ignore`.",
            )
        failures.update(zip(words.index, words, strict=True))
        numbers, unit = _as_numbers(column[numeric], mark, path)
        columns[name] = numbers.reindex(cells.index)
        if unit:
            units[name] = unit
    return Parsed(pd.DataFrame(columns), units, failures)


def _is_units_row(first: pd.Series, second: pd.Series) -> bool:
    over_numbers = any(
        unit.strip("-") and is_number(below) for unit, below in zip(first, second, strict=True)
    )
    return over_numbers and all(map(_UNITS_ROW.fullmatch, first))


def _choose_decimal_mark(cells: pd.DataFrame, path: Path, separator: str) -> str:
    marked = pd.concat({name: cells[name][cells[name].str.contains("[.,]")] for name in cells})
    point, comma = (marked.str.fullmatch(_NUMBER[mark]) for mark in ".,")
    # A number in a column of text, such as a list of two cores, says nothing.
    counts = (point | comma).groupby(level=0).transform("mean") > 0.5
    votes = {".": (counts & point & ~comma).sum(), ",": (counts & comma & ~point).sum()}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    for (_, line), cell in marked[counts & point & comma].to_dict().items():
        # Only the locales that separate cells with semicolons group digits with points.
        if "," in cell or separator == ";":
            raise _ambiguous(path, line, cell)
    return "."


def _as_words(column: pd.Series) -> pd.Series:
    lowered = column.str.lower()
    if lowered.isin(["true", "false"]).all():
        return lowered.eq("true")
    return column.mask(column.eq(""))


def _from_plain(column: pd.Series, path: Path) -> pd.Series:
    whole = len(column) and column.str.fullmatch("-?[0-9]{1,18}").all()
    numbers = column.astype("int64" if whole else "float64")
    if len(huge := column[~np.isfinite(numbers)]):
        raise error_at(path, huge.index[0], f"{quote(huge.iloc[0])} is too large. Mend the cell.")
    return numbers


def _as_numbers(column: pd.Series, mark: str, path: Path) -> tuple[pd.Series, str]:
    digits = column.str.replace(f"({_UNIT})$", "", regex=True)
    plain = digits.str.replace(f"[{',' if mark == '.' else '.'}{_GROUPING}]", "", regex=True)
    plain = plain.str.replace(",", ".").str.replace("−", "-").str.removeprefix("+")
    numbers = _from_plain(plain, path)
    if digits.equals(column):
        return numbers, ""
    written = column.str.extract(f"({_UNIT})$", expand=False)
    if written.isna().mean() > 0.5:
        line = written.dropna().index[0]
        raise error_at(
            path, line, f"{quote(column[line])} has a unit, unlike most of its column. Remove it."
        )
    unit = written.mode().iloc[0]
    quantity, size = _UNITS[unit]
    scales = {name: other / size for name, (base, other) in _UNITS.items() if base == quantity}
    scale = written.map(scales)
    if len(odd := column[scale.isna()]):
        raise error_at(
            path,
            odd.index[0],
            f"{quote(odd.iloc[0])} cannot be given in {unit}, like the rest of its column. Write "
            "one unit throughout.",
        )
    return numbers if scale.eq(1).all() else numbers * scale, unit
