"""CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from perfloom.system.files import replacing

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
FLAG = re.compile(r"--?[A-Za-z]")
FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")


def harmless(cell: object) -> object:
    if not isinstance(cell, str) or not FORMULA.match(cell) or NUMBER.fullmatch(cell):
        return cell
    # A shell ignores the space, whereas the usual apostrophe would open a quotation.
    return (" " if FLAG.match(cell.lstrip(" ")) else "'") + cell


def _harmless_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    is_clean = column.dtype == "str" and not any(
        map(FORMULA.match, column.dropna().unique().tolist())
    )
    return column if is_clean else column.map(harmless)


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Writes `frame` without its index; no cell or heading can be taken for a formula."""
    safe = frame.apply(_harmless_column)
    with replacing(path) as temporary:
        # With this line ending, a cell that holds either line-break character is quoted.
        safe.rename(columns=harmless).to_csv(temporary, index=False, lineterminator="\r\n")
