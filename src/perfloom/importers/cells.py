"""Turning a table's text into numbers, whichever way a spreadsheet or a locale wrote them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfloom.importers.source import Unreadable, finite, quote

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


def decimal_mark(cells: Sequence[tuple[int, str]], *, grouped: bool = False) -> str:
    """The mark of a tool's cells, given with their lines.

    `grouped` says that the tool groups thousands, and never writes exactly three decimals.
    """
    numbers = pd.DataFrame([each for each in cells if is_number(each[1])], columns=["line", "cell"])
    return _commoner_mark(numbers.set_index("line").astype("str"), "[.]" if grouped else ",")


def _commoner_mark(cells: pd.DataFrame, doubtful: str) -> str:
    """Unless some cell settles the mark, one that matches `doubtful` is an error."""
    votes, unsure = {".": 0, ",": 0}, []
    for _, column in cells.items():
        marked = column[column.str.contains("[.,]")]
        point, comma = (marked.str.fullmatch(_NUMBER[mark]) for mark in ".,")
        # A number in a column of text, such as a list of two cores, says nothing.
        if (point | comma).mean() > 0.5:
            votes["."] += (point & ~comma).sum()
            votes[","] += (comma & ~point).sum()
            unsure.append(marked[point & comma].loc[lambda both: both.str.contains(doubtful)])
    if any(map(len, unsure)) and not any(votes.values()):
        raise _error(
            pd.concat(unsure),
            "could have a decimal mark or a thousands separator, and no other number in the file "
            'tells which. Set the study\'s `decimal` to "." or ",".',
        )
    return max(votes, key=votes.__getitem__)


def _error(cells: pd.Series, problem: str) -> Unreadable:
    return Unreadable(f"{quote(cells.iloc[0])} {problem}", int(cells.index[0]))


def parse_cells(
    cells: pd.DataFrame, separator: str, *, decimal: str | None = None, text: Collection[str] = ()
) -> Parsed:
    """`cells` is indexed by line. The columns in `text` may mix numbers and words."""
    columns, units, failures = {}, {}, dict[int, str]()
    first = cells.iloc[0]
    if len(cells) > 1 and _is_units_row(first, cells.iloc[1]):
        units = {str(name): unit.strip("[]()") for name, unit in first.items() if unit.strip("-")}
        cells = cells.iloc[1:]
    # Only the locales that separate cells with semicolons group digits with points.
    file_mark = decimal or _commoner_mark(cells, "[.,]" if separator == ";" else ",")
    for name in cells.columns:
        column, mark = cells[name], file_mark
        if mark == "." and column.str.fullmatch(_PLAIN).all():
            columns[name] = _from_plain(column)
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
            raise _error(
                stray,
                f'is not a number like the rest of "{name}", whose decimal mark is "{mark}". Mend '
                "or empty the cell. If the column holds text, list it under the study's "
                "`parameters` or `ignore`.",
            )
        failures.update(zip(words.index, words, strict=True))
        numbers, unit = _as_numbers(column[numeric], mark)
        columns[name] = numbers.reindex(cells.index)
        if unit:
            units[name] = unit
    return Parsed(pd.DataFrame(columns), units, failures)


def _is_units_row(first: pd.Series, second: pd.Series) -> bool:
    over_numbers = any(
        unit.strip("-") and is_number(below) for unit, below in zip(first, second, strict=True)
    )
    return over_numbers and all(map(_UNITS_ROW.fullmatch, first))


def _as_words(column: pd.Series) -> pd.Series:
    lowered = column.str.lower()
    if lowered.isin(["true", "false"]).all():
        return lowered.eq("true")
    return column.mask(column.eq(""))


def _from_plain(column: pd.Series) -> pd.Series:
    whole = len(column) and column.str.fullmatch("-?[0-9]{1,18}").all()
    numbers = column.astype("int64" if whole else "float64")
    if len(huge := column[~np.isfinite(numbers)]):
        raise _error(huge, "is too large. Mend the cell.")
    return numbers


def _as_numbers(column: pd.Series, mark: str) -> tuple[pd.Series, str]:
    digits = column.str.replace(f"({_UNIT})$", "", regex=True)
    plain = digits.str.replace(f"[{',' if mark == '.' else '.'}{_GROUPING}]", "", regex=True)
    plain = plain.str.replace(",", ".").str.replace("−", "-").str.removeprefix("+")
    numbers = _from_plain(plain)
    if digits.equals(column):
        return numbers, ""
    written = column.str.extract(f"({_UNIT})$", expand=False)
    if written.isna().mean() > 0.5:
        raise _error(column[written.notna()], "has a unit, unlike most of its column. Remove it.")
    unit = written.mode().iloc[0]
    quantity, size = _UNITS[unit]
    scales = {name: other / size for name, (base, other) in _UNITS.items() if base == quantity}
    scale = written.map(scales)
    if len(odd := column[scale.isna()]):
        problem = f"cannot be given in {unit}, like the rest of its column."
        raise _error(odd, f"{problem} Write one unit throughout.")
    return numbers if scale.eq(1).all() else numbers * scale, unit
