"""The best point of each group, the points that it cannot be told apart from, and the front."""

import math
from typing import Any

import pandas as pd
from scipy import special

from perfloom.analysis import pareto, statistics
from perfloom.analysis.costs import Costs, costs_of
from perfloom.analysis.phrases import records
from perfloom.core.answers import Group, GroupVerdict
from perfloom.core.estimator import ALPHA, FAR_BEHIND
from perfloom.store.tables import StudyData, point_rows

# Below this, a tie says more about the samples than about the points.
ENOUGH_SAMPLES = 5


def problems(data: StudyData) -> list[StudyData]:
    """Splits an import by dataset unless every point has them all, as a mean over them needs."""
    datasets = data.points["dataset"].unique()
    complete = len(data.points) == data.points["point"].nunique() * len(datasets)
    if complete or data.info.origin != "imported":
        return [data]
    info = data.info.model_copy(update={"per": list(dict.fromkeys([*data.info.per, "dataset"]))})
    samples = dict(iter(data.samples.groupby("dataset")))
    return [
        StudyData(info, points, samples[dataset])
        for dataset, points in data.points.groupby("dataset")
        if dataset in samples
    ]


def levels(costs: Costs) -> pd.DataFrame:
    """Each point's median cost, averaged over the datasets, for the points that have them all."""
    samples = costs.samples.assign(value=costs.in_units(costs.samples["value"]))
    each = statistics.medians(samples, ["point", "dataset"]).rename(columns={"median": "centre"})
    if costs.exact:
        each = each.assign(low=each["centre"], high=each["centre"])
    # The mean of the ends is wider than the mean's own interval would be, never narrower.
    mean = costs.from_units(each.drop(columns="n")).groupby("point").mean(skipna=False)
    counts = each["n"].groupby("point")
    return mean.assign(n=counts.min())[counts.size() == samples["dataset"].nunique()]


def _ranked(data: StudyData, costs: Costs, level: pd.DataFrame) -> pd.DataFrame:
    """By point, the best first: its group, its group's best, and whether it is clearly behind."""
    points = data.points.drop_duplicates("point").set_index("point")
    per = data.info.per
    group = points.groupby(per, dropna=False).ngroup() if per else pd.Series(0, points.index)
    ranked = level.assign(group=group).sort_values(["group", "centre"]).reset_index()
    groups = ranked.groupby("group")["point"]
    ranked = ranked.assign(reference=groups.transform("first"), rivals=groups.transform("size") - 1)
    each = costs.against(ranked.loc[ranked["point"] != ranked["reference"], ["point", "reference"]])
    ranked = ranked.set_index("point")
    gaps = statistics.average(each, ["point"]).reindex(ranked.index)
    behind = statistics.with_intervals(gaps, ranked["rivals"])["high"] < 0
    stragglers = _stragglers(costs, each)
    behind |= ranked.index.isin([*_outrun(costs, each), *stragglers])
    if data.info.unused:
        # Points that are the same run can differ only by noise.
        used = [name for name in data.info.parameters if name not in data.info.unused]
        run = points.groupby([group, *used], dropna=False).ngroup()
        behind &= run.reindex(ranked.index) != ranked["reference"].map(run)
    return ranked.assign(
        behind=behind,
        paired=~ranked.index.isin({*each.loc[~each["paired"], "point"]} - stragglers),
    )


def _outrun(costs: Costs, pairs: pd.DataFrame) -> pd.Index:
    """The points that measuring gave up on, and whose every sample is behind all of the best's.

    Their few samples make a weak t test. This is the rank-sum test at its extreme, on each dataset.
    """
    if not pairs["paired"].any():
        return pd.Index([], dtype=int)
    spans = costs.samples.groupby(["point", "dataset"])["value"].agg(["min", "max", "size"])
    own = pairs.join(spans, on=["point", "dataset"])
    best = pairs.join(spans, on=["reference", "dataset"])
    unlikely = special.comb(own["size"] + best["size"], own["size"]) >= 1 / ALPHA
    stopped = pairs["paired"] & (own["size"] < best["size"])
    outrun = (stopped & unlikely & (own["min"] > best["max"])).groupby(pairs["point"]).all()
    return outrun.index[outrun]


def _stragglers(costs: Costs, pairs: pd.DataFrame) -> set[Any]:
    """The points that measuring gave up on at once, as no noise or drift puts one so far behind."""
    if not costs.ratios or costs.origin == "imported":
        return set()
    far = (pairs["centre"] < -math.log(FAR_BEHIND / 2)).groupby(pairs["point"]).all()
    return {*far.index[far]}


def best_by_group(data: StudyData) -> list[Group]:
    """The `groups` of best.json."""
    return [group for problem in problems(data) for group in _best_by_group(problem)]


def _numbered(data: StudyData) -> tuple[StudyData, list[Any]]:
    """With a number for each point's id, as numbers sort and join many times as fast."""
    samples = data.samples
    samples = samples[samples["metric"].isin([goal.metric for goal in data.info.objectives])]
    numbers, ids = data.points["point"].factorize(sort=True)
    rows = point_rows(data.points, samples)
    samples = samples[rows >= 0].assign(point=numbers[rows[rows >= 0]])
    return StudyData(data.info, data.points.assign(point=numbers), samples), ids.tolist()


def _best_by_group(data: StudyData) -> list[Group]:
    data, ids = _numbered(data)
    info = data.info
    costs = [costs_of(data, objective) for objective in info.objectives]
    lead = costs[0]
    if lead.samples.empty:
        return []
    all_levels = [levels(cost) for cost in costs]
    ranked = _ranked(data, lead, all_levels[0])
    winners = ranked[ranked.index == ranked["reference"]]
    values = lead.to_units(winners).rename(columns={"centre": "value"})
    rows = data.points.drop_duplicates("point").set_index("point").loc[winners.index]
    free = [name for name in info.parameters if name not in info.per]
    close = ranked[~ranked["behind"]].reset_index().groupby("reference")
    contenders, fewest = close["point"].agg(list).to_dict(), close["n"].min().to_dict()
    paired = ranked.groupby("reference")["paired"].all().to_dict()
    fronts: dict[Any, list[str]] = {point: [] for point in winners.index if len(costs) > 1}
    front = ranked.loc[pareto.front(all_levels, ranked["group"]) if fronts else [], "reference"]
    for member, leader in zip(front.index, front, strict=True):
        fronts[leader].append(ids[member])
    return [
        Group(
            per=given(per, data) or per,
            point=ids[point],
            parameters=given(parameters, data),
            **value,
            verdict=_verdict(
                rivals, contenders[point], lead.exact or fewest[point] >= ENOUGH_SAMPLES
            ),
            ties=[ids[tie] for tie in contenders[point][1:]],
            compared=rivals + 1,
            paired=paired[point],
            **({"front": fronts[point]} if fronts else {}),
        )
        for (point, rivals), per, parameters, value in zip(
            zip(winners.index, winners["rivals"], strict=True),
            records(rows[info.per]),
            records(rows[free]),
            records(values),
            strict=True,
        )
    ]


def given(values: dict[str, Any], data: StudyData) -> dict[str, Any]:
    """Each benchmark of an imported suite has only some of the parameters. Flags can be unknown."""
    if data.info.origin != "imported":
        return values
    return {name: value for name, value in values.items() if value is not None or name == "flags"}


def _verdict(rivals: int, contenders: list[int], enough_samples: bool) -> GroupVerdict:
    if len(contenders) == 1:
        return "clear" if rivals else "alone"
    return "tied" if enough_samples else "too_few_samples"
