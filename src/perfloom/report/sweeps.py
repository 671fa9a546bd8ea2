"""A sweep's part of the report: the settings to use for each problem, and the evidence."""

import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.roofline import nearness
from perfloom.analysis.summary import Summary
from perfloom.analysis.sweeps import leading
from perfloom.core.answers import Group
from perfloom.core.records import StudyInfo
from perfloom.report import charts
from perfloom.report.points import hover_texts, listed, maximised, plain_points, scope, varying
from perfloom.report.roofline import ceiling_tables, roofline_chart
from perfloom.report.sections import Body, Opening, Table, tables
from perfloom.report.sweep_charts import sweep_charts

MOST_TIES = 3


def sweep_body(info: StudyInfo, summary: Summary) -> Body:
    return Body(
        sweep_opening(info, summary),
        sweep_charts(info, summary) + roofline_chart(info, summary.points),
        best_points(info, summary),
        ceiling_tables(info) + plain_points(info, summary),
    )


def sweep_opening(info: StudyInfo, summary: Summary) -> Opening:
    groups, points = summary.answer.groups, summary.points
    action, certainty = _action(info, summary), _certainty(groups)
    if all(group.verdict == "alone" for group in groups):
        action = "There is nothing to choose, as no point has a rival."
        certainty = sample_counts(points)
    fixed = [name for name in info.parameters if name not in _free(info, points)]
    return Opening(action, certainty, scope(info, points, [*info.per, *fixed]))


def sample_counts(points: pd.DataFrame) -> str:
    column = "samples_computed" if "samples_computed" in points else "samples"
    counts = points.loc[points["status"] == "ok", column]
    if counts.empty or counts.max() < 2:
        return "Each figure is a single sample, so its noise is unknown."
    span = " to ".join(dict.fromkeys(map(str, (counts.min(), counts.max()))))
    return f"Each figure is the median of {span} samples, with a 95% interval."


def _free(info: StudyInfo, points: pd.DataFrame) -> list[str]:
    """The parameters that there is a choice of."""
    return [name for name in varying(points, info.parameters) if name not in info.per]


def _action(info: StudyInfo, summary: Summary) -> str:
    groups = summary.answer.groups
    free = [name for name in _free(info, summary.points) if name not in info.unused]
    top = leading(groups, info.objectives[0])
    chosen = {name: top.parameters.get(name) for name in free}
    settings = charts.shorten(phrases.settings(chosen), 300) or f"the point {top.point}"
    verb = "Try" if top.verdict == "too_few_samples" else "Use"
    if len(groups) == 1:
        return f"{verb} {settings}."
    if all(group.parameters.get(name) == chosen[name] for group in groups for name in free):
        return f"{verb} {settings} for every {listed(list(top.per))}."
    return (
        f"{verb} {settings} for {phrases.settings(top.per)}. The table below has the best point "
        f"for each {listed(list(top.per))}."
    )


def _certainty(groups: list[Group]) -> str:
    meanings = {
        "clear": "the best point is ahead of every rival, with 95% confidence",
        "tied": "the best point cannot be told from a rival, so either will do",
        "too_few_samples": "there are too few samples to tell, so the lead may be noise",
        "alone": "there is only one point",
    }
    counts = pd.Series([group.verdict for group in groups]).value_counts()
    if len(groups) == 1:
        return f"{meanings[groups[0].verdict].capitalize()}."
    return " ".join(
        f"In {'all' if n == len(groups) else f'{n:,} of'} {len(groups):,} groups, "
        f"{meanings[str(verdict)]}."
        for verdict, n in counts.items()
    )


def best_points(info: StudyInfo, summary: Summary) -> list[Table]:
    groups = summary.answer.groups
    if len(groups) == 1 and groups[0].verdict == "alone":
        return []
    metric, points = info.objectives[0].metric, summary.points.drop_duplicates("point")
    free = _free(info, points)
    named = points[points["point"].isin([tie for g in groups for tie in g.ties[:MOST_TIES]])]
    described = dict(zip(named["point"], hover_texts(named, free), strict=True))
    rows = [
        group.per
        | {name: group.parameters.get(name) for name in free}
        | {metric: group.value, f"{metric}_low": group.low, f"{metric}_high": group.high}
        | {"limit": _limit(info, group), "rivals": _rivals(group, described), "point": group.point}
        for group in sorted(groups, key=lambda g: g.value, reverse=info.objectives[0].maximize)
    ]
    title = f"Best point for each {listed(info.per)}" if info.per else "Best point"
    headings = {metric: charts.label(info, metric)}
    return tables(
        title, "", summary.answer.origin, pd.DataFrame(rows), headings, maximised=maximised(info)
    )


def _limit(info: StudyInfo, group: Group) -> str | None:
    if group.launch_bound:
        return "launch-bound"
    return nearness(info, group) or ("in cache" if group.in_cache else None)


def _rivals(group: Group, described: dict[str, str]) -> str | None:
    ties, rivals = group.ties, group.compared - 1
    if not ties:
        return f"{rivals:,} clearly behind" if rivals else None
    if group.verdict == "too_few_samples":
        return f"too few samples to rule out {len(ties):,} of {rivals:,}"
    more = f"; and {len(ties) - MOST_TIES:,} more" if len(ties) > MOST_TIES else ""
    return f"tied with {'; '.join(described[point] or point for point in ties[:MOST_TIES])}{more}"
