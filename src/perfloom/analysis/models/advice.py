"""Predictions for rows that were not measured, and the configurations to recommend."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis.models.columns import find, matches, quantity
from perfloom.analysis.models.encoding import as_text
from perfloom.analysis.models.saved import Predictor
from perfloom.analysis.models.table import Table
from perfloom.analysis.models.wording import Caution, figure
from perfloom.config.models import Model
from perfloom.core.errors import UserError
from perfloom.core.records import Value

# Lists the valid points of a space, given its values and its `where`.
ListSpace = Callable[[dict[str, list[Value]], str | None], list[dict[str, Value]]]

_BOUNDS = ["predicted", "low", "high"]
_MOST_GROUPS = 200


def unmeasured_points(
    table: Table, features: list[str], spec: Model, list_space: ListSpace
) -> pd.DataFrame:
    """The points of the study's space, or of all combinations of the values seen, not yet run."""
    space = {name: table.rows[name].dropna().unique().tolist() for name in features}
    details = table.infos[0].details if len(table.infos) == 1 else {}
    space |= details.get("space", {})
    space |= {find(name, table.parameters, "space"): values for name, values in spec.space.items()}
    points = pd.DataFrame(list_space(space, details.get("where")), columns=list(space))
    tried = _keys(table.tried, list(space))
    return points[~_keys(points, list(space)).isin(tried)]


def _keys(rows: pd.DataFrame, columns: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([as_text(rows[column]) for column in columns])


def our_names(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The rows, with their columns spelt as the study spells them."""
    found = {name: matches(name, rows.columns) for name in table.rows.columns}
    return rows.rename(columns={own[0]: name for name, own in found.items() if len(own) == 1})


def predict_rows(rows: pd.DataFrame, predictors: dict[str, Predictor]) -> pd.DataFrame:
    """The rows with each response's prediction and interval, and one warning a row."""
    columns: dict[str, pd.Series] = {}
    warnings = []
    for response, predictor in predictors.items():
        found = predictor.intervals(rows)
        columns |= {f"{response}_{bound}": found[bound] for bound in _BOUNDS}
        useful = predictor.verdict == "useful"
        warnings.append(found["warning"] if useful else f"{response}: " + found["warning"])
    joined = ["; ".join(dict.fromkeys(filter(None, row))) for row in zip(*warnings, strict=True)]
    return rows.assign(**columns, warning=joined)


def response_of(table: Table, responses: list[str], wanted: str) -> str | None:
    return next((r for r in responses if quantity(r, table.unit(r)) == wanted), None)


def goals(table: Table, responses: list[str], spec: Model) -> dict[str, list[str]]:
    """For each goal, the responses whose product it ranks by."""
    time, power, energy = (response_of(table, responses, q) for q in ("time", "power", "energy"))
    possible = {"least": responses[:1], "most": responses[:1]}
    if time:
        possible["time"] = [time]
    if energy or (time and power):
        possible["energy"] = [energy] if energy else [str(time), str(power)]
    if time and power:
        possible["time_under_cap"] = [time]
    wanted: list[str] = list(spec.recommend or [])
    # The best flags of a search owe much to luck. The study itself confirms its winner.
    if spec.recommend is None and table.infos[0].kind != "flags":
        wanted = [goal for goal in ("time", "energy") if goal in possible]
        for objective in table.infos[0].objectives:
            if objective.metric == responses[0] and objective.metric not in (time, energy):
                wanted.append("most" if objective.maximize else "least")
    if spec.power_cap is not None:
        wanted.append("time_under_cap")
    needs = {"time": "a time", "energy": "an energy, or a time and a power"}
    for goal in wanted:
        if goal not in possible:
            lacking = needs.get(goal, "a time and a power")
            raise UserError(f"recommend: `{goal}` needs {lacking} in `predict`.")
    return {goal: possible[goal] for goal in wanted}


def recommend(
    table: Table,
    responses: list[str],
    predictors: dict[str, Predictor],
    predictions: pd.DataFrame | None,
    spec: Model,
) -> tuple[list[dict[str, Any]], list[Caution]]:
    """The best configuration for each goal and problem, from those measured and those predicted."""
    per = _problem_columns(table, spec)
    settings = [c for c in table.parameters if table.varies(c) and c not in per]
    useful = [name for name, predictor in predictors.items() if predictor.verdict == "useful"]
    power = str(response_of(table, responses, "power"))
    advice: list[dict[str, Any]] = []
    cautions = []
    for goal, factors in goals(table, responses, spec).items() if settings else ():
        capped = goal == "time_under_cap"
        needed = [*factors, power] if capped else factors
        if lacking := [name for name in needed if name not in useful]:
            if spec.recommend or capped:
                message = f"Nothing is recommended for `{goal}`: {lacking[0]} has no useful model."
                cautions.append(Caution(message, "The study's own table has the measured values."))
            continue
        options = _options(table, [*per, *settings], needed, predictions)
        for bound in _BOUNDS:
            options[bound] = options[[f"{name}_{bound}" for name in factors]].prod(axis="columns")
        problems = list(
            options.groupby(_keys(options, per).to_flat_index() if per else lambda _: 0, sort=False)
        )
        if len(problems) > _MOST_GROUPS:
            message = f"`{goal}` is recommended for {_MOST_GROUPS} of {len(problems):,} problems."
            cautions.append(Caution(message, "Name fewer columns in `per`."))
        for _, group in problems[:_MOST_GROUPS]:
            # A predicted power must keep to the cap with the whole of its interval.
            allowed = group[group[f"{power}_high"] <= spec.power_cap] if capped else group
            if allowed.empty:
                least = figure(group[f"{power}_high"].min(), table.unit(power))
                where = _describe(_values(group.iloc[0], per), " for ")
                message = f"No configuration{where} keeps to the cap of {spec.power_cap:g}."
                cautions.append(Caution(message, f"Raise `power_cap` to {least} or more."))
            elif len(group) > 1:
                best = allowed.sort_values("predicted", ascending=goal != "most", kind="stable")
                advice.append(_advice(table, goal, factors, best.iloc[0], per, settings, spec))
    return advice, cautions


def _problem_columns(table: Table, spec: Model) -> list[str]:
    if spec.per is not None:
        return [find(name, table.rows.columns, "per") for name in spec.per]
    named = [name for info in table.infos for name in info.per]
    # A smaller problem is always done sooner, which is no advice.
    sizes = [name for name in table.parameters if quantity(name) == "size"]
    return [c for c in dict.fromkeys([*named, *sizes, "dataset", "study"]) if table.varies(c)]


def _options(
    table: Table, columns: list[str], responses: list[str], predictions: pd.DataFrame | None
) -> pd.DataFrame:
    """The measured configurations with their medians, then the others with their predictions."""
    medians = table.rows.groupby(columns, dropna=False, sort=False)[responses].median()
    values = {f"{name}_{bound}": medians[name] for name in responses for bound in _BOUNDS}
    options = pd.DataFrame(values).reset_index().assign(basis="measured", warning="")
    if predictions is not None:
        others = predictions.reindex(columns=options.columns).assign(basis="predicted")
        others = others[~_keys(others, columns).isin(_keys(options, columns))]
        options = pd.concat([options.astype(dict.fromkeys(columns, object)), others])
    return options.dropna(subset=list(values)).reset_index(drop=True)


def _values(row: pd.Series, columns: list[str]) -> dict[str, Value]:
    plain = {
        c: v.item() if isinstance(v, np.generic) else v for c, v in row[columns].dropna().items()
    }
    return {
        str(c): int(v) if isinstance(v, float) and v.is_integer() else v for c, v in plain.items()
    }


def _describe(values: dict[str, Value], before: str = "") -> str:
    texts = as_text(pd.Series(values, dtype=object))
    return before + ", ".join(f"{name}={text}" for name, text in texts.items()) if values else ""


def _advice(
    table: Table,
    goal: str,
    factors: list[str],
    best: pd.Series,
    per: list[str],
    settings: list[str],
    spec: Model,
) -> dict[str, Any]:
    response = factors[0] if len(factors) == 1 else "energy"
    unit = "·".join(filter(None, map(table.unit, factors))).replace("s·W", "J")
    group, configuration = _values(best, per), _values(best, settings)
    predicted = best["basis"] == "predicted"
    title = f"{'Most' if goal == 'most' else 'Least'} {response}"
    if goal == "time_under_cap":
        title += f" under a power of {spec.power_cap:g}"
    text = f"{title}{_describe(group, ' for ')}: {_describe(configuration)}"
    text += f" ({figure(best['predicted'], unit)}, {best['basis']}"
    if predicted:
        text += f", {figure(best['low'])} to {figure(best['high'])}"
        text += ", outside the training range" * bool(best["warning"])
    return {
        "goal": goal,
        "group": group,
        "configuration": configuration,
        "basis": best["basis"],
        "response": response,
        "value": float(best["predicted"]),
        "low": float(best["low"]) if predicted else None,
        "high": float(best["high"]) if predicted else None,
        "unit": unit,
        "outside": bool(best["warning"]),
        "text": text + ").",
    }
