"""Picks flag sets for a new program from the speed-ups that other programs had."""

import shlex
from pathlib import Path

import pandas as pd

from perfloom.config.search import FlagChoices
from perfloom.config.studies import FlagsStudy
from perfloom.errors import UserError
from perfloom.importers.delimited import read_table
from perfloom.search.flags.probe import CompilerFlags
from perfloom.search.flags.space import permitted_flags
from perfloom.search.portfolio import choose_flag_sets, usable_flags
from perfloom.stages.bench import Bench

_COLUMNS = ["workload", "flags", "speedup"]


def learned_flags(
    bench: Bench, study: FlagsStudy, known: CompilerFlags, choices: FlagChoices
) -> list[str]:
    """`learn_from` holds paths by now: the loader has put each study's folder for its name."""
    table = pd.concat([_speedups(Path(path)) for path in study.learn_from], ignore_index=True)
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


def _speedups(path: Path) -> pd.DataFrame:
    if path.is_dir():
        if not (path / "points.parquet").exists():
            raise UserError(f"learn_from: {path} is not the folder of a finished study.")
        table = pd.read_parquet(path / "points.parquet").rename(columns={"gain": "speedup"})
        if table.empty:
            return pd.DataFrame(columns=_COLUMNS)
        if "turn_gain" in table:
            table["speedup"] = table["turn_gain"].fillna(table["speedup"])
        table["workload"] = f"{path} " + table["dataset"].fillna("")
    else:
        table = read_table(path).rename(columns=str.lower)
    if lacking := [name for name in _COLUMNS if name not in table]:
        raise UserError(
            f"learn_from: {path} has no column {' or '.join(lacking)}. "
            "It must be a flags study, or a table of workload, flags and speedup."
        )
    return table[_COLUMNS].dropna(subset="flags")
