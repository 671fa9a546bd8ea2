"""A model's results in words: its answer, and its warnings with their remedies."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perfloom.analysis.models.auto import Auto
from perfloom.analysis.models.columns import matches, quantity
from perfloom.analysis.models.encoding import as_text
from perfloom.analysis.models.problem import Problem
from perfloom.analysis.models.saved import Predictor
from perfloom.analysis.models.table import Table
from perfloom.analysis.phrases import percent

# A feature is named in the answer if every fold ranks it this high, and most find that it matters.
_LEADING, _STABLE = 3, 0.8
_MOST_NAMED, _MOST_PREDICTED = 6, 8


class Caution(NamedTuple):
    message: str
    remedy: str


def figure(value: float, unit: str = "") -> str:
    digits = f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{digits} {unit}".strip()


def answer(problem: Problem, auto: Auto, ranking: list[dict[str, Any]], origins: set[str]) -> str:
    unreal = " and ".join(sorted(origins & {"emulated", "simulated"}))
    title = problem.response + (f" (from {unreal} data)" if unreal else "")
    unseen = f"unseen {' and '.join(problem.hold_out) or 'points'}"
    error, mean = percent(auto.errors_["auto"]), percent(auto.errors_["mean"])
    if auto.verdicts_["auto"] == "too_few_groups":
        return (
            f"{title}: too few groups to be sure. On {unseen} the model is off by {error} and the "
            f"mean by {mean}, so it predicts with the model. There is no ranking or advice."
        )
    if not auto.useful_["auto"]:
        better = auto.errors_["auto"] < 0.95 * auto.errors_["mean"]
        doubt = ", but chance or a lower constant could do as well" if better else ""
        return (
            f"{title}: no skill. On {unseen} the model is off by {error} and the mean "
            f"by {mean}{doubt}. There is no ranking or advice."
        )
    low, high = map(percent, auto.error_interval_)
    text = (
        f"{title}: off by {error} ({low} to {high}) on {unseen}, by "
        f"{' + '.join(auto.choice_.weights)}; guessing the mean is off by {mean}."
    )
    leading = [
        row["feature"]
        for row in ranking[:_LEADING]
        if row["rank_worst"] <= _LEADING and row["stability"] >= _STABLE and row["share"] > 0.05
    ]
    return text + (f" It depends most on {', '.join(leading)}." if leading else "")


def predicted_lines(rows: pd.DataFrame, predictors: dict[str, Predictor]) -> list[str]:
    """A line for each row that `advice.predict_rows` gave."""
    features = dict.fromkeys(name for each in predictors.values() for name in each.features)
    # Counters are too many to name a row by.
    named = [own[0] for name in features if (own := matches(name, rows.columns))][:_MOST_NAMED]
    texts = {name: as_text(rows[name]).tolist() for name in named}
    lines = []
    for at, row in enumerate(rows.to_dict("records")):
        given = ", ".join(f"{name}={texts[name][at]}" for name in named)
        figures = ", ".join(
            f"{name} {figure(row[f'{name}_predicted'], each.unit)} "
            f"({figure(row[f'{name}_low'])} to {figure(row[f'{name}_high'])})"
            if pd.notna(row[f"{name}_predicted"])
            else f"no {name}, as the row is too far from the data"
            for name, each in predictors.items()
        )
        more = ", …" * (len(features) > _MOST_NAMED)
        line = f"{given}{more}: {figures}" + f" [{row['warning']}]" * bool(row["warning"])
        lines.append(" ".join(line.split()))
    return lines


def asked_for(rows: pd.DataFrame | None, predictors: dict[str, Predictor]) -> list[str]:
    """What a run prints of the predictions that its config asked for."""
    if rows is None:
        return []
    shown = rows.head(_MOST_PREDICTED - (len(rows) > _MOST_PREDICTED))
    rest = f"and {len(rows) - len(shown):,} more, in the model's predictions.csv"
    return [f"predicted for {each}" for each in predicted_lines(shown, predictors)] + [rest] * (
        len(rows) > len(shown)
    )


def cautions(table: Table, problem: Problem, auto: Auto) -> list[Caution]:
    response, groups = problem.response, len(np.unique(problem.groups))
    found = [
        Caution(
            f"The feature {column} may give {response} away: {reason}.",
            "Remove it from `features`, unless it is known before the run.",
        )
        for column, reason in problem.suspect.items()
        if column in problem.features
    ]
    (origin,) = table.origins[response]
    others = {o for column in problem.features for o in table.origins.get(column, ())} - {origin}
    for other in sorted(others):
        message = f"{response} is {origin}, and is predicted from {other} counters."
        found.append(Caution(message, f"Predict only from counters that are {other} alike."))
    if lost := len(table.rows) - len(problem.rows):
        clock = "" if problem.layout.frequency is None else ", a frequency or a voltage"
        message = f"{lost:,} of {len(table.rows):,} rows lack {response}{clock}."
        found.append(Caution(message, "They were left out; fill them in to use them."))
    if gaps := [c for c in problem.features if table.is_numeric(c) and problem.rows[c].hasnans]:
        message = f"Empty cells of {', '.join(gaps[:3])} were taken as the column's median."
        found.append(Caution(message, "Measure them, or list the columns in `ignore`."))
    if not auto.positive_:
        message = f"{response} is not always above zero, so errors are relative to its mean size."
        found.append(Caution(message, "If a zero stands for a failed run, empty that cell."))
    if auto.verdicts_["auto"] == "too_few_groups":
        message = f"{groups} held-out groups cannot show that the lead of {response} is no luck."
        more = f"values of {' and '.join(problem.hold_out)}" if problem.hold_out else "points"
        found.append(Caution(message, f"Measure more {more}."))
    elif not auto.useful_["auto"]:
        message = f"No model predicts {response} better than a constant does, beyond chance."
        remedy = "Measure more points or more samples, or add features that bear on it."
        found.append(Caution(message, remedy))
    elif groups < 5:
        message = f"The score of {response} rests on only {groups} held-out groups."
        found.append(Caution(message, f"Measure more values of {' and '.join(problem.hold_out)}."))
    clocks = [c for c in table.parameters if quantity(c, table.unit(c)) == "frequency"]
    clocks = [c for c in clocks if table.varies(c)]
    if clocks and problem.layout.power and problem.layout.frequency is None:
        message = f"{clocks[0]} varies, and the model of {response} does not read it."
        remedy = f"Set `frequency: {clocks[0]}`, and `voltage` if it was recorded."
        found.append(Caution(message, remedy))
    workloads = [c for info in table.infos for c in info.per if c in problem.features]
    workloads = [c for c in workloads if not table.is_numeric(c)]
    if workloads and problem.layout.counters and not problem.hold_out:
        message = f"{response} is scored on values of {workloads[0]} that the model has seen."
        found.append(Caution(message, f"Set `hold_out: {workloads[0]}` to score it on new ones."))
    return found
