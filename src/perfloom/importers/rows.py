"""What every format's reader hands over: rows with their samples, and what is known of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from perfloom.core.details import Details
from perfloom.core.records import Objective, Status, Value
from perfloom.importers.names import SET_ASIDE


@dataclass(frozen=True)
class Row:
    # Parameters and descriptions. `dataset` and `machine` have their usual meaning.
    columns: Mapping[str, Value | None]
    samples: Mapping[str, Sequence[float]]
    status: Status = "ok"
    reason: str = ""
    # Descriptions that may differ between the runs of one point.
    notes: Mapping[str, Value] = field(default_factory=dict)


@dataclass(frozen=True)
class Imported:
    # A row for each of the source's: its columns, `status` and `reason`.
    points: pd.DataFrame
    # `row` (a label of `points`), `metric` and `value`.
    samples: pd.DataFrame
    parameters: list[str]
    # The format's defaults, which the config overrides.
    objectives: Sequence[Objective] = (Objective(metric="time"),)
    # The columns that define the problem, wherever they differ between rows.
    problem: list[str] = field(default_factory=list)
    # Whether its rows are of several benchmarks, which each have parameters of their own.
    is_suite: bool = False
    counters: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    program: str = ""
    machines: list[dict[str, Value]] = field(default_factory=list)
    details: Details = field(default_factory=Details)


def as_samples(wide: pd.DataFrame) -> pd.DataFrame:
    """The `samples` of an `Imported`, from a column for each metric."""
    # Numbered while they are melted, because a metric may itself be named `value`.
    long = wide.set_axis(range(wide.shape[1]), axis="columns").astype(float).rename_axis("row")
    long = long.melt(var_name="metric", ignore_index=False).dropna().reset_index()
    return long.assign(metric=wide.columns.take(long["metric"].to_numpy(dtype=int)))


def described(facts: Mapping[str, object]) -> dict[str, Value]:
    """The facts that a file really gives."""
    return {name: fact for name, fact in facts.items() if isinstance(fact, Value) and fact != ""}


def merged(rows: Sequence[Row]) -> list[Row]:
    """One row for the runs that have the same columns and outcome, with the samples of them all."""
    found: dict[object, tuple[Row, dict[str, list[float]]]] = {}
    for row in rows:
        _, samples = found.setdefault((*row.columns.items(), row.status), (row, {}))
        for metric, values in row.samples.items():
            samples.setdefault(metric, []).extend(values)
    # The first row of a point has its plain id, by which it is matched with another file's.
    ordered = sorted(found.values(), key=lambda pair: pair[0].status != "ok")
    return [replace(row, samples=samples) for row, samples in ordered]


def parameters_of(rows: Sequence[Row], *others: str) -> list[str]:
    """The names of the rows' columns, but for the `others`."""
    return list({name: None for row in rows for name in row.columns if name not in others})


def tabulate(rows: Sequence[Row]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `points` and `samples` of an `Imported`."""
    points = pd.DataFrame(
        [{**row.columns, **row.notes, "status": row.status, "reason": row.reason} for row in rows]
    )
    for name in points.columns:
        # Parquet holds one type in a column.
        if pd.api.types.infer_dtype(points[name]) in ("mixed", "mixed-integer", "empty"):
            points[name] = points[name].astype("str")
    series = [
        # A metric and a parameter would share a column of points.csv.
        (index, metric + SET_ASIDE if metric in points else metric, values)
        for index, row in enumerate(rows)
        for metric, values in row.samples.items()
    ]
    samples = pd.DataFrame(series, columns=["row", "metric", "value"]).explode("value").dropna()
    return points, samples.astype({"row": int, "metric": "str", "value": float})
