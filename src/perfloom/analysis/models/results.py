"""What training yields, and the tables that it is written to."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis.models import saved
from perfloom.analysis.models.auto import Auto, percent_errors
from perfloom.analysis.models.encoding import as_text
from perfloom.analysis.models.problem import Problem
from perfloom.analysis.models.table import Table
from perfloom.analysis.models.wording import Caution
from perfloom.analysis.spreadsheet import write_csv
from perfloom.store import paths
from perfloom.store.tables import write_parquet

SCORE_COLUMNS = ["response", "family", "mape", "p95", "verdict", "chosen"]

Rows = list[dict[str, Any]]


@dataclass
class Results:
    responses: Rows = field(default_factory=list)
    scores: Rows = field(default_factory=list)
    terms: Rows = field(default_factory=list)
    ranking: Rows = field(default_factory=list)
    what_if: Rows = field(default_factory=list)
    recommendations: Rows = field(default_factory=list)
    cautions: list[Caution] = field(default_factory=list)
    held_out: list[pd.DataFrame] = field(default_factory=list)
    predictors: dict[str, saved.Predictor] = field(default_factory=dict)
    predictions: pd.DataFrame | None = None
    origins: set[str] = field(default_factory=set)
    hold_out: list[str] = field(default_factory=list)


def score_rows(problem: Problem, auto: Auto) -> Rows:
    return [
        {
            "response": problem.response,
            "family": family,
            "mape": auto.errors_[family],
            "p95": float(np.percentile(percent_errors(problem.y, predicted), 95)),
            "verdict": auto.verdicts_[family],
            "chosen": family in auto.choice_.weights,
        }
        for family, predicted in auto.held_out_.items()
    ]


def held_out_rows(table: Table, problem: Problem, auto: Auto) -> pd.DataFrame:
    rows = problem.rows
    labels = [as_text(rows[column]) for column in problem.hold_out or ["point"]]
    return rows[["study", "point", "dataset"]].assign(
        response=problem.response,
        group=[", ".join(values) for values in zip(*labels, strict=True)],
        fold=auto.folds_,
        family=np.array([choice.family for choice in auto.fold_choices_])[auto.folds_],
        measured=problem.y,
        predicted=auto.held_out_["auto"],
        origin=table.origins_of(problem.response)[0],
    )


def write_tables(folder: Path, results: Results) -> None:
    """Into an empty folder."""
    recommendations = [
        {"goal": row["goal"]}
        | row["group"]
        | row["configuration"]
        | {key: value for key, value in row.items() if key not in ("group", "configuration")}
        for row in results.recommendations
    ]
    tables = {
        "equations": pd.DataFrame(results.terms),
        "ranking": pd.DataFrame(results.ranking),
        "what_if": pd.DataFrame(results.what_if),
        "recommendations": pd.DataFrame(recommendations),
        "held_out": pd.concat(results.held_out or [pd.DataFrame()]),
        "predictions": pd.DataFrame() if results.predictions is None else results.predictions,
    }
    for name, table in tables.items():
        if len(table):
            write_csv(folder / f"{name}.csv", table)
        if len(table) and (file := f"{name}.parquet") in (paths.HELD_OUT, paths.PREDICTIONS):
            mixed = [column for column in table if table[column].dtype == object]
            write_parquet(folder / file, table.astype(dict.fromkeys(mixed, "str")))
    write_csv(folder / paths.SCORES, pd.DataFrame(results.scores, columns=SCORE_COLUMNS))
    if results.predictors:
        saved.save(folder, results.predictors)
