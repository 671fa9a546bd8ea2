"""A study's tables of points, and the inputs that they stand for."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.summary import Summary
from perfloom.core.records import StudyInfo, flags_in_words
from perfloom.report.charts import label, shorten
from perfloom.report.sections import Kind, Table, tables
from perfloom.store.tables import StudyData

# The brackets keep these columns apart from a user's.
MARK, COMMAND = "(mark)", "(command)"
HEADINGS = {MARK: "result", COMMAND: "reproduce"}
OWN_KINDS: dict[str, Kind] = {MARK: "mark", COMMAND: "command"}
RESPONSES = ("time", "runtime", "speedup", "energy", "power", "power_sys")
MOST_NAMED = 6


def all_origins(summary: Summary) -> str:
    return ", ".join(sorted(set(summary.answer.origins.values())))


def varying(rows: pd.DataFrame, names: list[str]) -> list[str]:
    """Those of `names` that have several values, the one with the most first."""
    counts = {name: rows[name].nunique() for name in names}
    return sorted((name for name in counts if counts[name] > 1), key=lambda name: -counts[name])


def numeric(rows: pd.DataFrame, names: list[str]) -> list[str]:
    return [name for name in names if pd.api.types.is_any_real_numeric_dtype(rows[name])]


def split(rows: pd.DataFrame, names: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows for each combination of values, with its description."""
    if not names:
        yield "", rows
        return
    for _, part in rows.groupby(names, dropna=False):
        yield phrases.settings(phrases.records(part[names].head(1))[0]), part


def hover_texts(rows: pd.DataFrame, names: list[str]) -> list[str]:
    return [shorten(phrases.settings(row), 90) for row in phrases.records(rows[names])]


def listed(names: Sequence[object]) -> str:
    texts = [shorten(phrases.setting(name)) for name in names[:MOST_NAMED]]
    if len(names) > MOST_NAMED:
        texts.append(f"{len(names) - MOST_NAMED:,} more")
    return phrases.joined(texts)


def scope(info: StudyInfo, rows: pd.DataFrame, names: list[str]) -> str:
    """With the values that the rows have, as in "size=128 to 4096; precision=single and double"."""
    parts = []
    for name in dict.fromkeys([*names, "dataset"]):
        values = rows[name].replace("", None).dropna().drop_duplicates()
        if numeric(rows, [name]) and len(values) > 3:
            ends = values.agg(["min", "max"]).tolist()
            parts.append(f"{name}={' to '.join(map(phrases.setting, ends))}")
        elif len(values):
            parts.append(f"{name}={listed(sorted(values.tolist()))}")
    inputs = "; ".join(parts) or "the program's one input"
    return f"Only {inputs}, {where_measured(info)}."


def measured_inputs(data: StudyData) -> str:
    held_out = data.info.details.get("hold_out", [])
    names = [name for name in data.points["dataset"].unique() if name and name not in held_out]
    return f"the dataset{'s' * (len(names) > 1)} {listed(names)}" if names else "its one input"


def where_measured(info: StudyInfo) -> str:
    if info.origin == "imported":
        return "on the machine that the imported file is from"
    if info.origin == "emulated":
        return "under an emulator"
    return f"on {listed(processors(info))}" if processors(info) else "on the study's target"


def processors(info: StudyInfo) -> list[str]:
    return sorted({str(machine["cpu"]) for machine in info.machines if "cpu" in machine})


def failed_points(info: StudyInfo, summary: Summary) -> list[Table]:
    rows = _with_commands(info, summary.points[summary.points["status"] != "ok"])
    columns = dict.fromkeys([COMMAND, "status", "reason", *info.parameters, "dataset", "point"])
    caption = "These are never ranked."
    return tables("Failed points", caption, "", rows[list(columns)], HEADINGS, OWN_KINDS)


def plain_points(info: StudyInfo, summary: Summary) -> list[Table]:
    """Each point's medians, with the best of each group marked and first."""
    rows, groups = summary.points, summary.answer.groups
    if goals := [goal for goal in info.objectives if goal.metric in rows]:
        rows = rows.sort_values(goals[0].metric, ascending=not goals[0].maximize, kind="stable")
    marks = {tie: "tied" for group in groups if group.verdict == "tied" for tie in group.ties}
    best = {
        group.point: "looks best" if group.verdict == "too_few_samples" else "best"
        for group in groups
        if group.verdict != "alone"
    }
    rows = rows.sort_values("point", key=lambda point: ~point.isin(best), kind="stable")
    rows = rows.assign(**{MARK: rows["point"].map(marks | best)})
    caption = "Medians, with their 95% intervals where there are enough samples."
    if best and info.per:
        caption += f" The best point is marked for each {listed(info.per)}."
    return all_points(info, summary, rows, caption, leading=int(rows["point"].isin(best).sum()))


def all_points(
    info: StudyInfo,
    summary: Summary,
    rows: pd.DataFrame,
    caption: str,
    headings: Mapping[str, str] | None = None,
    kinds: Mapping[str, Kind] | None = None,
    leading: int = 0,
) -> list[Table]:
    """`rows` have a `MARK`. The columns in `headings` come before the metrics."""
    origins, headings = summary.answer.origins, headings or {}
    rows = _with_commands(info, rows.replace("", None))
    rows = rows.drop(columns=[f"{metric}_origin" for metric in origins], errors="ignore")

    # A column with one value throughout is said once, above the table.
    kept = {f"{name}_{end}" for name in rows for end in ("low", "high")}
    kept |= {*origins, *HEADINGS, *headings, "point"}
    same = [
        n for n in rows if n not in kept and len(rows) > 1 and rows[n].nunique(dropna=False) == 1
    ]
    shared = {
        name: flags_in_words(value) if name == "flags" else value
        for row in phrases.records(rows[same].head(1))
        for name, value in row.items()
        if value is not None and name not in ("origin", "round") and value != "ok"
    }
    if shared:
        caption += f" In every row: {shorten(phrases.settings(shared), 1000)}."
    if "reproduce" in info.details:
        caption += (
            " Copy gives the command that builds and measures that point again: run it in the "
            "folder that the study was run in."
        )

    goals = [goal.metric for goal in info.objectives]
    # A flag set is wide, and would push its figures off a phone's screen.
    figures = [*headings, *goals]
    settings = sorted([*info.parameters, "dataset"], key=lambda name: name == "flags")
    first = [*figures, *settings] if "flags" in info.parameters else [*settings, *figures]
    metrics = sorted(
        (name for name in origins if name in rows),
        key=lambda m: (m not in RESPONSES, rows[m].nunique() < 2, m in info.counters),
    )
    names = dict.fromkeys([COMMAND, MARK, *first, "status", "point", *metrics, *rows])
    order = [name for name in names if name in rows and name not in same]
    titles, every = {name: label(info, name) for name in order}, all_origins(summary)
    titles |= {m: f"{titles[m]} [{origins[m]}]" for m in metrics if origins[m] != every}
    titles |= {**HEADINGS, **headings}
    kinds = {**OWN_KINDS, **(kinds or {})}
    return tables(
        "All points", caption, every, rows[order], titles, kinds, leading, maximised(info)
    )


def maximised(info: StudyInfo) -> list[str]:
    """The columns in which higher is better."""
    names = [goal.metric for goal in info.objectives if goal.maximize]
    return names + ["ratio"] * bool(names and info.objectives[0].maximize)


def _with_commands(info: StudyInfo, rows: pd.DataFrame) -> pd.DataFrame:
    before, found, after = info.details.get("reproduce", "").rpartition("{point}")
    return rows.assign(**{COMMAND: before + rows["point"] + after if found else None})
