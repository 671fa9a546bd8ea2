"""What a sweep costs for each point, beyond running the program: 1,000 points that do nothing.

PEER is another perfloom command, such as that of an earlier release. The cost of a point is the
slope between a sweep of 10 points and the large one, so that starting up does not count.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FEW = 10


def seconds(perfloom: Path, points: int, samples: int | None) -> float:
    program = {"source": "source", "build": "$CC main.c -o program", "run": "$PROGRAM $x"}
    study: dict[str, object] = {"kind": "sweep", "program": "p", "space": {"x": [*range(points)]}}
    study |= {"samples": samples} if samples else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "source").mkdir()
        Path(folder, "source/main.c").write_text("int main(void) { return 0; }\n")
        config = {"programs": {"p": program}, "studies": {"s": study}}
        Path(folder, "c.yaml").write_text(json.dumps(config))
        command = [str(perfloom), "--cores=all", "--configfile=c.yaml"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, nargs="?")
    parser.add_argument("--points", type=int, default=1000)
    parser.add_argument("--samples", type=int, help="for each point; by default the study decides")
    given = parser.parse_args()
    commands = {"perfloom": Path(sys.executable).with_name("perfloom")}
    commands |= {"the peer": given.peer.absolute()} if given.peer else {}
    costs = []
    for name, command in commands.items():
        few, many = (seconds(command, points, given.samples) for points in (FEW, given.points))
        costs.append(1000 * (many - few) / (given.points - FEW))
        print(f"{name}: {many:.1f} s in all, and {costs[-1]:.1f} ms a point", flush=True)
    if given.peer:
        print(f"perfloom's cost is {costs[0] / costs[1]:.2f} of the peer's")


if __name__ == "__main__":
    main()
