"""Tunes real programs for time with perfloom and with OpenTuner, at the same budget.

PEER is a script that runs OpenTuner. It takes SOURCE BUILD RUN time --evaluations N, builds its
winner last, and prints "gain in the search G". Both winners are then measured again outside either
tuner, as whole commands in shuffled passes with the baseline.
"""

import argparse
import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.stats import bootstrap

from perfloom.builds import debian
from perfloom.system import archives

EXAMPLES = Path(__file__).resolve().parents[1] / "config" / "examples"
BASELINE = "-O3"

# A tuner's `flags` and `gain`, with an interval and a verdict if it gives them.
Answer = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """An example's program, set up outside perfloom."""

    name: str
    program: dict[str, Any]
    folder: Path
    source: Path
    dataset: Path

    def logged_build(self, tuner: str) -> str:
        log = shlex.quote(str(self.folder / f"{tuner}.builds"))
        return f'echo "$CFLAGS" >> {log}; {self.program["build"]}'

    def builds(self, tuner: str) -> list[str]:
        return (self.folder / f"{tuner}.builds").read_text().splitlines()

    def shell(self, command: str, **variables: str) -> bytes:
        values = os.environ | {"CC": "gcc", "DATASET": str(self.dataset)} | variables
        return subprocess.run(
            command, shell=True, cwd=self.source, env=values, capture_output=True, check=True
        ).stdout


def prepare(name: str, folder: Path) -> Case:
    program = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())["programs"][name]
    # From scratch each time, as a source that was built in is no longer the same source.
    scratch = Path(tempfile.mkdtemp(dir=folder))
    tarball = debian.download(program["source"]["debian"], scratch / "apt")
    source = archives.unpack(tarball, scratch / "source")
    case = Case(name, program, folder, source, folder / "dataset")
    (dataset,) = program["datasets"].values()
    case.dataset.write_bytes(case.shell(dataset["command"]))
    case.shell(program.get("setup", ":"))
    return case


def run_perfloom(case: Case, budget: int, seed: int) -> Answer:
    points = min(budget, 10)
    program = case.program | {
        "source": str(case.source),
        "setup": None,
        "build": case.logged_build("perfloom"),
        "datasets": {"input": str(case.dataset)},
    }
    search = {"rounds": budget // points, "points": points}
    study = {"kind": "flags", "program": case.name, "baseline": BASELINE, "search": search}
    study["cpu"] = "native"
    config = {"seed": seed, "programs": {case.name: program}, "studies": {case.name: study}}
    (case.folder / "config.yaml").write_text(yaml.safe_dump(config))
    best = f"results/studies/{case.name}/best.json"
    # Two builds at a time, as the peer is given.
    perfloom = str(Path(sys.executable).with_name("perfloom"))
    command = [perfloom, best, "-c2", "--configfile", "config.yaml"]
    subprocess.run(command, cwd=case.folder, stdout=sys.stderr, check=True)
    return json.loads((case.folder / best).read_text())


def run_peer(case: Case, python: Path, script: Path, budget: int) -> Answer:
    # The peer can only compare outputs, so one that differs each run is kept from it.
    run = case.program["run"] + (" > /dev/null" if "check" in case.program else "")
    # absolute, not resolve: a virtual environment's Python is a link.
    arguments = [python.absolute(), script.absolute(), case.source, case.logged_build("OpenTuner")]
    command = [*map(str, arguments), run, "time", "--evaluations", str(budget)]
    output = case.shell(shlex.join(command)).decode()
    found = re.search(r"gain in the search ([\d.]+)", output)
    if not found:
        raise SystemExit(f"{script} did not print its result:\n{output}")
    return {"flags": case.builds("OpenTuner")[-1], "gain": float(found[1])}


def tuned(case: Case, tuner: str, tune: Callable[[], Answer]) -> Answer:
    """The comparison takes over an hour, so a tuner that has finished is not run again."""
    path = case.folder / f"{tuner}.json"
    if not path.exists():
        start = time.perf_counter()
        answer = tune()
        cost = {"minutes": (time.perf_counter() - start) / 60, "builds": len(case.builds(tuner))}
        path.write_text(json.dumps(answer | cost))
    return json.loads(path.read_text())


def measure_again(case: Case, flags: dict[str, str], passes: int) -> pd.DataFrame:
    """The log of each flag set's seconds, with a row for each pass."""
    for name, used in flags.items():
        case.shell(f"({case.program['build']}) && mv program ../{name}", CFLAGS=used)

    def seconds(name: str) -> float:
        start = time.perf_counter()
        case.shell(case.program["run"], PROGRAM=f"timeout 60 ../{name}")
        return time.perf_counter() - start

    orders = (random.sample(list(flags), len(flags)) for _ in range(passes))
    table = pd.DataFrame([{name: seconds(name) for name in order} for order in orders])
    table.to_csv(case.folder / "again.csv", index=False)
    return table.apply(np.log)


def gain(tables: list[pd.DataFrame], name: str, over: str = "baseline") -> Answer:
    """The geometric mean of the programs' median gains, with a 95% bootstrap interval."""

    def centre(*programs: np.ndarray) -> float:
        return float(np.exp(np.mean([np.median(each) for each in programs])))

    logs = [(table[over] - table[name]).to_numpy() for table in tables]
    ends = bootstrap(logs, centre, method="percentile", rng=1).confidence_interval
    return {"gain": centre(*logs), "gain_low": ends.low, "gain_high": ends.high}


def _text(answer: Answer) -> str:
    if answer.get("verdict") in ("no_gain", "unclear"):
        return "no gain"
    ends = " ({gain_low:.3f}–{gain_high:.3f})" if "gain_low" in answer else ""
    return ("{gain:.3f}" + ends).format(**answer)


def compare(case: Case, arguments: argparse.Namespace) -> pd.DataFrame:
    """Prints a row for each tuner, and returns the timings of their winners."""
    tuners = {"perfloom": partial(run_perfloom, case, arguments.budget, arguments.seed)}
    if arguments.peer:
        peer = (arguments.peer_python, arguments.peer, arguments.budget)
        tuners["OpenTuner"] = partial(run_peer, case, *peer)
    answers = {tuner: tuned(case, tuner, tune) for tuner, tune in tuners.items()}
    flags = {tuner: answer["flags"] for tuner, answer in answers.items()}
    table = measure_again(case, {"baseline": BASELINE} | flags, arguments.passes)
    for tuner, answer in answers.items():
        again = gain([table], tuner)
        low, high = (answer.get(end, answer["gain"]) for end in ("gain_low", "gain_high"))
        agrees = "yes" if again["gain_low"] <= high and low <= again["gain_high"] else "no"
        print(
            f"| {case.name} | {tuner} | {_text(answer)} | {_text(again)} | {agrees} "
            f"| {len(flags[tuner].split()) - 1} | {answer['builds']} | {answer['minutes']:.1f} |",
            flush=True,
        )
    print(f"{case.name}: {flags['perfloom']}", file=sys.stderr)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, nargs="?", help="without it, only perfloom runs")
    parser.add_argument("--peer-python", type=Path, default=Path(sys.executable))
    names = ["zlib", "bzip2", "ccrypt"]
    parser.add_argument("--programs", nargs="+", choices=names, default=names)
    parser.add_argument("--budget", type=int, default=100, help="points for each tuner")
    parser.add_argument(
        "--passes", "--pairs", type=int, default=200, help="to measure the winners again"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the results, to resume from")
    arguments = parser.parse_args()
    if arguments.budget < 1 or (arguments.budget > 10 and arguments.budget % 10):
        parser.error("--budget must be from 1 to 10, or a multiple of 10")

    print("| Program | Tuner | Reported gain | Measured again | Agree | Flags | Builds | Minutes |")
    print("|---|---|---|---|---|---|---|---|", flush=True)
    tables = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.programs:
            # The settings are in the name, so that other settings do not resume from it.
            folder = (arguments.keep or Path(scratch)).resolve() / name
            folder /= f"budget-{arguments.budget}-seed-{arguments.seed}"
            folder.mkdir(parents=True, exist_ok=True)
            tables.append(compare(prepare(name, folder), arguments))
    for tuner in ["perfloom", "OpenTuner"] if arguments.peer else ["perfloom"]:
        print(f"| Geometric mean | {tuner} | | {_text(gain(tables, tuner))} | | | | |")
    if arguments.peer:
        lead = gain(tables, "perfloom", over="OpenTuner")
        print(f"\nperfloom's winners over OpenTuner's, pass by pass: {_text(lead)}")


if __name__ == "__main__":
    main()
