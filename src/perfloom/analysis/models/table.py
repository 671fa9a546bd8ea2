"""Studies as one wide table: a row for each good point and dataset, a column for each metric."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfloom.core.records import TURN_METRICS, TURN_RATIO, UNITS, StudyInfo
from perfloom.store.tables import StudyData

_KEY = ["point", "dataset"]


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame
    # Every point that was run, the failed ones too.
    tried: pd.DataFrame
    infos: list[StudyInfo]
    parameters: list[str]
    counters: list[str]
    metrics: list[str]
    units: dict[str, str]
    # For each metric, its origins with the studies that have them.
    origins: dict[str, dict[str, str]]

    def unit(self, column: str) -> str:
        return self.units.get(column, "")

    def origins_of(self, column: str) -> list[str]:
        return list(self.origins.get(column, []))

    def varies(self, column: str) -> bool:
        return self.rows[column].nunique(dropna=column in self.metrics) > 1

    def is_numeric(self, column: str) -> bool:
        return self.rows[column].dtype.kind in "iuf"


def gather(studies: list[StudyData]) -> Table:
    parts = []
    units: dict[str, str] = {}
    origins: dict[str, dict[str, str]] = {}
    for study in studies:
        info = study.info
        points = study.points[study.points["status"] == "ok"]
        samples = _samples(study).merge(points[_KEY], on=_KEY)
        for metric, origin in samples[["metric", "origin"]].drop_duplicates().to_numpy():
            origins.setdefault(metric, {})[origin] = info.name
        order = list(samples["metric"].unique())
        units |= {metric: UNITS[metric] for metric in order if metric in UNITS} | info.units
        if info.kind == "flags" and (samples["point"] == info.baseline).any():
            samples = _with_turns(_relative(samples, info), study)
            units |= {metric: "× baseline" for metric in order if metric not in info.counters}
        medians = samples.groupby([*_KEY, "metric"])["value"].median().unstack("metric")
        described = points.drop(columns=["status", "reason", "origin", *order], errors="ignore")
        parts.append(
            described.join(medians.reindex(columns=order), on=_KEY).assign(study=info.name)
        )
    infos = [study.info for study in studies]
    return Table(
        pd.concat(parts, ignore_index=True).replace([np.inf, -np.inf], np.nan).infer_objects(),
        pd.concat(study.points.assign(study=study.info.name) for study in studies),
        infos,
        parameters=list(dict.fromkeys(name for info in infos for name in info.parameters)),
        counters=[name for name in origins if any(name in info.counters for info in infos)],
        metrics=list(origins),
        units=units,
        origins=origins,
    )


def _samples(study: StudyData) -> pd.DataFrame:
    # A flags study's later phases hold only its winners, and variants of them.
    phases = ["search"] if study.info.kind == "flags" else ["search", "confirm"]
    samples = study.samples
    return samples[samples["phase"].isin(phases) & (samples["metric"] != TURN_RATIO)]


def _relative(samples: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Each sample over the baseline's in the same pass, which takes out the machine's drift."""
    own = samples["value"].where(samples["point"] == info.baseline)
    overall = own.groupby([samples["dataset"], samples["metric"]]).transform("median")
    paired = own.groupby([samples["dataset"], samples["metric"], samples["block"]])
    baseline = paired.transform("median").fillna(overall)
    return samples.assign(
        value=samples["value"] / baseline.mask(samples["metric"].isin(info.counters), 1.0)
    )


def _with_turns(samples: pd.DataFrame, study: StudyData) -> pd.DataFrame:
    """Where the search took turns, those far more precise ratios stand for all of its timings.

    A point without any has no timing here, unless it is the baseline's own binary.
    """
    turns = study.samples.query("metric == @TURN_RATIO and phase == 'search'")
    if turns.empty:
        return samples
    points, timed = study.points, samples["metric"].isin(TURN_METRICS)
    binary = points.loc[points["point"] == study.info.baseline, "binary"]
    twins = samples["point"].isin(points.loc[points["binary"].isin(binary), "point"])
    stand_ins = (turns.assign(metric=name) for name in samples.loc[timed, "metric"].unique())
    return pd.concat([samples[~timed], samples[timed & twins].assign(value=1.0), *stand_ins])
