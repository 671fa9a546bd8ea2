#!/usr/bin/env python3
"""What the best hand-made builds do, one step after another, keeping each step that gains.

    master_recipes.py SOURCE_FOLDER BUILD TRAIN CHOOSE [PAIRS]

1. The recipes of expert_recipes.py, and PGO with LTO under the newest Clang that is installed.
2. On the best of those: a static, position-independent link, or BOLT.
3. On the best so far: another allocator, or huge pages for the heap.

Arguments are as for expert_recipes.py. Prints each step's gains over `gcc -O3`, then
the best as JSON.
`ladder` gives the commands that start each step's best build. No step gives up any hardening.
Debian: clang-22 lld-22 llvm-22 libclang-rt-22-dev bolt-19
libmimalloc-dev libjemalloc-dev libgoogle-perftools-dev.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from expert_recipes import FAST, RECIPES, shell

LAYOUT = (
    "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions "
    "-split-strategy=cdsplit -split-all-cold -icf=1"
)
HEAPS = {
    "mimalloc": "LD_PRELOAD=libmimalloc.so.2",
    "jemalloc": "LD_PRELOAD=libjemalloc.so.2",
    "tcmalloc": "LD_PRELOAD=libtcmalloc_minimal.so.4",
    "huge pages": "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x2000000",
    "mimalloc, huge pages": "LD_PRELOAD=libmimalloc.so.2 MIMALLOC_LARGE_OS_PAGES=1",
}


def newest(tool: str) -> str:
    names = [p.name for folder in os.get_exec_path() for p in Path(folder).glob(f"{tool}-*")]
    return max(
        (n for n in names if re.fullmatch(rf"{tool}-\d+", n)),
        key=lambda n: int(n.rpartition("-")[2]),
    )


def build(
    source: Path,
    folder: Path,
    command: str,
    train: str,
    cc: str,
    flags: str,
    pgo: bool,
    link: str = "",
) -> str:
    program, profiles = str(shutil.copytree(source, folder) / "program"), folder / "profiles"
    if pgo:
        shell(command, folder, CC=cc, CFLAGS=f"{flags} -fprofile-generate={profiles}")
        shell(train, folder, PROGRAM=program)
        if cc.startswith("clang"):
            shell(
                f"llvm-profdata{cc[5:]} merge -o profiles/default.profdata profiles/*.profraw",
                folder,
            )
        flags += f" -fprofile-use={profiles}"
    shell(command, folder, CC=cc, CFLAGS=f"{flags} {link}")
    return program


def bolted(program: str, train: str) -> str:
    tool, folder, skipped = (
        Path(shutil.which(newest("llvm-bolt")) or "").resolve(),
        Path(program).parent,
        ["none"],
    )
    while True:
        skip = f"-skip-funcs={','.join(skipped)}"
        counting = (
            f"{tool} program -o counting -instrument -instrumentation-file={folder}/counts '{skip}'"
        )
        done = subprocess.run(counting, shell=True, cwd=folder, capture_output=True, text=True)
        if not (found := re.search(r"in function ([\w$]+)\S* Consider", done.stderr)):
            break
        skipped.append(f"{found[1]}.*")
    shell(train, folder, PROGRAM=str(folder / "counting"))
    shell(f"{tool} program -o bolted -data=counts {LAYOUT} '{skip}'", folder)
    return str(folder / "bolted")


def in_turns(reference: str, program: str, command: str, folder: Path, pairs: int) -> float:
    """The median gain in CPU time, with both on one core at once, to meet the same noise."""
    start = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "sh", "-c", command]
    ratios = []
    for order in [1, -1] * (pairs // 2):
        pair = [reference, program][::order]
        runs = [
            subprocess.Popen(
                start, cwd=folder, env=os.environ | {"PROGRAM": p}, stdout=subprocess.DEVNULL
            )
            for p in pair
        ]
        first, second = [sum(os.wait4(run.pid, 0)[2][:2]) for run in runs][::order]
        ratios.append(first / second)
    return statistics.median(ratios)


def ladder(
    source: Path, work: Path, command: str, train: str, choose: str, pairs: int = 6
) -> dict[str, tuple[str, str]]:
    """The name and the command of the baseline, the expert's best and the master's best."""

    def best(programs: dict[str, str]) -> tuple[str, dict[str, float]]:
        right = shell(choose, work, PROGRAM=builds["gcc -O3"])
        working = {
            name: p for name, p in programs.items() if shell(choose, work, PROGRAM=p) == right
        }
        found = {
            name: in_turns(builds["gcc -O3"], p, choose, work, pairs) for name, p in working.items()
        }
        print("\n".join(f"  {name:60} {gain:.3f}" for name, gain in found.items()), flush=True)
        return max(found, key=found.__getitem__), found

    clang = newest("clang")
    recipes = RECIPES | {f"{clang} pgo lto native": (clang, FAST + " -fuse-ld=lld", True)}
    builds = {
        name: build(source, work / f"recipe{n}", command, train, *r)
        for n, (name, r) in enumerate(recipes.items())
    }
    first, found = best(builds)
    expert = max(RECIPES, key=found.__getitem__)

    linked = {first: builds[first]}
    steps = {
        "static": lambda: build(
            source, work / "static", command, train, *recipes[first], "-static-pie"
        ),
        "BOLT": lambda: bolted(
            build(source, work / "bolt", command, train, *recipes[first], "-Wl,--emit-relocs"),
            train,
        ),
    }
    for name, make in steps.items():
        try:
            shell(choose, work, PROGRAM=(program := make()))
            linked[f"{first}, {name}"] = program
        except SystemExit as failure:
            print(f"  no {name}: {str(failure)[-150:]}")
    second, found = best(linked)

    dynamic = max((name for name in found if "static" not in name), key=found.__getitem__)
    heaps = {second: linked[second]} | {
        f"{dynamic}, {name}": f"env {setting} {linked[dynamic]}" for name, setting in HEAPS.items()
    }
    master, _ = best(heaps)
    return {
        "baseline": ("gcc -O3", builds["gcc -O3"]),
        "expert": (expert, builds[expert]),
        "master": (master, heaps[master]),
    }


def main() -> None:
    source, command, train, choose, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as work:
        chosen = ladder(Path(source), Path(work), command, train, choose, *map(int, rest))
    print(json.dumps({"recipe": chosen["master"][0]}))


if __name__ == "__main__":
    main()
