"""Withdraws the verdicts on times that a change in the machine's speed could have made.

Two runs of a study lie minutes or months apart. Their intervals hold the noise within each run,
and nothing of what the machine did in between. Only a control shows that: a point that did not
change, and was measured both times.
"""

import math

import pandas as pd

from perfloom.analysis import statistics
from perfloom.analysis.verdicts import verdict_of

# These come out the same on a slow day.
_STEADY = ("max_rss", "instructions", "PAPI_TOT_INS")
_USE_BENCH = "To compare times, measure both in one run: `perfloom bench`, or `kind: bench`."


def can_drift(metric: str, unit: str, variance: pd.Series) -> bool:
    """A count that is the same in every sample does not."""
    return metric not in _STEADY and unit != "bytes" and (unit == "s" or not (variance == 0).all())


def held(rows: pd.DataFrame, threshold: float) -> tuple[pd.Series, str]:
    """The verdicts that hold among one study's rows of one metric, and why the others do not.

    `unchanged` marks a row whose code, command and input are the same on both sides.
    """
    points = rows[rows["point"] != ""]
    # Equal figures are one stored measurement, found in both folders.
    fresh = points[(points["centre"] != 0) & points["low"].notna()]
    controls, known = fresh[fresh["unchanged"]], True
    if controls.empty:
        # Nothing says what changed. If most points kept their times, the machine did too.
        controls, known = fresh[fresh["verdict"] == "same"], False
        controls = controls if 2 * len(controls) >= len(fresh) else controls[:0]
    differs, what = rows["verdict"].isin(["worse", "better"]), "{metric} of {study}"
    what = what.format(**rows.iloc[0])
    if controls.empty:
        why = (
            f"Nothing that was measured on both sides shows that the machine held still for {what}."
        )
        return rows["verdict"].mask(differs, "unclear"), f"{why} {_USE_BENCH}" * int(differs.any())
    mean = statistics.with_intervals(statistics.average(controls, ["study"])).iloc[0]
    moved = controls["verdict"].isin(["worse", "better"]).any()
    if known and (moved or verdict_of(mean["low"], mean["high"], threshold) != "same"):
        sure = differs | (~rows["unchanged"] & (rows["verdict"] == "same"))
        most = controls["centre"].abs().max()
        why = f"Even for unchanged code, {what} differs by up to {math.expm1(most):.1%}."
        return rows["verdict"].mask(sure, "unclear"), f"{why} {_USE_BENCH}" * int(sure.any())
    shift = mean["centre"]
    net = [verdict_of(a, b, threshold) for a, b in (rows[["low", "high"]] - shift).to_numpy()]
    withdrawn = differs & (rows["unchanged"] | (rows["verdict"] != net))
    return rows["verdict"].mask(withdrawn, "unclear"), ""
