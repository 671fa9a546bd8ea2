"""The charts of a flags study."""

from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis import phrases, versus
from perfloom.analysis.gains import GAIN, frame
from perfloom.analysis.recipes import are_parts, used_levers
from perfloom.core.answers import Answer
from perfloom.core.records import StudyInfo, flags_in_words
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.flag_points import BASIS, CONFIRMED, ESTIMATE, WINNERS

MOST_FINALISTS, MOST_EFFECTS = 6, 30
FILLED, HOLLOW = charts.style(0, 8), {"color": charts.GREY, "symbol": "circle-open", "size": 8}


def flag_charts(info: StudyInfo, best: Answer, rows: pd.DataFrame) -> list[Chart]:
    """`rows` are those of `point_figures`."""
    rows = rows.assign(hover=_names(info, best, rows))
    return [
        *_finalists(best, rows),
        *_levers(best),
        *_effects(best),
        *_trade_off(info, best, rows),
        *_progress(best, rows),
    ]


def _names(info: StudyInfo, best: Answer, rows: pd.DataFrame) -> pd.Series:
    names = rows["flags"].fillna(rows["point"] + " (flags unknown)")
    names = names.map(lambda name: charts.shorten(flags_in_words(name), 90))
    if best.recipe and "toolchain" in info.parameters:
        levers = (used_levers(info, point) for point in phrases.records(rows[info.parameters]))
        extras = ["".join(f" + {words.removeprefix('a ')}" for words in own) for own in levers]
        # On a line of their own, as the end of a long one is cut off.
        names = rows["toolchain"] + ", " + names + [each.replace(" ", "\n", 1) for each in extras]
    return names


def _finalists(best: Answer, points: pd.DataFrame) -> list[Chart]:
    if not (best.finalists and best.baseline):
        return []
    rows = frame(best.finalists[:MOST_FINALISTS])
    rows = rows.join(points[["hover", CONFIRMED]], on="point")
    # What they all start with would fill the narrow labels.
    short = (
        rows["hover"]
        .str.removeprefix(f"{flags_in_words(best.baseline.flags or '')} ")
        .str.removeprefix("+ ")
    )
    shortened = short != rows["hover"]
    short = short.mask(shortened, "+\N{NO-BREAK SPACE}" + short)
    short = short.mask(rows["point"] == best.point, f"{WINNERS[best.verdict]}: " + short)
    rows = rows.assign(name=short, real=rows[CONFIRMED] > 1)
    caption = (
        "Right of the dashed line is better than the baseline. A filled mark is a confirmed gain, "
        "and a hollow one is not."
    )
    if shortened.any():
        caption += " A + stands for the baseline's flags."
    if best.noise is not None and best.noise_low != best.noise:
        noise = dict(zip(GAIN, (best.noise, best.noise_low, best.noise_high), strict=True))
        row = noise | {"name": "noise", "hover": "noise", "real": False}
        rows = pd.DataFrame([*rows.to_dict("records"), row]).astype(dict.fromkeys(GAIN, float))
        caption += " Noise is the ratio between two copies of the same machine code."
    trace = charts.intervals(rows, "gain", rows["real"])
    layout = charts.listing(rows["name"], f"ratio in {best.objective} (×)", neutral=1)
    return [Chart("Finalists against the baseline", caption, best.origin, [trace], layout)]


def _levers(best: Answer) -> list[Chart]:
    levers = [each for each in best.levers if each.share is not None]
    if len(levers) < 2:
        return []
    rows = frame(levers)
    # Shares are of the logarithm of the whole gain, so their intervals scale the same way.
    whole = np.log(rows["gain"]).abs().sum() / rows["share"].abs().sum()
    for end in ("", "_low", "_high"):
        rows[f"percent{end}"] = 100 * np.log(rows[f"gain{end}"]) / whole
    colours = np.where(rows["share"] < 0, charts.ORANGE, charts.BLUE)
    hatched = {"shape": "/", "fillmode": "replace", "solidity": 0.35}
    hover = (f"{each.lever}: about {each.gain:.3f}×" for each in levers)
    bars = charts.error_bars(rows, "percent")
    trace = charts.bars(rows["percent"], colours, hover, error_x=bars, hoverinfo="text")
    trace["marker"] |= {"pattern": hatched, "line": {"color": colours, "width": 1}}
    names = [f"{each.lever} ≈{each.share:.0%}".replace("≈-", "≈−") for each in levers]
    layout = charts.listing(names, "estimated share (%)", neutral=0)
    caption = (
        "Estimates of what each step adds to those above it, as a share of the whole gain. A bar "
        "whose interval crosses 0 may add nothing."
    )
    if not are_parts(levers):
        caption += " A share below 0 is a step that loses, so the others add up to more than 100%."
    return [Chart("Each step's share of the gain", caption, best.origin, [trace], layout)]


def _effects(best: Answer) -> list[Chart]:
    if not best.effects:
        return []
    rows = frame(best.effects[:MOST_EFFECTS])
    names = rows["flag"].where(rows["status"] == "ok", "(required) " + rows["flag"])
    trace = charts.intervals(rows.assign(hover=rows["flag"]), "gain", rows["gain_low"] > 1)
    caption = "The winner against itself without that flag. A filled mark clearly helps."
    if best.effects[0].in_turns:
        caption += " The two took turns on one core, and their CPU times were compared."
    layout = charts.listing(names, f"ratio in {best.objective} (×)", neutral=1)
    return [Chart("Effect of each flag", caption, best.origin, [trace], layout)]


def _trade_off(info: StudyInfo, best: Answer, rows: pd.DataFrame) -> list[Chart]:
    """The first two objectives; a lone one is set against size, or against time if it is a size."""
    assert best.baseline
    goals = [goal.metric for goal in info.objectives]
    others = ["time"] if goals[0].endswith("_size") else ["code_size", "binary_size"]
    metrics = [name for name in dict.fromkeys([*goals, *others]) if name in best.origins][:2]
    rows = rows[rows["status"] == "ok"].dropna(subset=metrics)
    if len(metrics) < 2 or len(rows) < 2:
        return []
    x, y = sorted(metrics, key=lambda name: not name.endswith("_size"))
    caption = "The figures of All points."
    searched = rows.reindex(columns=[BASIS])[BASIS].isin([versus.TURNS, versus.SEARCH_RUNS])
    if searched.any():
        caption += " A hollow mark is the search's estimate; a filled one was measured afresh."
        fresh = rows[~searched]
        bars = {"error_y": charts.error_bars(fresh, y, charts.BLUE)}
        traces = [
            charts.marks(rows[searched], x, y, "estimate", HOLLOW),
            charts.marks(fresh, x, y, "fresh runs", FILLED) | bars,
        ]
    else:
        traces = [charts.marks(rows, x, y, "", FILLED)]
    if rows.loc[rows.index != best.baseline.point, f"{y}_low"].isna().all():
        caption += f" Each {y} is a single sample, so small differences may be noise."
    if len(front := rows[rows.index.isin(best.front)].sort_values(x)) > 1:
        traces.insert(0, charts.guide(front[x], front[y], "Pareto front") | {"hoverinfo": "skip"})
        caption += " The front joins the points that no other clearly beats in both."
    named = {best.baseline.point: ("baseline", "square-open")}
    named.setdefault(str(best.point), (WINNERS[best.verdict], "star-open"))
    for point, (name, symbol) in named.items():
        row = rows[rows.index == point]
        ring = {"symbol": symbol, "size": 17, "color": charts.ORANGE, "line": {"width": 2}}
        traces.append(charts.marks(row, x, y, name, ring))
    layout = {
        f"{at}axis": _framed(charts.label(info, m), rows[m]) for at, m in (("x", x), ("y", y))
    }
    return [Chart(f"{y} against {x}", caption, best.origin, traces, layout)]


def _framed(title: str, values: pd.Series) -> dict[str, Any]:
    """An axis that fits the values: an interval from two samples would dwarf them all."""
    margin = max((values.max() - values.min()) * 0.12, values.min() * 0.02)
    return charts.axis(title, range=[max(0, values.min() - margin), values.max() + margin])


def _progress(best: Answer, rows: pd.DataFrame) -> list[Chart]:
    if "role" not in rows:
        return []
    rows = rows.assign(ratio=rows[CONFIRMED].fillna(rows[ESTIMATE]))
    rows = rows[~rows["role"].isin(["baseline", "without", "failure"]) & (rows["ratio"] > 0)]
    if rows["round"].nunique() < 2:
        return []
    traces = [charts.guide(rows["round"].agg(["min", "max"]), [1, 1], "baseline")]
    real = rows[CONFIRMED].notna()
    for name, part, marker in (("estimate", ~real, HOLLOW), ("gain", real, FILLED)):
        if part.any():
            traces.append(charts.marks(rows[part], "round", "ratio", name, marker))
    layout = {
        "xaxis": charts.axis("round", dtick=1 + int(rows["round"].max()) // 8),
        "yaxis": charts.axis(f"ratio in {best.objective} (×)"),
    }
    caption = "Each point, at the round that first tried it. Above the dashed line is better."
    return [Chart("Progress by round", caption, best.origin, traces, layout)]
