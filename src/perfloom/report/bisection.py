"""A bisect study's part of the report: the metric along the commits, and the culprits."""

import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.bisection import PROFILERS, compared, named
from perfloom.analysis.costs import is_exact
from perfloom.core.answers import Answer, Bisection, Commit, Function
from perfloom.core.records import StudyInfo
from perfloom.report import charts
from perfloom.report.charts import Chart
from perfloom.report.points import where_measured
from perfloom.report.sections import Body, Opening, Table, tables

_HEADINGS = {"ratio": "ratio (×)", "share": "share of the change (%)"}


def bisect_body(info: StudyInfo, best: Answer) -> Body:
    found = best.bisection
    assert found
    commands = {
        each.commit[:10]: f"git log -p {each.parent[:10]}..{each.commit[:10]}"
        for each in found.culprits
    }
    action = "Read what these commits change." if commands else "There is no commit to look at."
    action += " Give it a larger budget, to go on with the search." * bool(found.unfinished)
    scope = f"This command's own input, {where_measured(info)}. Other inputs may differ."
    shares = {each.commit[:10]: each.functions for each in found.culprits}
    return Body(
        Opening(action, _certainty(best, found), scope, commands),
        _levels(info, best, found),
        [*_culprits(info, best, found), *function_tables(best, shares, "commit")],
        _commits(info, best, found),
    )


def _certainty(best: Answer, found: Bisection) -> str:
    if is_exact(str(best.objective), best.origin):
        return f"Exact: {phrases.metric(str(best.objective))} does not vary from run to run."
    how = "that took turns on one core" if found.in_turns else "in shuffled order"
    if not found.culprits:
        return f"The ratios are from pairs of runs {how}, with 95% intervals."
    fewest = min(each.pairs for each in found.culprits)
    return f"Each culprit was confirmed against its parent, on at least {fewest} fresh pairs {how}."


def _row(commit: Commit) -> dict[str, object]:
    figures = {"ratio": commit.ratio, "ratio_low": commit.low, "ratio_high": commit.high}
    return {"commit": commit.commit[:10], **figures, "subject": commit.subject}


def _levels(info: StudyInfo, best: Answer, found: Bisection) -> list[Chart]:
    on_path = [each for each in found.levels if each.position is not None]
    rows = pd.DataFrame(
        _row(each) | {"position": each.position, "hover": charts.shorten(named(each), 70)}
        for each in on_path
        if each.ratio
    )
    if len(rows) < 2:
        return []
    traces = [charts.series(rows, "position", "ratio", "measured", charts.style(0, 7))]
    blamed = rows[rows["commit"].isin([each.commit[:10] for each in found.culprits])]
    if len(blamed):
        traces.append(charts.marks(blamed, "position", "ratio", "culprit", charts.style(1, 13)))
    if failed := [each for each in on_path if not each.ratio]:
        marker = {"color": charts.GREY, "symbol": "x", "size": 8}
        places, hover = [each.position for each in failed], [*map(named, failed)]
        traces.append(
            charts.scatter(places, [1] * len(failed), "fails", marker=marker, hovertext=hover)
        )
    layout = {
        "xaxis": charts.axis(f"commits after {found.good[:10]}"),
        "yaxis": charts.axis(f"{compared(info, found)} ÷ that of {found.good[:10]}"),
    }
    side = "Higher" if info.objectives[0].maximize else "Lower"
    caption = f"{side} is better. Only the marked commits were measured."
    if len(on_path) < len(found.levels):
        caption += " Those of merged branches are in the table of commits."
    return [Chart("Along the commits", caption, best.origin, traces, layout)]


def _culprits(info: StudyInfo, best: Answer, found: Bisection) -> list[Table]:
    rows = pd.DataFrame(
        _row(each) | {"or one of": " ".join(commit[:10] for commit in each.hidden)}
        for each in found.culprits
    )
    caption = f"A ratio is the commit's {compared(info, found)} ÷ that of the commit before it."
    return tables("Culprits", caption, best.origin, rows, _HEADINGS, {"commit": "code"})


def function_tables(best: Answer, shares: dict[str, list[Function]], of: str) -> list[Table]:
    """`of` is what the keys of `shares` are."""
    rows = pd.DataFrame(
        {of: name, "function": each.name, "share": round(100 * each.share)}
        for name, own in shares.items()
        for each in own
    )
    caption = (
        f"From {PROFILERS.get(str(best.profiler))}. Below 0, a function changed the other way."
    )
    return tables("Functions that changed", caption, "", rows, _HEADINGS, {"function": "code"})


def _commits(info: StudyInfo, best: Answer, found: Bisection) -> list[Table]:
    rows = pd.DataFrame(_row(each) | {"position": each.position} for each in found.levels)
    rows = rows.astype(dict.fromkeys(["ratio", "ratio_low", "ratio_high"], float))
    caption = f"A ratio is the commit's {compared(info, found)} ÷ that of {found.good[:10]}."
    return tables("Measured commits", caption, best.origin, rows, _HEADINGS, {"commit": "code"})
