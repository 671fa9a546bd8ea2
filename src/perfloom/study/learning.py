"""Picks flag sets for a new program from the speed-ups that other programs had."""

import shlex
from pathlib import Path

import pandas as pd

from perfloom.answers import Answer, read_answer
from perfloom.config.studies import FlagsStudy
from perfloom.errors import UserError
from perfloom.importers.delimited import read_table
from perfloom.records import EXACT_METRICS
from perfloom.search.flags.space import permitted_flags
from perfloom.search.portfolio import choose_flag_sets, usable_flags
from perfloom.study.bench import Bench
from perfloom.study.flag_search import choices_of, compiler_flags

_COLUMNS = ["workload", "flags", "speedup"]
JUST_BELOW = 0.999


def learned_flags(bench: Bench, study: FlagsStudy) -> list[str]:
    known, choices = compiler_flags(bench), choices_of(bench.plan, study)
    table = pd.concat(map(speedups, bench.plan.teachers), ignore_index=True)
    compiler, language = shlex.split(bench.prepared.compiler), bench.prepared.language
    chosen = choose_flag_sets(table, study.learn_sets)
    assert language != "cuda"
    permitted = (permitted_flags(known, choices, flags) for flags in chosen)
    usable = (usable_flags(compiler, language, flags) for flags in permitted)
    # A learned set has its own -O level, but not the baseline's defines, nor the pins.
    kept = [word for word in study.baseline.split() if not word.startswith("-O")]
    extra = [*kept, *study.space.pin]
    return [
        " ".join([flags, *(word for word in extra if word not in flags.split())])
        for flags in usable
        if flags
    ]


def speedups(path: Path) -> pd.DataFrame:
    if path.is_dir():
        if not (path / "points.parquet").exists():
            raise UserError(f"learn_from: {path} is not the folder of a finished study.")
        table = pd.read_parquet(path / "points.parquet").rename(columns={"gain": "speedup"})
        if table.empty:
            return pd.DataFrame(columns=_COLUMNS)
        if "role" in table and "speedup" in table:
            table["speedup"] = _trusted(table, read_answer(path))
        table["workload"] = f"{path} " + table["dataset"].fillna("")
    else:
        table = read_table(path).rename(columns=str.lower)
    if lacking := [name for name in _COLUMNS if name not in table]:
        raise UserError(
            f"learn_from: {path} has no column {' or '.join(lacking)}. "
            "It must be a flags study, or a table of workload, flags and speedup."
        )
    return table[_COLUMNS].dropna(subset="flags")


def _trusted(points: pd.DataFrame, answer: Answer) -> pd.Series:
    """A finalist's confirmed gain. The search's figures flatter, so none may reach the best one."""
    confirmed = points["point"].isin([each.point for each in answer.finalists])
    confirmed |= points["role"] == "baseline"
    if answer.objective in EXACT_METRICS:
        return points["speedup"]
    best = points["speedup"].where(confirmed).groupby(points["dataset"]).transform("max")
    seen = points.get("turn_gain", points["speedup"])
    return points["speedup"].where(confirmed, seen.clip(upper=best * JUST_BELOW))
