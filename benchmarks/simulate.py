"""Whole flags studies on a simulated machine with noise, drift and outliers.

Only the compiler and the runs are simulated. Passes, early stopping, the run-off, the choice of
finalists and the verdict are perfloom's own. No turns are taken, as they decide no verdict.
"""

import argparse
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from perfloom.analysis.summary import summarise
from perfloom.builds.recipes import Recipe
from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy
from perfloom.measure.samples import METHOD, Input, Instrument, Sample, Subject
from perfloom.records import Build
from perfloom.stages.bench import Bench, Prepared
from perfloom.stages.confirm import confirm_finalists
from perfloom.stages.preflight import checked_config
from perfloom.stages.rows import Round, flag_set
from perfloom.stages.study_data import study_data
from perfloom.stages.trials import Trials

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


class SimulatedBench:
    boards, datasets, store = [None], [Input()], None
    subject = Bench.subject

    def __init__(self, plan: Plan, gains: Mapping[str, float], seed: int, machine: Machine) -> None:
        self.plan, self.gains, self.builder = plan, gains, self
        self.machine, self.crowded = machine, False
        self.baselines: set[Subject] = set()
        self.random = random.Random(seed)
        self.samples: dict[tuple[str, str], Sample] = {}

    def build_all(self, points: Sequence[Recipe]) -> list[Build]:
        return [Build(binary=point.flags) for point in points]

    def stored(self, subject: Subject, slot: str) -> Sample | None:
        return self.samples.get((subject.key, slot))

    def take(self, subject: Subject, slot: str, board: int, block: str, repeats: int) -> Sample:
        self.crowded ^= self.random.random() < self.machine.bursts
        time = SECONDS / self.gains.get(subject.build.binary, 1)
        time *= math.exp(self.random.gauss(0, self.machine.noise))
        time *= (1 + DRIFT * len(self.samples)) * (NEIGHBOUR if self.crowded else 1)
        if self.random.random() < OUTLIERS:
            time *= self.random.uniform(1.2, 3)
        sample = Sample(block=f"{block}@0", metrics={"time": time}, method=METHOD)
        return self.samples.setdefault((subject.key, slot), sample)


def simulate(
    gains: Mapping[str, float], seed: int, machine: Machine = QUIET, **keys: object
) -> dict[str, Any]:
    """The best.json of one study."""
    config = {"seed": seed, "studies": {"s": {"kind": "flags", "program": "cipher", **keys}}}
    plan = checked_config(config).plan("s")
    assert isinstance(plan.study, FlagsStudy)
    bench = SimulatedBench(plan, gains, seed, machine)
    trials = Trials(cast(Bench, bench), lambda point: [Instrument()])
    baseline = flag_set(plan.study.baseline, "baseline")
    candidates = [flag_set(f"-f{index}", "listed") for index in range(CANDIDATES)]
    schedule = replace(trials.schedule("search", 3), objectives=plan.objectives)
    rows = trials.run([baseline, *candidates], schedule, trials.establish(baseline))
    rows += confirm_finalists(trials, plan.study, rows, reducing=False)
    return summarise(study_data(plan, Prepared(), [Round(rows=rows, machines=[{"name": ""}])])).best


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
            leader = max(best["finalists"], key=lambda finalist: finalist["gain"])
            better += best["verdict"] == "better"
            passes += leader["samples"]
            found += best["flags"] in gains
            covered += leader["gain_low"] <= gains.get(leader["flags"], 1) <= leader["gain_high"]
        print(
            f"{label}: `better` in {better / count:.1%}, the true winner in {found / count:.1%}, "
            f"the leader's interval holds its true gain in {covered / count:.1%}, "
            f"{passes / count:.0f} confirming passes"
        )


if __name__ == "__main__":
    main()
