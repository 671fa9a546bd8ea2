"""How soon the command answers: `--help`, and the first sample of `bench`, beside bare Python."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PERFLOOM = str(Path(sys.executable).with_name("perfloom"))


def whole(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def first_sample() -> float:
    """The command notes when it is run. With no warm-up, its first run is a sample."""
    with tempfile.TemporaryDirectory() as folder:
        note, start = "date +%s.%N >>started", time.time()
        line = [PERFLOOM, "bench", note, f"{note} ", "--warmup=0", "--budget=1s"]
        subprocess.run(line, cwd=folder, check=False, capture_output=True)
        return float(Path(folder, "started").read_text().split()[0]) - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    passes = [
        (whole(sys.executable, "-c", ""), whole(PERFLOOM, "--help"), first_sample())
        for _ in range(parser.parse_args().repeats)
    ]
    medians = [statistics.median(each) for each in zip(*passes, strict=True)]
    for name, median in zip(("Python", "--help", "bench's first sample"), medians, strict=True):
        print(f"{name}: {median:.3f} s, {median / medians[0]:.1f} times Python's start")


if __name__ == "__main__":
    main()
