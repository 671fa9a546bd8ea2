"""A counters study's part of the report: how time and energy scale, and which events change."""

from itertools import islice, product

import numpy as np
import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.summary import Summary
from perfloom.core.records import StudyInfo
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.event_words import WORDS
from perfloom.report.points import (
    RESPONSES,
    hover_texts,
    listed,
    numeric,
    plain_points,
    scope,
    split,
    varying,
)
from perfloom.report.roofline import ceiling_tables, roofline_chart
from perfloom.report.sections import Body, Opening
from perfloom.report.sweeps import best_points, sample_counts, sweep_opening

WORKERS = ("ranks", "threads", "num_mpi", "num_omppn", "cores", "nodes")
MOST_CHARTS, MOST_EVENTS = 4, 8
# A rate that changes by less than this factor is flat.
FLAT = 1.05
# An event that is rarer than this for each instruction costs nothing, however much it changes.
RARE = 1e-5


def counters_body(info: StudyInfo, summary: Summary) -> Body:
    rows = summary.points[summary.points["status"] == "ok"]
    origins = summary.answer.origins
    free = _independent(rows, [*info.parameters, "dataset"])
    axes = numeric(rows, free)[:2]
    metrics = [name for name in RESPONSES if name in origins] or list(origins)[:1]
    drawn = [
        _scaling(info, rows, x, metric, [name for name in free if name != x], origins[metric])
        for metric, x in islice(product(metrics, axes), MOST_CHARTS)
    ]
    for x in axes[:1]:
        others = [name for name in free if name != x]
        drawn += _changes(info, rows, x, others, origins)
        ratios = [name for name in origins if name == "ipc" or name.endswith("_miss_rate")]
        moving = [name for name in ratios if rows[name].max() > FLAT * rows[name].min()]
        drawn += [_scaling(info, rows, x, name, others, origins[name]) for name in moving[:3]]
    if summary.answer.groups:
        opening, best = sweep_opening(info, summary), best_points(info, summary)
    else:
        opening, best = _opening(info, rows, axes[:1], metrics[:1], free), []
    drawn += roofline_chart(info, summary.points)
    return Body(opening, drawn, best, ceiling_tables(info) + plain_points(info, summary))


def _independent(rows: pd.DataFrame, names: list[str]) -> list[str]:
    """Those that vary, workers first. One that follows from another would only repeat its chart."""
    free: list[str] = []
    for name in sorted(varying(rows, names), key=lambda name: name.lower() not in WORKERS):
        if not any(rows.groupby(other)[name].nunique().max() == 1 for other in free):
            free.append(name)
    return free


def _followers(info: StudyInfo, rows: pd.DataFrame, x: str) -> str:
    """A chart by `x` would otherwise take the credit for what these do."""
    names = [name for name in varying(rows, info.parameters) if name != x]
    tied = [name for name in names if rows.groupby(x)[name].nunique().max() == 1]
    return f" Along with {x}, {listed(tied)} change{'s' * (len(tied) == 1)} too." if tied else ""


def _ends(
    rows: pd.DataFrame, values: pd.DataFrame, x: str, others: list[str]
) -> tuple[pd.Series, str]:
    """The factor by which each column changes from the least `x` to the most, and that in words.

    Only rows that are alike in the `others` are compared, so that the change is that of `x` alone.
    """
    alike = rows.groupby(others, dropna=False).ngroup() if others else pd.Series(0, rows.index)
    least, most = rows[x].agg(["min", "max"]).tolist()
    first, last = (values[rows[x] == end].groupby(alike).median() for end in (least, most))
    factors = (last / first).replace(np.inf, np.nan).median()
    return factors[factors > 0], f"from {x}={phrases.setting(least)} to {phrases.setting(most)}"


def _opening(
    info: StudyInfo, rows: pd.DataFrame, axes: list[str], metrics: list[str], free: list[str]
) -> Opening:
    action = "This study names no objective, so it describes the points and chooses none."
    for x, metric in product(axes, metrics):
        factors, words = _ends(rows, rows[[metric]], x, [name for name in free if name != x])
        if len(factors):
            action += f" Going {words} multiplies {metric} by {factors.iloc[0]:.3g}."
    certainty = sample_counts(rows)
    if info.origin == "simulated":
        certainty += " The counts are a simulator's, and a real processor's will differ."
    return Opening(action, certainty, scope(info, rows, info.parameters))


def _rates(info: StudyInfo, rows: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Totals only follow the size of the work, and rates a cycle all move with the stalls."""
    names = [name for name in info.counters if name in rows]
    events = rows[numeric(rows, names)].rename(columns=lambda n: n.removesuffix("_per_cycle"))
    events = events.loc[:, ~events.columns.duplicated()]
    instructions = next((n for n in ("PAPI_TOT_INS", "instructions") if n in events), None)
    if not instructions or not (events[instructions] > 0).any():
        return events, "event"
    rates = events.drop(columns=instructions).div(events[instructions], axis=0)
    return rates.loc[:, rates.max() > RARE], "event per instruction"


def _changes(
    info: StudyInfo, rows: pd.DataFrame, x: str, others: list[str], origins: dict[str, str]
) -> list[Chart]:
    rates, what = _rates(info, rows)
    factors, words = _ends(rows, rates, x, others)
    if factors.empty:
        return []
    sizes = pd.Series(np.abs(np.log(factors))).sort_values(ascending=False)
    moved, flat = sizes.index[sizes >= np.log(FLAT)], sizes.index[sizes < np.log(FLAT)]
    shown = factors[(moved if len(moved) else flat)[:MOST_EVENTS]].sort_values(ascending=False)
    percent = 100 * (shown - 1)
    trace = charts.bars(percent, np.where(percent > 0, charts.ORANGE, charts.BLUE), shown.index)
    names = ["\n".join(filter(None, [str(name), WORDS.get(str(name))])) for name in percent.index]
    trace |= {"text": [f"{change:+,.0f}%".replace("-", "−") for change in percent]}
    trace |= {"textposition": "auto", "textangle": 0, "cliponaxis": False}
    layout = charts.listing(names, "change (%)", neutral=0)
    layout["uniformtext"] = {"minsize": 12, "mode": "show"}
    caption = f"The change in each {what} {words}.{_followers(info, rows, x)}"
    if len(moved) and shown.iloc[0] > 1:
        caption += f" {shown.index[0]} grows most."
    if len(moved) > MOST_EVENTS:
        caption += f" These are the {MOST_EVENTS} largest of {len(moved)} changes."
    if len(flat):
        caption += f" Within {FLAT - 1:.0%} of no change: {listed(list(flat))}."
    origin = ", ".join(sorted({origins[name] for name in info.counters if name in origins}))
    return [Chart(f"What changes with {x}", caption, origin, [trace], layout)]


def _scaling(
    info: StudyInfo, rows: pd.DataFrame, x: str, metric: str, others: list[str], origin: str
) -> Chart:
    lines = list(islice(split(rows, others), len(charts.COLOURS) + 1))
    joined = len(lines) <= len(charts.COLOURS)
    traces = []
    for series, (name, part) in enumerate(lines if joined else [("", rows)]):
        part = charts.thinned(part).sort_values(x)
        part = part.assign(hover=hover_texts(part, others))
        trace = charts.series(part, x, metric, name, charts.style(series, size=8))
        traces.append(trace if joined and part[x].is_unique else trace | {"mode": "markers"})
    values = charts.value_axis(charts.label(info, metric), rows[metric])
    caption = f"Each mark is a point's median{'' if joined else f', at any {listed(others)}'}."
    caption += _followers(info, rows, x)
    least, most = rows[metric].agg(["min", "max"])
    if 0 < least < most < 1.25 * least:
        # From zero, these would be one flat line.
        caption += f" The axis does not start at 0: all lie within {most / least - 1:.1%}."
    else:
        values["rangemode"] = "tozero"
    layout = {"xaxis": charts.setting_axis(charts.label(info, x), rows[x]), "yaxis": values}
    return Chart(f"{metric} by {x}", caption, origin, traces, layout)
