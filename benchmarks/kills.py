"""Kills `perfloom run` at random moments, and checks that each run resumes and leaves nothing.

A flags study with a profile is killed again and again until it is finished, and then a new one
begins. After each kill no process may stay, and no finished run may be missing from the store.
Each stored sample must be used when the study resumes, and never be taken again. The finished
study must have its answer, and leave no temporary folder.

Each finished study is a line of RECORD, and the same command goes on from there.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from perfloom.engine.readers import Follower
from perfloom.store import usage
from perfloom.store.paths import Paths

# It notes each run as it begins and ends, so that the runs can be counted apart from the store.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#ifndef WORK
#define WORK 70
#endif
static void note(const char *what) {
    /* A training run is no sample. That of BOLT has the folder for its counts open. */
    struct stat counts;
    int trains = getenv("GCOV_PREFIX") || (!fstat(9, &counts) && S_ISDIR(counts.st_mode));
    FILE *log = fopen(getenv("KILLS_LOG"), "a");
    fprintf(log, "%s\n", trains ? "profiles" : what);
    fclose(log);
}
int main(void) {
    note("began");
    /* Like a noisy machine, or the study would take no turns. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long microseconds = WORK * (1000 + now.tv_nsec / 1000 % 100);
    while (clock() < microseconds) continue;
    puts("42");
    note("ended");
}
"""
CONFIG = """
seed: %d
programs:
  p:
    source: src
    build: echo builds >>"$KILLS_LOG"; $CC $CFLAGS main.c -o program
    run: $PROGRAM
    datasets: {a: a, b: b, c: c}
studies:
  s:
    kind: flags
    program: p
    baseline: -O2
    candidates: [-O2 -DWORK=45, -O1 -DWORK=50, -O3 -DWORK=60]
    train: [a, b]
    search: {rounds: 1, points: 3}
    finalists: 2
    reduce: false
    confirm: 8
"""
# For each phase, the most notes of it that pass before a kill. `any` goes by the clock.
PHASES = {"builds": 4, "profiles": 3, "turns": 12, "confirmation": 12, "any": 0}
KILLS_A_PHASE = 4
# Who gets the signal: the command alone, its process group as from a terminal, the process that
# does the step as from the kernel when memory runs out, or every process as in a power cut.
WAYS = [
    *(("command", name) for name in ("SIGKILL", "SIGTERM", "SIGINT")),
    *(("group", name) for name in ("SIGKILL", "SIGHUP", "SIGINT")),
    ("step", "SIGKILL"),
    ("all", "SIGKILL"),
]
# Seconds for all processes to go, and for a run that is not killed. Both allow for a busy machine.
GRACE, PATIENCE = 15, 900
# A kill may come between the end of two runs that took turns and the writing of their sample.
UNDER_WAY = 2


class Trial:
    """One study in a folder of its own, and the faults that its kills showed."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.random = folder, random.Random(seed)
        self.store, self.log = folder / "results/store", folder / "notes"
        self.faults: list[str] = []
        self.samples: dict[Path, bytes] = {}
        # Those of a step that was cut off, which a later run has yet to ask for.
        self.pending: set[str] = set()
        for name in ("src", "tmp"):
            (folder / name).mkdir()
        files = {
            "src/main.c": PROGRAM,
            "perfloom.yaml": CONFIG % seed,
            "a": "a",
            "b": "b",
            "c": "c",
        }
        for name, text in files.items():
            (folder / name).write_text(text)

    def attempt(self, wanted: Counter[str]) -> dict[str, str] | None:
        """Runs the study, and kills it in one of the wanted phases. None if it finished first."""
        self.log.write_text("")
        variables = {"KILLS_LOG": str(self.log), "TMPDIR": str(self.folder / "tmp")}
        with (self.folder / "printed").open("w") as printed:
            process = subprocess.Popen(
                [sys.executable, "-c", "from perfloom.cli import main; main()", "run", "--cores=2"],
                cwd=self.folder,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                start_new_session=True,
                # A job in the background would pass on that it ignores these.
                preexec_fn=lambda: [signal.signal(s, signal.SIG_DFL) for s in (1, 2)],
            )
        kill = None
        if phase := self._await_moment(process, wanted):
            whom, name = self.random.choice(WAYS)
            kill = {"phase": phase, "way": f"{name} to {self._kill(process, whom, name)}"}
        elif process.returncode:
            self.faults.append(f"a run failed: {(self.folder / 'printed').read_text()[-1500:]}")
        self._check_processes(process, kill)
        self._check_samples(kill)
        return kill

    def _await_moment(self, process: subprocess.Popen[bytes], wanted: Counter[str]) -> str:
        began, follower, doing = time.monotonic(), Follower(time.time()), ""
        notes_left = {p: self.random.randint(1, PHASES[p]) for p in +wanted if p != "any"}
        by_clock = wanted["any"] > 0 and self.random.random() < 0.3
        moment = began + (self.random.uniform(0, 12) if by_clock else PATIENCE)
        delay, phase = self.random.uniform(0, 0.1), "any"
        with self.log.open() as notes:
            while process.poll() is None:
                for event in follower.news(Paths(self.folder / "results"), "s"):
                    doing = event.text if event.kind == "began" else doing
                running = "turns" if "in turns" in doing else "confirmation" * ("confirm" in doing)
                for note in notes.read().split():
                    if (now := running if note == "began" else note) in notes_left:
                        notes_left[now] -= 1
                        if not notes_left[now] and time.monotonic() + delay < moment:
                            moment, phase = time.monotonic() + delay, now
                if time.monotonic() > moment:
                    if moment == began + PATIENCE:
                        self.faults.append("a run hung")
                    return phase
                time.sleep(0.01)
        return ""

    def _kill(self, process: subprocess.Popen[bytes], whom: str, name: str) -> str:
        own = self._processes()
        steps = [pid for pid, command in own.items() if command.endswith("step.py")]
        whom = "all" if whom == "step" and not steps else whom
        chosen = {"command": [process.pid], "group": [-process.pid], "step": steps, "all": [*own]}
        for pid in chosen[whom]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.Signals[name])
        return whom

    def _processes(self) -> dict[int, str]:
        """Only this study's have its log in their environment."""
        found, mark = {}, f"KILLS_LOG={self.log}\0".encode()
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (path / "environ").read_bytes():
                    words = (path / "cmdline").read_bytes().decode(errors="replace").split("\0")
                    found[int(path.name)] = " ".join(words).strip()
        return found

    def _check_processes(self, process: subprocess.Popen[bytes], kill: object) -> None:
        deadline = time.monotonic() + GRACE
        while (left := self._processes()) and time.monotonic() < deadline:
            time.sleep(0.1)
        if left:
            self.faults.append(f"processes stayed after {kill}: {[c[:200] for c in left.values()]}")
            self._kill(process, "all", "SIGKILL")
        process.wait()

    def _check_samples(self, kill: object) -> None:
        now = {path: path.read_bytes() for path in self.store.glob("samples/*/*.json")}
        if changed := [path for path, content in self.samples.items() if now.get(path) != content]:
            self.faults.append(f"{len(changed)} samples went or were taken again before {kill}")
        new, self.samples = now.keys() - self.samples.keys(), now
        stored_runs = sum(1 + (b"-turns@" in now[path]) for path in new)
        if (ran := self.log.read_text().count("ended")) > stored_runs + UNDER_WAY * bool(kill):
            self.faults.append(f"{ran} runs ended before {kill}, and {stored_runs} were stored")
        # The store lists what each step asks for. Emptied, the lists show what the next run does.
        for question in usage.questions(self.store).values():
            self.pending -= {entry.key for entry in usage.entries(self.store, question)}
            shutil.rmtree(self.store / usage.FOLDER / question, ignore_errors=True)
        decided = max((p.stat().st_mtime_ns for p in self.store.glob("decisions/*/*")), default=0)
        self.pending |= {path.stem for path in new if path.stat().st_mtime_ns > decided}

    def check_the_end(self) -> None:
        if self.pending:
            self.faults.append(f"{len(self.pending)} stored samples were never used again")
        if left := [*self.folder.glob("tmp/perfloom*"), *self.store.glob("staging/*")]:
            self.faults.append(f"temporary files stayed: {[path.name for path in left]}")
        best = self.folder / "results/studies/s/best.json"
        if not (self.folder / "results/report.html").exists():
            self.faults.append("there is no report")
        elif "-DWORK" not in (flags := json.loads(best.read_text())["flags"]):
            self.faults.append(f"the answer is one of the slow builds: {flags}")


def study(seed: int, most: int) -> dict[str, list[object]]:
    """The folder of a study that shows a fault is kept."""
    trial = Trial(Path(tempfile.mkdtemp(prefix="kills-")), seed)
    wanted, kills = Counter(dict.fromkeys(PHASES, KILLS_A_PHASE)), list[object]()
    while not trial.faults and (kill := trial.attempt(wanted if len(kills) < most else Counter())):
        wanted[kill["phase"]] -= 1
        kills.append(kill)
        print(f"study {seed}: {kill['way']}, in {kill['phase']}", file=sys.stderr, flush=True)
    if not trial.faults:
        trial.check_the_end()
    if not trial.faults:
        shutil.rmtree(trial.folder)
    faults: list[object] = [f"{trial.folder}: {fault}" for fault in trial.faults]
    return {"kills": kills, "faults": faults, "samples": [path.stem for path in trial.samples]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.record.touch()
    done = [json.loads(line) for line in arguments.record.read_text().splitlines()]
    while (left := arguments.kills - sum(len(each["kills"]) for each in done)) > 0:
        done.append(study(1000 * arguments.seed + len(done), left))
        with arguments.record.open("a") as file:
            print(json.dumps(done[-1]), file=file)
        if done[-1]["faults"]:
            break
    kills, samples, faults = (
        [one for each in done for one in each[key]] for key in ("kills", "samples", "faults")
    )
    print(f"{len(kills)} kills of {len(done)} studies with {len(samples)} samples")
    for key in ("phase", "way"):
        counts = sorted(Counter(kill[key] for kill in kills).items())
        print(f"  by {key}: " + ", ".join(f"{name} {count}" for name, count in counts))
    print("\n".join(faults) or "No sample was lost, and no process or temporary folder stayed.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
