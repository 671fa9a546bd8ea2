"""Are the ceilings right? A plain triad beside the memory's, and likwid-bench beside arithmetic's.

Each repeat runs config/examples/triad.yaml in a new store, so that it measures the ceilings afresh.
It needs likwid-bench, which Debian has in the package likwid, and an x86 processor with FMA.
"""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import pandas as pd
import yaml

import perfloom

EXAMPLES = perfloom.ROOT / "config" / "examples"


def likwid_gflops(precision: str, threads: str) -> float:
    vectors = "avx512" if "avx512f" in Path("/proc/cpuinfo").read_text() else "avx"
    test = f"peakflops{'_sp' * (precision == 'single')}_{vectors}_fma"
    command = ["likwid-bench", "-t", test, "-W", f"N:{16 * int(threads)}kB:{threads}"]
    # The best of two short runs, as a ceiling is.
    command += ["-i", "200000"]
    runs = [subprocess.check_output(command, text=True, stderr=subprocess.STDOUT) for _ in range(2)]
    return max(map(float, re.findall(r"MFlops/s:\s+(\S+)", "".join(runs)))) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    config = yaml.safe_load((EXAMPLES / "triad.yaml").read_bytes())
    config["programs"]["triad"]["source"] = str(EXAMPLES / "triad")
    pairs: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for _ in range(parser.parse_args().repeats):
        with tempfile.TemporaryDirectory() as results:
            study = perfloom.run(config | {"results": results}).studies["triad"]
            points, ceilings = study.points, study.info.details["ceilings"]
            samples = pd.read_parquet(study.folder / "raw" / "samples.parquet")
        times = samples[samples["metric"] == "kernel_time"].groupby("point")["value"].min()
        # Not `limit_share`, which stops at 1.
        for point in points.to_dict("records"):
            threads, usual = point["threads"], point["bytes_per_second"]
            own, best = ceilings[str(threads)], usual * point["kernel_time"] / times[point["point"]]
            for which, rate in (("usual", usual), ("best", best)):
                label = f"Triad's {which} sample ÷ memory ceiling, GB/s"
                pairs[label, str(threads)].append((rate, own["memory"]))
            for precision in ("single", "double"):
                label = f"Arithmetic ceiling ÷ likwid-bench, {precision}, GFLOP/s"
                theirs = likwid_gflops(precision, str(threads))
                pairs[label, str(threads)].append((own[precision], theirs))
    print("| What | Threads | Medians | Ratio (range) |\n|---|--:|--:|--:|")
    for (label, threads), found in sorted(pairs.items()):
        ratios = [first / second for first, second in found]
        medians = " ÷ ".join(f"{median(each):.1f}" for each in zip(*found, strict=True))
        spread = f"{median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
        print(f"| {label} | {threads} | {medians} | {spread} |")


if __name__ == "__main__":
    main()
