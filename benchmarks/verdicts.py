"""How often `perfloom bench` and hyperfine are right about two commands, in 30 s a trial.

The program sorts one array again and again for about 0.2 s. Its slow form sorts it 3% more often.
hyperfine gives no verdict, so its runs are read in two ways: by whether its "1.03 ± 0.02 times
faster" leaves out 1, and by Welch's t-test at 5%, as its own scripts do.
"""

import argparse
import json
import math
import multiprocessing
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from scipy.stats import ttest_ind

PROGRAM = """#include <stdio.h>
#include <stdlib.h>
static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
int main(int count, char **words) {
    int rounds = atoi(words[1]), size = atoi(words[2]), *values = malloc(size * sizeof(int));
    while (rounds--) {
        unsigned state = 1;
        for (int i = 0; i < size; i++) values[i] = (state = state * 1664525 + 1013904223) >> 8;
        qsort(values, size, sizeof(int), order);
    }
    printf("%d\\n", values[size / 2]);
}
"""
SECONDS = 0.2
# The second command's rounds, where the first has 100; whether there is a neighbour; the tools.
CASES = {
    "3% slower": (103, False, ["perfloom --turns", "hyperfine"]),
    "unchanged": (100, False, ["perfloom --turns", "perfloom", "hyperfine"]),
    "unchanged, with a neighbour": (100, True, ["perfloom", "hyperfine"]),
}


def build(folder: Path) -> int:
    """Returns the size of the array with which 100 rounds take SECONDS."""
    if not (path := folder / "size").exists():
        (folder / "sort.c").write_text(PROGRAM)
        subprocess.run(["cc", "-O2", "sort.c", "-o", "sort"], cwd=folder, check=True)
        start = time.perf_counter()
        subprocess.run(["./sort", "1000", "20000"], cwd=folder, check=True, capture_output=True)
        path.write_text(str(round(20000 * SECONDS * 10 / (time.perf_counter() - start))))
    return int(path.read_text())


def neighbour(seed: int) -> None:
    """Keeps a core busy for 2 to 10 s, rests as long, and so on."""
    chance = random.Random(seed)
    is_busy = chance.random() < 0.5
    while True:
        end = time.monotonic() + chance.uniform(2, 10)
        while time.monotonic() < end:
            if not is_busy:
                time.sleep(0.05)
        is_busy = not is_busy


def perfloom(folder: Path, commands: list[str], budget: int, options: list[str]) -> dict[str, Any]:
    line = [str(Path(sys.executable).with_name("perfloom")), "bench", *commands, *options]
    line += ["--threshold=1", f"--budget={budget}", "--json=-"]
    printed = subprocess.run(line, cwd=folder, capture_output=True, check=False).stdout
    (found,) = json.loads(printed)["comparisons"]
    return {"ratio": found["ratio"], "verdicts": {"": found["verdict"]}}


def hyperfine(folder: Path, commands: list[str], budget: int) -> dict[str, Any]:
    line = ["hyperfine", "--warmup=1", f"--runs={round(budget / 2 / SECONDS)}", *commands]
    subprocess.run([*line, "--export-json=h.json"], cwd=folder, capture_output=True, check=True)
    a, b = json.loads((folder / "h.json").read_bytes())["results"]
    ratio = b["mean"] / a["mean"]
    spread = ratio * math.hypot(*(each["stddev"] / each["mean"] for each in (a, b)))
    differs = {
        ", by its ±": abs(ratio - 1) > spread,
        ", by a t-test": ttest_ind(a["times"], b["times"], equal_var=False).pvalue < 0.05,
    }
    side = "worse" if ratio > 1 else "better"
    return {"ratio": ratio, "verdicts": {k: side if d else "unclear" for k, d in differs.items()}}


def trial(folder: Path, case: str, tool: str, number: int, budget: int) -> dict[str, Any]:
    if not (path := folder / f"{case}, {tool}, {budget} s, {number}.json").exists():
        (rounds, has_neighbour, _), size = CASES[case], build(folder)
        commands = [f"./sort 100 {size}", f"./sort {rounds} {size} "]
        # One for each core, or the program would move to the free one.
        count = multiprocessing.cpu_count() * has_neighbour
        others = [multiprocessing.Process(target=neighbour, args=[number]) for _ in range(count)]
        start = time.perf_counter()
        try:
            for each in others:
                each.start()
            if tool == "hyperfine":
                found = hyperfine(folder, commands, budget)
            else:
                found = perfloom(folder, commands, budget, tool.split()[1:])
        finally:
            for each in others:
                each.kill()
                each.join()
        path.write_text(json.dumps(found | {"seconds": time.perf_counter() - start}))
    return dict(json.loads(path.read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--budget", type=int, default=30, help="seconds for each trial")
    given = parser.parse_args()
    given.keep.mkdir(parents=True, exist_ok=True)
    rows = [(case, tool) for case, (_, _, tools) in CASES.items() for tool in tools]
    # Trial by trial, so that all tools meet the same hours of the machine.
    trials = [
        [trial(given.keep, *row, number, given.budget) for row in rows]
        for number in range(given.trials)
    ]
    verdicts = ("worse", "better", "same", "unclear")
    print(f"| Truth | Tool | {' | '.join(verdicts)} | Ratios | Median seconds |")
    for (case, tool), found in zip(rows, zip(*trials, strict=True), strict=True):
        ratios = [each["ratio"] for each in found]
        seconds = statistics.median(each["seconds"] for each in found)
        for reading in found[0]["verdicts"]:
            counts = Counter(each["verdicts"][reading] for each in found)
            cells = [case, tool + reading, *(str(counts[each]) for each in verdicts)]
            cells += [f"{min(ratios):.3f}–{max(ratios):.3f}", f"{seconds:.0f}"]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
