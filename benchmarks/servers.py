"""`perfloom tune --serve` beside a PGO build by hand, on servers from Debian's sources.

By hand: GCC with the project's own flags, -fprofile-generate, the training load, and -fprofile-use.
The three builds then meet a load that neither has seen, outside perfloom, in shuffled passes. The
server has the last core and its client the first, and the server's CPU time is read from /proc.
It needs libevent-dev, libpcre2-dev, zlib1g-dev, libmemcached-tools, apache2-utils and redis-tools.
"""

import argparse
import json
import os
import re
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import yaml
from master import gain, kept, shell

from perfloom.builds import debian
from perfloom.system import archives

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
CORES = sorted(os.sched_getaffinity(0))


def prepare(case: dict[str, Any], folder: Path) -> None:
    if not (folder / "source/choose").exists():
        with tempfile.TemporaryDirectory() as scratch:
            tarball = debian.download(case["debian"], Path(scratch, "apt"))
            shutil.rmtree(folder / "source", ignore_errors=True)
            shutil.move(archives.unpack(tarball, Path(scratch, "source")), folder / "source")
        for name, text in (
            case.get("files", {}) | {n: case[n] for n in ("train", "choose")}
        ).items():
            (folder / "source" / name).write_text(text)


def served(
    serve: str, load: str, program: Path, folder: Path, ending: int = signal.SIGKILL
) -> tuple[float, str]:
    """The server's CPU seconds during the load, and what the load printed."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    values = os.environ | {"PORT": str(port), "PROGRAM": str(program), "DATASET": "train"}
    start = partial(subprocess.Popen, cwd=folder, env=values, stdout=subprocess.PIPE, text=True)
    with start(
        ["taskset", "-c", str(CORES[-1]), "sh", "-c", serve],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ):
        try:
            while not any(
                e.laddr.port == port and e.status == "LISTEN" for e in psutil.net_connections()
            ):
                time.sleep(0.01)
            time.sleep(0.05)
            before = cpu_seconds(program)
            printed = start(["taskset", "-c", str(CORES[0]), "sh", "-ec", load]).communicate()[0]
            return cpu_seconds(program) - before, printed
        finally:
            for each in processes(program):
                with suppress(psutil.NoSuchProcess):
                    each.send_signal(ending)
            while processes(program):
                time.sleep(0.01)


def processes(program: Path) -> list[psutil.Process]:
    return [each for each in psutil.process_iter(["exe"]) if each.info["exe"] == str(program)]


def cpu_seconds(program: Path) -> float:
    paths = (p for e in processes(program) for p in Path(f"/proc/{e.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9


def by_hand(case: dict[str, Any], folder: Path) -> dict[str, str]:
    def built(name: str, flags: str) -> Path:
        shutil.rmtree(work := folder / "work", ignore_errors=True)
        shutil.copytree(folder / "source", work)
        (compiler := folder / "cc").write_text(f'#!/bin/sh\nexec gcc "$@" {flags}\n')
        compiler.chmod(0o755)
        build = f"{case['build']} -j{len(CORES)} CC={compiler}"
        shell(f"exec >log 2>&1; {case.get('setup', ':')}; {build}", work)
        return Path(shutil.copy(work / case["binary"], folder / name))

    shutil.rmtree(counts := folder / "counts", ignore_errors=True)
    counts.mkdir()
    counts.chmod(0o777)
    counting = built("counting", f"-fprofile-generate={counts} -fprofile-update=atomic")
    served(
        f"{case['serve']} {case.get('by_hand', '')}",
        case["run"],
        counting,
        folder / "source",
        signal.SIGTERM,
    )
    assert any(counts.rglob("*.gcda"))
    using = f"-fprofile-use={counts} -fprofile-correction -Wno-missing-profile -Wno-error"
    return {"own": str(built("own", "")), "by hand": str(built("by-hand", using))}


def tuned(case: dict[str, Any], folder: Path) -> dict[str, Any]:
    shutil.rmtree(project := folder / "tuned", ignore_errors=True)
    shutil.copytree(folder / "source", project)
    words = [str(Path(sys.executable).with_name("perfloom")), "tune"]
    keys = ("setup", "build", "binary", "serve", "run", "budget")
    words += [f"--{key}={case[key]}" for key in keys if key in case]
    start = time.perf_counter()
    subprocess.run(
        [*words, "--train=train", "--dataset=choose"], cwd=project, stdout=sys.stderr, check=True
    )
    seconds, (study,) = time.perf_counter() - start, project.glob("results/studies/*")
    answer = json.loads((study / "best.json").read_bytes())
    return answer | {"seconds": seconds, "program": str(study / "winner" / case["binary"])}


def judged(case: dict[str, Any], folder: Path, programs: dict[str, str], passes: int) -> Any:
    found: dict[str, dict[str, list[float]]] = {name: {"cpu": [], "p99": []} for name in programs}
    dice = np.random.default_rng(1)
    for name in (name for _ in range(passes) for name in dice.permutation([*programs])):
        cpu, printed = served(
            case["serve"], case["judging"], Path(programs[name]), folder / "source"
        )
        found[name]["cpu"].append(cpu)
        found[name]["p99"].append(float(re.findall(case["p99"], printed, re.M)[-1]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--servers", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--passes", type=int, default=40)
    given = parser.parse_args()
    print("| Server | Seconds | tune ÷ own | Hand ÷ own | tune ÷ hand | p99: own, hand, tune |")
    for name in given.servers:
        case, folder = CASES[name], given.keep.resolve() / name
        folder.mkdir(parents=True, exist_ok=True)
        prepare(case, folder)
        programs = kept(folder / "by-hand.json", partial(by_hand, case, folder))
        ours = kept(folder / "tuned.json", partial(tuned, case, folder))
        programs["tune"] = ours["program"]
        found = kept(folder / "judged.json", partial(judged, case, folder, programs, given.passes))
        own, hand, tune = (np.log(found[each]["cpu"]) for each in programs)
        latencies = ", ".join(f"{statistics.median(found[each]['p99']):.2f}" for each in programs)
        cells = [f"{ours['seconds']:.0f}", gain(own - tune), gain(own - hand), gain(hand - tune)]
        print(f"| {' | '.join([name, *cells, latencies])} |\n{ours['answer']}", flush=True)


if __name__ == "__main__":
    main()
