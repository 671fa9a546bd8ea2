#!/usr/bin/env python3
"""What an expert tries by hand before any tuner: LTO, -march=native and PGO, with GCC and Clang.

    expert_recipes.py SOURCE_FOLDER BUILD TRAIN JUDGE [PASSES]

BUILD uses $CC and $CFLAGS and makes ./program. TRAIN and JUDGE are shell commands that run
$PROGRAM, on different inputs. Prints each recipe's gain over `gcc -O3` on JUDGE, then the best as
JSON.
Needs gcc, clang, lld, llvm-profdata and Clang's profile runtime (Debian: llvm, libclang-rt-dev).
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FAST = "-O3 -flto -march=native"
RECIPES = {
    "gcc -O3": ("gcc", "-O3", False),
    "gcc -O2": ("gcc", "-O2", False),
    "gcc lto native": ("gcc", FAST, False),
    "gcc pgo": ("gcc", "-O3", True),
    "gcc pgo lto native": ("gcc", FAST, True),
    "clang -O3": ("clang", "-O3", False),
    "clang pgo lto native": ("clang", FAST + " -fuse-ld=lld", True),
}


def shell(command: str, folder: Path, **variables: str) -> bytes:
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | variables, capture_output=True
    )
    if done.returncode:
        sys.exit(f"{command}: {done.stderr.decode(errors='replace')[-500:]}")
    return done.stdout


def build(folder: Path, command: str, train: str, cc: str, flags: str, pgo: bool) -> str:
    program = str(folder / "program")
    if pgo:
        profiles = folder / "profiles"
        shell(command, folder, CC=cc, CFLAGS=f"{flags} -fprofile-generate={profiles}")
        shell(train, folder, PROGRAM=program)
        if cc == "clang":
            shell("llvm-profdata merge -o profiles/default.profdata profiles/*.profraw", folder)
        flags += f" -fprofile-use={profiles}"
    shell(command, folder, CC=cc, CFLAGS=flags)
    return program


def gains(programs: dict[str, str], judge: str, folder: Path, passes: int) -> dict[str, float]:
    """Each program's median speed-up over the first, in shuffled passes."""
    times: dict[str, list[float]] = {name: [] for name in programs}
    outputs = set()
    for _ in range(passes):
        for name in random.sample(list(programs), len(programs)):
            start = time.perf_counter()
            outputs.add(shell(judge, folder, PROGRAM=programs[name]))
            times[name].append(time.perf_counter() - start)
    if len(outputs) > 1:
        sys.exit("the builds' outputs differ")
    baseline = next(iter(times.values()))
    print(f"baseline {statistics.median(baseline):.3f} s")
    return {
        name: statistics.median(b / t for b, t in zip(baseline, own, strict=False))
        for name, own in times.items()
    }


def main() -> None:
    source, command, train, judge, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        programs = {}
        for number, (name, recipe) in enumerate(RECIPES.items()):
            folder = Path(shutil.copytree(source, Path(scratch) / str(number)))
            programs[name] = build(folder, command, train, *recipe)
        result = gains(programs, judge, Path(scratch), int(rest[0]) if rest else 30)
    for name, gain in result.items():
        print(f"{name:22} {gain:.3f}")
    best = max(result, key=result.__getitem__)
    print(json.dumps({"recipe": best, "gain": round(result[best], 4)}))


if __name__ == "__main__":
    main()
