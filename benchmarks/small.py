"""How long the smallest flags study takes: two candidates on a program of 20 ms.

PEER is another perfloom command, such as that of an earlier release.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = """#include <stdio.h>
#include <time.h>
int main(void) {
    unsigned sum = 1;
    while (clock() < CLOCKS_PER_SEC / 50) for (int i = 0; i < 1000; i++) sum = sum * 31 + i;
    puts(sum == 7 ? "seven" : "done");
}
"""
STUDY = {"kind": "flags", "program": "p", "baseline": "-O1", "candidates": ["-O2", "-Os"]}
CONFIG = {
    "programs": {"p": {"source": "source", "build": "$CC $CFLAGS main.c -o program"}},
    "studies": {"s": STUDY | {"search": {"rounds": 0}}},
}


def seconds(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "source").mkdir()
        Path(folder, "source/main.c").write_text(PROGRAM)
        Path(folder, "c.yaml").write_text(json.dumps(CONFIG))
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    options = ["--cores=all", "--configfile=c.yaml"]
    commands = {
        "the peer": [str(arguments.peer.absolute()), *options],
        "Snakemake": [str(Path(sys.executable).with_name("perfloom")), *options],
        "perfloom.run": [sys.executable, "-c", "import perfloom; perfloom.run('c.yaml')"],
    }
    passes = [[*map(seconds, commands.values())] for _ in range(arguments.repeats)]
    medians = [statistics.median(each) for each in zip(*passes, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name}: {median:.1f} s, {median / medians[0]:.2f} of the peer's")


if __name__ == "__main__":
    main()
