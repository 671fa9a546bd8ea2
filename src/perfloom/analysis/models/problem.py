"""Sets up the learning of one response: its rows, its features, and which rows stay together."""

from dataclasses import dataclass

import pandas as pd

from perfloom.analysis.models.columns import expand, find, quantity
from perfloom.analysis.models.encoding import Encoder
from perfloom.analysis.models.features import (
    default_features,
    foresees,
    is_counter,
    is_power,
    named_features,
    physical_columns,
)
from perfloom.analysis.models.fitting import Array, Layout
from perfloom.analysis.models.table import Table
from perfloom.config.models import Model
from perfloom.core.errors import UserError, suggest

MOST_ROWS = 200_000
MOST_COLUMNS = 1_000
MOST_CELLS = 30_000_000


@dataclass(frozen=True)
class Problem:
    response: str
    rows: pd.DataFrame
    hold_out: list[str]
    # For each row, the number of its point, and of the group that is held out with it.
    points: Array
    groups: Array
    features: list[str]
    left_out: dict[str, str]
    # Features that the config names although they give the response away, with the reason.
    suspect: dict[str, str]
    encoder: Encoder
    layout: Layout
    x: Array
    y: Array


def pose(table: Table, response: str, spec: Model) -> Problem:
    if response not in table.metrics:
        known = suggest(response, table.metrics, "metrics")
        raise UserError(f'predict: "{response}" was set, not measured. {known}')
    rows = table.rows[table.rows[response].notna()]
    hold_out = [find(name, table.rows.columns, "hold_out") for name in spec.hold_out]
    _check_hold_out(table, hold_out, response)
    ignored = [c for name in spec.ignore for c in expand(name, table.rows.columns, "ignore")]
    points = _points(table, rows)
    groups = _numbered(rows, hold_out) if hold_out else points

    suspect: dict[str, str] = {}
    if spec.features is None:
        features, left_out = default_features(table, rows, response, spec, groups)
        offered = [c for c in table.rows.columns if c not in ignored]
    else:
        features, left_out, suspect = named_features(table, response, spec.features)
        offered = features
    features = [c for c in features if c not in ignored]
    if foresees(spec):
        offered = [c for c in offered if c not in table.metrics]
    physical = physical_columns(table, rows, response, spec, features, offered)
    features = list(dict.fromkeys([*features, *physical.values()]))
    left_out = {c: why for c, why in left_out.items() if c not in features}
    if foresees(spec) and (measured := [c for c in features if c in table.metrics]):
        raise UserError(
            f'unmeasured: a point that was not run has no "{measured[0]}". '
            "Keep only parameters in `features`, `frequency` and `voltage`."
        )

    _check_origins(table, [response, *features])

    usable = (rows[list(physical.values())] > 0).all(axis="columns").to_numpy()
    rows, points, groups = rows[usable], points[usable], groups[usable]
    counters = [c for c in features if is_counter(table, c) and c not in physical.values()]
    encoder = Encoder(rows, features, counters, table.parameters)
    _check_size(len(rows), len(encoder.names))
    layout = _layout(table, rows, response, spec, encoder, physical)
    x, y = encoder.transform(rows), rows[response].to_numpy(float)
    return Problem(
        response, rows, hold_out, points, groups, features, left_out, suspect, encoder, layout, x, y
    )


def _check_hold_out(table: Table, hold_out: list[str], response: str) -> None:
    for column in hold_out:
        if column == response:
            raise UserError(f'hold_out: "{column}" is the response. Name a setting or a workload.')
        if quantity(column) == "repeat" and column not in table.parameters:
            raise UserError(
                f'hold_out: "{column}" numbers the repeats of a point, so the model would be '
                "scored on points that it has seen. Name a workload, or remove `hold_out`."
            )


def _check_origins(table: Table, columns: list[str]) -> None:
    for column in columns:
        if len(origins := table.origins.get(column, {})) > 1:
            sources = " and ".join(f"{origin} in {study}" for origin, study in origins.items())
            raise UserError(f'study: "{column}" is {sources}. Train a model for each origin.')


def _check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise UserError(
            f"features: {rows:,} rows by {columns:,} columns (one for each flag and text value) "
            f"is past the limit of {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns and "
            f"{MOST_CELLS:,} cells. Name fewer `features`, or use a smaller study."
        )


def _numbered(rows: pd.DataFrame, columns: list[str]) -> Array:
    return rows.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()


def _points(table: Table, rows: pd.DataFrame) -> Array:
    """Numbers the points. An imported table has an id for each row, so ids do not show repeats."""
    if all(info.kind == "flags" for info in table.infos) and "binary" in rows:
        # Flags that give the same machine code share their samples.
        code = rows["binary"].where(rows["binary"] != "").fillna(rows["flags"])
        return pd.factorize(code)[0]
    for columns in (table.parameters, ["dataset"], table.counters):
        if any(table.varies(column) for column in columns):
            return _numbered(rows, columns)
    return _numbered(rows, ["point"])


def _layout(
    table: Table,
    rows: pd.DataFrame,
    response: str,
    spec: Model,
    encoder: Encoder,
    physical: dict[str, str],
) -> Layout:
    numbers = {f.name: f for f in encoder.features if f.kind in ("number", "counter")}
    position = {name: encoder.names.index(name) for name in numbers}
    positive = [name for name in numbers if name not in table.metrics and (rows[name] > 0).all()]
    if spec.scale is None:
        workers = [name for name in positive if quantity(name) == "workers"]
    else:
        workers = [find(name, table.rows.columns, "scale") for name in spec.scale]
        if wrong := [name for name in workers if name not in positive and table.varies(name)]:
            raise UserError(f'scale: "{wrong[0]}" must be a feature with numbers above zero.')
    sizes = [name for name in positive if quantity(name) == "size" and name not in workers]
    return Layout(
        tuple(encoder.names),
        counters=tuple(position[name] for name, f in numbers.items() if f.kind == "counter"),
        workers=tuple(position[name] for name in workers if name in position),
        sizes=tuple(position[name] for name in sizes),
        frequency=position.get(physical.get("frequency", "")),
        voltage=position.get(physical.get("voltage", "")),
        duration=position.get(physical.get("duration", "")),
        power=is_power(table, response, spec),
    )
