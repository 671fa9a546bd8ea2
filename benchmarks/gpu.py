"""Builds, checks and times lbm_cuda on this machine's GPU, in under 8 minutes.

Needs only Python's standard library and nvcc with its host compiler. The exit status is 1 if a
check fails. Speeds are printed beside their goals and fail nothing.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

BUILD = Path(__file__).resolve().parents[1] / "workflow" / "programs" / "lbm" / "build.sh"
LATTICES = ("D2Q9", "D3Q19", "D3Q27")
PRECISIONS = ("single", "double", "half")
GHIA_LIMITS = {100: 0.012, 400: 0.012, 1000: 0.02}
FLUIDX3D_H100_MLUPS = 17602


class Variant(NamedTuple):
    lattice: str = "D2Q9"
    precision: str = "single"
    cse: int = 1
    device: str = "cuda"

    def __str__(self) -> str:
        return f"{self.device}-{self.lattice}-{self.precision}-cse{self.cse}"


class Point(NamedTuple):
    variant: Variant
    size: int
    block: int = 128


class RunFailed(Exception):
    pass


VARIANTS = [Variant(*each) for each in itertools.product(LATTICES, PRECISIONS, (1, 0))]
ON_CPU = Variant(device="cpu")


def build(variant: Variant, arch: str) -> None:
    variables = {name: str(value) for name, value in variant._asdict().items()} | {"arch": arch}
    command = ["sh", str(BUILD), variant.device, str(variant)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{variant} did not build: {done.stderr}")


def run(variant: Variant, launcher: Sequence[str] = (), **parameters: object) -> dict[str, float]:
    words = [f"{name}={value}" for name, value in parameters.items()]
    done = subprocess.run([*launcher, f"./{variant}", *words], capture_output=True, text=True)
    if done.returncode:
        raise RunFailed(f"{variant} {' '.join(words)}: {(done.stderr or done.stdout).strip()}")
    lines = (line.split(": ") for line in done.stdout.splitlines() if not line.startswith("="))
    return {name: float(value) for name, value in lines}


def verdict(name: str, value: float, limit: float) -> bool:
    print(f"{'ok' if value <= limit else 'FAILED':7}{name}: {value:.2g} (limit {limit})")
    return value <= limit


def check_against_reference() -> None:
    for variant in VARIANTS:
        size = 1001 if variant.lattice == "D2Q9" else 67
        error = run(variant, size=size, block=96, seconds=0)["reference_error"]
        print(f"ok     {variant} against the reference at size {size}: {error:.2g}")


def steady_flow(variant: Variant, reynolds: int) -> tuple[float, list[float]]:
    error = run(variant, mode="validate", reynolds=reynolds, seconds=0)["ghia_error"]
    flow = json.loads(Path("flow.json").read_text())
    return error, [speed for row in flow["u"] + flow["v"] for speed in row]


def check_against_ghia_and_cpu() -> bool:
    passed = True
    for reynolds, limit in GHIA_LIMITS.items():
        (error, gpu), (_, cpu) = steady_flow(Variant(), reynolds), steady_flow(ON_CPU, reynolds)
        difference = max(abs(gpu[i] - cpu[i]) for i in range(len(cpu)))
        passed &= verdict(f"Re {reynolds} against Ghia", error, limit)
        passed &= verdict(f"Re {reynolds} against the CPU", difference, 1e-3)
    return passed


def check_with_sanitizer() -> None:
    if not shutil.which("compute-sanitizer"):
        print("skipped compute-sanitizer: it is not on the PATH")
        return
    variants = [Variant(), Variant("D3Q19", "double"), Variant("D3Q27", "half")]
    for variant, tool in itertools.product(variants, ("memcheck", "initcheck")):
        launcher = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        run(variant, launcher, size=37, steps=66, seconds=0)
        print(f"ok     {variant} under {tool}")


def sweep_points() -> list[Point]:
    """Those that the goals need come first, in case time runs out."""
    flat = [Variant(precision=precision) for precision in PRECISIONS]
    cubes = [each for each in VARIANTS if each.lattice != "D2Q9" and each.cse]
    return [
        *(Point(variant, size) for size in (4096, 64) for variant in flat),
        *(Point(variant, 256) for variant in cubes),
        *(Point(variant, size) for size in (8192, 256, 512, 1024, 2048) for variant in flat),
        *(Point(variant._replace(cse=0), 4096) for variant in flat),
        *(Point(variant, 4096, block) for block in (32, 64, 256, 512, 1024) for variant in flat),
        *(Point(variant, 256, block) for block in (64, 256) for variant in cubes),
    ]


def sweep(points: list[Point], deadline: float) -> dict[Point, dict[str, float]]:
    print("\n| variant | size | block | MLUPS | µs a step | copy GB/s | share | nJ a cell |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    results = {}
    for number, point in enumerate(points):
        if time.monotonic() > deadline:
            print(f"Out of time: {len(points) - number} points were left out.")
            break
        row = f"| {point.variant} | {point.size} | {point.block} |"
        try:
            metrics = results[point] = run(point.variant, size=point.size, block=point.block)
        except RunFailed as failure:
            print(f"{row} failed: {failure} |")
            if "Wrong result" in str(failure):
                raise
            continue
        share = "launch-bound" if metrics["launch_bound"] else "in cache"
        if "roofline_share" in metrics:
            share = f"{metrics['roofline_share']:.0%}"
        energy = f"{metrics['energy_per_update']:.2f}" if "energy" in metrics else ""
        print(
            f"{row} {metrics['mlups']:.0f} | {metrics['step_time'] * 1e6:.1f}"
            f" | {metrics['bandwidth']:.0f} | {share} | {energy} |",
            flush=True,
        )
    return results


def print_goals(results: dict[Point, dict[str, float]]) -> None:
    """At the default block: the best of several would flatter."""

    def at(size: int, metric: str, *variant: str) -> float:
        point = Point(Variant(lattice=variant[0], precision=variant[1]), size)
        return results.get(point, {}).get(metric, float("nan"))

    print("\n| figure | measured | goal |\n|---|--:|--:|")
    for lattice, size, precision, goal in (
        ("D2Q9", 4096, "single", 95),
        ("D2Q9", 4096, "double", 90),
        ("D3Q19", 256, "single", 95),
    ):
        share = at(size, "roofline_share", lattice, precision)
        print(f"| {lattice} {precision} at {size}, share of a copy | {share:.0%} | {goal}% |")
    gain = at(4096, "mlups", "D2Q9", "half") / at(4096, "mlups", "D2Q9", "single")
    print(f"| half over single, 4096² | {gain:.2f} | 1.8 |")
    cube = at(256, "mlups", "D3Q19", "single")
    print(f"| D3Q19 single 256³, MLUPS | {cube:.0f} | {FLUIDX3D_H100_MLUPS} on an H100 |")
    print(f"| µs a step at 64² | {at(64, 'step_time', 'D2Q9', 'single') * 1e6:.1f} | under 5 |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="native", help="such as sm_90; default: the GPU's")
    parser.add_argument("--seconds", type=float, default=420, help="then no new point is started")
    given = parser.parse_args()
    arch, deadline = given.arch, time.monotonic() + given.seconds
    if shutil.which("nvidia-smi"):
        subprocess.run(["nvidia-smi", "--list-gpus"], check=False)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            # One variant first, so that a missing GPU is reported at once.
            build(VARIANTS[0], arch)
            run(VARIANTS[0], size=64, seconds=0)
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(build, [*VARIANTS[1:], ON_CPU], itertools.repeat(arch)))
            check_against_reference()
            passed = check_against_ghia_and_cpu()
            check_with_sanitizer()
            print_goals(sweep(sweep_points(), deadline))
        except RunFailed as failure:
            sys.exit(f"FAILED {failure}")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
