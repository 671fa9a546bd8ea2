"""What the page's template is given: a section for each study or model, and its tables."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from perfloom.analysis.phrases import json_values, setting
from perfloom.core.records import flags_in_words
from perfloom.report.charts import Chart


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    origin: str
    # What tables.js draws: `columns`, each a `name` and a `kind`, and `rows` of cells, of which
    # the first `leading` stand out.
    content: dict[str, Any]
    left_out: int = 0


@dataclass(frozen=True)
class Opening:
    """What a reader needs before any evidence, each in a sentence or two."""

    action: str = ""
    certainty: str = ""
    scope: str = ""
    # Text to copy, such as the winning flags, by its label.
    snippets: dict[str, str] = field(default_factory=dict)
    # What a maintainer must know of a winner, by its label. It comes first.
    facts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Body:
    """What a kind of study, or a model, has to show, in the page's order."""

    opening: Opening = field(default_factory=Opening)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    folded: list[Table] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    anchor: str
    name: str
    subject: str
    origin: str
    verdict: str
    answers: list[str]
    warnings: list[str]
    body: Body
    facts: dict[str, str] = field(default_factory=dict)
    # Whether the first of the answers stands above the others. No variant or response does.
    has_headline: bool = False


# A `mark` names a row's standing, and a `command` is shown as a button that copies it. An
# `estimate` is a number that is not confirmed, as is a `scaled` one in a row with an estimate.
Kind = Literal["text", "code", "mark", "command", "number", "estimate", "scaled"]
_GAINS = ("gain", "(gain)", "(estimate)", "share")
LONGEST_CELL = 20_000
# Bytes of JSON. With plotly.js, that keeps a page under 15 MB.
ROOM_FOR_TABLES = 6_000_000
# Few more would fit in that room, so the rest are not even worded.
MOST_ROWS = 50_000


def tables(
    title: str,
    caption: str,
    origin: str,
    rows: pd.DataFrame,
    headings: Mapping[str, str] | None = None,
    kinds: Mapping[str, Kind] | None = None,
    leading: int = 0,
    maximised: Collection[str] = (),
) -> list[Table]:
    """One table, or none if there are no rows. `_low` and `_high` go in their column's cells.

    A first click sorts the highest first in a `maximised` column, and in one of gains.
    """
    left_out = max(0, len(rows) - MOST_ROWS)
    rows = rows.head(MOST_ROWS).replace("", None)
    ends = {f"{name}_{end}" for name in rows for end in ("low", "high")}
    names = [name for name in rows.columns if name not in ends and rows[name].notna().any()]
    if rows.empty or not names:
        return []
    columns = [
        {
            "name": (headings or {}).get(name, name),
            "kind": (kinds or {}).get(name, _kind(rows[name])),
            # For a filter such as "block=32".
            "key": name,
            "falling": name in maximised or name in _GAINS,
        }
        for name in names
    ]
    cells = [_cells(rows, name) for name in names]
    content = {"columns": columns, "rows": list(zip(*cells, strict=True)), "leading": leading}
    return [Table(title, caption, origin, content, left_out)]


def _kind(column: pd.Series) -> Kind:
    if pd.api.types.is_any_real_numeric_dtype(column):
        return "number"
    return "code" if column.name in ("flags", "recipe") else "text"


def _cells(rows: pd.DataFrame, name: str) -> list[Any]:
    if _kind(rows[name]) != "number":
        texts = (None if v is None else setting(v)[:LONGEST_CELL] for v in _values(rows[name]))
        return [each and flags_in_words(each) if name == "flags" else each for each in texts]
    values = _values(rows[name])
    if f"{name}_low" not in rows or f"{name}_high" not in rows:
        return values
    spans = zip(values, _values(rows[f"{name}_low"]), _values(rows[f"{name}_high"]), strict=True)
    return [span[0] if None in span or span[1] == span[2] else span for span in spans]


def _values(column: pd.Series) -> list[Any]:
    values = json_values(column.tolist())
    return [float(f"{v:.6g}") if isinstance(v, float) and v % 1 else v for v in values]


def fit_tables(sections: Sequence[Section]) -> None:
    """Drops the last rows of the largest tables, until all of them fit in the page."""
    lists = [own for each in sections for own in (each.body.tables, each.body.folded)]
    places = [(own, i) for own in lists for i in range(len(own))]
    sizes = [
        np.cumsum([len(json.dumps(row)) for row in own[i].content["rows"]]) for own, i in places
    ]
    room = ROOM_FOR_TABLES
    for done, place in enumerate(np.argsort([size[-1] for size in sizes])):
        (own, i), size = places[place], sizes[place]
        kept = max(1, int(np.searchsorted(size, room / (len(places) - done), side="right")))
        content = own[i].content | {"rows": own[i].content["rows"][:kept]}
        own[i] = replace(own[i], content=content, left_out=own[i].left_out + len(size) - kept)
        room -= size[kept - 1]
