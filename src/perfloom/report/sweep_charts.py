"""The charts of a sweep."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.summary import Summary
from perfloom.core.answers import Answer
from perfloom.core.records import StudyInfo
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.points import hover_texts, numeric, split, varying

MOST_HEAT_MAPS = 4
MOST_SETTINGS = 40
MOST_LEADERS = 12
# Pixels for a cell of a heat map, and for the labels beside and under the cells.
CELL_WIDTH, CELL_HEIGHT, FRAME = 42, 24, 90


def sweep_charts(info: StudyInfo, summary: Summary) -> list[Chart]:
    points = summary.points
    sound = points[~points["point"].isin(points.loc[points["status"] != "ok", "point"])]
    # Datasets are different problems, so they never share a line or a colour scale.
    per = varying(sound, [*info.per, "dataset"])
    rows = sound.dropna(subset=info.objectives[0].metric)
    rows = rows.sort_values(info.objectives[0].metric, ascending=not info.objectives[0].maximize)
    origin = summary.answer.origin
    return [
        *_by_size(info, rows, per, origin),
        *([] if per else _leaders(info, rows, summary.answer)),
        *islice(_heat_maps(info, rows, per, origin), MOST_HEAT_MAPS),
        *_trade_off(info, rows, origin),
    ]


def _by_size(info: StudyInfo, rows: pd.DataFrame, per: list[str], origin: str) -> list[Chart]:
    """`rows` are in order of merit, here and below."""
    metric = info.objectives[0].metric
    sizes = numeric(rows, per) or numeric(rows, varying(rows, info.parameters)[:1])
    if not sizes or not (per or len(varying(rows, info.parameters)) == 1):
        return []
    size = sizes[0]
    traces = []
    caption = f"The best point at each {size}."
    lines = split(rows, [name for name in per if name != size])
    for series, (name, part) in enumerate(islice(lines, len(charts.COLOURS))):
        top = charts.thinned(part.drop_duplicates(size)).sort_values(size)
        marker = charts.style(series)
        share = top.get("roofline_share", pd.Series())
        if share.notna().any():
            symbol = marker["symbol"]
            marker["symbol"] = np.where(share.isna(), f"{symbol}-open", symbol)
            roof = [(top[metric] / share).median()] * 2
            traces.append(charts.guide(top[size].iloc[[0, -1]], roof, "", marker["color"]))
            caption = (
                f"The best point at each {size}. A dashed line is the roofline: the most that "
                "memory bandwidth allows if every step goes through memory. Hollow marks are in "
                "cache or launch-bound, where it does not apply."
            )
            if (rows["roofline_share"] > 1).any():
                caption += " A filled mark above it takes several steps while its data is in cache."
        top = top.assign(hover=hover_texts(top, info.parameters))
        traces.append(charts.series(top, size, metric, name, marker))
    layout = {
        "xaxis": charts.setting_axis(charts.label(info, size), rows[size]),
        "yaxis": charts.axis(charts.label(info, metric), rangemode="tozero"),
    }
    return [Chart(f"{metric} by {size}", caption, origin, traces, layout)]


def _leaders(info: StudyInfo, rows: pd.DataFrame, best: Answer) -> list[Chart]:
    metric, free = info.objectives[0].metric, varying(rows, info.parameters)
    if len(rows) < 2:
        return []
    top, group = rows.head(MOST_LEADERS), best.groups[0]
    top = top.assign(hover=hover_texts(top, free))
    names = [", ".join(map(phrases.setting, row.values())) for row in phrases.records(top[free])]
    level = set(top["point"]).intersection([group.point, *group.ties])
    trace = charts.intervals(top, metric, top["point"].isin(level))
    layout = charts.listing(names if free else top["point"], charts.label(info, metric), None)
    caption = f"Rows are {', '.join(free) or 'points'}. A hollow mark is clearly behind the best."
    return [Chart("Leading points", caption, best.origin, [trace], layout)]


def _heat_maps(info: StudyInfo, rows: pd.DataFrame, per: list[str], origin: str) -> Iterator[Chart]:
    drawable = [n for n in varying(rows, info.parameters) if rows[n].nunique() <= MOST_SETTINGS]
    free = [name for name in drawable if name not in per]
    fixed = [name for name in drawable if name in per]
    if fixed:
        pairs = [(fixed[0], name) for name in free or fixed[1:2]]
    else:
        pairs = list(zip(free[::2], free[1::2], strict=False))
    for y, x in pairs:
        for name, part in split(rows, [name for name in per if name not in (x, y)]):
            if part[x].notna().any() and part[y].notna().any():
                yield _heat_map(info, part, x, y, name, origin)


def _heat_map(info: StudyInfo, rows: pd.DataFrame, x: str, y: str, name: str, origin: str) -> Chart:
    goal = info.objectives[0]
    values = rows.groupby([y, x])[goal.metric].first().unstack()
    costs = -values if goal.maximize else values
    by_row, rivals = y in info.per, x not in info.per
    best = costs.eq(costs.min(axis=1), axis=0) if by_row else costs == costs.min().min()
    shade, scale = values, dict[str, Any](reversescale=not goal.maximize)
    caption = f"The best {charts.label(info, goal.metric)} in each cell. Bluer is better"
    if by_row and rivals and values.min().min() > 0:
        ratios = values.div(values.where(best).max(axis=1), axis=0)
        shade = ratios if goal.maximize else 1 / ratios
        # A scale fitted to the values would make a 2% difference look dramatic.
        scale = {"zmin": min(0.7, shade.min().min()), "zmax": 1}
        caption += f" within a row. A frame marks the best {x} for that {y}, and ★ the best cell."
    else:
        caption += ", and ★ marks the best cell." if rivals else "."
    caption += " An empty cell has no result." * bool(values.isna().any().any())
    texts = values.map(lambda v: "" if pd.isna(v) else phrases.number(v))
    if rivals:
        texts = texts.mask(costs == costs.min().min(), "★" + texts)
    trace = {
        "type": "heatmap",
        "z": shade.to_numpy(),
        "text": texts.to_numpy(),
        "texttemplate": "%{text}",
        "textfont": {"size": 11, "color": "#1C2430"},
        "hoverinfo": "skip",
        "colorscale": [[0, "#F2F2F2"], [1, "#6CB8E6"]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    axes = {}
    for at, column, settings in (("x", x, values.columns), ("y", y, values.index)):
        names = [charts.wrapped(phrases.setting(each), 12, 2) for each in settings.tolist()]
        ticks = {"tickvals": range(len(names)), "ticktext": names, "showgrid": False}
        axes[f"{at}axis"] = charts.axis(charts.label(info, column), **ticks, fixedrange=True)
    frames = [
        {"type": "rect", "x0": across - 0.5, "x1": across + 0.5, "y0": up - 0.5, "y1": up + 0.5}
        | {"line": {"color": charts.ORANGE, "width": 2}}
        for up, across in np.argwhere(best.to_numpy() & rivals)
    ]
    widest = max(CELL_WIDTH, 4 + 7 * max(map(len, texts.to_numpy().ravel())))
    layout = axes | {
        "shapes": frames,
        "height": FRAME + max(CELL_HEIGHT * len(values), 100),
        "meta": {"leastWidth": FRAME + widest * values.shape[1]},
    }
    title = f"{goal.metric} by {y} and {x}" + (f", {name}" if name else "")
    return Chart(title, caption, origin, [trace | scale], layout)


def _trade_off(info: StudyInfo, rows: pd.DataFrame, origin: str) -> list[Chart]:
    metrics = [goal.metric for goal in info.objectives if goal.metric in rows]
    if len(metrics) < 2:
        return []
    y, x = metrics[:2]
    rows = rows.assign(hover=hover_texts(rows, info.parameters))
    front = charts.thinned(rows[rows["pareto"]]).sort_values(x)
    faint = {"color": charts.GREY, "size": 7, "opacity": 0.6}
    across, up = (charts.error_bars(front, metric, charts.BLUE) for metric in (x, y))
    bars = {"error_x": across, "error_y": up}
    traces = [
        charts.marks(rows[~rows["pareto"]], x, y, "other points", faint),
        charts.marks(front, x, y, "Pareto front", charts.style(0)) | bars,
    ]
    layout = {
        "xaxis": charts.value_axis(charts.label(info, x), rows[x]),
        "yaxis": charts.value_axis(charts.label(info, y), rows[y]),
    }
    caption = "The front holds the points that no other of their group beats in every objective."
    return [Chart(f"{y} against {x}", caption, origin, traces, layout)]
