"""Whole flags studies on a simulated machine with noise, drift and outliers.

Only the clock, the compilers, the runs and the store are simulated. The loop and the tuner, from
the first pass to the verdict, are perfloom's own. A five-minute study takes about a second.
"""

import argparse
import math
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from perfloom.builds.testing import Tested
from perfloom.config.model import Plan
from perfloom.core.answers import Answer
from perfloom.core.records import TURN_RATIO, Build, Input, Point, setting
from perfloom.engine.preflight import checked_config
from perfloom.measure.collectors.setups import Instruments
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Instrument, Sample, Subject
from perfloom.study.loop import Study
from perfloom.study.rows import Proposal, Row
from perfloom.study.signs import Signs
from perfloom.study.workspace import Prepared, Workspace
from perfloom.tune.mixes import Mixes
from perfloom.tune.prices import AROUND_A_RUN
from perfloom.tune.tuner import Tuner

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


class Killed(Exception):
    pass


@dataclass
class World:
    """What outlasts a study's process: the machine, its clock and its store."""

    # The gain of each flag, lever or toolchain, which multiply. A build with a gain of 0 fails.
    gains: Mapping[str, float]
    seed: int
    weather: Weather = QUIET
    build_seconds: float = 5
    # The builds that fit side by side.
    jobs: int = 2
    # Those whose builds fail the project's tests.
    faulty: Sequence[str] = ()
    signs: Signs = field(default_factory=lambda: Signs(code_size=1e6))
    # The study is killed when it has stored so many things.
    lives_for: float = math.inf
    now: float = 0
    trained: list[Point] = field(default_factory=list)
    is_crowded: bool = False
    stored: dict[tuple[str, str], Any] = field(default_factory=dict)
    root = Path("simulated")

    def get(self, shelf: str, key: str, kind: object = None) -> Any:
        found = self.stored.get((shelf, key))
        return found.model_copy(deep=shelf == "decisions") if found else None

    def put(self, shelf: str, key: str, record: BaseModel) -> None:
        if len(self.stored) >= self.lives_for:
            raise Killed
        self.stored[shelf, key] = record

    def path(self, tree: str) -> Path:
        return self.root / tree

    def gain(self, build: Build) -> float:
        return math.prod(self.gains.get(word, 1) for word in build.binary.split())


class SimulatedSampler(Sampler):
    def __init__(self, plan: Plan, world: Any) -> None:
        super().__init__(plan, world)
        machine: Any = SimpleNamespace(
            plan=plan, key="", facts={"name": ""}, retrying=lambda _: f"memory {2**24}"
        )
        self.machines, self.world = [machine], world

    def stored(self, subject: Subject, slot: str) -> Sample | None:
        return self.world.get(subject.key, slot)

    def take(self, subject: Subject, slot: str, number: int, block: str, repeats: int) -> Sample:
        world, dice = self.world, self._dice()
        world.is_crowded ^= dice.random() < world.weather.bursts
        time = SECONDS / world.gain(subject.build) * math.exp(dice.gauss(0, world.weather.noise))
        time *= (1 + DRIFT * len(world.stored)) * (NEIGHBOUR if world.is_crowded else 1)
        if dice.random() < OUTLIERS:
            time *= dice.uniform(1.2, 3)
        world.now += time + AROUND_A_RUN
        metrics = {"time": time, "cpu_time": time, "max_rss": 1}
        world.put(subject.key, slot, Sample(block=f"{block}@0", metrics=metrics, seconds=time))
        return world.get(subject.key, slot)

    def take_turns(
        self, subject: Subject, partner: Subject, slot: str, number: int, goes_first: bool
    ) -> Sample:
        world = self.world
        own, other = (
            math.exp(random.Random(f"{world.seed} {each.build.binary}").gauss(0, TURN_BIAS))
            / world.gain(each.build)
            for each in (subject, partner)
        )
        world.now += (own + other) * SECONDS + AROUND_A_RUN
        metrics = {TURN_RATIO: own / other * math.exp(self._dice().gauss(0, TURN_NOISE))}
        world.put(subject.key, slot, Sample(block=f"{subject.key} {slot}", metrics=metrics))
        return world.get(subject.key, slot)

    def _dice(self) -> random.Random:
        return random.Random(f"{self.world.seed} {len(self.world.stored)}")


class SimulatedWorkspace(Workspace):
    def __init__(self, plan: Plan, world: Any) -> None:
        toolchains, trains = [*plan.toolchains], plan.training is not None
        levers = {each.name: toolchains * (trains or not each.trains) for each in Tuner.levers}
        self.plan, self.prepared = plan, Prepared(toolchains=toolchains, levers=levers)
        self.world, self.store, self.clock = world, world, lambda: world.now
        self.signs = world.signs
        self.levers, self.datasets, self.asked = Tuner.levers, [Input()], set()
        self.jobs = world.jobs

    def connect(self) -> Sampler:
        return SimulatedSampler(self.plan, self.world)

    def tools(self, name: object = None) -> Any:
        family, _, number = str(name).partition("-")
        return _family(family)(
            config=self.plan.toolchain,
            release=(int(number or 0),),
            accepts=lambda flags: True,
            lto=lambda: "-flto",
            partial_training=lambda: "",
            for_cpu=lambda cpu: f"-march={cpu}",
        )

    def take_signs(self, sampler: Sampler) -> None:
        pass

    def installed_for(self, proposal: Proposal) -> list[str]:
        return []

    def test(self, proposal: Proposal) -> Tested:
        is_faulty = {*self.world.faulty} & {*_words(proposal)}
        return Tested(error="a test failed" if is_faulty else "")

    def build(self, proposals: Sequence[Proposal]) -> list[Build]:
        world = self.world
        new = {each.point: each for each in proposals if not world.get("builds", each.point)}
        stages = 2 if any(self._trains(each) for each in new.values()) else 1
        world.now += math.ceil(len(new) / self.jobs) * stages * world.build_seconds
        for point, proposal in new.items():
            seconds = {"compile_time": world.build_seconds}
            build = Build(binary=" ".join(_words(proposal)), metrics=seconds)
            world.put("builds", point, build if world.gain(build) else Build(error="it failed"))
        return [world.get("builds", each.point) for each in proposals]

    def _trains(self, point: Proposal) -> bool:
        """A recipe that differs from an earlier one only in its heap has that one's profile."""
        later = ("allocator", "huge_pages", *self.plan.tuned)
        own = {name: value for name, value in point.parameters.items() if name not in later}
        is_new = "profile" in own and own not in self.world.trained
        self.world.trained.append(own)
        return is_new


@cache
def _family(name: str) -> type[SimpleNamespace]:
    return type(name, (SimpleNamespace,), {})


def _words(point: Proposal) -> list[str]:
    levers = (
        name if value is True else value if isinstance(value, str) else setting(name, value)
        for name, value in point.levers.items()
    )
    return [*str(point.parameters["flags"]).split(), *levers]


class ListedSearch(Tuner):
    """Proposes the made-up flags one by one."""

    def instruments(self, machine: object, notes: object) -> Instruments:
        return lambda point: [Instrument()]

    def propose(self, workspace: Workspace, history: list[Row], count: int) -> list[Point]:
        base = Mixes(workspace, self.study).base_for_flags(history)
        start = f"{base.parameters['flags']} " * self.study.has_recipes
        tried = {word for row in history for word in _words(row)}
        fresh = [flag for flag in FLAGS if flag not in tried][:count]
        return [{"flags": start + flag, **base.levers} for flag in fresh]


def study_in(world: World, **keys: object) -> Study:
    study = {"kind": "flags", "program": "p", "reduce": False, **keys}
    program = {"source": str(Path(__file__).parent), "build": "make", "check": "exit", "test": ":"}
    config = {"seed": world.seed, "programs": {"p": program}, "studies": {"s": study}}
    plan = checked_config(config).plan("s")
    return Study(SimulatedWorkspace(plan, world), ListedSearch(plan))


def run(world: World, **keys: object) -> Answer:
    running = study_in(world, **keys)
    return running.answer(running.confirm())


def simulate(
    gains: Mapping[str, float], seed: int, weather: Weather = QUIET, **keys: object
) -> Answer:
    rounds = {"search": {"rounds": 3, "points": CANDIDATES // 3}}
    keys |= rounds if weather.turns else {"search": {"rounds": 0}, "candidates": FLAGS}
    return run(World(gains, seed, weather), **keys)


def _equals(weather: Weather, seed: int) -> tuple[str, float]:
    recipes = {"baseline": "as-built", "toolchain": ["gcc", "clang"], "train": True, "budget": 300}
    return run(world := World({}, seed, weather), **recipes).verdict, world.now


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
    with ProcessPoolExecutor() as pool:
        for label, weather in (("steady", QUIET), ("bursts", SHARED), ("loud", Weather(0.15, 0.1))):
            verdicts, seconds = zip(*pool.map(partial(_equals, weather), range(count)), strict=True)
            print(
                f"5 minutes among equal recipes, {label}: `better` in "
                f"{verdicts.count('better') / count:.0%}, `likely` in "
                f"{verdicts.count('likely') / count:.0%}, ended within half the budget in "
                f"{sum(each < 150 for each in seconds) / count:.0%}"
            )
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
