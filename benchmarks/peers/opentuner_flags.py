#!/usr/bin/env python
"""Tune GCC's on/off optimiser flags with OpenTuner (pip install opentuner), as a baseline.

BUILD and RUN are shell commands as in a perfloom config: BUILD uses $CC and $CFLAGS and writes
`program`; RUN uses $PROGRAM. A candidate whose output differs from the baseline's is rejected.
Prints the gain seen during the search, and the winner's gain when measured again.
"""

import argparse
import hashlib
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import opentuner

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source")
parser.add_argument("build")
parser.add_argument("run")
parser.add_argument("objective", choices=["time", "code_size"])
parser.add_argument("--evaluations", default="100")
args = parser.parse_args()

BASELINE = "-O3" if args.objective == "time" else "-Os"
CHANGES_ABI = {"pack-struct", "section-anchors", "short-enums", "short-wchar"}
scratch = tempfile.TemporaryDirectory()
os.chdir(shutil.copytree(args.source, f"{scratch.name}/source"))


def shell(command, **variables):
    environment = os.environ | variables
    return subprocess.run(command, shell=True, env=environment, capture_output=True, timeout=300)


def accepted(flag):
    return (
        shell(f"echo 'int main(){{}}' | gcc -Werror {BASELINE} {flag} -xc - -o probe").returncode
        == 0
    )


def build(flags, name):
    built = shell(args.build, CC="gcc", CFLAGS=" ".join([BASELINE, *flags])).returncode == 0
    if built:
        Path("program").replace(name)
    return built


def measure(name):
    """The objective's value and a digest of the output."""
    start = time.perf_counter()
    output = shell(args.run, PROGRAM=f"timeout 60 ./{name}").stdout
    value = time.perf_counter() - start
    if args.objective == "code_size":
        value = sum(map(int, shell(f"size {name}").stdout.splitlines()[1].split()[:2]))
    return value, hashlib.sha256(output).digest()


listed = re.findall(
    r"^\s+-f([a-z0-9-]+)\s+\[(?:en|dis)abled\]",
    subprocess.getoutput("gcc -Q --help=optimizers"),
    re.M,
)
names = [
    n
    for n in [*listed, "lto"]
    if n not in CHANGES_ABI and accepted(f"-f{n}") and accepted(f"-fno-{n}")
]
assert build([], "baseline"), "the baseline does not build"
baseline_value, expected = measure("baseline")
trials = []


class Tuner(opentuner.MeasurementInterface):
    def manipulator(self):
        return opentuner.ConfigurationManipulator(
            [opentuner.EnumParameter(n, ["-f", "-fno-", ""]) for n in names]
        )

    def seed_configurations(self):
        return [dict.fromkeys(names, "")]

    def run(self, desired, input, limit):
        flags = [prefix + name for name, prefix in desired.configuration.data.items() if prefix]
        value, output = measure("candidate") if build(flags, "candidate") else (None, None)
        if output != expected:
            return opentuner.Result(state="ERROR", time=float("inf"))
        trials.append((value, flags))
        return opentuner.Result(time=value)


options = ["--test-limit", args.evaluations, "--no-dups", "--quiet", "--parallelism", "2"]
Tuner.main(argparse.ArgumentParser(parents=opentuner.argparsers()).parse_args(options))

best_value, best_flags = min(trials)
build(best_flags, "winner")
pairs = [
    {name: measure(name)[0] for name in random.sample(["baseline", "winner"], 2)} for _ in range(30)
]
again = statistics.median(pair["baseline"] / pair["winner"] for pair in pairs)
print(
    f"{len(best_flags)} flags, gain in the search {baseline_value / best_value:.3f}, "
    f"measured again {again:.3f}"
)
