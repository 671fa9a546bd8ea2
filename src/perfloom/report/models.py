"""A model's section of the report."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.phrases import percent
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.points import listed
from perfloom.report.sections import Body, Opening, Section, Table, tables
from perfloom.store import paths

MOST_RANKED = 12
VERDICTS = {
    "useful": "better than the mean",
    "no_skill": "no better than the mean",
    "too_few_groups": "far better than the mean, on too few groups to be sure",
    "too_few_rows": "too few rows to tell",
}


def model_section(folder: Path) -> Section:
    model = json.loads((folder / paths.MODEL).read_bytes())
    origin = ", ".join(model["origins"])
    verdicts = [response["verdict"] for response in model["responses"]]
    held_out = _optional(folder / paths.HELD_OUT)
    drawn = []
    for response in model["responses"]:
        drawn += _predicted_against_measured(held_out, response, origin)
        drawn += _ranking(model, response["name"], origin)
        drawn += _what_if(model, response["name"], origin)
    return Section(
        anchor=f"model-{model['name']}",
        name=model["name"],
        subject=f"Model of {', '.join(model['studies'])}",
        origin=origin,
        verdict="useful" if "useful" in verdicts else next(iter(verdicts), model["status"]),
        answers=model["answer"].splitlines(),
        warnings=[f"{warning['message']} {warning['remedy']}" for warning in model["warnings"]],
        body=Body(
            _opening(model),
            drawn,
            _recommendations(model, origin),
            _details(model, _optional(folder / paths.PREDICTIONS), origin),
        ),
        facts=_facts(model),
    )


def _opening(model: dict[str, Any]) -> Opening:
    useful = [each for each in model["responses"] if each["verdict"] == "useful"]
    others = [each["name"] for each in model["responses"] if each["verdict"] != "useful"]
    if not useful and any(each["verdict"] == "too_few_groups" for each in model["responses"]):
        return Opening(
            "Take this model's predictions as a guide: it is far better than the mean, but on too "
            "few groups to be sure. The warnings say what it needs."
        )
    if not useful:
        return Opening(
            "Do not use this model: it predicts nothing. The warnings say what it needs."
        )
    action = f"Use it to predict {listed([each['name'] for each in useful])}"
    action += f", but not {listed(others)}." if others else "."
    if model["recommendations"]:
        action += " The table below has the configurations that it recommends."
    certainty = " ".join(
        f"On rows that it never saw, {each['name']} is off by {percent(each['mape'])} on average, "
        f"where guessing the mean is off by {percent(each['mean_mape'])}."
        for each in useful
    )
    scope = f"Points like the {phrases.count(model['rows'], 'row')} that it learnt from"
    if model["hold_out"]:
        scope += f", with a new {listed(model['hold_out'])}"
    scope += ". A prediction outside their range carries a warning."
    if refused := [row for row in model["what_if"] if row["refused"]]:
        scope += f" It refuses {len(refused)} of {phrases.count(len(model['what_if']), 'what-if')}"
        scope += f", as {' or '.join(dict.fromkeys(row['refused'] for row in refused))}."
        scope += " A smaller `what_if` may fit." * any(row["outside"] for row in refused)
    return Opening(action, certainty, scope)


def _optional(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path) if path.exists() else pd.DataFrame()


def _predicted_against_measured(
    held_out: pd.DataFrame, response: dict[str, Any], origin: str
) -> list[Chart]:
    name = response["name"]
    rows = held_out[held_out["response"] == name] if len(held_out) else held_out
    if rows.empty:
        return []
    both = pd.concat([rows["measured"], rows["predicted"]])
    rows, span = rows.assign(hover=rows["group"]), [both.min(), both.max()]
    marker = charts.style(0, size=7) | {"opacity": 0.65}
    traces = [charts.guide(span, span, ""), charts.marks(rows, "measured", "predicted", "", marker)]
    title = charts.with_unit(name, response["unit"])
    layout = {
        "xaxis": charts.value_axis(f"observed {title}", both),
        "yaxis": charts.value_axis(f"predicted {title}", both),
    }
    caption = "Each row is predicted by a model that never saw it. The dashed line is exact."
    return [Chart(f"{name}: predicted against observed", caption, origin, traces, layout)]


def _ranking(model: dict[str, Any], name: str, origin: str) -> list[Chart]:
    rows = [row for row in model["ranking"] if row["response"] == name][:MOST_RANKED]
    if len(rows) < 2:
        return []
    hover = (
        f"{row['feature']}: {row['direction']}; rank {row['rank_best']} to {row['rank_worst']}"
        for row in rows
    )
    trace = charts.bars([100 * row["share"] for row in rows], charts.BLUE, hover)
    layout = charts.listing([row["feature"] for row in rows], "share of importance (%)", None)
    caption = "How much the error grows when a feature is scrambled. That is no proof of a cause. "
    caption += stability(rows)
    return [Chart(f"{name}: what matters most", caption, origin, [trace], layout)]


def stability(ranking: list[dict[str, Any]]) -> str:
    """How far the folds, each of which holds other rows out, agree on one response's order."""
    first = ranking[0]
    if all(row["rank_best"] == row["rank_worst"] for row in ranking):
        return "Every fold gives this order."
    if first["rank_worst"] == 1:
        return f"{first['feature']} is first in every fold, and the order of the rest varies."
    return (
        f"The order is not stable: from fold to fold, {first['feature']} ranks anywhere from "
        f"{first['rank_best']} to {first['rank_worst']}."
    )


def _what_if(model: dict[str, Any], name: str, origin: str) -> list[Chart]:
    given = [row for row in model["what_if"] if row["response"] == name and not row["refused"]]
    rows = pd.DataFrame(given[:MOST_RANKED])
    if rows.empty:
        return []
    names = [
        f"−{cut:g}% {counter}" for counter, cut in zip(rows["counter"], rows["cut"], strict=True)
    ]
    agreed = rows["change_low"] * rows["change_high"] > 0
    trace = charts.intervals(rows.assign(hover=names), "change", agreed)
    layout = charts.listing(names, f"estimated change in {name} (%)", neutral=0)
    caption = (
        "Correlated counters fall with it. A bar is the range over the folds, and a hollow mark "
        "means that they disagree on the direction. Measure a change before you rely on it."
    )
    return [Chart(f"{name}: what if a counter is cut", caption, origin, [trace], layout)]


def _recommendations(model: dict[str, Any], origin: str) -> list[Table]:
    advice = [
        {"goal": row["goal"], "for": phrases.settings(row["group"]) or None}
        | {"use": phrases.settings(row["configuration"]), "response": row["response"]}
        | {"value": row["value"], "value_low": row["low"], "value_high": row["high"]}
        | {"unit": row["unit"], "basis": row["basis"] + ", extrapolated" * row["outside"]}
        for row in model["recommendations"]
    ]
    return tables("Recommendations", "", origin, pd.DataFrame(advice))


def _score(row: dict[str, Any]) -> dict[str, Any]:
    use = "part of the model" if row["chosen"] else None
    words = {
        "verdict": VERDICTS.get(row["verdict"], row["verdict"]),
        "use": "the model" if row["family"] == "auto" else use,
    }
    return {key: value for key, value in row.items() if key != "chosen"} | words


def _details(model: dict[str, Any], predictions: pd.DataFrame, origin: str) -> list[Table]:
    predicted = [response["name"] for response in model["responses"]]
    return [
        *tables(
            "Scores on held-out rows",
            "The answer quotes auto, which picks among the other families and is scored with "
            "that choice included. The mean is the guess to beat.",
            origin,
            pd.DataFrame(map(_score, model["scores"])),
            {"mape": "mean error (%)", "p95": "95th percentile (%)"},
        ),
        *tables(
            "Ranking",
            "Each fold holds other rows out, and ranks the features anew. Stability is the share "
            "of folds in which scrambling the feature raised the error at all: it says that the "
            "feature matters, not that its rank holds.",
            origin,
            pd.DataFrame(model["ranking"]),
            {"importance": "error added (% points)"},
        ),
        *tables(
            "What-ifs",
            "The change if a counter is cut, with its range over the folds, or why none is given.",
            origin,
            pd.DataFrame(model["what_if"]).drop(columns="outside", errors="ignore"),
            {"cut": "cut (%)", "change": "change (%)", "refused": "refused, as"},
            {"change": "estimate"},
        ),
        *tables(
            "Predictions",
            "These are the model's estimates, not measurements.",
            "predicted",
            predictions.rename(columns=lambda name: name.removesuffix("_predicted")),
            kinds=dict.fromkeys(predicted, "estimate"),
        ),
    ]


def _facts(model: dict[str, Any]) -> dict[str, str]:
    facts = {"rows": str(model["rows"]), "held out": ", ".join(model["hold_out"])}
    for response in model["responses"]:
        name = response["name"]
        facts[f"{name}: features"] = ", ".join(response.get("features") or [])
        left_out = response.get("left_out") or {}
        facts[f"{name}: left out"] = "; ".join(f"{c} ({why})" for c, why in left_out.items())
        for family, equation in (response.get("equations") or {}).items():
            facts[f"{name}: {family} equation"] = equation
    return {name: text for name, text in facts.items() if text}
