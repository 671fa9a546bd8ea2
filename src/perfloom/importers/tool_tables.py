"""A table with known columns, which a tool printed among other text or a spreadsheet saved."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.importers.delimited import split_lines
from perfloom.importers.source import error_at, quote

_MOST_TRIED = 50


@dataclass(frozen=True)
class Header:
    start: int
    separator: str
    names: list[str]


def _plain(name: str) -> str:
    return "_".join(name.lower().replace("_", " ").split())


def find_header(text: str, required: Sequence[str]) -> Header | None:
    """The first line that has all these columns, in any order and letter case."""
    wanted = set(map(_plain, required))
    first = re.compile(re.escape(_plain(required[0])).replace("_", "[ _]"), re.I)
    end = 0
    for _ in range(_MOST_TRIED):
        if not (match := first.search(text, end)):
            break
        start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.end())
        end = len(text) if end < 0 else end
        for separator in ",;\t|":
            try:
                names = next(
                    csv.reader([text[start:end]], delimiter=separator, skipinitialspace=True)
                )
            except csv.Error:
                continue
            if len(names) > 1 and wanted <= set(map(_plain, names)):
                return Header(start, separator, [name.strip() for name in names])
    return None


def records(
    text: str,
    path: Path,
    what: str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    noise: str = "",
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and cells. A row may end early, and lines that match `noise` are no rows.

    The `required` and `optional` columns are spelled as they are here.
    """
    if not (header := find_header(text, required)):
        raise UserError(
            f"{path} is not {what}: no line has the columns {', '.join(required)}. Check the "
            "study's `format`."
        )
    spelling = {_plain(name): name for name in [*required, *optional]}
    table = re.sub(rf"(?m)^(?:#|{noise or '#'}).*", "", text[header.start :])
    names: list[str] = []
    wanted, above = set(map(_plain, required)), text.count("\n", 0, header.start)
    for number, cells in split_lines("\n" * above + table, header.separator, path):
        # Files that were joined with `cat` each have a header, perhaps with other columns.
        if not names or (_plain(cells[0]) == _plain(names[0]) and wanted <= {*map(_plain, cells)}):
            names = [spelling.get(_plain(name), name) for name in cells]
        elif any(cells[len(names) :]):
            problem = (
                f"the row that starts with {quote(cells[0])} has {len(cells)} cells, and the "
                f"header has {len(names)}. Mend or delete it."
            )
            raise error_at(path, number, problem)
        else:
            yield number, {name: cell for name, cell in zip(names, cells, strict=False) if name}
