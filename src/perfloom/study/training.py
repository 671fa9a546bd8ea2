"""Takes points through their levers' steps, and gives those the training runs that they need."""

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from perfloom.builds.builder import Builder
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.builds.toolchains import COUNTING_SLOWDOWN
from perfloom.core.errors import UserError
from perfloom.core.records import Build, Input, Point, digest
from perfloom.measure.collectors.setups import in_each_rank
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Instrument, Reading, Sample
from perfloom.store.entries import StoredTree
from perfloom.study.levers import Lever
from perfloom.system.commands import run_variables
from perfloom.system.temporary import temporary_folder

# On a budget a build may take the most of these: a multiple of the baseline's time, as LTO links on
# one core, a share of the budget, and seconds.
_SLOWEST_BUILD, _SHARE_FOR_A_BUILD, _LEAST_LIMIT = 8, 0.15, 30
_NO_PROFILE = (
    "the training run wrote no profile. A program writes it as it exits, so it must return from "
    "main, or call exit() or _exit(). `run` must start the program that was built, as `$PROGRAM`. "
    "Mend that, or remove `train`."
)


class Counts(StoredTree):
    # Why there are none, and the `log` of the build that failed.
    error: str = ""
    log: str = ""


@dataclass
class Trainer:
    builder: Builder
    inputs: Callable[[], list[Input]]
    # Recipes that wait for no step, and so can be built on the cores that a stage leaves idle.
    _ready: list[Recipe] = field(default_factory=list)

    def recipes(self, points: Sequence[Point], levers: Sequence[Lever]) -> list[Recipe]:
        """Lever by lever, so that the builds of each stage run side by side."""
        recipes = dict(enumerate(map(self._recipe, points)))
        ahead = [lever for lever in levers if lever.has_steps]
        while ahead:
            waiting = {at for at in recipes if any(points[at].get(each.name) for each in ahead)}
            self._ready = [recipe for at, recipe in recipes.items() if at not in waiting]
            lever = ahead.pop(0)
            own = [at for at in recipes if points[at].get(lever.name) and not recipes[at].error]
            if own:
                values = [points[at][lever.name] for at in own]
                made = lever.steps([recipes[at] for at in own], values, self)
                recipes.update(zip(own, made, strict=True))
        return list(recipes.values())

    def build(self, recipes: Sequence[Recipe]) -> list[Build]:
        idle = -len(recipes) % self.builder.jobs
        return self.builder.build_all([*recipes, *self._ready[:idle]])[: len(recipes)]

    def baseline(self) -> Build:
        plan = self.builder.plan
        return self.builder.build(recipe_of(plan, plan.start))

    def _recipe(self, point: Point) -> Recipe:
        recipe = replace(recipe_of(self.builder.plan, point), limit=self._limit)
        tunes = recipe.wrapper and self.builder.plan.study.tunes_flags
        if not (tunes and recipe.chooses_cpu) or (baseline := self.baseline()).error:
            return recipe
        return replace(recipe, machine_flags=baseline.machine_flags)

    @cached_property
    def _limit(self) -> float:
        """A flag can keep a compiler busy for hours, which no budget would survive."""
        plan = self.builder.plan
        baseline = self.builder.stored(recipe_of(plan, plan.start)) if plan.budget else None
        if not baseline or "compile_time" not in baseline.metrics:
            return math.inf
        slowest = _SLOWEST_BUILD * baseline.metrics["compile_time"]
        return max(slowest, _SHARE_FOR_A_BUILD * plan.budget, _LEAST_LIMIT)

    def _key(self, name: str) -> str:
        plan, data = self.builder.plan, [each.content for each in self.inputs()]
        run = [plan.program.run_commands, self.builder.tree.key_for_runs]
        given = plan.parameters({})
        # Stored counts without this word are from one rank, whatever was asked for.
        run += ["in each rank"] * ("ranks" in given)
        return digest(name, data, run, run_variables(given))

    def stored(self, name: str) -> Counts | None:
        store = self.builder.store
        known = store.get("profiles", self._key(name), Counts)
        if known and not known.error and store.tree(known.tree):
            return known
        return store.get("profiles", self._failure_key(name), Counts)

    def _failure_key(self, name: str) -> str:
        """A run that failed gets another try when it is given more time, or other statuses."""
        program = self.builder.plan.program
        return digest(self._key(name), program.timeout, program.exit_codes)

    def keep(self, name: str, counts: Counts) -> None:
        key = self._failure_key(name) if counts.error else self._key(name)
        self.builder.store.put("profiles", key, counts)

    def train(
        self, name: str, build: Build, way: Instrument, merge: Callable[[list[Path], Path], bool]
    ) -> Counts:
        """Runs a build that counts on each training input, on the study's target."""
        if build.error:
            return Counts(tree="", error=build.error, log=build.log)
        plan, store, folders, error = self.builder.plan, self.builder.store, list[Path](), ""
        with temporary_folder() as scratch, Sampler(plan, store) as sampler:

            def keep(written: Path) -> Reading:
                for each in sorted(written.glob("*.out")) or [written]:
                    folders.append(shutil.copytree(each, Path(scratch, str(len(folders)))))
                return Reading()

            told = {**way.variables, "PERFLOOM_TRAINING": "1"}
            way = replace(way, name="train", variables=told, read=keep, slowdown=COUNTING_SLOWDOWN)
            for dataset in self.inputs():
                if (sample := run_once(sampler, build, dataset, way)).status != "ok":
                    error = f'the training run on "{dataset.name}" failed: {sample.reason}'
                    break
            with store.staging() as staged:
                try:
                    error = error or ("" if merge(folders, staged) else _NO_PROFILE)
                except UserError as failure:
                    error = f"the training run's counts could not be merged: {failure}"
                counts = Counts(tree="" if error else store.add_tree(staged), error=error)
        self.keep(name, counts)
        return counts


def run_once(sampler: Sampler, build: Build, dataset: Input, way: Instrument) -> Sample:
    """Neither timed nor stored."""
    way = in_each_rank(sampler.machines[0], way)
    return sampler.run_once(sampler.subject({}, build, dataset, way, ""))
