"""The answer of a sweep or a counters study."""

import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.ranking import ENOUGH_SAMPLES, best_by_group
from perfloom.analysis.roofline import Limit, described, nearness
from perfloom.core.answers import Answer, Group, GroupVerdict
from perfloom.core.records import Objective
from perfloom.store.tables import StudyData

# With no more groups than this, each gets a line of its own.
MOST_DESCRIBED = 8
LEAST_SURE_FIRST: list[GroupVerdict] = ["too_few_samples", "tied", "clear", "alone"]
ROOFLINE = ["bandwidth", "roofline_share", "in_cache", "launch_bound"]
LIMIT = ["roofline_limit", "limit_share", "limit_ceiling"]


def sweep_answer(data: StudyData, table: pd.DataFrame) -> Answer:
    """`table` has each point's medians."""
    groups = best_by_group(data) if data.info.objectives else []
    if not groups:
        return Answer(verdict="unranked", answer=_describe_table(data, table), groups=[])

    roofline = table.groupby("point")[[name for name in ROOFLINE if name in table]].mean()
    if set(LIMIT) <= {*table}:
        # Of several datasets, the one on which it comes nearest.
        nearest = table.sort_values("limit_share", ascending=False).drop_duplicates("point")
        roofline = roofline.join(nearest.set_index("point")[LIMIT])
    marks = phrases.records(roofline.loc[[group.point for group in groups]])
    groups = [group.model_copy(update=mark) for group, mark in zip(groups, marks, strict=True)]
    if 1 < len(groups) <= MOST_DESCRIBED:
        lines = (f"{phrases.settings(g.per)}: {describe_groups(data, [g])}" for g in groups)
        pairs = zip(groups, lines, strict=True)
        top = leading(groups, data.info.objectives[0])
        groups = [g.model_copy(update={"answer": a, "is_headline": g is top}) for g, a in pairs]
    verdict = min((group.verdict for group in groups), key=LEAST_SURE_FIRST.index)
    return Answer(
        verdict=verdict,
        answer=describe_groups(data, groups),
        groups=groups,
        warnings=_few_samples_warning(data, verdict) + _unpaired_warning(data, groups),
    )


def _describe_table(data: StudyData, table: pd.DataFrame) -> str:
    sound = table[table["status"] == "ok"]
    origins = data.samples.drop_duplicates("metric").set_index("metric")["origin"]
    counters = origins[origins.index.isin(data.info.counters)]
    parts = [
        phrases.count(sound["point"].nunique(), "point"),
        phrases.count(len(origins), "metric"),
    ]
    parts += [
        phrases.count(n, f"{origin} counter") for origin, n in counters.value_counts().items()
    ]
    text = ", ".join(parts)
    if "time" in origins and (times := sound["time"].dropna()).size:
        span = " to ".join(dict.fromkeys(map(phrases.number, (times.min(), times.max()))))
        text += f"; {origins['time']} time {span} {phrases.unit_of(data.info, 'time')}"
    if set(LIMIT) <= {*sound} and sound["limit_share"].notna().any():
        name, share, ceiling = sound.sort_values("limit_share", na_position="first")[LIMIT].iloc[-1]
        text += f"; at most {described(Limit(name, share, ceiling))}"
    return text


def leading(groups: list[Group], objective: Objective) -> Group:
    """The group with the best result, which makes the headline."""
    # A rate out of the cache says nothing of the memory system.
    bounded = [group for group in groups if group.roofline_share is not None]
    return (max if objective.maximize else min)(bounded or groups, key=lambda group: group.value)


def describe_groups(data: StudyData, groups: list[Group]) -> str:
    objective = data.info.objectives[0]
    top = leading(groups, objective)
    unit = phrases.unit_of(data.info, objective.metric)
    # An import's direction was inferred, so the reader must see it.
    end = "highest" if objective.maximize else "lowest"
    best = end if data.info.origin == "imported" else "best"
    text = objective.metric if top.verdict == "alone" else f"{best} {objective.metric}"
    if len(groups) > 1:
        uncached = sum(group.roofline_share is not None for group in groups)
        among = (
            f"the {uncached:,} groups that outgrow the caches"
            if 0 < uncached < len(groups)
            else f"{len(groups):,} groups"
        )
        why = "the one group that outgrows the caches" if uncached == 1 else f"the {end} of {among}"
        text += f" for {phrases.settings(top.per)} ({why})"
    text += f": {phrases.quantity(top.value, top.low, top.high, unit)}"
    varied = [name for name in top.parameters if data.points[name].nunique() > 1]
    if chosen := {name: top.parameters[name] for name in varied if name not in data.info.unused}:
        text += f" with {phrases.settings(chosen)}"
    if share := nearness(data.info, top):
        # After a time or an error, a bare share would seem to be a share of that.
        text += f", {share}" if objective.maximize else f", running at {share}"
    elif objective.maximize and (top.in_cache or top.launch_bound):
        text += ", launch-bound" if top.launch_bound else ", in cache"
    if top.verdict == "too_few_samples":
        text += "; too few samples to be sure of its lead"
    elif top.ties:
        text += f"; tied with {phrases.count(len(top.ties), 'other')}"
    return text


def _few_samples_warning(data: StudyData, verdict: str) -> list[str]:
    if verdict != "too_few_samples" or data.info.origin == "imported":
        return []
    return [
        f"The order of the leading points may be noise. Set `samples` to {ENOUGH_SAMPLES} or more."
    ]


def _unpaired_warning(data: StudyData, groups: list[Group]) -> list[str]:
    if all(group.paired for group in groups) or data.samples["block"].nunique() < 2:
        return []
    if data.samples.groupby(["point", "dataset"])["block"].nunique().max() < 2:
        return []
    return [
        "Some points were measured at another time than the best of their group, so a change in "
        "the machine's speed can pass for a difference. Change the study's `series` to measure "
        "them all afresh, side by side."
    ]
