"""Five minutes of perfloom beside an expert's hand recipes, on five Debian sources.

PEER is a script that takes SOURCE BUILD TRAIN JUDGE, prints its best recipe last as JSON, and has
`RECIPES` and `build` to make it again. Each program has three inputs that differ in kind. One
trains and one chooses, for both. The third judges both winners, outside either tool.
"""

import argparse
import json
import os
import random
import runpy
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from overhead import covered, logged
from scipy.stats import bootstrap

from perfloom.builds import debian
from perfloom.system import archives

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())["programs"]
ROLES = ("train", "choose", "judge")


def shell(command: str, folder: Path, **variables: str) -> bytes:
    values = os.environ | variables
    return subprocess.check_output(command, shell=True, cwd=folder, env=values)


def prepare(case: dict[str, Any], folder: Path) -> None:
    if (folder / "judge").exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        tarball = debian.download(case["debian"], Path(scratch, "apt"))
        shutil.rmtree(folder / "source", ignore_errors=True)
        shutil.move(archives.unpack(tarball, Path(scratch, "source")), folder / "source")
    shell(f"({case.get('setup', ':')}) >/dev/null 2>&1", folder / "source")
    for role in ROLES:
        command, size = case[role] if isinstance(case[role], list) else (case[role], None)
        (folder / role).write_bytes(shell(command, folder / "source")[:size])


def run_perfloom(case: dict[str, Any], folder: Path, budget: str) -> dict[str, Any]:
    """Its answer, with the wall time and the share of that in a compiler or the program."""
    if not (folder / "perfloom.json").exists():
        shutil.rmtree(folder / "results", ignore_errors=True)
        (log := folder / "commands.log").unlink(missing_ok=True)
        program: dict[str, object] = {key: logged(case[key], log) for key in ("build", "run")}
        program |= {"source": "source", "datasets": {role: role for role in ROLES[:2]}}
        study = {"kind": "flags", "program": "p", "toolchain": ["gcc", "clang"]}
        study |= {"train": "train", "budget": budget}
        config = {"programs": {"p": program}, "studies": {"s": study}}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        command = [
            str(Path(sys.executable).with_name("perfloom")),
            "-call",
            "--configfile=config.yaml",
        ]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
        seconds = time.perf_counter() - start
        answer = json.loads((folder / "results/studies/s/best.json").read_bytes())
        cost = {"seconds": seconds, "busy": covered(log) / seconds}
        (folder / "perfloom.json").write_text(json.dumps(answer | cost))
    return dict(json.loads((folder / "perfloom.json").read_bytes()))


def run_expert(case: dict[str, Any], folder: Path, peer: Path) -> str:
    """Leaves its winner and the baseline in the folder, and returns the winner's name."""
    if not (folder / "expert.txt").exists():
        train, choose = (
            f"DATASET={shlex.quote(str(folder / r))}; {case['run']}" for r in ROLES[:2]
        )
        command = [sys.executable, str(peer), str(folder / "source"), case["build"], train, choose]
        printed = subprocess.check_output(command, text=True)
        print(printed, file=sys.stderr)
        best, script = json.loads(printed.splitlines()[-1])["recipe"], runpy.run_path(str(peer))
        for name, recipe in (("expert", best), ("baseline", "gcc -O3")):
            shutil.copytree(folder / "source", folder / name, dirs_exist_ok=True)
            script["build"](folder / name, case["build"], train, *script["RECIPES"][recipe])
        (folder / "expert.txt").write_text(best)
    return (folder / "expert.txt").read_text()


def measure(
    case: dict[str, Any], folder: Path, role: str, passes: int, **programs: str
) -> dict[str, np.ndarray]:
    """The log of each program's seconds, pass by pass."""
    if not (path := folder / f"{role}-{passes}.json").exists():
        times: dict[str, list[float]] = {name: [] for name in programs}
        outputs = set()
        for _ in range(passes):
            for name in random.sample(list(programs), len(programs)):
                start = time.perf_counter()
                shell(f"{case['run']} >output", folder, PROGRAM=programs[name], DATASET=role)
                times[name].append(time.perf_counter() - start)
                outputs.add(hash((folder / "output").read_bytes()))
        assert len(outputs) == 1, "the builds' outputs differ"
        path.write_text(json.dumps(times))
    return {name: np.log(each) for name, each in json.loads(path.read_bytes()).items()}


def in_turns(case: dict[str, Any], folder: Path, pairs: int, *programs: str) -> np.ndarray:
    """The log of the first's CPU time over the second's, with both on one core at once.

    Where whole runs are too noisy to tell the two apart, this still can.
    """
    core, logs = max(os.sched_getaffinity(0)), []
    for number in range(pairs):
        started = {
            program: subprocess.Popen(
                ["taskset", "-c", str(core), "sh", "-c", f"{case['run']} >/dev/null"],
                cwd=folder,
                env=os.environ | {"PROGRAM": program, "DATASET": "judge"},
            )
            for program in programs[:: 1 if number % 2 else -1]
        }
        first, second = (sum(os.wait4(started[each].pid, 0)[2][:2]) for each in programs)
        logs.append(np.log(first / second))
    return np.array(logs)


def gain(*programs: np.ndarray) -> tuple[float, float, float]:
    """The geometric mean of the programs' median ratios, with a 95% bootstrap interval."""

    def centre(*logs: np.ndarray) -> float:
        return float(np.exp(statistics.fmean(float(np.median(each)) for each in logs)))

    ends = bootstrap(
        programs, centre, method="percentile", n_resamples=2000, rng=1
    ).confidence_interval
    return centre(*programs), ends.low, ends.high


def shown(*figures: float) -> str:
    return "{:.3f} ({:.3f}–{:.3f})".format(*figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument(
        "--keep", type=Path, required=True, help="a folder to work in and resume from"
    )
    parser.add_argument("--programs", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--budget", default="5m")
    parser.add_argument("--passes", type=int, default=100)
    given = parser.parse_args()
    print("| Program | Expert | perfloom | Ratio | In turns | Reported | Again | s | Busy | Won |")
    leads, turns = [], []
    for name in given.programs:
        case, folder = CASES[name], given.keep.resolve() / name
        folder.mkdir(parents=True, exist_ok=True)
        prepare(case, folder)
        recipe, ours = (
            run_expert(case, folder, given.peer.resolve()),
            run_perfloom(case, folder, given.budget),
        )
        pair = {"baseline": "baseline/program", "ours": "results/studies/s/winner/program"}
        judged = measure(case, folder, "judge", given.passes, expert="expert/program", **pair)
        again = measure(case, folder, "choose", given.passes // 2, **pair)
        leads.append(judged["expert"] - judged["ours"])
        turns.append(in_turns(case, folder, 30, "expert/program", pair["ours"]))
        cells = [shown(*gain(judged["baseline"] - judged[who])) for who in ("expert", "ours")]
        cells += [
            shown(*gain(leads[-1])),
            shown(*gain(turns[-1])),
            shown(ours["gain"], ours["gain_low"], ours["gain_high"]),
        ]
        cells += [shown(*gain(again["baseline"] - again["ours"])), f"{ours['seconds']:.0f}"]
        cells += [f"{ours['busy']:.1%}", f"{recipe}; {ours['verdict']}: {ours['recipe']}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"perfloom over the expert, geometric mean: {shown(*gain(*leads))}")
    print(f"The same in turns: {shown(*gain(*turns))}")


if __name__ == "__main__":
    main()
