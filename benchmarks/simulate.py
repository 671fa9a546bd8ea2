"""Whole flags studies on a simulated machine with noise, drift and outliers.

Only the compiler, the runs and the store are simulated. The loop, from the first pass to the
verdict, is perfloom's own, with its races and turns.
"""

import argparse
import math
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from perfloom.builds.testing import Tested
from perfloom.config.model import Plan
from perfloom.core.answers import Answer
from perfloom.core.records import TURN_RATIO, Build, Input, Point
from perfloom.engine.preflight import checked_config
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Sample, Subject
from perfloom.study.loop import Study
from perfloom.study.rows import Proposal, Row
from perfloom.study.workspace import Prepared, Workspace
from perfloom.tune.tuner import Flags

CANDIDATES = 30
FLAGS = [f"-f{index}" for index in range(CANDIDATES)]
# The machine is this much slower with every run: about 40% over a short study.
DRIFT = 0.001
OUTLIERS = 0.05
SECONDS = 0.2
# A neighbour on the same core slows a run by this factor.
NEIGHBOUR = 1.5
# In turns: the noise of a pair, and how far sharing a core misjudges each build for good.
TURN_NOISE, TURN_BIAS = 0.008, 0.005


@dataclass(frozen=True)
class Weather:
    noise: float = 0.03
    # The chance, with each run, that a neighbour comes or goes.
    bursts: float = 0
    # Whether the candidates come in the rounds of a search, which takes turns.
    turns: bool = False


QUIET, SHARED, IN_TURNS = Weather(), Weather(bursts=0.1), Weather(bursts=0.1, turns=True)


class SimulatedSampler(Sampler):
    def __init__(self, plan: Plan, gains: Mapping[str, float], seed: int, weather: Weather) -> None:
        nothing: Any = None
        super().__init__(plan, nothing)
        board: Any = SimpleNamespace(
            plan=plan, facts={"name": ""}, retrying=lambda _: f"memory {2**24}"
        )
        self.machines = [board]
        self.gains, self.weather, self.crowded = gains, weather, False
        self.random = random.Random(seed)
        self.samples: dict[tuple[str, str], Sample] = {}

    def stored(self, subject: Subject, slot: str) -> Sample | None:
        return self.samples.get((subject.key, slot))

    def take(self, subject: Subject, slot: str, board: int, block: str, repeats: int) -> Sample:
        self.crowded ^= self.random.random() < self.weather.bursts
        time = SECONDS / self.gains.get(subject.build.binary, 1)
        time *= math.exp(self.random.gauss(0, self.weather.noise))
        time *= (1 + DRIFT * len(self.samples)) * (NEIGHBOUR if self.crowded else 1)
        if self.random.random() < OUTLIERS:
            time *= self.random.uniform(1.2, 3)
        sample = Sample(
            block=f"{block}@0", metrics={"time": time, "cpu_time": time, "max_rss": 1}, seconds=time
        )
        return self.samples.setdefault((subject.key, slot), sample)

    def take_turns(
        self, subject: Subject, partner: Subject, slot: str, board: int, goes_first: bool
    ) -> Sample:
        own, other = (
            random.Random(f"{self.plan.seed} {each.build.binary}").gauss(0, TURN_BIAS)
            - math.log(self.gains.get(each.build.binary, 1))
            for each in (subject, partner)
        )
        ratio = math.exp(own - other + self.random.gauss(0, TURN_NOISE))
        sample = Sample(block=f"{subject.key} {slot}", metrics={TURN_RATIO: ratio})
        return self.samples.setdefault((subject.key, slot), sample)


class ListedSearch(Flags):
    def propose(self, workspace: Workspace, history: list[Row], count: int) -> list[Point]:
        tried = {row.parameters["flags"] for row in history}
        return [{"flags": flags} for flags in [each for each in FLAGS if each not in tried][:count]]


class SimulatedWorkspace(Workspace):
    def __init__(self, sampler: Sampler) -> None:
        self.plan, self.prepared, self.sampler = sampler.plan, Prepared(), sampler
        forgetful: Any = SimpleNamespace(get=lambda *_: None, put=lambda *_: None)
        self.store, self.datasets, self.asked, self.jobs = forgetful, [Input()], set(), 1

    def connect(self) -> Sampler:
        return self.sampler

    def test(self, proposal: Proposal) -> Tested:
        return Tested()

    def build(self, proposals: Sequence[Proposal]) -> list[Build]:
        return [Build(binary=str(each.parameters["flags"])) for each in proposals]


def simulate(
    gains: Mapping[str, float], seed: int, weather: Weather = QUIET, **keys: object
) -> Answer:
    rounds = {"search": {"rounds": 3, "points": CANDIDATES // 3}, "reduce": False}
    keys |= rounds if weather.turns else {"search": {"rounds": 0}, "candidates": FLAGS}
    config = {"seed": seed, "studies": {"s": {"kind": "flags", "program": "cipher", **keys}}}
    plan = checked_config(config).plan("s")
    study = Study(SimulatedWorkspace(SimulatedSampler(plan, gains, seed, weather)))
    study.kind = ListedSearch(plan)
    return study.answer(study.confirm())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    count = parser.parse_args().studies
    small = dict.fromkeys(FLAGS, 1.03)
    cases: list[tuple[str, dict[str, float], Weather, int | None]] = [
        ("no real gain", {}, QUIET, None),
        ("one gain of 10%", {"-f0": 1.1}, QUIET, None),
        ("bursts, no real gain", {}, SHARED, None),
        ("bursts, all gain 3%", small, SHARED, None),
        ("bursts, all gain 3%, confirm: 30", small, SHARED, 30),
        ("bursts and turns, no real gain", {}, IN_TURNS, None),
        ("bursts and turns, one gain of 3%", {"-f17": 1.03}, IN_TURNS, None),
    ]
    for label, gains, weather, confirm in cases:
        better = found = covered = passes = 0
        with ProcessPoolExecutor() as pool:
            one = partial(simulate, gains, weather=weather, confirm=confirm)
            studies = list(pool.map(one, range(count)))
        for best in studies:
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
