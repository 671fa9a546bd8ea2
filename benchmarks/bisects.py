"""How often `perfloom bisect`, and `git bisect run` with hyperfine, name a planted commit.

Each trial gives bzip2's sources a new history of 200 commits. Each commit edits a comment, and one
in ten also adds a function that is never called, which moves the code. A planted commit adds a loop
to a function that runs once. The peer calls a commit bad if the mean of ten runs is slower than the
good commit's by over half of what was planted, which is more than a user would know. Both build
through ccache.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from verdicts import neighbour

from perfloom.builds import debian
from perfloom.system import archives

COMMITS, BUILD = 200, "make -s -j2 bzip2 CC=ccache\\ gcc"
FILES = ["blocksort.c", "huffman.c", "compress.c", "decompress.c", "bzlib.c", "bzip2.c"]
# Where a loop may go: the function, its file, and a line of it to follow.
PLACES = [
    ("BZ2_compressBlock", "compress.c", "BZ_FINALISE_CRC ( s->blockCRC );"),
    ("BZ2_blockSort", "blocksort.c", "s->origPtr = -1;"),
    ("mainSort", "blocksort.c", "j = block[0] << 8;"),
    ("BZ2_bzCompressInit", "bzlib.c", "n       = 100000 * blockSize100k;"),
]
LOOP = (
    '{ unsigned long x = 3; for (long n = %d; n; n--) { x *= x; __asm__ volatile("" : "+r"(x)); } }'
)
# The planted slowdowns in percent, the commits that do not build, and whether there is a neighbour.
CASES = {
    "5%": ([5], 0, False),
    "none": ([], 0, False),
    "two, and five broken": ([5, 8], 5, False),
    "5%, with a neighbour": ([5], 0, True),
    "2%": ([2], 0, False),
}
PEER = """#!/bin/sh
make -s clean >/dev/null; {build} >/dev/null 2>&1 || exit 125
hyperfine -N --warmup 1 --runs 10 --export-csv ../times.csv '{run}' >/dev/null 2>&1
mean=$(tail -n 1 ../times.csv | cut -d, -f2)
[ -f ../good ] || echo "$mean" >../good
awk "BEGIN {{ exit $mean > $(cat ../good) * {limit} }}"
"""


def shell(command: str, folder: Path, check: bool = True) -> str:
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def prepare(folder: Path) -> float:
    """Returns the turns of the loop that take as long as a run."""
    if not (path := folder / "turns").exists():
        with tempfile.TemporaryDirectory() as scratch:
            tarball = debian.download("bzip2", Path(scratch, "apt"))
            shutil.rmtree(folder / "source", ignore_errors=True)
            shutil.move(archives.unpack(tarball, Path(scratch, "source")), folder / "source")
        shell("cat source/sample[123].ref source/*.ps | head -c 450000 >input", folder)
        (folder / "loop.c").write_text(f"int main(void) {LOOP % 10**8}")
        shell(f"cc -O2 loop.c -o loop; cp -R source built; cd built; {BUILD}", folder)

        def seconds(command: str) -> float:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            shell(command, folder)
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

        runs = ("built/bzip2 -c input >/dev/null", "./loop")
        ratios = [seconds(runs[0]) / seconds(runs[1]) for _ in range(21)]
        path.write_text(str(10**8 * statistics.median(ratios)))
    return float(path.read_text())


def history(folder: Path, case: str, seed: int) -> dict[str, str]:
    """Makes the repository, and returns the planted commits with their functions."""
    (slowdowns, broken, _), chance, turns = CASES[case], random.Random(seed), prepare(folder)
    shutil.rmtree(project := folder / "trial/project", ignore_errors=True)
    shutil.copytree(folder / "source", project)
    commit = "git -c user.name=a -c user.email=a@example.org commit -qam"
    shell(f"git init -q; git add -f .; {commit} start; git tag good", project)
    places = chance.sample(range(1, COMMITS, 2), len(slowdowns) + broken)
    planted = dict(
        zip(places, zip(slowdowns, chance.sample(PLACES, 2), strict=False), strict=False)
    )
    # A commit that does not build is mended by the next, which is never a planted one.
    found, failing = {}, places[len(slowdowns) :]
    for number in range(1, COMMITS + 1):
        addition = f"/* Change {number}. */\n"
        if chance.random() < 0.1:
            addition += f"int unused_{number}(int a) {{ return a * {number} + a / 3; }}\n"
        with (project / chance.choice(FILES)).open("a") as file:
            file.write(addition)
        if number in planted:
            percent, (function, name, line) = planted[number]
            text = (project / name).read_text()
            assert line in text
            loop = LOOP % (turns * percent / 100)
            (project / name).write_text(text.replace(line, f"{line}\n{loop}", 1))
        table = (folder / "source/randtable.c").read_text()
        (project / "randtable.c").write_text(table + "#error broken\n" * (number in failing))
        made = shell(f"{commit} 'Change {number}'; git rev-parse HEAD", project).strip()
        if number in planted:
            found[made] = function
    return found


def perfloom(folder: Path, percent: float) -> dict[str, str]:
    project, tool = folder / "trial/project", Path(sys.executable).with_name("perfloom")
    state = "git status --short --ignored; git stash list; git worktree list; git reflog"
    before, run = shell(state, project), f"./bzip2 -c {folder}/input >/dev/null"
    line = f"XDG_CACHE_HOME={folder}/trial {tool} bisect good HEAD --build '{BUILD}' '{run}'"
    found = json.loads(shell(f"{line} --budget 5m --json", project, check=False))
    assert shell(state, project) == before
    print(
        [round(each["ratio"], 3) for each in (found["ends"], *found["culprits"])], file=sys.stderr
    )
    return {e["commit"]: (e["functions"] or [{"name": ""}])[0]["name"] for e in found["culprits"]}


def git_bisect(folder: Path, percent: float) -> dict[str, str]:
    project, run = folder / "trial/project", f"./bzip2 -c {folder}/input"
    (folder / "trial/step").write_text(PEER.format(build=BUILD, run=run, limit=1 + percent / 200))
    start = (
        "last=$(git rev-parse HEAD); git checkout -q good; sh ../step; git bisect start $last good"
    )
    printed = shell(f"{start}; git bisect run sh ../step", project, check=False)
    return dict.fromkeys(re.findall(r"(\w{40}) is the first bad commit", printed), "")


def trial(folder: Path, case: str, tool: Any, number: int) -> dict[str, Any]:
    if not (path := folder / f"{case}, {tool.__name__}, {number}.json").exists():
        shutil.rmtree(folder / "trial", ignore_errors=True)
        planted, (slowdowns, _, is_busy) = history(folder, case, number), CASES[case]
        count = len(os.sched_getaffinity(0)) * is_busy
        others = [multiprocessing.Process(target=neighbour, args=[number]) for _ in range(count)]
        start = time.perf_counter()
        try:
            for each in others:
                each.start()
            named = tool(folder, min(slowdowns, default=0))
        finally:
            for each in others:
                each.kill()
                each.join()
        seconds = time.perf_counter() - start
        path.write_text(json.dumps({"planted": planted, "named": named, "seconds": seconds}))
    return dict(json.loads(path.read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--trials", type=int, default=20)
    given = parser.parse_args()
    (folder := given.keep.resolve()).mkdir(parents=True, exist_ok=True)
    os.environ |= {"CCACHE_DIR": str(folder / "ccache"), "CCACHE_NOHASHDIR": "1"}
    print("| Planted | Tool | Just those commits | The function first | Median and most seconds |")
    for case in given.cases:
        tools = [perfloom, *[git_bisect] * (CASES[case][0] == [5])]
        # Trial by trial, so that both tools meet the same hours of the machine.
        trials = [[trial(folder, case, each, n) for each in tools] for n in range(given.trials)]
        for tool, found in zip(tools, zip(*trials, strict=True), strict=True):
            right = sum(each["planted"].keys() == each["named"].keys() for each in found)
            first = sum(each["planted"].items() <= each["named"].items() for each in found)
            seconds = [each["seconds"] for each in found]
            cells = [case, tool.__name__.replace("_", " "), f"{right} of {len(found)}"]
            cells += [f"{first} of {len(found)}" if tool is perfloom and CASES[case][0] else ""]
            cells += [f"{statistics.median(seconds):.0f}, {max(seconds):.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
