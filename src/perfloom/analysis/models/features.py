"""Which columns a model may read, and why it may not read the others."""

import numpy as np
import pandas as pd

from perfloom.analysis.models.columns import expand, find, quantity, words
from perfloom.analysis.models.fitting import Array
from perfloom.analysis.models.linear import PER_CYCLE_LIMIT
from perfloom.analysis.models.table import Table
from perfloom.config.models import Model
from perfloom.core.errors import UserError

# What is measured beside a response, and is a factor or a consequence of it.
_OUTCOMES = ("time", "speed", "power", "energy", "current", "temperature")
_ACTIVITIES = {"utilisation", "utilization", "util", "usage", "occupancy", "activity"}


def foresees(spec: Model) -> bool:
    """Whether the model must predict points that were never run, and so have no counters."""
    return spec.unmeasured or bool(spec.space)


def is_counter(table: Table, column: str) -> bool:
    unnamed = quantity(column, table.unit(column)) not in (*_OUTCOMES, "voltage", "frequency")
    return column in table.counters or (column in table.metrics and unnamed)


def _is_per_cycle(table: Table, column: str) -> bool:
    return table.unit(column) == "per cycle" or words(column)[-2:] == ["per", "cycle"]


def _gives_away(table: Table, column: str, response: str) -> str | None:
    """Why a model that reads this column would only be reading the answer."""
    if column == response:
        return "it is the response"
    if column not in table.metrics:
        return None
    held, wanted = (quantity(c, table.unit(c)) for c in (column, response))
    if held in _OUTCOMES and (held, wanted) != ("time", "power"):
        return "it is an outcome of the same run"
    if _is_per_cycle(table, column):
        return None
    clocked = held == "cycles" or {"ipc", "cpi"}.intersection(words(column))
    if clocked and wanted in ("time", "speed", "energy"):
        return "cycles are the run's time in another unit"
    both = table.rows[[column, response]]
    logs = np.log(both[(both > 0).all(axis="columns")].to_numpy(float))
    if len(logs) > 4 and min((logs @ [1, s]).std() for s in (1, -1)) < 0.01 * logs[:, 1].std():
        return "it is a multiple of the response, or of its reciprocal"
    return None


def named_features(
    table: Table, response: str, patterns: list[str]
) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """The features that the config names, those left out of a pattern, and those in doubt."""
    features, left_out, suspect = [], {}, {}
    for pattern in patterns:
        for column in expand(pattern, table.rows.columns, "features"):
            reason = _gives_away(table, column, response)
            if column == response or (reason and "*" in pattern):
                left_out[column] = str(reason)
                continue
            features.append(column)
            if reason:
                suspect[column] = reason
    if not features:
        raise UserError(f'features: all of them give "{response}" away. Name others, or none.')
    return list(dict.fromkeys(features)), left_out, suspect


def default_features(
    table: Table, rows: pd.DataFrame, response: str, spec: Model, groups: Array
) -> tuple[list[str], dict[str, str]]:
    """The parameters and counters that are of use, and why each other column is not."""
    named = [*spec.space, *(spec.scale or []), *spec.hold_out]
    first = [find(name, table.rows.columns, "space") for name in named]
    settings = [*table.parameters, "dataset", "study"]
    # Of two columns that say the same, the one that the config speaks of is kept.
    settings.sort(key=lambda column: column not in first)
    rates = any(_is_per_cycle(table, c) and table.varies(c) for c in table.counters)
    features: list[str] = []
    left_out: dict[str, str] = {}
    seen: dict[bytes, str] = {}
    for column in dict.fromkeys([*settings, *table.metrics]):
        if column == response or rows[column].nunique(dropna=column in table.metrics) < 2:
            continue
        content = pd.util.hash_pandas_object(rows[column], index=False).to_numpy().tobytes()
        if reason := _gives_away(table, column, response):
            left_out[column] = reason
        elif content in seen:
            left_out[column] = f"it repeats {seen[content]}"
        elif column in settings and _only_names_groups(rows[column], groups):
            left_out[column] = "its value in a held-out row is never in the training rows"
        elif column in settings:
            features.append(column)
        elif column not in table.counters and not _stands_for_counter(
            table, column, response, spec
        ):
            left_out[column] = "it is measured, and not a counter"
        elif foresees(spec) or response in table.counters:
            left_out[column] = "it is not known before the run"
        elif rates and not _is_per_cycle(table, column):
            left_out[column] = "the rates a cycle are used, since totals grow with the time"
        elif rows[column].isna().mean() > 0.5:
            left_out[column] = "it is empty in most rows"
        else:
            features.append(column)
        if column not in left_out:
            seen[content] = column
    return features, left_out


def _stands_for_counter(table: Table, column: str, response: str, spec: Model) -> bool:
    """Where no events were counted, how busy the chip's units were is what explains a power."""
    is_activity = not _ACTIVITIES.isdisjoint(words(column)) and is_counter(table, column)
    return is_activity and is_power(table, response, spec) and not table.counters


def _only_names_groups(column: pd.Series, groups: Array) -> bool:
    if column.dtype.kind in "iuf" or column.name == "flags":
        return False
    return bool(pd.Series(groups).groupby(column.to_numpy()).nunique().max() == 1)


def physical_columns(
    table: Table,
    rows: pd.DataFrame,
    response: str,
    spec: Model,
    features: list[str],
    offered: list[str],
) -> dict[str, str]:
    """The frequency, voltage and duration columns: as the config says, or else by their names."""

    def holding(wanted: str) -> list[str]:
        found = [
            column
            for column in offered
            if quantity(column, table.unit(column)) == wanted
            and column not in (response, *table.counters)
            and table.is_numeric(column)
            and (rows[column] > 0).all()
            and rows[column].max() > 1.05 * rows[column].min()
        ]
        # "Power A15" goes with "Voltage A15", not with "Voltage GPU".
        return sorted(found, key=lambda c: -len(set(words(c)) & set(words(response))))

    chosen = {}
    for key, name in (("frequency", spec.frequency), ("voltage", spec.voltage)):
        if name:
            chosen[key] = column = find(name, table.rows.columns, key)
            if column == response or not table.is_numeric(column):
                raise UserError(
                    f'{key}: "{column}" must be a column of numbers beside the response.'
                )
    if "frequency" not in chosen and (found := holding("frequency")):
        chosen["frequency"] = found[0]
    if is_power(table, response, spec):
        if "frequency" in chosen and "voltage" not in chosen and (found := holding("voltage")):
            chosen["voltage"] = found[0]
        counts = rows[[c for c in features if is_counter(table, c)]].max().max() >= PER_CYCLE_LIMIT
        # Counts over runs of unlike lengths become rates only through the length.
        lengths = [c for c in holding("time") if rows[c].max() > 1.2 * rows[c].min()]
        if counts and lengths:
            chosen["duration"] = lengths[0]
    return chosen


def is_power(table: Table, response: str, spec: Model) -> bool:
    held = quantity(response, table.unit(response))
    if spec.voltage or "physical" in (spec.families or []):
        return held not in ("time", "speed", "energy")
    return held in ("power", "current")
