"""What the two formats of auto-tuners, Kernel Tuner's cache and T4, have in common."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from perfloom.core.records import Objective, Value
from perfloom.importers.direction import directed
from perfloom.importers.names import free_name


def objectives(
    goals: Iterable[str], samples: pd.DataFrame, units: Mapping[str, str]
) -> list[Objective]:
    """Neither format records the direction, so it is taken from the unit or the name."""
    recorded = set(samples["metric"].unique())
    return directed([goal for goal in goals if goal in recorded] or ["time"], units)


def configuration(values: dict[str, Any]) -> dict[str, Value | None]:
    return {
        free_name(name): (json.dumps(value) if isinstance(value, list | dict) else value)
        for name, value in values.items()
    }


def is_figure(value: object) -> bool:
    """Whether an extra measurement is one that a table can hold: tuners add any kind."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
