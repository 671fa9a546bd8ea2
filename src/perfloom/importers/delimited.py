"""Finding the table in a CSV file as people save it: its separator, its header and its rows."""

import csv
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from perfloom.importers.cells import is_number, parse_cells
from perfloom.importers.source import Unreadable, quote, read_text, reading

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
    with reading(path):
        return parse_cells(*read_cells(path), text=text).table.reset_index(drop=True)


def read_cells(path: Path) -> tuple[pd.DataFrame, str]:
    with reading(path):
        return find_cells(read_text(path))


def find_cells(text: str) -> tuple[pd.DataFrame, str]:
    """The table as trimmed text, indexed by line number, and its separator."""
    separator = _choose_separator(text)
    lines = split_lines(text, separator)
    sample = list(itertools.islice(lines, _SAMPLE_ROWS))
    start = _find_header(sample)
    header = sample[start][1]
    rows = _checked(itertools.chain(sample[start + 1 :], lines), header)
    # In batches, because Python's strings take several times the memory of a frame's.
    frames = []
    while batch := dict(itertools.islice(rows, _BATCH_CELLS // len(header))):
        frames.append(pd.DataFrame(list(batch.values()), index=list(batch), dtype="str"))
    if not frames:
        raise Unreadable("it has a header but no rows under it.")
    cells = _named(pd.concat(frames), sample[start])
    _refuse_summary(cells)
    return cells, separator


def split_lines(
    text: str, separator: str, *, strict: bool = True, quoted: bool = True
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
            raise Unreadable(f"{error}. Check the quotation marks in this row.", number) from None


def _is_rule(cells: list[str]) -> bool:
    """Whether the row is empty, or only a line or a code fence around the table."""
    return all(map(_RULE.fullmatch, filter(None, cells)))


def _choose_separator(text: str) -> str:
    def agreeing_rows(separator: str) -> int:
        lines = split_lines(text[:_SAMPLE_CHARACTERS], separator, strict=False)
        sample = itertools.islice(lines, _SAMPLE_ROWS)
        widths = Counter(len(cells) for _, cells in sample if len(cells) > 1)
        agreeing = max(widths.values(), default=0)
        # Nearly any text has spaces, so they separate only where nothing else does.
        return min(agreeing, 2) - 1 if separator == " " else agreeing

    best = max(_SEPARATORS, key=agreeing_rows)
    return best if agreeing_rows(best) > 0 else ","


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _find_header(sample: list[Line]) -> int:
    """The first row that is as full as the table's rows. Titles and comments are shorter."""
    if not sample:
        raise Unreadable("it is empty.")
    usual = statistics.median_low([n for _, cells in sample if (n := _filled(cells)) > 1] or [1])
    width = Counter(len(cells) for _, cells in sample if _filled(cells) >= usual).most_common(1)
    for index, (number, cells) in enumerate(sample):
        # The column of row numbers that pandas and R write has no name.
        filled = _filled(cells) + (not cells[0] and all(cells[1:]) and len(cells) > 2)
        is_comment = cells[0].startswith("#") and len(cells) != width[0][0]
        if filled < usual or is_comment:
            continue
        if all(is_number(cell) for cell in cells if cell):
            raise Unreadable("it starts with numbers. Put a name for each column above.", number)
        if len(cells) > MAX_COLUMNS:
            raise Unreadable(f"more than the limit of {MAX_COLUMNS:,} columns.", number)
        return index
    raise Unreadable("it has no header. Put a name for each column above the table.")


def _checked(lines: Iterator[Line], header: list[str]) -> Iterator[Line]:
    width = len(header)
    named = max(index for index, name in enumerate(header) if name) + 1
    for number, cells in lines:
        if cells[0].startswith("#") and (_filled(cells) == 1 or len(cells) < named):
            continue
        # Files that were joined with `cat` repeat their header.
        if cells[:named] == header[:named]:
            continue
        if len(cells) < named or any(cells[width:]):
            raise misfit(number, cells, named)
        yield number, cells[:width] + [""] * (width - len(cells))


def misfit(number: int, cells: list[str], width: int) -> Unreadable:
    return Unreadable(
        f"the row that starts with {quote(cells[0])} has {len(cells)} cells, and the header "
        f"{width}. Give it a cell for each column, in quotation marks if it holds the separator, "
        "or start the line with # to leave it out.",
        number,
    )


def _named(cells: pd.DataFrame, header: Line) -> pd.DataFrame:
    number, names = header
    columns: dict[str, pd.Series] = {}
    for index, raw_name in enumerate(names):
        column, name = cells[index], " ".join(raw_name.split())
        is_row_number = index == 0 and column.str.fullmatch(r"\d+").all() and column.is_unique
        if not name and (is_row_number or column.eq("").all()):
            continue
        name = name or f"column {index + 1}"
        if name in columns and not column.equals(columns[name]):
            raise Unreadable(f"two columns are named {quote(name)}. Rename one.", number)
        columns[name] = column
    return pd.DataFrame(columns)


def _refuse_summary(cells: pd.DataFrame) -> None:
    """A spreadsheet's total would pass for a measurement."""
    last = cells.iloc[-1]
    label = next((cell for cell in last if cell), "")
    # `sum` and `mean` are also names of kernels, whose rows are as full as the others.
    is_summary = "total" in label.lower() or last.eq("").sum() > cells.iloc[0].eq("").sum()
    if _SUMMARY.fullmatch(label) and is_summary:
        problem = f"{quote(label)} is a summary of the rows above, not a measurement."
        raise Unreadable(f"{problem} Delete the line, or start it with #.", int(cells.index[-1]))
