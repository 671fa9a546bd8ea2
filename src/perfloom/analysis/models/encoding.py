"""Turns a table's columns into numbers, and says where a new row leaves what was seen."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from perfloom.analysis.models.columns import matches
from perfloom.analysis.models.fitting import Array
from perfloom.core.errors import UserError

_FLAG = re.compile(r"(?:--param|-mllvm|-Xlinker|-Xclang)\s+\S+|\S+")


@dataclass(frozen=True)
class Feature:
    name: str
    # number, counter, text or flags
    kind: str
    low: float = 0.0
    high: float = 0.0
    # What stands in for an empty cell.
    usual: float = 0.0
    # The text values or flags that were seen, and those of them that have a column.
    seen: list[str] = field(default_factory=list)
    coded: list[str] = field(default_factory=list)

    def names(self) -> list[str]:
        if self.kind == "flags":
            return self.coded
        return [f"{self.name}={level}" for level in self.coded] if self.seen else [self.name]


class Encoder:
    """It learns from the features alone, so it may see the rows of every fold."""

    def __init__(
        self, rows: pd.DataFrame, columns: list[str], counters: list[str], parameters: list[str]
    ) -> None:
        described = [
            _describe(rows[column], column in counters)
            for column in dict.fromkeys([*columns, *parameters])
            if rows[column].notna().any()
        ]
        constant = {f.name for f in described if len(f.seen) < 2 and f.low == f.high}
        self.features = [f for f in described if f.name in columns and f.name not in constant]
        # The model cannot know what another value of these would do.
        self.constants = [f for f in described if f.name in constant]
        self.names = [name for feature in self.features for name in feature.names()]

    def transform(self, rows: pd.DataFrame) -> Array:
        parts = [np.empty((len(rows), 0))]
        for feature in self.features:
            column = _column(rows, feature)
            if not feature.seen:
                parts.append(_numbers(column).fillna(feature.usual).to_numpy()[:, None])
                continue
            codes, held = _contents(column, feature)
            present = [[level in values for level in feature.coded] for values in held]
            parts.append(
                np.array(present, dtype=float).reshape(len(held), len(feature.coded))[codes]
            )
        return np.hstack(parts)

    def strays(self, rows: pd.DataFrame) -> list[str]:
        """For each row, how it lies outside the training rows; empty if it does not."""
        notes: list[list[str]] = [[] for _ in range(len(rows))]
        given = [f for f in self.constants if len(matches(f.name, map(str, rows.columns))) == 1]
        for feature in [*self.features, *given]:
            column, name = _column(rows, feature), feature.name
            if feature.seen:
                codes, held = _contents(column, feature)
                unseen = [" ".join(sorted(values.difference(feature.seen))) for values in held]
                for row in np.flatnonzero(np.array(unseen, dtype=bool)[codes]):
                    notes[row].append(f"{name} {unseen[codes[row]]} was never seen")
                continue
            values = _numbers(column).to_numpy()
            for row in np.flatnonzero((values < feature.low) | (values > feature.high)):
                span = f"{feature.low:g} to {feature.high:g}"
                notes[row].append(f"{name} {values[row]:g} is outside the training range, {span}")
            for row in np.flatnonzero(np.isnan(values)) if feature in self.features else []:
                notes[row].append(f"{name} is empty, and was taken as {feature.usual:g}")
        return ["; ".join(found[:3]) + "; and more" * (len(found) > 3) for found in notes]


def _describe(column: pd.Series, counter: bool) -> Feature:
    name = str(column.name)
    if column.dtype.kind in "iuf":
        values = column.astype(float)
        kind = "counter" if counter else "number"
        return Feature(name, kind, float(values.min()), float(values.max()), float(values.median()))
    levels = sorted(set(as_text(column)))
    if name.lower() != "flags":
        # Of two values, one column tells both.
        return Feature(name, "text", seen=levels, coded=levels[len(levels) == 2 :])
    counts = Counter(flag for level in levels for flag in _flags(level))
    # A flag in every set explains nothing. One in a single set is only that set's name, unless
    # the set was measured on several workloads.
    rows = Counter(flag for text in as_text(column) for flag in _flags(text))
    coded = sorted(flag for flag, sets in counts.items() if sets < len(levels) and rows[flag] > 1)
    return Feature(name, "flags", seen=sorted(counts) or [""], coded=coded)


def _flags(text: str) -> set[str]:
    return {" ".join(flag.split()) for flag in _FLAG.findall(text)}


def as_text(column: pd.Series) -> pd.Series:
    """Values as text that is the same however a file or a config typed them."""

    def text(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        plain = str(value).strip()
        return plain.lower() if plain.lower() in ("true", "false") else plain

    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(text, values), ""], dtype=object)[codes], index=column.index)


def _contents(column: pd.Series, feature: Feature) -> tuple[Array, list[set[str]]]:
    """A code for each row, and for each code the flags or the one value that it holds."""
    codes, texts = pd.factorize(as_text(column))
    if feature.kind == "flags":
        return codes, [_flags(text) for text in texts]
    spelling = {"1": "true", "0": "false"} if set(feature.seen) <= {"true", "false"} else {}
    spelling |= {level.casefold(): level for level in feature.seen}
    spelling |= {level: level for level in feature.seen}
    return codes, [{spelling.get(text, spelling.get(text.casefold(), text))} for text in texts]


def _column(rows: pd.DataFrame, feature: Feature) -> pd.Series:
    found = matches(feature.name, map(str, rows.columns))
    if len(found) != 1:
        raise UserError(
            f'the rows to predict need one column "{feature.name}", which the model reads. '
            "Add it, or name in `features` only the columns that these rows have."
        )
    return rows[found[0]]


def _numbers(column: pd.Series) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    wrong = column[~np.isfinite(values) & column.notna()]
    if len(wrong):
        raise UserError(
            f'the column "{column.name}" of the rows to predict holds "{wrong.iloc[0]}", '
            "where the model was trained on numbers."
        )
    return values
