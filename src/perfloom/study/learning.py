"""Picks flag sets for a new program from the speed-ups that other programs had."""

import json
import shlex
from pathlib import Path

import pandas as pd

from perfloom.answers import Answer, read_answer
from perfloom.builds import compilers
from perfloom.config.model import AS_BUILT
from perfloom.config.studies import FlagsStudy
from perfloom.errors import UserError
from perfloom.importers.delimited import read_table
from perfloom.records import EXACT_METRICS, Point
from perfloom.search.flags.space import permitted_flags
from perfloom.search.portfolio import choose_flag_sets, usable_flags
from perfloom.study.bench import Bench
from perfloom.study.flag_search import choices_of, compiler_flags

_COLUMNS = ["workload", "flags", "speedup"]
_LEVERS = ["toolchain", "profile", "bolt"]
JUST_BELOW = 0.999


def learned_points(bench: Bench, study: FlagsStudy) -> list[Point]:
    """The best of the flag sets and recipes that this study has the means to build."""
    prepared = bench.prepared
    table = pd.concat(map(speedups, bench.plan.teachers), ignore_index=True)
    table = table.fillna({"toolchain": prepared.toolchains[0], "profile": False, "bolt": False})
    if not study.has_recipes:
        table["toolchain"] = prepared.toolchains[0]
    profile, bolt = table["profile"].astype(bool), table["bolt"].astype(bool)
    means = table["toolchain"].isin(prepared.toolchains) & (~bolt | bool(prepared.bolt))
    table = table[means & (~profile | table["toolchain"].isin(prepared.profiled))]
    # The choice is among texts, so a recipe becomes one.
    recipes = [
        json.dumps([t, bool(p), bool(b), " ".join(str(f).split())])
        for t, p, b, f in table[[*_LEVERS, "flags"]].to_numpy()
    ]
    chosen = choose_flag_sets(table.assign(flags=recipes), study.learn_sets)
    return [point for each in chosen if (point := _usable(bench, study, *json.loads(each)))]


def _usable(
    bench: Bench, study: FlagsStudy, toolchain: str, profile: bool, bolt: bool, flags: str
) -> Point | None:
    plan, language = bench.plan, bench.prepared.language
    known, choices = compiler_flags(bench, toolchain), choices_of(plan, study)
    compiler = shlex.split(compilers.compiler_for(plan.toolchains[toolchain], language))
    assert language != "cuda"
    flags = usable_flags(compiler, language, permitted_flags(known, choices, flags))
    # A learned set has not the baseline's defines, nor the pins, and may have no -O level.
    has_level = any(word.startswith("-O") for word in flags.split())
    kept = [word for word in study.baseline.split() if not (has_level and word.startswith("-O"))]
    extra = [word for word in (*kept, *study.space.pin) if word not in flags.split()]
    words = sorted([flags, *extra], key=lambda word: word != AS_BUILT)
    levers: Point = {
        "toolchain": toolchain in plan.others and toolchain,
        "profile": profile,
        "bolt": bolt,
    }
    return {"flags": " ".join(words), **{k: v for k, v in levers.items() if v}} if flags else None


def speedups(path: Path) -> pd.DataFrame:
    if path.is_dir():
        if not (path / "points.parquet").exists():
            raise UserError(f"learn_from: {path} is not the folder of a finished study.")
        table = pd.read_parquet(path / "points.parquet").rename(columns={"gain": "speedup"})
        if table.empty:
            return pd.DataFrame(columns=[*_COLUMNS, *_LEVERS])
        if "role" in table and "speedup" in table:
            table["speedup"] = _trusted(table, read_answer(path))
        table["workload"] = f"{path} " + table["dataset"].fillna("")
    else:
        table = read_table(path).rename(columns=str.lower).drop(columns=_LEVERS, errors="ignore")
    if lacking := [name for name in _COLUMNS if name not in table]:
        raise UserError(
            f"learn_from: {path} has no column {' or '.join(lacking)}. "
            "It must be a flags study, or a table of workload, flags and speedup."
        )
    return (
        table.reindex(columns=[*_COLUMNS, *_LEVERS])
        .astype(dict.fromkeys(_LEVERS, object))
        .dropna(subset="flags")
    )


def _trusted(points: pd.DataFrame, answer: Answer) -> pd.Series:
    """A finalist's confirmed gain. The search's figures flatter, so none may reach the best one."""
    confirmed = points["point"].isin([each.point for each in answer.finalists])
    confirmed |= points["role"] == "baseline"
    if answer.objective in EXACT_METRICS:
        return points["speedup"]
    best = points["speedup"].where(confirmed).groupby(points["dataset"]).transform("max")
    seen = points.get("turn_gain", points["speedup"])
    return points["speedup"].where(confirmed, seen.clip(upper=best * JUST_BELOW))
