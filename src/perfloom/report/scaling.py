"""How time, energy and power change with ranks, threads or size."""

from itertools import islice, product

import pandas as pd

from perfloom.analysis.summary import Summary
from perfloom.records import StudyInfo
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.sweeps import hover_texts, numeric, split, varying

WORKERS = ("ranks", "threads", "num_mpi", "num_omppn", "cores", "nodes")
RESPONSES = ("time", "runtime", "speedup", "energy", "power", "power_sys")
MOST_CHARTS = 6


def scaling_charts(info: StudyInfo, summary: Summary) -> list[Chart]:
    rows = summary.points[summary.points["status"] == "ok"]
    origins = summary.answer.origins
    free: list[str] = []
    names = varying(rows, [*info.parameters, "dataset"])
    for name in sorted(names, key=lambda name: name.lower() not in WORKERS):
        # A parameter that follows from another would only repeat its chart.
        if not any(rows.groupby(other)[name].nunique().max() == 1 for other in free):
            free.append(name)
    axes = numeric(rows, free)[:2]
    metrics = [name for name in RESPONSES if name in origins] or list(origins)[:1]
    metrics += [name for name in info.counters if name in origins][:1]
    return [
        _scaling(info, rows, x, metric, [name for name in free if name != x], origins[metric])
        for metric, x in islice(product(dict.fromkeys(metrics), axes), MOST_CHARTS)
    ]


def _scaling(
    info: StudyInfo, rows: pd.DataFrame, x: str, metric: str, others: list[str], origin: str
) -> Chart:
    lines = list(islice(split(rows, others), len(charts.COLOURS) + 1))
    joined = len(lines) <= len(charts.COLOURS)
    traces = []
    for series, (name, part) in enumerate(lines if joined else [("", rows)]):
        part = charts.thinned(part).sort_values(x)
        marker = charts.style(series, size=8)
        mode = "lines+markers" if joined and part[x].is_unique else "markers"
        traces.append(
            charts.scatter(part[x], part[metric], charts.shorten(name, 40), mode, marker=marker)
            | {"line": {"color": marker["color"]}, "hovertext": hover_texts(part, others)}
            | {"error_y": charts.error_bars(part, metric, marker["color"])}
        )
    layout = {
        "xaxis": charts.setting_axis(charts.label(info, x), rows[x]),
        "yaxis": charts.value_axis(charts.label(info, metric), rows[metric])
        | {"rangemode": "tozero"},
    }
    caption = "Each mark is a point's median" + (
        f", at any {', '.join(others)}." if not joined else "."
    )
    return Chart(f"{metric} by {x}", caption, origin, traces, layout)
