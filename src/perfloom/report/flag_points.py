"""The figures of a flags study's points. Its table and its charts share them, and so agree."""

import numpy as np
import pandas as pd

from perfloom.analysis import gains, versus
from perfloom.analysis.costs import costs_of
from perfloom.analysis.flags import checked_inputs, confirmed
from perfloom.analysis.gains import GAIN
from perfloom.analysis.summary import Summary
from perfloom.core.answers import Answer
from perfloom.core.records import BUILD_METRICS, Objective
from perfloom.report.points import MARK, all_points, listed
from perfloom.report.sections import Kind, Table
from perfloom.store.tables import StudyData

# The brackets keep these columns apart from a user's.
CONFIRMED, ESTIMATE, BASIS = "(gain)", "(estimate)", "(basis)"
ENDS = ("", "_low", "_high")
WINNERS = {
    "better": "winner",
    "likely": "likely winner",
    "no_gain": "winner",
    "unclear": "winner",
    "too_few_samples": "looks best",
}


def point_figures(data: StudyData, summary: Summary) -> pd.DataFrame:
    """By point, the winner and the baseline first: its metrics, `MARK`, and gain or estimate."""
    best, info = summary.answer, data.info
    assert best.baseline
    baseline, lead = best.baseline.point, costs_of(data, info.objectives[0])
    points = summary.points[~summary.points["dataset"].isin(checked_inputs(data))]
    failures_first = points.sort_values("status", key=lambda s: s == "ok", kind="stable")
    rows = failures_first.drop_duplicates("point").set_index("point", drop=False).rename_axis(None)
    figures = [name for m in best.origins for end in ENDS if (name := m + end) in rows]
    rows[figures] = points.groupby("point")[figures].mean()

    if info.origin == "imported":
        # An import keeps its published figures. Its rows share no passes to take drift out by.
        own = [f"{n}_computed" if f"{n}_computed" in points else n for n in GAIN]
        logs = pd.DataFrame(np.log(points.set_index("point")[own])).set_axis(GAIN, axis=1)
        ratios = pd.DataFrame(np.exp(logs.groupby("point").mean()))
    else:
        relative = versus.relative_costs(data, lead, baseline)
        ratios = versus.as_ratios(relative)
        rows[BASIS], rows["samples"] = relative["basis"], relative["n"]
        for metric in scaled_metrics(data, best):
            costs = costs_of(data, _objective(data, metric))
            own_costs = versus.relative_costs(data, costs, baseline)
            scaled = versus.in_units(own_costs, costs, baseline).reindex(rows.index)
            rows[[metric + end for end in ENDS]] = scaled.to_numpy()
    ratios = ratios.reindex(rows.index).where(rows["status"] == "ok")
    if best.gain:
        ratios.loc[str(best.point)] = pd.Series(best.span, dtype=float)

    real = confirmed(best, ratios, lead.exact)
    real[baseline] = best.verdict in ("better", "no_gain", "unclear")
    if lead.exact:
        # A loss is as exact as a gain.
        real |= ratios["gain"] <= 1 + 1e-9
    for name, chosen in ((CONFIRMED, real), (ESTIMATE, ~real & (rows.index != baseline))):
        rows[[name + end for end in ENDS]] = ratios.where(chosen, axis=0).to_numpy()
    rows[MARK] = rows["point"].map(_marks(best, has_finalists=not lead.exact and BASIS in rows))
    rows = rows.sort_values([CONFIRMED, ESTIMATE], ascending=False, kind="stable")
    first = {baseline: 1, best.point: 0}
    rows = rows.sort_values("point", key=lambda point: point.map(first), kind="stable")
    computed = [*gains.GAIN, "turn_gain", "confirmed"]
    replaced = [f"{n}_computed" if f"{n}_computed" in rows else n for n in computed]
    return rows.drop(columns=[*replaced, "dataset"], errors="ignore")


def _objective(data: StudyData, metric: str) -> Objective:
    goals = (goal for goal in data.info.objectives if goal.metric == metric)
    return next(goals, Objective(metric=metric))


def scaled_metrics(data: StudyData, best: Answer) -> list[str]:
    """The metrics of runs, which drift with the machine, if they have a ratio to the baseline's."""
    assert best.baseline
    if data.info.origin == "imported":
        return []
    of_runs = [name for name in best.origins if name not in (*BUILD_METRICS, "max_rss")]
    costs = [costs_of(data, Objective(metric=name)) for name in of_runs]
    return [
        each.objective.metric
        for each in costs
        if each.ratios and not each.exact and (each.samples["point"] == best.baseline.point).any()
    ]


def _marks(best: Answer, has_finalists: bool) -> dict[str, str]:
    assert best.baseline
    marks = {each.point: "finalist" for each in best.finalists if has_finalists}
    marks |= {best.baseline.point: "baseline", str(best.point): WINNERS[best.verdict]}
    if best.point == best.baseline.point:
        marks[best.baseline.point] += ", baseline"
    return marks


def flag_points(data: StudyData, summary: Summary, rows: pd.DataFrame) -> list[Table]:
    best, scaled = summary.answer, scaled_metrics(data, summary.answer)
    headings = {CONFIRMED: "gain (×)", ESTIMATE: "estimate (×)"}
    kinds: dict[str, Kind] = {ESTIMATE: "estimate", **dict.fromkeys(scaled, "scaled")}
    caption = (
        f"A gain is a confirmed ratio to the baseline in {best.objective}; above 1 is better. An "
        "estimate (≈) is the same ratio without that proof, and the highest owe much to luck."
    )
    if costs_of(data, data.info.objectives[0]).exact:
        headings[ESTIMATE], kinds[ESTIMATE] = "passed over (×)", "number"
        caption = (
            f"A gain is the exact ratio to the baseline in {best.objective}; above 1 is better."
        )
        if rows[ESTIMATE].notna().any():
            caption += (
                " A set that is a little ahead of the winner was passed over for fewer flags."
            )
    if scaled:
        caption += (
            f" The machine's speed drifts, so for {listed(scaled)} a row has the baseline's "
            "median, scaled by the point's ratio to it. points.csv has the raw medians."
        )
    if len(best.datasets) > 1:
        parts = "programs" if "programs" in data.info.details else "datasets"
        caption += f" Figures are means over the {parts}."
    if BASIS in rows:
        rows = rows.rename(columns={BASIS: "ratio from"})
    return all_points(data.info, summary, rows, caption, headings, kinds, leading=1)
