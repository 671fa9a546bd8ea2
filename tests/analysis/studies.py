"""Made-up studies whose truth is known."""

import numpy as np
import pandas as pd

from perfloom.core.records import Objective, StudyInfo
from perfloom.store.tables import SAMPLE_COLUMNS, StudyData

TIME = Objective(metric="time")
SIZE = Objective(metric="code_size")


def passes(rng, truth, count, phase="search", *, noise=0.03, drift=0.3, outliers=0.05, **columns):
    """Shuffled passes over `truth`, by point, on a machine that slows down and sometimes stalls."""
    order = np.concatenate([rng.permutation(list(truth)) for _ in range(count)])
    values = np.array([truth[point] for point in order]) * np.linspace(1, 1 + drift, len(order))
    values *= rng.lognormal(0, noise, len(order))
    values *= np.where(rng.random(len(order)) < outliers, rng.uniform(1.2, 3, len(order)), 1)
    name = rng.integers(10**9)
    blocks = [f"{name}-{i // len(truth)}" for i in range(len(order))]
    return pd.DataFrame(
        {"point": order, "value": values, "block": blocks, "phase": phase, "metric": "time"}
    ).assign(**{"dataset": ""} | columns)


def confirmation(rng, truth, **options):
    """Twenty passes over `truth` and a second copy of `base`."""
    samples = passes(rng, truth | {"copy": truth["base"]}, 20, "confirm", **options)
    samples.loc[samples["point"] == "copy", ["point", "phase"]] = ["base", "noise"]
    return samples


def loose(values, metric="time", **columns):
    """Samples outside any pass, from a value or a list of them for each point."""
    rows = [(point, v) for point, some in values.items() for v in np.atleast_1d(some)]
    table = pd.DataFrame(rows, columns=["point", "value"])
    return table.assign(**{"metric": metric, "phase": "search", "block": ""} | columns)


def study(points, *samples, datasets=("",), **info):
    """`points` has each point's columns by its id."""
    info = {"name": "demo", "kind": "sweep", "origin": "measured", "objectives": [TIME]} | info
    shared = {"dataset": "", "round": 0, "origin": info["origin"]}
    rows = [
        shared | {"point": point, "dataset": dataset, "status": "ok", "reason": ""} | columns
        for point, columns in points.items()
        for dataset in datasets
    ]
    table = pd.concat([pd.DataFrame(columns=SAMPLE_COLUMNS), *samples], ignore_index=True)
    table = table.fillna(shared | {"machine": "m"}).astype({"value": float, "round": int})
    return StudyData(StudyInfo(**info), pd.DataFrame(rows), table)


def flags_study(points, *samples, **info):
    """The baseline is `base`. A point may be given as its flags alone."""
    rows = {
        point: {"binary": point, "role": "proposed"}
        | (columns if isinstance(columns, dict) else {"flags": columns})
        for point, columns in ({"base": {"flags": "-O3", "role": "baseline"}} | points).items()
    }
    defaults = {"kind": "flags", "parameters": ["flags"], "baseline": "base"}
    return study(rows, *samples, **defaults | info)
