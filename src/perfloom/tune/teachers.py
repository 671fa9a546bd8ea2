"""Reads what `learn_from` names: other programs' speed-ups, and their features."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from perfloom.core.answers import Answer
from perfloom.core.errors import UserError
from perfloom.core.records import EXACT_METRICS
from perfloom.importers.delimited import read_table
from perfloom.search.flags.catalog import Goal
from perfloom.search.flags.prior import Lesson
from perfloom.search.portfolio import log_speedups
from perfloom.store.answers import read_answer
from perfloom.store.paths import FEATURES, POINTS
from perfloom.store.tables import read_info
from perfloom.tune.levers import LEVERS

_COLUMNS = ["workload", "flags", "speedup"]
# The levers that a point names beside its flags, and all such columns of a recipe.
STEPS = [lever.name for lever in LEVERS if lever.has_steps]
# Of these, the ones that carry over to another program. What suits its heap is found by its signs.
LEARNED = [lever.name for lever in LEVERS if lever.trains]
RECIPE = ["toolchain", *STEPS]
JUST_BELOW = 0.999


def speedups(path: Path) -> pd.DataFrame:
    """`workload`, `family`, `flags`, `speedup` and the levers. A table of features has no rows."""
    if path.is_dir():
        table = _of_study(path)
    elif _is_features(table := _read(path)):
        table = pd.DataFrame(columns=_COLUMNS)
    if lacking := [name for name in _COLUMNS if name not in table]:
        raise UserError(
            f"learn_from: {path} has no column {' or '.join(lacking)}. It must be a flags study, "
            "a table of workload, flags and speedup, or one of workload and features."
        )
    table = table.reindex(columns=[*_COLUMNS, "family", *RECIPE]).dropna(subset="flags")
    table = table.astype(dict.fromkeys([*RECIPE, "family"], object))
    return table.assign(family=table["family"].fillna(table["workload"]))


def features(paths: Sequence[Path]) -> pd.DataFrame:
    """By workload. Of two tables with the same column, the first counts."""
    parts = [pd.DataFrame()]
    for path in paths:
        if not path.is_dir():
            table = _read(path).drop(columns=["speedup", "flags", "family"], errors="ignore")
            numbers = table.set_index("workload").select_dtypes("number").groupby(level=0)
            # What differs between the rows of a workload is a result, and does not describe it.
            parts.append(numbers.first().loc[:, (numbers.nunique() <= 1).all()])
        elif (path / FEATURES).exists():
            kept = json.loads((path / FEATURES).read_bytes())
            named = _of_study(path).drop_duplicates("workload")
            rows = {w: kept.get(f, {}) for w, f in named[["workload", "family"]].to_numpy()}
            parts.append(pd.DataFrame.from_dict(rows, orient="index"))
    return pd.concat(parts).replace([math.inf, -math.inf], math.nan).groupby(level=0).first()


def row_of(features: pd.DataFrame, workload: str) -> dict[str, float]:
    rows = features[features.index.str.casefold() == workload.casefold()]
    return {str(name): float(value) for name, value in rows.max().dropna().items()}


def lessons_of(paths: Sequence[Path], goal: Goal) -> list[Lesson]:
    """For the prior: flags alone, and no study of the other goal."""
    lessons: list[Lesson] = []
    for path in paths:
        table = speedups(path)
        if path.is_dir() and (read_answer(path).objective in EXACT_METRICS) != (goal == "size"):
            continue
        table = table[~table[STEPS].fillna(False).astype(bool).any(axis="columns")]
        apart = table["workload"].astype(str) + " " + table["toolchain"].fillna("").astype(str)
        for _, own in log_speedups(table.assign(workload=apart)).groupby("workload"):
            lessons.append(dict(zip(own["flags"], -own["gain"], strict=True)))
    return lessons


def _read(path: Path) -> pd.DataFrame:
    table = read_table(path).rename(columns=str.lower).drop(columns=RECIPE, errors="ignore")
    return table.astype({"workload": str}) if "workload" in table else table


def _is_features(table: pd.DataFrame) -> bool:
    has_numbers = not table.select_dtypes("number").empty
    return has_numbers and [name for name in _COLUMNS if name in table] == ["workload"]


def _of_study(path: Path) -> pd.DataFrame:
    if not (path / POINTS).exists():
        raise UserError(f"learn_from: {path} is not the folder of a finished study.")
    table = pd.read_parquet(path / POINTS).rename(columns={"gain": "speedup"})
    if table.empty:
        return pd.DataFrame(columns=[*_COLUMNS, "family"])
    if "role" in table and "speedup" in table:
        table["speedup"] = _trusted(table, read_answer(path))
    info, datasets = read_info(path), table["dataset"].fillna("")
    family = datasets if "programs" in info.details else info.program or str(path)
    return table.assign(workload=f"{path} " + datasets, family=family)


def _trusted(points: pd.DataFrame, answer: Answer) -> pd.Series:
    """A finalist's confirmed gain. The search's figures flatter, so none may reach the best one."""
    confirmed = points["point"].isin([each.point for each in answer.finalists])
    confirmed |= points["role"] == "baseline"
    if answer.objective in EXACT_METRICS:
        return points["speedup"]
    best = points["speedup"].where(confirmed).groupby(points["dataset"]).transform("max")
    seen = points.get("turn_gain", points["speedup"])
    return points["speedup"].where(confirmed, seen.clip(upper=best * JUST_BELOW))
