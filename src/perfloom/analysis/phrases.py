"""How numbers and points are worded, in answers and in the report."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from perfloom.core.answers import Gain
from perfloom.core.records import UNITS, StudyInfo

_METRICS = {
    "cpu_time": "CPU time",
    "max_rss": "peak memory",
    "binary_size": "file size",
    "code_size": "code size",
    "compile_time": "build time",
    "edp": "energy-delay product",
}


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    if table.columns.empty:
        return [{} for _ in table.index]
    return json_values(table.to_dict("records"))


def json_values(rows: list[Any]) -> list[Any]:
    """What is missing or infinite becomes None."""
    text = json.dumps(rows, default=lambda value: None if pd.isna(value) else str(value))
    return json.loads(text, parse_constant=lambda _: None)


def unit_of(info: StudyInfo, metric: str) -> str:
    return info.units.get(metric, UNITS.get(metric, ""))


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def seconds(value: float) -> str:
    return f"{value:.4g} s" if value >= 1 else f"{value * 1000:.4g} ms"


def percent(value: float) -> str:
    return f"{value:,.0f}%" if value >= 20 else f"{value:.1f}%" if value >= 1 else f"{value:.2f}%"


def quantity(value: float, low: float | None, high: float | None, unit: str) -> str:
    text = f"{number(value)} {unit}".strip()
    if low is None or high is None or low == high:
        return text
    return f"{text} ({number(low)} to {number(high)})"


def ratio(gain: float, low: float | None = None, high: float | None = None) -> str:
    if low is None or high is None or math.isnan(low) or low == high:
        # A few bytes off a large binary are a real gain, and must not read as 1.000.
        return f"{gain:.{6 if 1e-9 < abs(gain - 1) < 1e-3 else 3}f}×"
    return f"{gain:.3f}× ({low:.3f} to {high:.3f})"


def gain(found: Gain) -> str:
    return ratio(*found.span.values())


def setting(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return "unknown" if value is None else str(value)


def settings(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in values.items())


def joined(texts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def metric(name: str) -> str:
    """For a sentence. A program's own metric keeps its name."""
    return _METRICS.get(name, name)
