"""The charts and tables of a sweep."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.summary import Summary
from perfloom.answers import Answer, Group
from perfloom.records import StudyInfo
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.sections import Table, tables

MOST_HEAT_MAPS = 4
MOST_SETTINGS = 40
MOST_LEADERS = 12
MOST_TIES = 3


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


def sweep_tables(info: StudyInfo, summary: Summary) -> list[Table]:
    metric, points = info.objectives[0].metric, summary.points.drop_duplicates("point")
    free = [name for name in varying(points, info.parameters) if name not in info.per]
    described = dict(zip(points["point"], hover_texts(points, free), strict=True))
    rows = [
        group.per
        | {name: group.parameters.get(name) for name in free}
        | {metric: group.value, f"{metric}_low": group.low, f"{metric}_high": group.high}
        | {"share of roofline": _roofline_share(group), "rivals": _rivals(group, described)}
        | {"point": group.point}
        for group in summary.answer.groups
    ]
    title = f"Best point for each {', '.join(info.per)}" if info.per else "Best point"
    headings = {metric: charts.label(info, metric)}
    return tables(title, "", summary.answer.origin, pd.DataFrame(rows), headings)


def _roofline_share(group: Group) -> str | None:
    if group.roofline_share is not None:
        return f"{group.roofline_share:.0%}"
    if group.launch_bound:
        return "no claim: launch-bound"
    return "no claim: in cache" if group.in_cache else None


def _rivals(group: Group, described: dict[str, str]) -> str | None:
    ties, rivals = group.ties, group.compared - 1
    if not ties:
        return f"{rivals:,} clearly behind" if rivals else None
    if group.verdict == "too_few_samples":
        return f"too few samples to rule out {len(ties):,} of {rivals:,}"
    more = f"; and {len(ties) - MOST_TIES:,} more" if len(ties) > MOST_TIES else ""
    return f"tied with {'; '.join(described[point] or point for point in ties[:MOST_TIES])}{more}"


def varying(rows: pd.DataFrame, names: list[str]) -> list[str]:
    """Those of `names` that have several values, the one with the most first."""
    counts = {name: rows[name].nunique() for name in names}
    return sorted((name for name in counts if counts[name] > 1), key=lambda name: -counts[name])


def numeric(rows: pd.DataFrame, names: list[str]) -> list[str]:
    return [name for name in names if pd.api.types.is_any_real_numeric_dtype(rows[name])]


def split(rows: pd.DataFrame, names: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows for each combination of values, with its description."""
    if not names:
        yield "", rows
        return
    for _, part in rows.groupby(names, dropna=False):
        yield phrases.settings(phrases.records(part[names].head(1))[0]), part


def hover_texts(rows: pd.DataFrame, names: list[str]) -> list[str]:
    return [charts.shorten(phrases.settings(row), 90) for row in phrases.records(rows[names])]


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
        traces.append(
            charts.scatter(top[size], top[metric], name, "lines+markers", marker=marker)
            | {"line": {"color": marker["color"]}, "hovertext": hover_texts(top, info.parameters)}
            | {"error_y": charts.error_bars(top, metric, marker["color"])}
        )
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
    trace = charts.intervals(top, metric, top["point"].isin([group.point, *group.ties]))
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
    for x, y in pairs:
        for name, part in split(rows, [name for name in per if name not in (x, y)]):
            if part[x].notna().any() and part[y].notna().any():
                yield _heat_map(info, part, x, y, name, origin, by_column=x in per and y not in per)


def _heat_map(
    info: StudyInfo, rows: pd.DataFrame, x: str, y: str, name: str, origin: str, by_column: bool
) -> Chart:
    goal = info.objectives[0]
    values = rows.groupby([y, x])[goal.metric].first().unstack()
    shade, legend = values, charts.label(info, goal.metric)
    scale: dict[str, Any] = {"reversescale": not goal.maximize}
    caption = "The best over the other parameters. Brighter is better; a gap has no result."
    if by_column and values.min().min() > 0:
        shade = 100 * (values / values.max() if goal.maximize else values.min() / values)
        # A scale fitted to the values would make a 2% difference look dramatic.
        legend, scale = (
            f"% of the best at that {x}",
            {"zmin": min(70, shade.min().min()), "zmax": 100},
        )
    unit = phrases.unit_of(info, goal.metric)
    trace = {
        "type": "heatmap",
        "z": shade.to_numpy(),
        "text": values.map(
            lambda v: "" if pd.isna(v) else f"{phrases.number(v)} {unit}"
        ).to_numpy(),
        "hoverinfo": "x+y+text",
        "texttemplate": "%{text}" if values.shape[1] <= 4 and len(values) <= 10 else "",
        "hoverongaps": False,
        "x": [phrases.setting(value) for value in values.columns.tolist()],
        "y": [charts.shorten(phrases.setting(value)) for value in values.index.tolist()],
        "colorscale": "Cividis",
        **scale,
        "colorbar": {"title": {"text": legend, "side": "right"}, "thickness": 12},
        "xgap": 1,
        "ygap": 1,
    }
    layout = {
        f"{at}axis": charts.axis(charts.label(info, column), type="category", showgrid=False)
        for at, column in (("x", x), ("y", y))
    }
    title = f"{goal.metric} by {x} and {y}" + (f", {name}" if name else "")
    return Chart(title, caption, origin, [trace], layout)


def _trade_off(info: StudyInfo, rows: pd.DataFrame, origin: str) -> list[Chart]:
    metrics = [goal.metric for goal in info.objectives if goal.metric in rows]
    if len(metrics) < 2:
        return []
    y, x = metrics[:2]
    traces = charts.trade_off(rows.assign(hover=hover_texts(rows, info.parameters)), x, y)
    layout = {
        "xaxis": charts.value_axis(charts.label(info, x), rows[x]),
        "yaxis": charts.value_axis(charts.label(info, y), rows[y]),
    }
    caption = "The front holds the points that no other of their group beats in every objective."
    return [Chart(f"{y} against {x}", caption, origin, traces, layout)]
