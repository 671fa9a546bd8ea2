"""The charts and tables of a flags study."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from perfloom.analysis.costs import costs_of, pool_repeats
from perfloom.analysis.flags import flags_front, relative_costs
from perfloom.analysis.gains import GAIN
from perfloom.analysis.recipes import spelled
from perfloom.analysis.summary import Summary
from perfloom.answers import Answer
from perfloom.records import Objective
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.sections import Table, tables
from perfloom.tables import StudyData

MOST_EFFECTS = 30


def flag_charts(data: StudyData, summary: Summary) -> list[Chart]:
    return [
        *_gain_against_noise(summary.answer),
        *_trade_off(pool_repeats(data), summary),
        *_effects(summary.answer),
        *_progress(summary),
    ]


def flag_snippets(best: Answer, folder: Path) -> dict[str, str]:
    if not best.flags or best.verdict not in ("better", "likely", "no_gain"):
        return {}
    if best.verdict == "no_gain":
        return {"Keep the baseline": best.flags}
    if not (best.recipe and best.levers):
        return {"Flags to use": best.flags}
    export = f"perfloom export {shlex.quote(str(folder))} --to make"
    return {"Recipe to use": spelled(best.recipe), "To use it in your build": export}


def flag_tables(best: Answer) -> list[Table]:
    datasets = best.datasets if len(best.datasets) > 1 else []
    return [
        *tables(
            "Gain on each dataset",
            "The answer is the geometric mean of these. A regression is clearly below 1.",
            best.origin,
            _frame(datasets),
            {"gain": "gain (×)"},
        ),
        *tables(
            "Gain on held-out inputs",
            "These were first run after the winner was chosen.",
            best.origin,
            _frame(best.hold_out),
            {"gain": "gain (×)"},
        ),
        *tables(
            "Each lever's share",
            "What each adds to those above it, from fresh comparisons with the winner.",
            best.origin,
            _frame(best.levers),
            {"gain": "gain (×)"},
        ),
        *tables(
            "Recipes that are easier to ship",
            "The best that were tried without -march=native or a profile. They are not confirmed.",
            best.origin,
            pd.DataFrame(
                {"without": each.without, "recipe": spelled(each.recipe), **each.span}
                for each in best.alternatives
            ),
            {"gain": "estimate (×)"},
        ),
        *tables(
            "Smallest failing flag sets",
            "Failing sets, reduced to the flags that cause the failure: ready for a bug report.",
            "",
            _frame(best.failures),
        ),
    ]


def _frame(parts: Sequence[BaseModel]) -> pd.DataFrame:
    table = pd.DataFrame(part.model_dump() for part in parts)
    # What a row is about comes before its figures.
    return table[sorted(table.columns, key=lambda name: name not in ("dataset", "lever"))]


def _gain_title(best: Answer) -> str:
    return f"gain in {best.objective} (×)"


def _gain_against_noise(best: Answer) -> list[Chart]:
    if not (best.finalists and best.baseline):
        return []
    rows = _frame(best.finalists)
    names = rows["flags"].fillna(rows["point"])
    won = rows["point"].eq(str(best.point)) & (best.verdict in ("better", "likely"))
    # What they all start with would fill the narrow labels.
    short = names.str.removeprefix(f"{best.baseline.flags} ")
    short = short.where(short == names, "+ " + short).mask(won, "winner")
    rows = rows.assign(name=short, hover=[charts.shorten(name, 90) for name in names], won=won)
    caption = "Gains over the baseline; right of the dashed line is better."
    if best.noise is not None and best.noise_low != best.noise:
        noise = dict(zip(GAIN, (best.noise, best.noise_low, best.noise_high), strict=True))
        rows = pd.DataFrame([*rows.to_dict("records"), noise | {"name": "noise", "won": False}])
        caption += " Noise is the apparent gain of identical machine code."
    rows = rows.astype(dict.fromkeys(GAIN, float))
    trace = charts.intervals(rows, "gain", rows["won"])
    layout = charts.listing(rows["name"], _gain_title(best), neutral=1)
    return [Chart("Gain against noise", caption, best.origin, [trace], layout)]


def _axes(data: StudyData, points: pd.DataFrame) -> list[Objective]:
    """The first two objectives; a lone one is set against size, or against time if it is a size."""
    goals = [goal for goal in data.info.objectives if goal.metric in points]
    others = ["time"] if goals[0].metric.endswith("_size") else ["code_size", "binary_size"]
    return [*goals, *(Objective(metric=name) for name in others if name in points)][:2]


def _trade_off(data: StudyData, summary: Summary) -> list[Chart]:
    best, info = summary.answer, data.info
    goals = _axes(data, summary.points)
    assert best.baseline
    baseline = best.baseline.point
    costs = [costs_of(data, goal) for goal in goals]
    if len(goals) < 2 or not all(c.ratios and baseline in set(c.samples["point"]) for c in costs):
        return []
    rows = data.points.drop_duplicates("point").set_index("point")[["flags"]]
    for cost in costs:
        metric = cost.objective.metric
        own = cost.samples[cost.samples["point"] == baseline].groupby("dataset")["value"].median()
        ends = relative_costs(cost, baseline)[["centre", "low", "high"]] + own.mean()
        names = {"centre": metric, "low": f"{metric}_low", "high": f"{metric}_high"}
        rows = rows.join(cost.to_units(ends).rename(columns=names), how="inner")
    front = best.front or flags_front(data, goals, baseline)
    rows["pareto"] = rows.index.isin(front)
    rows["hover"] = [charts.shorten(flags, 90) for flags in rows["flags"].fillna("flags unknown")]
    x, y = sorted((goal.metric for goal in goals), key=lambda name: not name.endswith("_size"))
    traces = charts.trade_off(rows, x, y)
    named = {"baseline": baseline} | (
        {"winner": str(best.point)} if best.verdict in ("better", "likely") else {}
    )
    for (name, point), symbol in zip(named.items(), ("square-open", "star-open"), strict=False):
        row = rows[rows.index == point]
        ring = {"symbol": symbol, "size": 17, "color": charts.ORANGE, "line": {"width": 2}}
        traces.append(charts.scatter(row[x], row[y], name, marker=ring, hovertext=row["hover"]))
    layout = {
        f"{at}axis": _framed(charts.label(info, m), rows[m]) for at, m in (("x", x), ("y", y))
    }
    caption = "The front holds the points that no other beats in both."
    if rows.loc[rows.index != baseline, f"{y}_low"].isna().all():
        caption += f" Each {y} is a single sample, so small differences may be noise."
    elif "turn_gain" in summary.points and len(info.objectives) == 1:
        caption += " Turns ranked this search, so most times here are single runs, and noisy."
    elif info.origin != "imported":
        caption += " Drift is taken out by way of the baseline."
    return [Chart(f"{y} against {x}", caption, best.origin, traces, layout)]


def _framed(title: str, values: pd.Series) -> dict[str, Any]:
    """An axis that fits the values: an interval from two samples would dwarf them all."""
    margin = max((values.max() - values.min()) * 0.12, values.min() * 0.02)
    return charts.axis(title, range=[max(0, values.min() - margin), values.max() + margin])


def _effects(best: Answer) -> list[Chart]:
    if not best.effects:
        return []
    rows = _frame(best.effects[:MOST_EFFECTS]).astype(dict.fromkeys(GAIN, float))
    names = rows["flag"].where(rows["status"] == "ok", "(required) " + rows["flag"])
    trace = charts.intervals(rows.assign(hover=rows["flag"]), "gain", rows["gain_low"] > 1)
    caption = "The winner's gain over itself without that flag. A filled mark clearly helps."
    if best.effects[0].in_turns:
        caption += " The two took turns on one core, and their CPU times were compared."
    layout = charts.listing(names, _gain_title(best), neutral=1)
    return [Chart("Effect of each flag", caption, best.origin, [trace], layout)]


def _progress(summary: Summary) -> list[Chart]:
    points = summary.points
    if "role" not in points or "gain" not in points:
        return []
    if "turn_gain" in points:
        # A ratio of whole runs is no rival to one from turns.
        points = points.assign(gain=points["turn_gain"])
    tried = points[~points["role"].isin(["baseline", "without", "failure"]) & (points["gain"] > 0)]
    by_point = tried.assign(gain=np.log(tried["gain"])).groupby("point")
    rows = pd.DataFrame({"round": by_point["round"].min(), "gain": np.exp(by_point["gain"].mean())})
    if rows["round"].nunique() < 2:
        return []
    record = rows.groupby("round")["gain"].max().cummax().clip(lower=1)
    rows = charts.thinned(rows)
    faint = {"color": charts.GREY, "size": 7, "opacity": 0.6}
    traces = [
        charts.scatter(
            rows["round"], rows["gain"], "flag sets", marker=faint, hovertext=rows.index
        ),
        charts.scatter(record.index, record, "best so far", "lines", line={"shape": "hv"})
        | {"marker": charts.style(0)},
        charts.guide(record.index[[0, -1]], [1, 1], "baseline"),
    ]
    layout = {
        "xaxis": charts.axis("round", dtick=1 + len(record) // 12),
        "yaxis": charts.axis(_gain_title(summary.answer)),
    }
    caption = "The best of many noisy samples flatters, so the answer rests on fresh ones."
    return [Chart("Progress by round", caption, summary.answer.origin, traces, layout)]
