"""All that needs a GPU, within ten minutes and with no network. `make gpu` runs it.

It runs gpu.py, cuda-kernel.yaml and the 156 points of lbm-gpu.yaml, and writes the report. To fit,
each point gets one short sample. A study that the time runs out on is left out of the report, and
the same command goes on with it. The exit status is 1 if anything failed or is unfinished.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import yaml

import perfloom
from perfloom.core.errors import UserError

# Shares of the time: after this gpu.py starts no new point, and this much is kept for the report.
CHECKS, REPORT = 0.27, 0.04


def brief_config(results: Path) -> dict[str, Any]:
    examples = perfloom.ROOT / "config" / "examples"
    kernel, cavity = (
        yaml.safe_load((examples / name).read_bytes())
        for name in ("cuda-kernel.yaml", "lbm-gpu.yaml")
    )
    kernel["programs"]["transpose"]["source"] = str(examples / "cuda-kernel")
    studies = kernel["studies"] | cavity["studies"]
    for name in ("transpose", "cavity"):
        # Both programs warm the GPU up themselves.
        studies[name] |= {"samples": 1, "warm_up": False}
    studies["cavity"]["space"]["seconds"] = [0.1]
    return kernel | {"results": str(results), "studies": studies}


def run(config: dict[str, Any]) -> None:
    try:
        perfloom.run(config)
    except UserError as error:
        sys.exit(str(error))


def finished_by(config: dict[str, Any], deadline: float) -> list[str]:
    """Each study in a process of its own, which can be ended without losing a sample."""
    finished = []
    for name, study in config["studies"].items():
        process = multiprocessing.Process(target=run, args=[config | {"studies": {name: study}}])
        process.start()
        process.join(None if study["kind"] == "import" else max(deadline - time.monotonic(), 0))
        if process.is_alive():
            print(f"{name}: out of time. The same command goes on with it.", flush=True)
            process.terminate()
            process.join()
        finished += [name] * (process.exitcode == 0)
    return finished


def checks_pass(log: Path, seconds: float) -> bool:
    """What has passed is not repeated, so that a second try has all its time for the studies."""
    if not log.exists():
        script = str(Path(__file__).with_name("gpu.py"))
        command = [sys.executable, "-u", script, f"--seconds={seconds}"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        log = log.with_stem(f"{log.stem}-failed") if done.returncode else log
        log.write_text(done.stdout)
    print(log.read_text(), flush=True)
    return not log.stem.endswith("-failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=Path("results/gpu"))
    parser.add_argument("--minutes", type=float, default=9.5)
    given = parser.parse_args()
    began, seconds = time.monotonic(), 60 * given.minutes
    if lacking := [tool for tool in ("nvidia-smi", "nvcc") if not shutil.which(tool)]:
        sys.exit(f"{' and '.join(lacking)} must be on the PATH, on a machine with an NVIDIA GPU.")
    given.results.mkdir(parents=True, exist_ok=True)
    passed = checks_pass(given.results / "checks.txt", CHECKS * seconds)
    config = brief_config(given.results)
    names = finished_by(config, began + (1 - REPORT) * seconds)
    results = perfloom.run(config | {"studies": {name: config["studies"][name] for name in names}})
    for name, study in results.studies.items():
        failed = (study.points["status"] != "ok").sum()
        print(f"{name}: {study.answer.answer}" + f"; {failed} points failed" * bool(failed))
        passed &= not failed
    print(f"Report: {os.path.relpath(results.folder / 'report.html')}")
    sys.exit(0 if passed and names == list(config["studies"]) else 1)


if __name__ == "__main__":
    main()
