"""Finding the table in a CSV file as people save it: its separator, its header and its rows."""

import csv
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from perfloom.core.errors import UserError
from perfloom.importers.cells import is_number, parse_cells
from perfloom.importers.source import error_at, quote, read_text

MAX_COLUMNS = 10_000
# In order of preference: commas and spaces also occur inside cells.
_SEPARATORS = "\t;|, "
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1_000_000
_BATCH_CELLS = 500_000
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|(sum|average|avg|mean|geomean|median):?", re.I)
_RULE = re.compile(r":?[-–—]+:?|[-=+_]{3,}|```\w*")

Line = tuple[int, list[str]]


def read_table(path: Path, *, text: Collection[str] = ()) -> pd.DataFrame:
    """The file's table, with numbers as numbers and missing values as NaN.

    A column that mixes numbers and words is an error, unless it is named in `text`.
    """
    cells, separator = read_cells(path)
    return parse_cells(cells, path, separator, text=text).table.reset_index(drop=True)


def read_cells(path: Path, encoding: str = "utf-8") -> tuple[pd.DataFrame, str]:
    """The table as trimmed text, indexed by line number, and its separator."""
    text = read_text(path, encoding)
    separator = _choose_separator(text, path)
    lines = split_lines(text, separator, path)
    sample = list(itertools.islice(lines, _SAMPLE_ROWS))
    start = _find_header(sample, path)
    header = sample[start][1]
    rows = _checked(itertools.chain(sample[start + 1 :], lines), header, path)
    cells = _as_frame(rows, len(header))
    if cells.empty:
        raise UserError(f"{path} has a header but no rows under it.")
    cells = _named(cells, sample[start], path)
    _refuse_summary(cells, path)
    return cells, separator


def split_lines(
    text: str, separator: str, path: Path, *, strict: bool = True, quoted: bool = True
) -> Iterator[Line]:
    """The rows that hold anything, each with the number of its first line."""
    source = (match[0] for match in re.finditer(".*\n|.+", text))
    if separator == " ":
        source = (line.replace("\t", " ").strip() + "\n" for line in source)
    # Unless it is strict, a quotation mark that is never closed swallows the rows after it.
    reader = csv.reader(
        source,
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    number = 1
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if not _is_rule(cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if strict:
            problem = f"{error}. Check the quotation marks in this row."
            raise error_at(path, number, problem) from None


def _is_rule(cells: list[str]) -> bool:
    """Whether the row is empty, or only a line or a code fence around the table."""
    return all(map(_RULE.fullmatch, filter(None, cells)))


def _choose_separator(text: str, path: Path) -> str:
    def agreeing_rows(separator: str) -> int:
        lines = split_lines(text[:_SAMPLE_CHARACTERS], separator, path, strict=False)
        sample = itertools.islice(lines, _SAMPLE_ROWS)
        widths = Counter(len(cells) for _, cells in sample if len(cells) > 1)
        agreeing = max(widths.values(), default=0)
        # Nearly any text has spaces, so they separate only where nothing else does.
        return min(agreeing, 2) - 1 if separator == " " else agreeing

    best = max(_SEPARATORS, key=agreeing_rows)
    return best if agreeing_rows(best) > 0 else ","


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _find_header(sample: list[Line], path: Path) -> int:
    """The first row that is as full as the table's rows. Titles and comments are shorter."""
    if not sample:
        raise UserError(f"{path} is empty.")
    usual = statistics.median_low([n for _, cells in sample if (n := _filled(cells)) > 1] or [1])
    width = Counter(len(cells) for _, cells in sample if _filled(cells) >= usual).most_common(1)
    for index, (number, cells) in enumerate(sample):
        # The column of row numbers that pandas and R write has no name.
        filled = _filled(cells) + (not cells[0] and all(cells[1:]) and len(cells) > 2)
        is_comment = cells[0].startswith("#") and len(cells) != width[0][0]
        if filled < usual or is_comment:
            continue
        if all(is_number(cell) for cell in cells if cell):
            raise error_at(
                path, number, "the table starts with numbers. Put a name for each column above."
            )
        if len(cells) > MAX_COLUMNS:
            raise error_at(path, number, f"more than the limit of {MAX_COLUMNS:,} columns.")
        return index
    raise UserError(f"{path} has no header. Put a name for each column above the table.")


def _checked(lines: Iterator[Line], header: list[str], path: Path) -> Iterator[Line]:
    width = len(header)
    named = max(index for index, name in enumerate(header) if name) + 1
    for number, cells in lines:
        if cells[0].startswith("#") and (_filled(cells) == 1 or len(cells) < named):
            continue
        # Files that were joined with `cat` repeat their header.
        if cells[:named] == header[:named]:
            continue
        if len(cells) < named or any(cells[width:]):
            raise error_at(
                path,
                number,
                f"the row that starts with {quote(cells[0])} has {len(cells)} cells, and the "
                f"header has {named}. Give it a cell for each column, in quotation marks if it "
                "holds the separator, or start the line with # to leave it out.",
            )
        yield number, cells[:width] + [""] * (width - len(cells))


def _as_frame(rows: Iterator[Line], width: int) -> pd.DataFrame:
    # In batches, because Python's strings take several times the memory of a frame's.
    frames = []
    while batch := dict(itertools.islice(rows, _BATCH_CELLS // width)):
        frames.append(pd.DataFrame(list(batch.values()), index=list(batch), dtype="str"))
    return pd.concat(frames) if frames else pd.DataFrame()


def _named(cells: pd.DataFrame, header: Line, path: Path) -> pd.DataFrame:
    number, names = header
    columns: dict[str, pd.Series] = {}
    for index, raw_name in enumerate(names):
        column, name = cells[index], " ".join(raw_name.split())
        is_row_number = index == 0 and column.str.fullmatch(r"\d+").all() and column.is_unique
        if not name and (is_row_number or column.eq("").all()):
            continue
        name = name or f"column {index + 1}"
        if name in columns and not column.equals(columns[name]):
            raise error_at(path, number, f"two columns are named {quote(name)}. Rename one.")
        columns[name] = column
    return pd.DataFrame(columns)


def _refuse_summary(cells: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's total would pass for a measurement."""
    last = cells.iloc[-1]
    label = next((cell for cell in last if cell), "")
    # `sum` and `mean` are also names of kernels, whose rows are as full as the others.
    is_summary = "total" in label.lower() or last.eq("").sum() > cells.iloc[0].eq("").sum()
    if _SUMMARY.fullmatch(label) and is_summary:
        raise error_at(
            path,
            cells.index[-1],
            f"{quote(label)} is a summary of the rows above, not a measurement. Delete the line, "
            "or start it with #.",
        )
