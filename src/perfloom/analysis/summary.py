"""A study's samples as its table of points and its answer: points.csv and best.json."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis import bisection, gains, phrases, statistics, variants
from perfloom.analysis.costs import costs_of, is_exact, pool_repeats
from perfloom.analysis.flags import confirmed, flags_answer
from perfloom.analysis.imported_flags import imported_flags_answer
from perfloom.analysis.spreadsheet import write_csv
from perfloom.analysis.sweeps import sweep_answer
from perfloom.core.answers import Answer
from perfloom.core.records import TURN_RATIO
from perfloom.store import paths
from perfloom.store.answers import read_answer
from perfloom.store.tables import (
    KEYS,
    POINT_COLUMNS,
    SAMPLE_COLUMNS,
    StudyData,
    point_rows,
    write_parquet,
)
from perfloom.system.files import write_json


@dataclass(frozen=True)
class Summary:
    points: pd.DataFrame
    answer: Answer


def summarise(data: StudyData) -> Summary:
    data = usable(data)
    info = data.info
    # A ratio to another point is no figure of a point's own.
    own = data.samples[data.samples["metric"] != TURN_RATIO]
    table = point_table(replace(data, samples=own))
    answer = _answer(data, table)
    origins = own.groupby("metric")["origin"].unique().map(sorted).map(", ".join)
    objective = info.objectives[0].metric if info.objectives else None
    origin = origins.get(objective, info.origin)
    marked = origin in ("emulated", "simulated") and answer.verdict not in ("skipped", "unranked")
    # Beside the figure that is quoted.
    first, *rest = answer.answer.split("\n")
    answer = answer.but(
        study=info.name,
        kind=info.kind,
        origin=origin,
        objective=objective,
        answer="\n".join([first + f" [{origin}]" * marked, *rest]),
        warnings=list(dict.fromkeys([*info.warnings, *answer.warnings, *_warnings(data, origins)])),
        origins=origins.to_dict(),
    )
    return Summary(_with_gains_and_front(data, table, answer), answer)


def write_summary(folder: Path, summary: Summary) -> None:
    write_csv(folder / paths.POINTS_CSV, summary.points)
    write_parquet(folder / paths.POINTS, summary.points)
    write_json(folder / paths.ANSWER, summary.answer.as_json())


def read_summary(folder: Path) -> Summary:
    return Summary(pd.read_parquet(folder / paths.POINTS), read_answer(folder))


def usable(data: StudyData) -> StudyData:
    """The study with its finite samples only, and with typed columns even if it has no rows."""
    text = dict.fromkeys([*KEYS, "phase", "block", "metric", "origin"], "str")
    samples = data.samples.reindex(columns=SAMPLE_COLUMNS).astype(text | {"value": "float"})
    samples = samples[np.isfinite(samples["value"])].fillna({"dataset": "", "block": ""})
    first = dict.fromkeys([*KEYS, *data.info.parameters, *POINT_COLUMNS, *data.points.columns])
    points = data.points.reindex(columns=list(first)).astype(dict.fromkeys(KEYS, "str"))
    return StudyData(data.info, points.fillna({"dataset": ""}).reset_index(drop=True), samples)


def fair_samples(data: StudyData) -> pd.DataFrame:
    """The samples behind a point's median: of one origin, and the confirming ones if it has any.

    The search samples of a finalist are biased, since it was chosen for them.
    """
    samples = data.samples[data.samples["phase"] != "noise"]
    fresh = samples["phase"] == "confirm"
    if not fresh.any() and samples["origin"].nunique() == 1:
        return samples
    groups = samples.assign(fresh=fresh).groupby([*KEYS, "metric"])
    one_origin = samples["origin"] == groups["origin"].transform("first")
    return samples[one_origin & (fresh == groups["fresh"].transform("any"))]


def point_table(data: StudyData) -> pd.DataFrame:
    """The points with `samples`, and each metric's median, `_low` and `_high`."""
    fair, rows = fair_samples(data), pd.RangeIndex(len(data.points))
    by_metric = fair.groupby("metric").indices
    fair = fair[["origin", "value"]].assign(row=point_rows(data.points, fair))
    columns = {"samples": pd.Series(0, rows)}
    objectives = [goal.metric for goal in data.info.objectives if goal.metric in by_metric]
    for metric in dict.fromkeys([*objectives, *data.samples["metric"].unique()]):
        at = np.asarray(by_metric.get(metric, []), dtype=int)
        found = statistics.medians(fair.take(at), ["row", "origin"])
        own = found.reset_index("origin").reindex(rows)
        columns["samples"] = columns["samples"].clip(lower=own["n"].fillna(0).astype(int))
        origins = list(own["origin"].dropna().unique())
        exact = own["origin"].isin([origin for origin in origins if is_exact(metric, origin)])
        columns[metric] = own["median"]
        for end in ("low", "high"):
            columns[f"{metric}_{end}"] = own[end].mask(exact & (own["n"] == 1), own["median"])
        if set(origins) - {data.info.origin}:
            columns[f"{metric}_origin"] = own["origin"]
    figures = pd.DataFrame({name: column.to_numpy() for name, column in columns.items()})
    return _beside(data.points, figures)


def _answer(data: StudyData, table: pd.DataFrame) -> Answer:
    info = data.info
    if info.skipped:
        return Answer(verdict="skipped", answer=f"skipped: {info.skipped}")
    failed = data.points[data.points["status"] != "ok"]
    if data.points["point"].isin(failed["point"]).all():
        cause = "".join(f"; the first: {_cause(row)}" for row in phrases.records(failed.head(1)))
        return Answer(verdict="failed", answer=f"no point gave a result{cause}")
    if info.kind == "bench":
        return variants.bench_answer(data, table)
    if info.kind == "bisect":
        return bisection.bisect_answer(info)
    if info.kind == "flags" and info.objectives:
        lead = costs_of(data, info.objectives[0])
        if info.origin == "imported" and len(lead.samples):
            return imported_flags_answer(data)
        if lead.ratios and info.baseline in set(lead.samples["point"]):
            return flags_answer(data, lead, str(info.baseline))
    return sweep_answer(pool_repeats(data), table)


def _cause(row: dict[str, Any]) -> str:
    lines = str(row["reason"] or "").strip().splitlines()
    return f"{row['status']} ({lines[0][:200]})" if lines else str(row["status"])


def _warnings(data: StudyData, origins: pd.Series) -> list[str]:
    warnings = []
    # The answer of a flags study tells of those that were ruled out.
    failed = data.points[~data.points["status"].isin(["ok", "ruled_out"])].drop_duplicates("point")
    total = data.points["point"].nunique()
    if data.info.kind == "flags" and "role" in failed:
        # Each cause that a recipe failed of has its own warning.
        failed = failed[failed["role"] != "lever"]
    # A search is expected to meet some flags that fail, and a bench's answer names them.
    if len(failed) > {"flags": total / 4, "bench": total, "bisect": total}.get(data.info.kind, 0):
        counts = ", ".join(
            f"{n:,} {status}" for status, n in failed["status"].value_counts().items()
        )
        warnings.append(
            f"{len(failed):,} of {phrases.count(total, 'point')} failed ({counts}) and have no "
            "rank. The `reason` column of points.csv says why."
        )
    for objective in data.info.objectives if len(failed) < total else []:
        metric = objective.metric
        costs = costs_of(data, objective)
        if costs.samples.empty:
            warnings.append(
                f"No point has a value of {metric}, so nothing is ranked by it. Name a metric that "
                "the study has in `minimize` or `maximize`."
            )
        elif origins[metric] != costs.origin:
            warnings.append(
                f"The samples of {metric} have several origins ({origins[metric]}), and only the "
                f"{costs.origin} ones are ranked. Give each origin a study of its own."
            )
        elif costs.origin == "emulated" and not costs.exact:
            warnings.append(
                f"{metric} was taken under an emulator, and is not what a board would give. "
                "Use an `ssh` target for that."
            )
        if data.info.kind == "flags" and not costs.ratios:
            warnings.append(
                f"{metric} is zero or negative at some points, so it has no gain, which is a "
                "ratio. Choose an objective that is always positive."
            )
    return warnings


def _with_gains_and_front(data: StudyData, table: pd.DataFrame, best: Answer) -> pd.DataFrame:
    added = pd.DataFrame(index=table.index)
    if best.baseline:
        baseline = best.baseline.point
        lead = costs_of(data, data.info.objectives[0])
        if data.info.origin == "imported":
            pooled = costs_of(pool_repeats(data), lead.objective).samples
            others = lead.samples[lead.samples["point"] != baseline]
            lead = replace(lead, samples=pd.concat([others, pooled[pooled["point"] == baseline]]))
        each = gains.freshest(lead, baseline).set_index(KEYS)
        found = gains.as_gains(each, each["comparisons"])
        if data.info.origin != "imported":
            found = found[each["paired"].astype(bool) & found["gain_low"].notna()]
        added = table[KEYS].join(found, on=KEYS)[gains.GAIN]
        added.loc[table["point"] == baseline] = 1.0
        added["confirmed"] = confirmed(best, added.set_axis(table["point"]), lead.exact).to_numpy()
        if len(in_turns := gains.in_turns(data, "search")):
            ratios = gains.as_gains(in_turns.set_index(KEYS))[gains.GAIN].dropna()
            added = added.join(table[KEYS].join(ratios, on=KEYS)[gains.GAIN].add_prefix("turn_"))
    if best.comparisons:
        rows = variants.as_rows(best.comparisons).set_index(KEYS)
        added = table[KEYS].join(rows, on=KEYS)[["ratio", "ratio_low", "ratio_high", "verdict"]]
    if len(data.info.objectives) > 1:
        fronts = [best.front, *(group.front for group in best.groups)]
        added["pareto"] = table["point"].isin([point for front in fronts for point in front])
    return _beside(table, added)


def _beside(table: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    """A user's column keeps its name, even if it is called `samples` or `gain`."""
    return table.merge(more, left_index=True, right_index=True, suffixes=("", "_computed"))
