"""A table with known columns, which a tool printed among other text or a spreadsheet saved."""

import itertools
import re
from collections.abc import Iterator, Sequence

from perfloom.importers.delimited import misfit, split_lines
from perfloom.importers.source import Unreadable

_MOST_TRIED = 50


def _plain(name: str) -> str:
    return "_".join(name.lower().replace("_", " ").split())


def find_header(text: str, required: Sequence[str]) -> tuple[int, str] | None:
    """The start and separator of the first line with all these columns, in any order and case."""
    first = re.escape(_plain(required[0])).replace("_", "[ _]")
    wanted = set(map(_plain, required))
    for match in itertools.islice(re.finditer(f"(?i){first}.*", text), _MOST_TRIED):
        start = text.rfind("\n", 0, match.start()) + 1
        for separator in ",;\t|":
            _, names = next(
                split_lines(text[start : match.end()], separator, strict=False), (0, [])
            )
            if len(names) > 1 and wanted <= set(map(_plain, names)):
                return start, separator
    return None


def records(
    text: str, what: str, required: Sequence[str], optional: Sequence[str] = (), noise: str = "#"
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and cells. A row may end early, and lines that match `noise` are no rows.

    The `required` and `optional` columns are spelled as they are here.
    """
    if not (header := find_header(text, required)):
        problem = f"not {what}, as no line has the columns {', '.join(required)}."
        raise Unreadable(f"{problem} Check the study's `format`.")
    start, separator = header
    spelling = {_plain(name): name for name in [*required, *optional]}
    table = "\n" * text.count("\n", 0, start) + re.sub(rf"(?m)^(?:#|{noise}).*", "", text[start:])
    names: list[str] = []
    wanted = set(map(_plain, required))
    for number, cells in split_lines(table, separator):
        # Files that were joined with `cat` each have a header, perhaps with other columns.
        if wanted <= set(map(_plain, cells)):
            names = [spelling.get(_plain(name), name) for name in cells]
        elif any(cells[len(names) :]):
            raise misfit(number, cells, len(names))
        else:
            yield number, {name: cell for name, cell in zip(names, cells, strict=False) if name}
