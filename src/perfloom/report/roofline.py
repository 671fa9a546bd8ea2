"""The roofline of a study whose program states its work: a chart, and the table of ceilings."""

import numpy as np
import pandas as pd

from perfloom.analysis.roofline import BANDWIDTHS, PEAKS
from perfloom.core.records import StudyInfo
from perfloom.report import charts
from perfloom.report.points import hover_texts
from perfloom.report.sections import Chart, Table, tables

_RATES = ["operations_per_second", "bytes_per_second"]


def roofline_chart(info: StudyInfo, points: pd.DataFrame) -> list[Chart]:
    rows = points.reindex(columns=[*dict.fromkeys([*points, *_RATES])]).dropna(subset=_RATES)
    if rows.empty or "nodes" in info.parameters:
        return []
    rows, ceilings = charts.thinned(rows), info.details["ceilings"]
    threads = max(ceilings, key=int)
    most, intensity = ceilings[threads], rows[_RATES[0]] / rows[_RATES[1]]
    top, slopes = most["single"], {name: most[name] for name in BANDWIDTHS if name in most}
    left = min(intensity.min(), most["double"] / max(slopes.values())) / 2
    right = max(intensity.max(), top / min(slopes.values())) * 2
    traces = []
    for name, slope in slopes.items():
        x = np.array([left, top / slope])
        traces.append(charts.guide(x, x * slope, "") | _named(BANDWIDTHS[name], slope, "GB/s"))
    for name, words in PEAKS.items():
        x = np.array([most[name] / max(slopes.values()), right])
        traces.append(charts.guide(x, [most[name]] * 2, "") | _named(words, most[name], "GFLOP/s"))
    texts = hover_texts(rows, info.parameters)
    traces.append(
        charts.scatter(intensity, rows[_RATES[0]], marker=charts.style(0), hovertext=texts)
    )
    layout = {
        "xaxis": charts.axis("operations a byte", type="log"),
        "yaxis": charts.axis("GFLOP/s", type="log"),
    }
    caption = (
        "Each point's arithmetic against the bytes that it moves. The slopes are the bandwidths, "
        "memory lowest, and the flat lines are peak arithmetic, single precision above double."
    )
    caption += f" They are those of {threads} threads." * (len(ceilings) > 1)
    return [Chart("Roofline", caption, info.origin, traces, layout)]


def _named(name: str, ceiling: float, unit: str) -> dict[str, str]:
    return {"hovertext": f"{name}: {ceiling:.4g} {unit}", "hoverinfo": "text"}


def ceiling_tables(info: StudyInfo) -> list[Table]:
    ceilings = info.details.get("ceilings", {})
    rows = pd.DataFrame(
        {"ceiling": words, "unit": "GFLOP/s" if name in PEAKS else "GB/s"}
        | {
            f"with {threads} threads" if len(ceilings) > 1 else "measured": own.get(name)
            for threads, own in ceilings.items()
        }
        for name, words in (BANDWIDTHS | PEAKS).items()
        if any(name in own for own in ceilings.values())
    )
    caption = "The best that small loops reached on the target. Bytes read and written both count."
    return tables("Ceilings", caption, info.origin, rows)
