"""Gains of flag sets over a reference, as ratios with intervals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import BaseModel

from perfloom.analysis import statistics
from perfloom.analysis.costs import Costs
from perfloom.core.records import TURN_METRICS, TURN_RATIO
from perfloom.store.tables import KEYS, StudyData

GAIN = ["gain", "gain_low", "gain_high"]
SECOND_COPY = "second copy"


def as_gains(estimates: pd.DataFrame, comparisons: int | pd.Series = 1) -> pd.DataFrame:
    ends = statistics.with_intervals(estimates, comparisons)[["centre", "low", "high"]]
    gains = pd.DataFrame(np.exp(ends.clip(-700, 700))).set_axis(GAIN, axis=1)
    return gains.assign(samples=estimates["n"])


def frame(parts: Sequence[BaseModel]) -> pd.DataFrame:
    """Parts of an answer as rows."""
    table = pd.DataFrame(part.model_dump() for part in parts)
    return table.astype({name: float for name in GAIN if name in table})


def by_dataset(costs: Costs, reference: str) -> pd.DataFrame:
    """Estimates of every other point's log gain over `reference`, on each dataset."""
    others = costs.samples.loc[costs.samples["point"] != reference, ["point"]].drop_duplicates()
    return costs.against(others.assign(reference=reference))


def in_turns(data: StudyData, phase: str) -> pd.DataFrame:
    """Like `by_dataset`, over the point that each took turns with. Empty if none did."""
    lead, samples = data.info.objectives[0], data.samples
    taken = (samples["metric"] == TURN_RATIO) & (samples["phase"] == phase)
    samples = samples[taken & (lead.metric in TURN_METRICS)]
    if samples.empty:
        return pd.DataFrame()
    logs = np.log(samples["value"]) * (1 if lead.maximize else -1)
    each = statistics.trimmed_means(samples.assign(value=logs), KEYS, paired=True)
    # A point with a single pair has only the others' noise to go by.
    return statistics.borrow_noise(each.fillna({"variance": 0})).reset_index()


def overall(each: pd.DataFrame) -> pd.DataFrame:
    """The geometric mean over datasets, for the points that have them all."""
    complete = each.groupby("point")["dataset"].transform("size") == each["dataset"].nunique()
    return statistics.average(each[complete], ["point"])


def over_winner(data: StudyData, lead: Costs, winner: str) -> pd.DataFrame:
    """The log gain of each point that was set against the winner, from turns if they took any."""
    turns = in_turns(data, "effect")
    return overall(turns if len(turns) else by_dataset(lead.during("effect"), winner))


def freshest(costs: Costs, baseline: str) -> pd.DataFrame:
    """Like `by_dataset`, from a point's confirming samples where it has them, as those are fair."""
    confirmed, searched = (by_dataset(costs.during(p), baseline) for p in ("confirm", "search"))
    finalists = confirmed["point"].nunique()
    both = [confirmed.assign(comparisons=finalists * costs.looks), searched.assign(comparisons=1)]
    return pd.concat(both, ignore_index=True).drop_duplicates(["point", "dataset"])


def second_copy(costs: Costs, baseline: str) -> pd.DataFrame:
    """The apparent gain of the baseline over itself: one row, or none if it was not measured."""
    samples = costs.during("confirm", "noise").samples
    samples = samples[(samples["point"] == baseline) | (samples["phase"] == "noise")]
    copies = samples.assign(point=samples["point"].mask(samples["phase"] == "noise", SECOND_COPY))
    return as_gains(overall(by_dataset(replace(costs, samples=copies), baseline)))
