"""A study's section of the report."""

from pathlib import Path

import pandas as pd
import yaml

from perfloom.analysis import phrases
from perfloom.analysis.summary import Summary, read_summary, usable
from perfloom.records import StudyInfo
from perfloom.report.charts import Chart, label, shorten
from perfloom.report.flags import flag_charts, flag_snippets, flag_tables
from perfloom.report.flow import flow_charts
from perfloom.report.scaling import RESPONSES, scaling_charts
from perfloom.report.sections import Section, Table, tables
from perfloom.report.sweeps import sweep_charts, sweep_tables
from perfloom.tables import read_info, read_study

KINDS = {"flags": "Compiler flags", "sweep": "Sweep", "counters": "Counters"}


def study_section(folder: Path) -> Section:
    info, summary = read_info(folder), read_summary(folder)
    best = summary.answer
    charts: list[Chart] = []
    answers: list[Table] = []
    if best.baseline:
        charts, answers = flag_charts(usable(read_study(folder)), summary), flag_tables(best)
    elif best.groups:
        charts, answers = sweep_charts(info, summary), sweep_tables(info, summary)
    if best.verdict == "unranked" or (info.kind == "counters" and best.groups):
        charts = scaling_charts(info, summary)
    processors = sorted({str(machine["cpu"]) for machine in info.machines if "cpu" in machine})
    return Section(
        anchor=f"study-{info.name}",
        name=info.name,
        subject=", ".join(filter(None, [KINDS[info.kind], info.program])),
        origin=_all_origins(summary),
        verdict=best.verdict,
        answers=best.answer.splitlines(),
        warnings=best.warnings,
        snippets=flag_snippets(best, folder),
        charts=charts + flow_charts(folder, best.origin),
        tables=[*answers, *_failed(info, summary.points), *_all_points(info, summary)],
        facts={
            name: _in_one_line(value)
            for name, value in info.details.items()
            if value and name not in ("reproduce", "ladder", "without", "looks")
        }
        | ({"processor": ", ".join(processors)} if processors else {}),
    )


def _all_origins(summary: Summary) -> str:
    return ", ".join(sorted(set(summary.answer.origins.values())))


def _in_one_line(value: object) -> str:
    if isinstance(value, dict | list):
        flow = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True)
        return flow.strip()[1:-1]
    return str(value)


def _failed(info: StudyInfo, points: pd.DataFrame) -> list[Table]:
    columns = dict.fromkeys(["status", "reason", *info.parameters, "dataset", "point"])
    failed = points.loc[points["status"] != "ok", list(columns)]
    return tables("Failed points", "These are never ranked.", "", failed)


def _all_points(info: StudyInfo, summary: Summary) -> list[Table]:
    rows, origins = summary.points.replace("", None), summary.answer.origins
    goals = [goal for goal in info.objectives if goal.metric in rows]
    has_gains = bool(summary.answer.baseline)
    if has_gains:
        rows = rows.sort_values("gain", ascending=False, kind="stable")
    elif goals:
        rows = rows.sort_values(goals[0].metric, ascending=not goals[0].maximize, kind="stable")
    if "reproduce" in info.details:
        before, _, after = info.details["reproduce"].rpartition("{point}")
        rows["reproduce"] = before + rows["point"] + after
    rows = rows.drop(columns=[f"{metric}_origin" for metric in origins], errors="ignore")

    # A column with one value throughout is said once, above the table.
    spans = {f"{name}_{end}" for name in rows for end in ("low", "high")}
    described = [name for name in rows if name not in {*origins, *spans, "reproduce", "point"}]
    same = [name for name in described if len(rows) > 1 and rows[name].nunique(dropna=False) == 1]
    shared = {k: v for row in phrases.records(rows[same].head(1)) for k, v in row.items()}
    shared = {
        name: value
        for name, value in shared.items()
        if value is not None and name not in ("origin", "round")
    }
    caption = "Medians, with their 95% intervals where there are enough samples."
    if shared:
        caption += f" In every row: {shorten(phrases.settings(shared), 1000)}."

    first = [
        *info.parameters,
        "dataset",
        "gain",
        *(goal.metric for goal in goals),
        "status",
        "point",
    ]
    metrics = sorted(
        origins, key=lambda m: (m not in RESPONSES, rows[m].nunique() < 2, m in info.counters)
    )
    order = [name for name in dict.fromkeys([*first, *metrics, *rows]) if name in rows]
    headings = {name: label(info, name) for name in order}
    if has_gains:
        headings["gain"] = "gain (×)"
    every = _all_origins(summary)
    for metric, origin in origins.items():
        if origin != every:
            headings[metric] += f" [{origin}]"
    return tables("All points", caption, every, rows[order].drop(columns=same), headings)
