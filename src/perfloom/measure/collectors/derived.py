"""Figures that follow from a counters study's samples, wherever their inputs exist."""

from collections.abc import Sequence

import pandas as pd

from perfloom.config.counters import SPREAD
from perfloom.measure.collectors.instruments import PER_CYCLE
from perfloom.store.tables import KEYS

# Misses, and the events that add up to the accesses. The first form that has its inputs is used.
_MISS_RATES = {
    "l1_miss_rate": [
        ("PAPI_L1_DCM", ["PAPI_L1_DCA"]),
        ("PAPI_L1_DCM", ["PAPI_LST_INS"]),
        ("PAPI_L1_DCM", ["PAPI_LD_INS", "PAPI_SR_INS"]),
    ],
    "l2_miss_rate": [("PAPI_L2_TCM", ["PAPI_L2_TCA"]), ("PAPI_L2_DCM", ["PAPI_L2_DCA"])],
    "l3_miss_rate": [("PAPI_L3_TCM", ["PAPI_L3_TCA"]), ("PAPI_L3_DCM", ["PAPI_L3_DCA"])],
    "cache_miss_rate": [("cache-misses", ["cache-references"])],
    "branch_miss_rate": [("PAPI_BR_MSP", ["PAPI_BR_INS"]), ("PAPI_BR_MSP", ["PAPI_BR_CN"])],
}
DERIVED_UNITS = {
    "ipc": "per cycle",
    "edp": "J·s",
    "speedup": "×",
    "parallel_efficiency": "share",
    **dict.fromkeys(_MISS_RATES, "share"),
}


def with_derived(
    samples: pd.DataFrame, points: pd.DataFrame, parameters: Sequence[str]
) -> pd.DataFrame:
    """Pairs each metric's n-th samples, so that a derived figure has an interval too."""
    numbered = samples.assign(nth=samples.groupby([*KEYS, "metric"]).cumcount())
    numbered = numbered.set_index([*KEYS, "nth"])
    wide = numbered.pivot(columns="metric", values="value")
    # Each figure, and the input whose origin, machine and block it takes.
    figures: dict[str, tuple[str, pd.Series]] = {}
    if (rate := f"PAPI_TOT_INS{PER_CYCLE}") in wide:
        figures["ipc"] = rate, wide[rate]
    for name, forms in _MISS_RATES.items():
        for misses, accesses in forms:
            if name not in figures and {misses, *accesses} <= set(wide):
                total = wide[accesses].sum(axis=1, skipna=False)
                figures[name] = misses, wide[misses] / total.where(total > 0)
    if {"energy", "time"} <= set(wide):
        figures["edp"] = "time", wide["energy"] * wide["time"]
    if "time" in wide:
        scaling = _scaling(wide["time"].dropna(), points, parameters)
        figures |= {name: ("time", values) for name, values in scaling.items()}
    added = [
        numbered[numbered["metric"] == source].assign(metric=name, value=values)
        for name, (source, values) in figures.items()
        if name not in wide
    ]
    table = pd.concat([numbered, *added]).reset_index()
    return table.dropna(subset="value")[list(samples.columns)].reset_index(drop=True)


def _scaling(
    times: pd.Series, points: pd.DataFrame, parameters: Sequence[str]
) -> dict[str, pd.Series]:
    """Strong scaling, against the point that solves the same problem on the fewest CPUs."""
    table = points.set_index(KEYS, drop=False).join(times.groupby(KEYS).median().rename("(time)"))
    table = table.dropna(subset="(time)")
    ranks = table.get("ranks", table.get("nodes", 1))
    table["(cpus)"] = ranks * table.get("threads", 1)
    table = table.sort_values(["(cpus)", *(name for name in SPREAD if name in table)])
    problem = [table[name] for name in ("dataset", *parameters) if name not in SPREAD]
    alike = table.groupby(problem, dropna=False, sort=False)
    scales = alike["(cpus)"].transform("nunique") > 1
    rows = times.droplevel("nth").index
    base_time = alike["(time)"].transform("first").where(scales).reindex(rows).to_numpy()
    base_share = (alike["(cpus)"].transform("first") / table["(cpus)"]).reindex(rows).to_numpy()
    speedup = base_time / times
    return {"speedup": speedup, "parallel_efficiency": speedup * base_share}
