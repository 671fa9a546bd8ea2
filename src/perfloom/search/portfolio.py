"""Learning across programs: the few flag sets that together serve most of them."""

import numpy as np
import pandas as pd
import pulp

from perfloom.core.errors import UserError
from perfloom.search.flags.probe import Language, accepted_flags
from perfloom.search.flags.words import split_flags

# The solver sees at most this many sets, and about this many speed-ups, which takes it seconds.
MAX_SETS = 100
MAX_SPEEDUPS = 20_000


def choose_flag_sets(table: pd.DataFrame, count: int) -> list[str]:
    """Up to `count` sets that maximise the geometric mean of each workload's best speed-up.

    The table has the columns `workload`, `flags` and `speedup`. A workload keeps its baseline
    where no chosen set helps or was measured. A single set has no others to fall back on, so its
    slow-downs count against it. The most useful set comes first; one that adds nothing is left out.
    """
    gains = log_speedups(table)
    if count < 1 or gains.empty:
        return []
    if count == 1:
        totals = gains.groupby("flags")["gain"].sum()
        return [str(totals.idxmax())] if totals.max() > 0 else []
    gains = gains[gains["gain"] > 0]
    greedy = _greedy(gains, count)
    totals = gains.groupby("flags")["gain"].sum().sort_values(ascending=False, kind="stable")
    shortlist = totals.index[:MAX_SETS][
        gains["flags"].value_counts()[totals.index[:MAX_SETS]].cumsum() <= MAX_SPEEDUPS
    ]
    open_sets = gains[gains["flags"].isin([*greedy, *shortlist])]
    if open_sets["flags"].nunique() <= len(greedy):
        return greedy
    return _greedy(gains[gains["flags"].isin(_solve(open_sets, count))], count)


def usable_flags(compiler: list[str], language: Language, flags: str) -> str:
    """A set learnt with one compiler, without the flags that this one rejects or ignores."""
    return " ".join(accepted_flags(compiler, language, split_flags(flags)))


def log_speedups(table: pd.DataFrame) -> pd.DataFrame:
    if missing := [name for name in ("workload", "flags", "speedup") if name not in table]:
        raise UserError(
            f"the table of speed-ups has no column {', '.join(missing)}. "
            "It needs workload, flags and speedup, with a row for each measurement."
        )
    speedup = pd.to_numeric(table["speedup"], errors="coerce")
    written = table["speedup"].fillna("").astype(str).str.strip() != ""
    if (wrong := written & ~speedup.between(0, np.inf, inclusive="neither")).any():
        raise UserError(
            f'the speed-up "{table["speedup"][wrong].iloc[0]}" is not a positive number. '
            "Give baseline time ÷ time, or leave it empty where it was not measured."
        )
    flags = table["flags"].fillna("").astype(str).str.split().str.join(" ")
    rows = pd.DataFrame({"workload": table["workload"], "flags": flags, "gain": np.log(speedup)})
    rows = rows[written & (flags != "")]
    return rows.groupby(["workload", "flags"], as_index=False)[["gain"]].median()


def _greedy(gains: pd.DataFrame, count: int) -> list[str]:
    """Takes the set that adds most, again and again."""
    chosen: list[str] = []
    while len(chosen) < count and not gains.empty:
        chosen.append(str(gains.groupby("flags")["gain"].sum().idxmax()))
        won = gains[gains["flags"] == chosen[-1]].set_index("workload")["gain"]
        gains = gains.assign(gain=gains["gain"] - gains["workload"].map(won).fillna(0))
        gains = gains[gains["gain"] > 0]
    return chosen


def _solve(gains: pd.DataFrame, count: int) -> list[str]:
    """The p-median problem: open `count` sets, and serve each workload by one open set."""
    problem = pulp.LpProblem("portfolio", pulp.LpMaximize)
    names = sorted(set(gains["flags"]))
    opened = {f: problem.add_variable(f"open{i}", cat="Binary") for i, f in enumerate(names)}
    serves = [problem.add_variable(f"serves{row}", 0, 1) for row in range(len(gains))]
    problem += pulp.lpDot(gains["gain"].tolist(), serves)
    problem += pulp.lpSum(opened.values()) <= count
    for served, flags in zip(serves, gains["flags"], strict=True):
        problem += served <= opened[flags]
    for rows in gains.groupby("workload").indices.values():
        problem += pulp.lpSum(serves[row] for row in rows) <= 1
    problem.solve(pulp.PULP_CBC_CMD(msg=False))
    return [flags for flags, variable in opened.items() if variable.value() > 0.5]
