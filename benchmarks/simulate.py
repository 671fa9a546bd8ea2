"""Whole flags studies on a simulated machine with noise, drift and outliers.

Only the compiler, the runs and the store are simulated. The loop, from the first pass to the
verdict, is perfloom's own. No turns are taken, as they decide no verdict.
"""

import argparse
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from perfloom.answers import Answer
from perfloom.config.model import Plan
from perfloom.engine.preflight import checked_config
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Sample, Subject
from perfloom.records import Build, Input
from perfloom.study.bench import Bench, Prepared
from perfloom.study.loop import Study
from perfloom.study.rows import Proposal

CANDIDATES = 30
# The machine is this much slower with every run: about 40% over a short study.
DRIFT = 0.001
OUTLIERS = 0.05
SECONDS = 0.2
# A neighbour on the same core slows a run by this factor.
NEIGHBOUR = 1.5


@dataclass(frozen=True)
class Machine:
    noise: float = 0.03
    # The chance, with each run, that a neighbour comes or goes.
    bursts: float = 0


QUIET, SHARED = Machine(), Machine(bursts=0.1)


class SimulatedSampler(Sampler):
    def __init__(self, plan: Plan, gains: Mapping[str, float], seed: int, machine: Machine) -> None:
        nothing: Any = None
        super().__init__(plan, nothing)
        board: Any = SimpleNamespace(plan=plan, facts={"name": ""})
        self.boards = [board]
        self.gains, self.machine, self.crowded = gains, machine, False
        self.random = random.Random(seed)
        self.samples: dict[tuple[str, str], Sample] = {}

    def stored(self, subject: Subject, slot: str) -> Sample | None:
        return self.samples.get((subject.key, slot))

    def take(self, subject: Subject, slot: str, board: int, block: str, repeats: int) -> Sample:
        self.crowded ^= self.random.random() < self.machine.bursts
        time = SECONDS / self.gains.get(subject.build.binary, 1)
        time *= math.exp(self.random.gauss(0, self.machine.noise))
        time *= (1 + DRIFT * len(self.samples)) * (NEIGHBOUR if self.crowded else 1)
        if self.random.random() < OUTLIERS:
            time *= self.random.uniform(1.2, 3)
        sample = Sample(block=f"{block}@0", metrics={"time": time})
        return self.samples.setdefault((subject.key, slot), sample)


class SimulatedBench(Bench):
    def __init__(self, sampler: Sampler) -> None:
        self.plan, self.prepared, self.sampler = sampler.plan, Prepared(), sampler
        forgetful: Any = SimpleNamespace(get=lambda *_: None, put=lambda *_: None)
        builder: Any = SimpleNamespace(key=str, used=set())
        self.store, self.builder, self.datasets = forgetful, builder, [Input()]

    def connect(self) -> Sampler:
        return self.sampler

    def build(self, proposals: Sequence[Proposal]) -> list[Build]:
        return [Build(binary=str(each.parameters["flags"])) for each in proposals]


def simulate(
    gains: Mapping[str, float], seed: int, machine: Machine = QUIET, **keys: object
) -> Answer:
    candidates = [f"-f{index}" for index in range(CANDIDATES)]
    keys |= {"kind": "flags", "program": "cipher", "candidates": candidates}
    plan = checked_config({"seed": seed, "studies": {"s": keys | {"search": {"rounds": 0}}}}).plan(
        "s"
    )
    study = Study(SimulatedBench(SimulatedSampler(plan, gains, seed, machine)))
    return study.answer(study.all_rounds())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    count = parser.parse_args().studies
    small = {f"-f{index}": 1.03 for index in range(CANDIDATES)}
    cases: list[tuple[str, dict[str, float], Machine, int | None]] = [
        ("no real gain", {}, QUIET, None),
        ("one gain of 10%", {"-f0": 1.1}, QUIET, None),
        ("bursts, no real gain", {}, SHARED, None),
        ("bursts, all gain 3%", small, SHARED, None),
        ("bursts, all gain 3%, confirm: 30", small, SHARED, 30),
    ]
    for label, gains, machine, confirm in cases:
        better = found = covered = passes = 0
        for seed in range(count):
            best = simulate(gains, seed, machine, confirm=confirm)
            leader = best.finalists[0]
            better += best.verdict == "better"
            passes += leader.samples
            found += best.flags in gains
            low, high = leader.gain_low or 0, leader.gain_high or 0
            covered += low <= gains.get(str(leader.flags), 1) <= high
        print(
            f"{label}: `better` in {better / count:.1%}, the true winner in {found / count:.1%}, "
            f"the leader's interval holds its true gain in {covered / count:.1%}, "
            f"{passes / count:.0f} confirming passes"
        )


if __name__ == "__main__":
    main()
