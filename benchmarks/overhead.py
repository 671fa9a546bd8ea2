"""The share of a flags study's wall time in which a compiler or the measured program runs.

The study's own commands note when they begin and end, so perfloom does not time itself.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml


def logged(command: str, log: Path) -> str:
    end = f"trap 'date \"+%s.%N -1\" >>{log}' EXIT"
    return f"{end}; date '+%s.%N 1' >>{log}; {command}"


def covered(log: Path) -> float:
    """The time in which at least one command was running."""
    events = sorted(tuple(map(float, line.split())) for line in log.read_text().splitlines())
    total = running = last = 0.0
    for moment, change in events:
        total += moment - last if running else 0
        running, last = running + change, moment
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="such as config/examples/zlib.yaml")
    parser.add_argument("--folder", type=Path, help="an empty folder to keep the results in")
    arguments = parser.parse_args()
    config = yaml.safe_load(arguments.config.read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        log = Path(scratch) / "commands.log"
        for program in config["programs"].values():
            for key in ("build", "run"):
                program[key] = logged(program[key], log)
        (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        perfloom = Path(sys.executable).with_name("perfloom")
        start = time.perf_counter()
        command = [str(perfloom), "--cores=all", "--configfile=config.yaml"]
        subprocess.run(command, cwd=folder, check=True)
        wall, busy = time.perf_counter() - start, covered(log)
    print(f"{busy:.0f} s of {wall:.0f} s in compilers and the program: {busy / wall:.1%}")


if __name__ == "__main__":
    main()
