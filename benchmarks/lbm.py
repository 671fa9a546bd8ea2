"""Times lbm_cpu beside lbmpy on the cavity, in alternating runs, and prints the ratios.

PEER is a script that prints lbmpy's MLUPS last. In 2D it takes SIZE PRECISION THREADS --seconds S,
and in 3D SIZE PRECISION THREADS LATTICE. PYTHON is an interpreter that has lbmpy, and py-cpuinfo,
without which lbmpy's code has no vector instructions, and Cython, without which a cube's walls take
minutes to set up. The solver measures its blocking afresh, in a run that is not counted.
All get the same binding of threads to cores.
"""

import argparse
import itertools
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

SOLVER = Path("workflow/programs/lbm")
ROOT = Path(__file__).resolve().parents[1]
PRECISIONS = ("single", "double")


def output(*command: object, **variables: str) -> str:
    environment = os.environ | {"OMP_PROC_BIND": "spread"} | variables
    words = [str(word) for word in command]
    return subprocess.check_output(words, env=environment, text=True)


def solve(binary: Path, size: int, threads: int) -> dict[str, float]:
    lines = output(binary, f"size={size}", f"threads={threads}", "seconds=1.5").splitlines()
    return {name: float(value) for name, value in (line.split(": ") for line in lines)}


def ratio(ours: list[float], theirs: list[float]) -> str:
    ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
    return f"{median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"


def row(given: argparse.Namespace, folder: Path, lattice: str, size: int, precision: str) -> str:
    is_flat = lattice == "D2Q9"
    peer = [given.python, given.peer, size, precision, given.threads]
    peer += ["--seconds", 1.5] if is_flat else [lattice]
    trees = [ROOT, given.before] if given.before else [ROOT]
    runs: dict[Path, list[dict[str, float]]] = {folder / str(at): [] for at in range(len(trees))}
    for tree, binary in zip(trees, runs, strict=True):
        output(
            "sh", tree / SOLVER / "build.sh", "cpu", binary, lattice=lattice, precision=precision
        )
        solve(binary, size, given.threads)
    theirs = []
    for _ in range(given.repeats):
        theirs.append(float(output(*peer).split()[-1]))
        for binary, own in runs.items():
            own.append(solve(binary, size, given.threads))
    ours, *before = ([each["mlups"] for each in own] for own in runs.values())
    shares = [each["roofline_share"] for each in runs[folder / "0"] if "roofline_share" in each]
    cells = [lattice, f"{size}{'²' if is_flat else '³'}", precision]
    cells += [f"{median(ours):.0f}", f"{median(theirs):.0f}", ratio(ours, theirs)]
    cells += [f"{median(shares):.2f}" if shares else "in cache"]
    return "| " + " | ".join(cells + [ratio(ours, each) for each in before]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("python", type=Path)
    parser.add_argument("--lattices", nargs="+", help="default: those that the peer's name says")
    parser.add_argument("--sizes", type=int, nargs="+", help="default: 256 and 4096; in 3D 192")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--before", type=Path, help="a clone at another commit, to time too")
    given = parser.parse_args()
    lattices = given.lattices or (["D3Q19", "D3Q27"] if "3d" in given.peer.name else ["D2Q9"])

    heads = ["Lattice", "Grid", "Precision", "lbm_cpu MLUPS", "lbmpy MLUPS", "Ratio (range)"]
    heads += ["`roofline_share`"] + ["Over the other commit"] * bool(given.before)
    print("| " + " | ".join(heads) + " |\n" + "|---" * 3 + "|--:" * (len(heads) - 3) + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        for lattice in lattices:
            sizes = given.sizes or ([256, 4096] if lattice == "D2Q9" else [192])
            for size, precision in itertools.product(sizes, PRECISIONS):
                print(row(given, Path(folder), lattice, size, precision), flush=True)


if __name__ == "__main__":
    main()
