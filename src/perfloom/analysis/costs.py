"""An objective's samples on the scale that they are compared on, for the points that may rank."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfloom.analysis import statistics
from perfloom.core.records import EXACT_METRICS, Objective
from perfloom.store.tables import StudyData, point_rows


@dataclass(frozen=True)
class Costs:
    objective: Objective
    # Lower `value`s are better. They are logarithms if `ratios`, so that a difference is a gain.
    samples: pd.DataFrame
    ratios: bool
    origin: str
    # How often the confirming samples could have been judged, each of which counts as a comparison.
    looks: int = 1

    @property
    def exact(self) -> bool:
        return is_exact(self.objective.metric, self.origin)

    def during(self, *phases: str) -> "Costs":
        """The samples of these phases. An exact value holds in every phase."""
        if self.exact:
            return self
        return replace(self, samples=self.samples[self.samples["phase"].isin(phases)])

    def in_units(self, cost: pd.Series) -> pd.Series:
        signed = -cost if self.objective.maximize else cost
        return pd.Series(np.exp(signed.clip(-700, 700))) if self.ratios else signed

    def from_units(self, table: pd.DataFrame) -> pd.DataFrame:
        """A `centre`, `low` and `high` as costs."""
        scaled = pd.DataFrame(np.log(table)) if self.ratios else table
        return _swap_ends(-scaled) if self.objective.maximize else scaled

    def to_units(self, table: pd.DataFrame) -> pd.DataFrame:
        """The reverse of `from_units`."""
        values = table[["centre", "low", "high"]].apply(self.in_units)
        # Rounding undoes the error of a logarithm and back, which would show in 6910.000000000001.
        values = values.map(lambda value: float(f"{value:.12g}"))
        return _swap_ends(values) if self.objective.maximize else values

    def against(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """How much better each `point` is than its `reference`, on each dataset."""
        found = statistics.differences(self.samples, pairs)
        return found.assign(variance=0.0, df=1.0, paired=True) if self.exact else found


def _swap_ends(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(low=table["high"], high=table["low"])


def is_exact(metric: str, origin: str) -> bool:
    """Whether one sample is the whole truth: a build's size, or a simulator's count."""
    return metric in EXACT_METRICS or origin == "simulated"


def costs_of(data: StudyData, objective: Objective) -> Costs:
    """Leaves out points that failed on any dataset, and all but the commonest origin."""
    failed = data.points.loc[data.points["status"] != "ok", "point"]
    samples = data.samples[data.samples["metric"] == objective.metric]
    samples = samples[~samples["point"].isin(failed)]
    origin = str(samples["origin"].mode()[0]) if len(samples) else data.info.origin
    samples = samples[samples["origin"] == origin]
    ratios = bool((samples["value"] > 0).all())
    value = np.log(samples["value"]) if ratios else samples["value"]
    samples = samples.assign(value=-value if objective.maximize else value)
    return Costs(objective, samples, ratios, origin, data.info.details.get("looks", 1))


def pool_repeats(data: StudyData) -> StudyData:
    """Gives the rows of an import that have equal, known parameters the id of the first."""
    if data.info.origin != "imported" or not data.info.parameters:
        return data
    points = data.points
    same = list(dict.fromkeys([*data.info.parameters, *data.info.per, "status"]))
    first = points.groupby(same)["point"].transform("first").fillna(points["point"])
    baseline = next(iter(first[points["point"] == data.info.baseline]), None)
    ids = first.array.take(point_rows(points, data.samples), allow_fill=True)
    return StudyData(
        data.info.model_copy(update={"baseline": baseline}),
        points.assign(point=first).drop_duplicates(["point", "dataset"]),
        data.samples.assign(point=ids),
    )
