"""The few kinds of chart that the report is drawn with, as plotly.js figures.

They are plain dictionaries, since plotly's Python classes take seconds to import and validate.
"""

import html
import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis.phrases import unit_of
from perfloom.core.records import StudyInfo

# Okabe and Ito's colours, each with a symbol of its own, so that no series relies on hue alone.
# charts.js has their counterparts for a dark page.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#8A8F98"
COLOURS = [BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", GREY]
SYMBOLS = ["circle", "diamond", "square", "triangle-up", "cross", "triangle-down", "x", "star"]
MOST_MARKERS = 1500
# Characters in a line of an axis title and of a row's label, and ticks on an axis, on a phone.
TITLE_WIDTH, LABEL_WIDTH, MOST_TICKS = 30, 24, 6

Trace = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    origin: str
    traces: list[Trace]
    layout: dict[str, Any]

    @property
    def figure(self) -> dict[str, Any]:
        return _as_text({"data": self.traces, "layout": self.layout})


def _as_text(part: Any) -> Any:
    """A figure as JSON values. plotly.js reads tags in any string, so all of them are escaped."""
    if isinstance(part, dict):
        return {key: _as_text(value) for key, value in part.items()}
    if isinstance(part, pd.Series | pd.Index | np.ndarray | np.generic):
        return _as_text(part.tolist())
    if isinstance(part, list | tuple | range):
        return [_as_text(value) for value in part]
    if isinstance(part, str):
        return html.escape(part, quote=False).replace("\n", "<br>")
    if isinstance(part, float):
        return float(f"{part:.7g}") if math.isfinite(part) else None
    return part


def shorten(text: object, length: int = 60) -> str:
    whole = str(text)
    return whole if len(whole) <= length else whole[: length - 1] + "…"


def label(info: StudyInfo, column: str) -> str:
    return with_unit(column, unit_of(info, column) or ("count" if column in info.counters else ""))


def with_unit(name: str, unit: str) -> str:
    """An imported column may have its unit in its name already."""
    if unit.lower() == name.lower():
        return unit
    return name if not unit or name.endswith((f"({unit})", f"[{unit}]")) else f"{name} ({unit})"


def wrapped(text: object, width: int, lines: int = 3) -> str:
    """Lines break at spaces alone, as a flag that is split reads as two."""
    words = " ".join(shorten(word, width) for word in str(text).split(" "))
    parts = textwrap.wrap(words, width, break_on_hyphens=False, max_lines=lines, placeholder=" …")
    return "\n".join(parts)


def legend(name: str) -> str:
    return wrapped(name, TITLE_WIDTH, 2)


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": wrapped(title, TITLE_WIDTH)}, **more}


def value_axis(title: str, values: pd.Series) -> dict[str, Any]:
    """Logarithmic if `values` span a wide range."""
    least, most = values.min(), values.max()
    return log_axis(title, least, most) if 0 < least < most / 30 else axis(title)


def log_axis(title: str, least: float, most: float) -> dict[str, Any]:
    """With whole numbers at its ticks, where plotly.js would write a bare 2 for 20 or 200."""
    powers = 10.0 ** np.arange(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    for steps in ([1, 2, 5], [1, 3], [1]):
        ticks = np.outer(powers, steps).ravel()
        ticks = ticks[(ticks >= least / 1.2) & (ticks <= most * 1.2)]
        if len(ticks) <= MOST_TICKS:
            break
    return axis(title, type="log", **_ticks(ticks[:: math.ceil(len(ticks) / MOST_TICKS)]))


def setting_axis(title: str, values: pd.Series) -> dict[str, Any]:
    """For a parameter: ticks at its own values, but for those that would run into each other."""
    own = np.sort(values.dropna().unique()).astype(float)
    doubling = len(own) > 2 and own[0] > 0 and own[-1] >= 8 * own[0]
    places = np.log(own) if doubling else own
    kept = [0]
    for index, place in enumerate(places):
        if place - places[kept[-1]] > (places[-1] - places[0]) / MOST_TICKS:
            kept.append(index)
    return axis(title, type="log" if doubling else "linear", **_ticks(own[kept[: len(own)]]))


def _ticks(values: np.ndarray) -> dict[str, Any]:
    texts = [f"{v:.6g}" if abs(v) < 1e6 else f"{v:.3g}".replace("e+0", "e") for v in values]
    return {"tickvals": values, "ticktext": texts, "tickangle": 0}


def style(series: int, size: int = 9) -> dict[str, Any]:
    return {"color": COLOURS[series % 8], "symbol": SYMBOLS[series % 8], "size": size}


def scatter(
    x: Iterable[Any], y: Iterable[Any], name: str = "", mode: str = "markers", **more: Any
) -> Trace:
    trace = {"type": "scatter", "x": list(x), "y": list(y), "name": name, "mode": mode}
    return trace | {"showlegend": bool(name)} | more


def guide(x: Iterable[Any], y: Iterable[Any], name: str, colour: str = GREY) -> Trace:
    line = {"color": colour, "dash": "dash", "width": 1.5}
    return scatter(x, y, name, "lines", line=line, hoverinfo="name+y")


def error_bars(rows: pd.DataFrame, column: str, colour: str = GREY) -> dict[str, Any]:
    """From `column` and its `_low` and `_high`."""
    above, below = rows[f"{column}_high"] - rows[column], rows[column] - rows[f"{column}_low"]
    bars = {"array": above, "arrayminus": below, "color": colour, "thickness": 1.3, "width": 3}
    return bars | {"visible": bool((above + below > 0).any())}


def thinned(rows: pd.DataFrame) -> pd.DataFrame:
    """A browser is slow to draw more markers than a reader can tell apart."""
    return rows.sample(MOST_MARKERS, random_state=0) if len(rows) > MOST_MARKERS else rows


def marks(rows: pd.DataFrame, x: str, y: str, name: str, marker: dict[str, Any]) -> Trace:
    """`rows` have a `hover` text."""
    rows = thinned(rows)
    return scatter(rows[x], rows[y], name, marker=marker, hovertext=rows["hover"])


def series(rows: pd.DataFrame, x: str, y: str, name: str, marker: dict[str, Any]) -> Trace:
    """Joined `marks` with the intervals of `y`, for rows that are `thinned` and in order."""
    line = {"mode": "lines+markers", "line": {"color": marker["color"]}}
    bars = {"error_y": error_bars(rows, y, marker["color"])}
    return marks(rows, x, y, legend(name), marker) | line | bars


def listing(names: Iterable[object], x_title: str, neutral: float | None) -> dict[str, Any]:
    """The layout of a chart with a row for each name, at y = 0, 1, 2 from the top."""
    texts = ["\n".join(wrapped(s, LABEL_WIDTH) for s in str(name).split("\n")) for name in names]
    lines = max(text.count("\n") + 1 for text in texts)
    rows = {"tickvals": list(range(len(texts))), "ticktext": texts}
    line = {"type": "line", "x0": neutral, "x1": neutral, "yref": "paper", "y0": 0, "y1": 1}
    return {
        "xaxis": axis(x_title, tickangle=0, nticks=MOST_TICKS - 1),
        "yaxis": rows | {"range": [len(texts) - 0.5, -0.5]},
        "height": max(170, 100 + (10 + 16 * lines) * len(texts)),
        "shapes": [] if neutral is None else [line | {"line": {"color": GREY, "dash": "dash"}}],
    }


def intervals(rows: pd.DataFrame, column: str, marked: Iterable[bool]) -> Trace:
    """For a `listing`: `column` with its interval and its `hover` text; `marked` rows stand out."""
    marks = list(marked)
    marker = {
        "color": [BLUE if mark else GREY for mark in marks],
        "symbol": ["circle" if mark else "circle-open" for mark in marks],
        "size": 10,
    }
    bars = error_bars(rows, column)
    return scatter(
        rows[column], range(len(rows)), marker=marker, error_x=bars, hovertext=rows["hover"]
    ) | {"hoverinfo": "x+text"}


def bars(values: Iterable[float], colour: Any, hover: Iterable[str], **more: Any) -> Trace:
    """For a `listing`. `colour` is one for all, or one for each."""
    trace = {"type": "bar", "orientation": "h", "x": list(values), "marker": {"color": colour}}
    return trace | {"hovertext": list(hover), "hoverinfo": "x+text"} | more
