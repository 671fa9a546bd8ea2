"""A bench study's part of the report: each variant against the first."""

from pathlib import Path

import numpy as np
import pandas as pd

from perfloom.analysis.costs import is_exact
from perfloom.analysis.summary import Summary, usable
from perfloom.analysis.variants import as_rows, named, pairs
from perfloom.core.answers import CHANGES, Answer, Comparison
from perfloom.core.records import StudyInfo
from perfloom.report import charts
from perfloom.report.bisection import function_tables
from perfloom.report.charts import Chart
from perfloom.report.points import (
    MARK,
    all_points,
    listed,
    maximised,
    measured_inputs,
    where_measured,
)
from perfloom.report.sections import Body, Opening, Table, tables
from perfloom.store.tables import StudyData, read_study

MOST_DRAWN = 30


def variants_body(folder: Path, summary: Summary) -> Body:
    data, best = usable(read_study(folder)), summary.answer
    info = data.info
    gravest_first = sorted(best.comparisons, key=lambda each: CHANGES.index(each.verdict))
    drawn = [each for each in gravest_first if each.ratio][:MOST_DRAWN]
    scope = f"The program on {measured_inputs(data)}, {where_measured(info)}."
    shares = {each.variant: each.functions for each in best.comparisons}
    return Body(
        Opening(_action(info, best), _certainty(info, best), f"{scope} Other inputs may differ."),
        [*_ratios(info, best, drawn), *_pairs(data, best, drawn)],
        [*_comparisons(info, best, gravest_first), *function_tables(best, shares, "variant")],
        [*_definitions(info), *_points(info, summary)],
    )


def _action(info: StudyInfo, best: Answer) -> str:
    reference = _quoted(best.comparisons[0].reference)
    threshold = info.details["threshold"]
    by = f" by more than {threshold:g}%" if threshold else ""
    alike = f"within {threshold:g}% of" if threshold else "equal to"
    advice = {
        "now_fails": ("Mend", ": Failed points says what went wrong"),
        "worse": ("Avoid", f": {reference} is better{by}"),
        "better": ("Prefer", f": {reference} is worse{by}"),
        "unclear": ("Decide nothing yet about", ": a larger `budget`, or more `samples`, may tell"),
        "same": ("Judge", f" on other grounds: in {best.objective} it is {alike} {reference}"),
    }
    return "\n".join(
        f"{before} {listed(names)}{after}."
        for verdict, (before, after) in advice.items()
        if (names := [_quoted(named(e)) for e in best.comparisons if e.verdict == verdict])
    )


def _quoted(name: str) -> str:
    """A variant may be called "old" or "fast", and would then read as a word of the sentence."""
    return f"“{charts.shorten(' '.join(name.split()), 50)}”"


def _certainty(info: StudyInfo, best: Answer) -> str:
    counts = [each.pairs for each in best.comparisons if each.ratio]
    if not counts:
        return f"No variant has a ratio of {best.objective} to the reference."
    if is_exact(str(best.objective), best.origin):
        return f"Exact: {best.objective} does not vary from run to run."
    span = " to ".join(dict.fromkeys(f"{n:,}" for n in (min(counts), max(counts))))
    in_turns = any(each.in_turns for each in best.comparisons)
    how = "that took turns on one core" if in_turns else "in shuffled order"
    return (
        f"Each ratio rests on {span} pairs of runs {how}. A change is called only where its whole "
        f"95% interval lies beyond {info.details['threshold']:g}%."
    )


def _ratio_title(best: Answer) -> str:
    first = best.comparisons[0]
    what = "CPU time" if any(each.in_turns for each in best.comparisons) else first.metric
    return f"{what} ÷ that of {charts.shorten(first.reference, 24)}"


def _ratios(info: StudyInfo, best: Answer, drawn: list[Comparison]) -> list[Chart]:
    if not drawn:
        return []
    trace = charts.intervals(as_rows(drawn).assign(hover=[*map(named, drawn)]), "ratio", [])
    styles = [*map(charts.style, range(len(drawn)))]
    trace["marker"] |= {key: [each[key] for each in styles] for key in ("color", "symbol")}
    names = [f"{named(each)}\n({each.verdict})" for each in drawn]
    layout = charts.listing(names, _ratio_title(best), neutral=1)
    side = "Right" if info.objectives[0].maximize else "Left"
    caption = f"{side} of the dashed line is better than the reference."
    if threshold := info.details["threshold"]:
        limit = 1 + threshold / 100
        band = {"type": "rect", "x0": 1 / limit, "x1": limit, "yref": "paper", "y0": 0, "y1": 1}
        fill = {"fillcolor": charts.GREY, "opacity": 0.2, "line": {"width": 0}, "layer": "below"}
        layout["shapes"].append(band | fill)
        caption += f" The band is the threshold of {threshold:g}%."
    if len(drawn) < sum(bool(each.ratio) for each in best.comparisons):
        caption += f" These are the table's first {len(drawn)}."
    return [Chart("Variants against the reference", caption, best.origin, [trace], layout)]


def _pairs(data: StudyData, best: Answer, drawn: list[Comparison]) -> list[Chart]:
    noisy = [each for each in drawn if each.pairs > 1]
    if not noisy:
        return []
    reference, sign = data.points["point"].iloc[0], -1 if data.info.objectives[0].maximize else 1
    most = max(each.pairs for each in noisy)
    traces = [charts.guide([1, most], [1, 1], "")]
    for each in noisy[: len(charts.COLOURS)]:
        logs = pairs(data, each.point, reference, each.dataset).to_numpy()[: each.pairs]
        name, marker = charts.legend(named(each)), charts.style(drawn.index(each), 6)
        traces.append(
            charts.scatter(range(1, len(logs) + 1), np.exp(sign * logs), name, marker=marker)
        )
    every = pd.Series([ratio for trace in traces for ratio in trace["y"]])
    layout = {
        "xaxis": charts.axis("pair, in the order taken", dtick=1 + most // charts.MOST_TICKS),
        "yaxis": charts.value_axis(_ratio_title(best), every),
    }
    caption = "The ratios behind each verdict. A trend means that the machine changed meanwhile."
    if len(noisy) > len(charts.COLOURS):
        caption += f" These are the first {len(charts.COLOURS)} of the chart before."
    return [Chart("Each pair of runs", caption, best.origin, traces, layout)]


def _comparisons(info: StudyInfo, best: Answer, comparisons: list[Comparison]) -> list[Table]:
    rows, first = as_rows(comparisons), comparisons[0]
    rows["verdict"] = rows["verdict"].replace("now_fails", "fails")
    rows["pairs"] = rows["pairs"].where(rows["ratio"].notna())
    # A noisy ratio is made of pairs, and need not be that of the two medians.
    is_sure = is_exact(first.metric, best.origin)
    columns = ["variant", "dataset", "verdict", "ratio", "ratio_low", "ratio_high"]
    columns += ["value", "reference_value"] if is_sure else ["pairs"]
    headings = {
        "ratio": "ratio (×)",
        "value": charts.label(info, first.metric),
        "reference_value": "the reference's",
    }
    side = "above" if info.objectives[0].maximize else "below"
    caption = f"A ratio is the variant's {_ratio_title(best)}, so {side} 1 is better."
    return tables(
        "Comparisons", caption, best.origin, rows[columns], headings, maximised=maximised(info)
    )


def _definitions(info: StudyInfo) -> list[Table]:
    rows = pd.DataFrame({"variant": name} | own for name, own in info.details["variants"].items())
    caption = "How each differs from the program, and what it was built from."
    return tables("Variants", caption, "", rows, kinds={"run": "code", "rev": "code"})


def _points(info: StudyInfo, summary: Summary) -> list[Table]:
    rows = summary.points
    is_reference = rows["point"] == rows["point"].iloc[0]
    marks = rows["verdict"].replace("now_fails", "fails").mask(is_reference, "reference")
    rows = rows.drop(columns=["verdict", "role"], errors="ignore").assign(**{MARK: marks})
    caption = (
        "Medians, with their 95% intervals. A ratio is made of pairs of runs, so it may differ "
        "from that of two medians."
    )
    return all_points(info, summary, rows, caption, {"ratio": "ratio (×)"})
