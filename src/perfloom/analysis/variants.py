"""The answer of a bench study: each variant against the first."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis import phrases, verdicts
from perfloom.analysis.bisection import functions_line
from perfloom.analysis.costs import costs_of
from perfloom.core.answers import CHANGES, Answer, Comparison, Function
from perfloom.core.records import TURN_RATIO
from perfloom.store.tables import KEYS, StudyData


def bench_answer(data: StudyData, table: pd.DataFrame) -> Answer:
    """`table` has the points with their medians. Its first rows are the reference's."""
    rows = phrases.records(table)
    references = {row["dataset"]: row for row in rows if row["point"] == rows[0]["point"]}
    others = [row for row in rows if row["point"] != rows[0]["point"]]
    found = [_compare(data, row, references[row["dataset"]], len(others)) for row in others]
    profiler = data.info.details.get("profiler")
    sentences = (sentence(data.info.details["threshold"], each) for each in found)
    return Answer(
        verdict=min((each.verdict for each in found), key=CHANGES.index),
        # A line each, even if a variant is named for a command of several.
        answer="\n".join(" ".join(each.splitlines()) for each in sentences),
        comparisons=found,
        profiler=profiler,
        warnings=list(_advice(data, found)),
    )


def pairs(data: StudyData, point: str, reference: str, dataset: str) -> pd.Series:
    """The log cost ratio of each pass, in the order taken."""
    objective, samples = data.info.objectives[0], data.samples
    turns = samples[(samples["metric"] == TURN_RATIO) & (samples["dataset"] == dataset)]
    if len(turns):
        ratios = turns.loc[turns["point"] == point, "value"]
        return pd.Series(np.log(ratios)) * (-1 if objective.maximize else 1)
    costs = costs_of(data, objective)
    samples = costs.samples[(costs.samples["dataset"] == dataset) & costs.ratios]
    own, theirs = (
        samples[samples["point"] == each].set_index("block")["value"] for each in (point, reference)
    )
    return (own - theirs.reindex(own.index)).dropna()


def _compare(
    data: StudyData, row: dict[str, Any], reference: dict[str, Any], count: int
) -> Comparison:
    objective, threshold = data.info.objectives[0], data.info.details["threshold"] / 100
    known = {name: row[name] for name in (*KEYS, "variant")} | {
        "reference": reference["variant"],
        "metric": objective.metric,
        "unit": phrases.unit_of(data.info, objective.metric),
        "value": row.get(objective.metric),
        "reference_value": reference.get(objective.metric),
    }
    details = data.info.details
    if subject := details.get("variants", {}).get(row["variant"], {}).get("subject"):
        known["subject"] = subject
    if shares := details.get("functions", {}).get(row["variant"]):
        known["functions"] = [Function(name=name, share=share) for name, share in shares.items()]
    if row["status"] != "ok":
        reason = "it does not build: " * (row["status"] == "build_failed") + row["reason"]
        return Comparison(**known, verdict="now_fails", reason=reason)
    logs = pairs(data, row["point"], reference["point"], row["dataset"]).tolist()
    if not logs:
        return Comparison(**known, verdict="unclear")
    is_exact = costs_of(data, objective).exact
    judged = (
        verdicts.exact(logs[0], threshold) if is_exact else verdicts.final(logs, threshold, count)
    )
    centre, margin = judged.centre * (-1 if objective.maximize else 1), judged.margin
    if in_turns := bool((data.samples["metric"] == TURN_RATIO).any()):
        # The few runs that each had alone are from other moments, and may tell the opposite.
        seconds = data.info.details.get("seconds_in_turns", {}).get(row["dataset"])
        seconds = seconds or reference[objective.metric]
        known |= {"reference_value": seconds, "value": seconds * math.exp(centre)}
    # An interval of more than a million to one says nothing.
    has_interval = margin < 7
    return Comparison(
        **known,
        verdict=judged.verdict,
        ratio=math.exp(centre),
        low=math.exp(centre - margin) if has_interval else None,
        high=math.exp(centre + margin) if has_interval else None,
        pairs=judged.pairs,
        detectable=100 * ((1 + threshold) * math.exp(margin) - 1) if has_interval else None,
        in_turns=in_turns,
    )


def named(each: Comparison) -> str:
    return f"{each.variant} on {each.dataset}" if each.dataset else each.variant


def sentence(threshold: float, each: Comparison) -> str:
    name = named(each)
    if each.verdict == "now_fails":
        return f"{name} fails: {' '.join(each.reason.split())}"
    if each.ratio is None:
        return f"{name}: unclear, as there is no ratio of {each.metric}"
    what = "CPU time" if each.in_turns else phrases.metric(each.metric)
    figures = f"{phrases.ratio(each.ratio, each.low, each.high)} the {what} of {each.reference}"
    if each.unit == "bytes" and each.value and each.reference_value:
        figures += f", {each.value:,.0f} bytes against {each.reference_value:,.0f}"
    if each.verdict == "unclear":
        seen = f"; only a change of over {each.detectable or 0:.1f}% would have shown"
        return f"{name}: unclear, {figures}{seen * bool(each.detectable)}"
    within = f" within {threshold:g}%" * (each.verdict == "same" and threshold > 0)
    return f"{name}: {each.verdict}{within}, {figures}"


def function_lines(found: Answer) -> list[str]:
    """One for each variant that has any."""
    named_ones = {each.variant: each.functions for each in found.comparisons if each.functions}
    return [f"{name}: {functions_line(own, found.profiler)}" for name, own in named_ones.items()]


def _advice(data: StudyData, found: list[Comparison]) -> Iterator[str]:
    """Only for an interval that is wide, and not one that happens to lie on the threshold."""
    threshold = data.info.details["threshold"]
    noisy = any(e.verdict == "unclear" and (e.detectable or 0) > 1.2 * threshold for e in found)
    if noisy and data.info.details.get("could_take_turns"):
        yield (
            "Noise hides the answer. If two copies can safely run at once, `--turns` (in a config, "
            "`turns: true`) is far more precise."
        )


def as_rows(comparisons: list[Comparison]) -> pd.DataFrame:
    rows = pd.DataFrame(each.model_dump() for each in comparisons)
    rows = rows.astype(dict.fromkeys(["ratio", "low", "high", "value", "reference_value"], float))
    return rows.rename(columns={"low": "ratio_low", "high": "ratio_high"})
