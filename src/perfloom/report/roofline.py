"""The roofline of a study whose program states its work: a chart, and the table of ceilings."""

import numpy as np
import pandas as pd

from perfloom.analysis.roofline import BANDWIDTHS, PEAKS
from perfloom.core.records import StudyInfo
from perfloom.report import charts
from perfloom.report.charts import Trace
from perfloom.report.points import hover_texts
from perfloom.report.sections import Chart, Table, tables

_RATES = ["operations_per_second", "bytes_per_second"]
_SHORT = {"memory": "memory", "memory_in_place": "memory, in place"}
_SHORT |= {f"level{n}": f"L{n} cache" for n in (1, 2, 3)} | {name: f"{name} peak" for name in PEAKS}
_SYMBOLS = {"double": "diamond", "half": "square"}
_HOVER_POINTS = 60


def roofline_chart(info: StudyInfo, points: pd.DataFrame) -> list[Chart]:
    rows = points.reindex(columns=[*dict.fromkeys([*points, *_RATES, "roofline_limit"])]).dropna(
        subset=_RATES
    )
    if rows.empty or "nodes" in info.parameters:
        return []
    rows, ceilings = charts.thinned(rows), info.details["ceilings"]
    threads = max(ceilings, key=int)
    most, intensity = ceilings[threads], rows[_RATES[0]] / rows[_RATES[1]]
    top, slopes = most["single"], {name: most[name] for name in BANDWIDTHS if name in most}
    left = min(intensity.min(), most["double"] / max(slopes.values())) / 2
    right = max(intensity.max(), top / min(slopes.values())) * 2
    # Each ceiling with its figure and its unit, and the ends of its line.
    lines = {name: (each, "GB/s", left, top / each) for name, each in slopes.items()}
    lines |= {n: (most[n], "GFLOP/s", most[n] / max(slopes.values()), right) for n in PEAKS}
    rows = rows.assign(x=intensity, hover=hover_texts(rows, info.parameters))
    traces, heights = [], [rows[_RATES[0]]]
    for series, (name, (ceiling, unit, *ends)) in enumerate(lines.items()):
        # A line tells its name only at its own points.
        x, label = (
            np.geomspace(ends[0], ends[1], _HOVER_POINTS),
            f"{_SHORT[name]} {ceiling:.3g} {unit}",
        )
        heights.append(pd.Series(_height(name, ceiling, x)))
        line = {"color": charts.COLOURS[series], "width": 1.5}
        more = {"line": line, "hovertext": label, "hoverinfo": "text", "legendgroup": name}
        traces.append(charts.scatter(x, heights[-1], label, "lines", **more))
        traces += _points_under(rows[rows["roofline_limit"] == name], name, ceiling, series)
    traces += _marks(rows[~rows["roofline_limit"].isin([*lines])], charts.GREY, "")
    layout = {
        "xaxis": charts.log_axis("operations a byte", left, right),
        "yaxis": charts.log_axis("GFLOP/s", pd.concat(heights).min(), top),
        "height": 480,
    }
    caption = (
        "Each point's arithmetic against the bytes that it moves. The slopes are bandwidths, and "
        "the flat lines peak arithmetic. A point has the colour of the ceiling that it comes "
        "nearest to, and a dotted line up to it."
    )
    if "precision" in rows and rows["precision"].nunique() > 1:
        caption += " Diamonds are double precision, circles single, and squares half."
    caption += f" The ceilings are those of {threads} threads." * (len(ceilings) > 1)
    return [Chart("Roofline", caption, info.origin, traces, layout)]


def _height(name: str, ceiling: float, intensity: np.ndarray) -> np.ndarray:
    return np.full(len(intensity), ceiling) if name in PEAKS else intensity * ceiling


def _points_under(rows: pd.DataFrame, name: str, ceiling: float, series: int) -> list[Trace]:
    if rows.empty:
        return []
    shares = rows["limit_share"].map(
        lambda each: f": {each:.0%} of the {(BANDWIDTHS | PEAKS)[name]}"
    )
    x, colour, gaps = rows["x"].to_numpy(), charts.COLOURS[series], np.full(len(rows), np.nan)
    y = np.column_stack([rows[_RATES[0]], _height(name, ceiling, x), gaps]).ravel()
    line = {"color": colour, "dash": "dot", "width": 1}
    ties = charts.scatter(x.repeat(3), y, mode="lines")
    ties |= {"line": line, "hoverinfo": "skip", "legendgroup": name}
    return [ties, *_marks(rows.assign(hover=rows["hover"] + shares), colour, name)]


def _marks(rows: pd.DataFrame, colour: str, group: str) -> list[Trace]:
    symbols = [_SYMBOLS.get(each, "circle") for each in rows.get("precision", [""] * len(rows))]
    marker = {"color": colour, "symbol": symbols, "size": 9}
    return [charts.marks(rows, "x", _RATES[0], "", marker) | {"legendgroup": group}] * bool(
        len(rows)
    )


def ceiling_tables(info: StudyInfo) -> list[Table]:
    ceilings = info.details.get("ceilings", {})
    rows = pd.DataFrame(
        {"ceiling": words, "unit": "GFLOP/s" if name in PEAKS else "GB/s"}
        | {
            f"with {threads} threads" if len(ceilings) > 1 else "measured": own.get(name)
            for threads, own in ceilings.items()
        }
        for name, words in (BANDWIDTHS | PEAKS).items()
        if any(name in own for own in ceilings.values())
    )
    caption = "The best that small loops reached on the target. Bytes read and written both count."
    return tables("Ceilings", caption, info.origin, rows)
