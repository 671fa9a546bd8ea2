"""Each point of a flags study beside the baseline, with the machine's drift taken out."""

import numpy as np
import pandas as pd

from perfloom.analysis import gains, statistics
from perfloom.analysis.costs import Costs
from perfloom.core.records import TURN_METRICS
from perfloom.store.tables import StudyData

# What a ratio rests on, besides an exact figure.
FRESH_RUNS, TURNS, SEARCH_RUNS = "fresh runs", "turns", "search runs"


def relative_costs(data: StudyData, costs: Costs, baseline: str) -> pd.DataFrame:
    """By point: its log cost less the baseline's, with an interval, and the `basis` of that.

    Fresh runs are the fairest, as nothing was chosen for them. Turns are far steadier than the
    one whole run that a point has beside them.
    """
    if costs.exact:
        sources = {"exact": gains.by_dataset(costs, baseline)}
    else:
        timed = {costs.objective.metric, data.info.objectives[0].metric} <= TURN_METRICS
        turns = gains.in_turns(data, "search") if timed else pd.DataFrame()
        sources = {FRESH_RUNS: gains.by_dataset(costs.during("confirm"), baseline)}
        if len(turns):
            sources[TURNS] = turns[turns["point"].isin(costs.samples["point"])]
        sources[SEARCH_RUNS] = gains.by_dataset(costs.during("search"), baseline)
    parts = []
    for basis, each in sources.items():
        mean = gains.overall(each)
        comparisons = len(mean) * costs.looks if basis == FRESH_RUNS else 1
        costlier = statistics.with_intervals(mean.assign(centre=-mean["centre"]), comparisons)
        parts.append(costlier[["centre", "low", "high", "n"]].assign(basis=basis))
    own = pd.DataFrame({"centre": 0.0, "low": 0.0, "high": 0.0}, index=[baseline])
    table = pd.concat([own, *(part for part in parts if len(part))])
    return table[~table.index.duplicated()].reindex(columns=["centre", "low", "high", "n", "basis"])


def as_ratios(relative: pd.DataFrame) -> pd.DataFrame:
    """`gain`, `gain_low` and `gain_high`: above 1 is better than the baseline."""
    logs = -relative[["centre", "high", "low"]].clip(-700, 700)
    return pd.DataFrame(np.exp(logs)).set_axis(gains.GAIN, axis=1)


def in_units(relative: pd.DataFrame, costs: Costs, baseline: str) -> pd.DataFrame:
    """`centre`, `low` and `high`: the baseline's median, scaled by each point's ratio to it."""
    own = costs.samples[costs.samples["point"] == baseline]
    for phase in ("confirm", "search"):
        if (own["phase"] == phase).any():
            own = own[own["phase"] == phase]
    level = own.groupby("dataset")["value"].median().mean()
    return costs.to_units(relative[["centre", "low", "high"]] + level)
