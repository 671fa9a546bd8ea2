"""A study's section of the report. `_body` is where each kind of study gets its own."""

from dataclasses import replace
from pathlib import Path

import yaml

from perfloom.analysis.summary import Summary, read_summary
from perfloom.core.records import StudyInfo
from perfloom.report.bisection import bisect_body
from perfloom.report.counters import counters_body
from perfloom.report.flags import flags_body
from perfloom.report.flow import flow_charts
from perfloom.report.points import all_origins, failed_points, plain_points, processors
from perfloom.report.sections import Body, Opening, Section
from perfloom.report.sweeps import sweep_body
from perfloom.report.variants import variants_body
from perfloom.store.tables import read_info

KINDS = {
    "flags": "Compiler flags",
    "sweep": "Sweep",
    "counters": "Counters",
    "bench": "Bench",
    "bisect": "Bisect",
}
# Details that are for perfloom's own use.
UNSHOWN = {
    "reproduce",
    "export",
    "ladder",
    "without",
    "looks",
    "variants",
    "turns",
    "without_turns",
    "could_take_turns",
    "doubts",
    "ceilings",
    "learned",
    "programs",
    "lever_words",
    "needs",
    "stopped",
    "finalists",
    "native",
    "unoptimised",
    "seconds_in_turns",
    "settled_by",
    "only_input",
    "bisection",
    "load_metrics",
    "functions",
}


def study_section(folder: Path) -> Section:
    info, summary = read_info(folder), read_summary(folder)
    best, body = summary.answer, _body(folder, info, summary)
    facts = {
        key.replace("_", " "): _in_one_line(value)
        for key, value in info.details.items()
        if value and key not in UNSHOWN
    }
    return Section(
        anchor=f"study-{info.name}",
        name=info.name,
        subject=", ".join(filter(None, [KINDS[info.kind], info.program])),
        origin=all_origins(summary),
        verdict=best.verdict,
        answers=best.answer.splitlines(),
        has_headline=len(best.comparisons) < 2,
        warnings=best.warnings,
        body=replace(
            body,
            charts=body.charts + flow_charts(folder, best.origin),
            folded=failed_points(info, summary) + body.folded,
        ),
        facts=facts | ({"processor": ", ".join(processors(info))} if processors(info) else {}),
    )


def _body(folder: Path, info: StudyInfo, summary: Summary) -> Body:
    best = summary.answer
    if best.verdict == "skipped":
        return Body(Opening("Run the config again once the cause above is gone."))
    if best.verdict == "failed":
        action = "Read the reasons under Failed points, mend the cause, and run the config again."
        return Body(Opening(action), folded=plain_points(info, summary))
    if best.bisection:
        return bisect_body(info, best)
    if best.comparisons:
        return variants_body(folder, summary)
    if best.baseline:
        return flags_body(folder, summary)
    if best.groups and info.kind != "counters":
        return sweep_body(info, summary)
    return counters_body(info, summary)


def _in_one_line(value: object) -> str:
    if isinstance(value, dict | list):
        flow = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True)
        return flow.strip()[1:-1]
    return str(value)
