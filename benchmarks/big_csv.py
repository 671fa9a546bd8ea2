"""Time and memory to import a CSV of 500,000 rows, beside another checkout of perfloom.

Each side runs the same config through its own Snakefile, as far as the report, and they take
turns. The memory is that of the largest process. Exits with 1 if the two name different winners,
or if this checkout needs more than a third of the other's time, or 800 MB.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).resolve().parents[1]
MOST_MEGABYTES = 800
# How many rows each point has.
SHAPES = {"repeats": 500, "distinct": 1}


def write_table(path: Path, rows: int, repeats: int) -> None:
    """Four parameters and three metrics."""
    rng = np.random.default_rng(1)
    point = np.arange(rows) // repeats
    seconds = rng.lognormal(0, 0.3, point[-1] + 1)[point] * rng.lognormal(0, 0.02, rows)
    columns = {
        "kernel": np.array(["copy", "scale", "add", "triad"])[point % 4],
        "threads": 1 << point // 4 % 5,
        "unroll": 1 + point // 20 % 10,
        "tile": 1 + point // 200,
        "time": seconds,
        "energy": seconds * rng.normal(90, 2, rows),
        "max_rss": rng.integers(10**7, 10**8, rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False, float_format="%.6g")


def run(checkout: Path, table: Path) -> tuple[float, float, object]:
    """Seconds, megabytes and the winner."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        study = {"kind": "import", "format": "csv", "path": str(table)}
        Path(folder, "config.json").write_text(json.dumps({"studies": {"big": study}}))
        command = [sys.executable, "-m", "snakemake", "--snakefile", str(checkout / "Snakefile")]
        command += ["--cores=1", "--configfile=config.json"]
        variables = os.environ | {"PYTHONPATH": str(checkout / "src")}
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{checkout} failed:\n{log.read().decode()}")
        answer = json.loads(Path(folder, "results/studies/big/best.json").read_bytes())
    return seconds, usage.ru_maxrss * 1024 / 1e6, answer["groups"][0]["parameters"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--shape", choices=list(SHAPES), action="append")
    arguments = parser.parse_args()
    sides, missed = {"release": arguments.release.resolve(), "this": HERE}, False
    print("| Table | Checkout | Seconds (least to most) | MB |\n|---|---|---|---|")
    for shape in arguments.shape or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "big.csv")
            write_table(table, arguments.rows, SHAPES[shape])
            turns = [[run(each, table) for each in sides.values()] for _ in range(arguments.turns)]
        figures = []
        for side, runs in zip(sides, zip(*turns, strict=True), strict=True):
            times, sizes, winners = zip(*runs, strict=True)
            figures.append((statistics.median(times), max(sizes), winners[0]))
            span = f"{statistics.median(times):.1f} ({min(times):.1f} to {max(times):.1f})"
            print(f"| {shape} | {side} | {span} | {max(sizes):,.0f} |", flush=True)
        (before, _, expected), (after, megabytes, winner) = figures
        if winner != expected:
            print(f"The winners differ: {expected} and {winner}")
        missed |= after > before / 3 or megabytes > MOST_MEGABYTES or winner != expected
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
