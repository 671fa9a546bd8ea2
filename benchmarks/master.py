"""Five minutes of `perfloom tune` beside the best builds by hand, on eight Debian sources.

PEER is a script whose `ladder(source, work, build, train, choose)` returns the name and the command
of its "baseline" (gcc -O3) and of its "master". Each program has three inputs that differ in kind.
One trains and one chooses, for both. The third judges the winners, outside either tool.
"""

import argparse
import json
import os
import runpy
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.stats import bootstrap

from perfloom.builds import debian
from perfloom.system import archives

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())["programs"]
ROLES = ("train", "choose", "judge")
CPUS = ("native", "as-built")


def shell(command: str, folder: Path, **variables: str) -> bytes:
    values = os.environ | variables
    return subprocess.check_output(command, shell=True, cwd=folder, env=values)


def kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_bytes())


def prepare(case: dict[str, Any], folder: Path) -> None:
    if (folder / "judge").exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        tarball = debian.download(case["debian"], Path(scratch, "apt"))
        shutil.rmtree(folder / "source", ignore_errors=True)
        shutil.move(archives.unpack(tarball, Path(scratch, "source")), folder / "source")
    shell(f"exec >/dev/null 2>&1\n{case.get('setup', ':')}", folder / "source")
    for role in ROLES:
        command, size = case[role] if isinstance(case[role], list) else (case[role], None)
        (folder / role).write_bytes(shell(command, folder / "source")[:size])


def by_hand(case: dict[str, Any], folder: Path, peer: Path) -> dict[str, Any]:
    """The peer's builds, and the project's own."""
    shutil.rmtree(work := folder / "by-hand", ignore_errors=True)
    own = shutil.copytree(folder / "source", work / "own")
    shell(case["build"], own, CC="gcc", CFLAGS="")
    train, choose = (f"DATASET={shlex.quote(str(folder / r))}; {case['run']}" for r in ROLES[:2])
    sys.path.append(str(peer.parent))
    found = runpy.run_path(str(peer))["ladder"](
        folder / "source", work, case["build"], train, choose
    )
    return {"own": ("", str(own / "program")), **found}


def tuned(case: dict[str, Any], folder: Path, cpu: str, budget: str) -> dict[str, Any]:
    """The answer, with the wall time that it took."""
    shutil.rmtree(project := folder / cpu, ignore_errors=True)
    shutil.copytree(folder / "source", project)
    words = [str(Path(sys.executable).with_name("perfloom")), "tune", "--binary=program"]
    words += [f"--{key}={case[key]}" for key in ("build", "run")]
    words += ["--train=../train", "--dataset=../choose", f"--cpu={cpu}", f"--budget={budget}"]
    start = time.perf_counter()
    subprocess.run(words, cwd=project, stdout=sys.stderr, check=True)
    seconds = time.perf_counter() - start
    answer = json.loads((project / "results/studies/program/best.json").read_bytes())
    return {**answer, "seconds": seconds}


def judged(
    case: dict[str, Any], folder: Path, programs: dict[str, str], passes: int
) -> dict[str, Any]:
    """Each program's wall seconds in shuffled passes, and its peak memory in kilobytes."""
    seconds: dict[str, list[float]] = {name: [] for name in programs}
    memory, outputs, dice = {}, set(), np.random.default_rng(1)
    for name, program in programs.items():
        timed = f"env time -f %M -o memory {program}"
        outputs.add(shell(case["run"], folder, PROGRAM=timed, DATASET="judge"))
        memory[name] = int((folder / "memory").read_text())
    assert len(outputs) == 1, "the builds' outputs differ"
    for _ in range(passes):
        for name in dice.permutation(list(programs)):
            # The master may set variables through `env`, so all the builds start through it.
            program, start = f"env {programs[name].removeprefix('env ')}", time.perf_counter()
            shell(f"{case['run']} >/dev/null", folder, PROGRAM=program, DATASET="judge")
            seconds[name].append(time.perf_counter() - start)
    return {"seconds": seconds, "memory": memory}


def gain(*programs: np.ndarray) -> str:
    """The geometric mean of the programs' median ratios, with a 95% bootstrap interval."""

    def centre(*logs: np.ndarray) -> float:
        return float(np.exp(statistics.fmean(float(np.median(each)) for each in logs)))

    found = bootstrap(programs, centre, method="percentile", n_resamples=2000, rng=1)
    return "{:.2f} ({:.2f}–{:.2f})".format(centre(*programs), *found.confidence_interval)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--programs", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--budgets", nargs=2, default=["5m", "5m"], metavar=CPUS)
    parser.add_argument("--passes", type=int, default=40)
    given = parser.parse_args()
    pairs = {
        "Master over -O3": ("master", "baseline"),
        "native over master": ("native", "master"),
        "native over -O3": ("native", "baseline"),
        "as-built over -O3": ("as-built", "baseline"),
        "as-built over own flags": ("as-built", "own"),
    }
    logs: dict[str, list[np.ndarray]] = {column: [] for column in pairs}
    table, winners = [["Program", *pairs, "MB: own, native, as-built", "Seconds"]], []
    for name in given.programs:
        case, folder = CASES[name], given.keep.resolve() / name
        folder.mkdir(parents=True, exist_ok=True)
        prepare(case, folder)
        theirs = kept(folder / "by-hand.json", partial(by_hand, case, folder, given.peer.resolve()))
        ours = {
            cpu: kept(folder / f"{cpu}.json", partial(tuned, case, folder, cpu, budget))
            for cpu, budget in zip(CPUS, given.budgets, strict=True)
        }
        programs = {who: theirs[who][1] for who in ("own", "baseline", "master")}
        programs |= {cpu: f"{cpu}/results/studies/program/winner/program" for cpu in CPUS}
        found = kept(folder / "judged.json", partial(judged, case, folder, programs, given.passes))
        for column, (who, other) in pairs.items():
            logs[column].append(np.log(found["seconds"][other]) - np.log(found["seconds"][who]))
        memory = ", ".join(f"{found['memory'][who] / 1000:.0f}" for who in ("own", *CPUS))
        seconds = ", ".join(f"{ours[cpu]['seconds']:.0f}" for cpu in CPUS)
        table.append([name, *(gain(each[-1]) for each in logs.values()), memory, seconds])
        winners.append(f"{name}, master: {theirs['master'][0]}")
        winners += [f"{name}, {cpu}: {ours[cpu]['answer'].splitlines()[0]}" for cpu in CPUS]
    table.append(["Geometric mean", *(gain(*each) for each in logs.values()), "", ""])
    table.insert(1, ["---"] * len(table[0]))
    print("\n".join([*(f"| {' | '.join(row)} |" for row in table), "", *winners]))


if __name__ == "__main__":
    main()
