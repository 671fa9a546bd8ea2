"""Time, memory and page size for summarising, aggregating and reporting a large made-up study.

The peer is plain pandas, which reads the same samples and writes each point's quartiles as CSV.
Exits with 1 if a case of up to 10,000 points takes a minute or 1 GB, or its page 15 MB.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from perfloom.analysis.aggregate import aggregate
from perfloom.analysis.summary import summarise, write_summary
from perfloom.core.records import Objective, StudyInfo
from perfloom.report.page import write_report
from perfloom.store.tables import StudyData, read_study, write_study

PASSES = 10
Kind = Literal["sweep", "flags"]


def made_up_study(kind: Kind, size: int) -> StudyData:
    """Each sample has three metrics, and each point a code size."""
    rng = np.random.default_rng(1)
    number = np.arange(size)
    ids = np.array([f"p{i:011x}" for i in number])
    settings: dict[str, object] = {"size": 64 << number % 10, "tile": number // 10 % 25}
    settings["unroll"] = number // 250
    if kind == "flags":
        words = rng.integers(200, size=(size, 10))
        settings = {"flags": [" ".join(f"-foption-{word}" for word in row) for row in words]}
    shared: dict[str, Any] = {"dataset": "", "round": 0, "origin": "measured"}
    points = pd.DataFrame({"point": ids, "status": "ok", "reason": ""} | shared | settings)
    truth = rng.lognormal(0, 0.2, size)
    parts = [
        pd.DataFrame({"point": ids, "value": truth * rng.lognormal(0, 0.03, size)}).assign(
            metric=metric, block=f"pass-{block}"
        )
        for block in range(PASSES)
        for metric in ("time", "cpu_time", "max_rss")
    ]
    sizes = pd.DataFrame({"point": ids, "value": rng.integers(50_000, 90_000, size)})
    parts.append(sizes.assign(metric="code_size", block=""))
    info = StudyInfo(
        name=kind,
        kind=kind,
        origin="measured",
        parameters=list(settings),
        objectives=[Objective(metric="time"), Objective(metric="code_size")],
        per=["size"] if kind == "sweep" else [],
        baseline=ids[0] if kind == "flags" else None,
        details={"reproduce": f"perfloom reproduce results/studies/{kind} {{point}}"},
    )
    samples = pd.concat(parts, ignore_index=True).assign(phase="search", machine="m", **shared)
    return StudyData(info, points, samples)


def measure(kind: Kind, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch)
        folder = results / "studies" / kind
        write_study(folder, made_up_study(kind, size))

        start = time.perf_counter()
        write_summary(folder, summarise(read_study(folder)))
        aggregate([folder], results / "measurements.parquet")
        write_report(results, [kind], [], {})
        seconds = time.perf_counter() - start

        start = time.perf_counter()
        groups = read_study(folder).samples.groupby(["point", "metric"])["value"]
        groups.quantile(np.array([0.25, 0.5, 0.75])).unstack([1, 2]).to_csv(results / "peer.csv")
        return {
            "seconds": seconds,
            "times pandas": seconds / (time.perf_counter() - start),
            "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000,
            "page MB": (results / "report.html").stat().st_size / 1e6,
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[1000, 10_000])
    kinds: list[Kind] = ["sweep", "flags"]
    cases = [(kind, size) for kind in kinds for size in parser.parse_args().points]
    # A process for each case, so that each has a peak of its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = [
            {"kind": kind, "points": size, "samples": size * PASSES}
            | pool.submit(measure, kind, size).result()
            for kind, size in cases
        ]
    table = pd.DataFrame(rows)
    print(table.round(1).to_string(index=False))
    over = (table["seconds"] >= 60) | (table["peak MB"] >= 1000) | (table["page MB"] >= 15)
    return int((over & (table["points"] <= 10_000)).any())


if __name__ == "__main__":
    sys.exit(main())
