"""Builds the points that need a training run first: for a profile, for BOLT, or for both."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from perfloom.builds import bolt, profiles
from perfloom.builds.builder import Builder
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.builds.toolchains import toolchain_of
from perfloom.core.errors import UserError
from perfloom.core.records import Build, Input, digest
from perfloom.measure import runs
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Instrument, Reading, Sample
from perfloom.store.entries import StoredTree
from perfloom.study.rows import Proposal
from perfloom.system.commands import run_variables, side_by_side
from perfloom.system.temporary import temporary_folder

# How much longer a run may take while it counts.
_SLOWDOWN = 20
_NO_PROFILE = (
    "the training run wrote no profile. A program writes it as it exits, so it must return from "
    "main or call exit(), and not end by _exit() or a signal. `run` must start the program that "
    "was built, as `$PROGRAM`. Mend that, or remove `train`."
)


class Counts(StoredTree):
    # Why there are none.
    error: str = ""


@dataclass(frozen=True)
class Made:
    recipe: Recipe
    build: Build
    # The stored counts that BOLT laid it out by.
    layout: str = ""


@dataclass(frozen=True)
class Trainer:
    builder: Builder
    inputs: Callable[[], list[Input]]
    bolt: str

    def build(self, proposals: Sequence[Proposal]) -> list[Made]:
        """Stage by stage, so that the builds of each run side by side."""
        builder = self.builder
        recipes = [self._recipe(each) for each in proposals]
        failures: dict[int, Build] = {}
        counting = {
            index: self._counting(recipes[index])
            for index, each in enumerate(proposals)
            if each.parameters.get("profile")
        }
        untrained = [each for each in counting.values() if not self._stored(builder.key(each))]
        plain = [recipe for index, recipe in enumerate(recipes) if index not in counting]
        # Only to fill the cores: the rest can run beside the builds that use the profiles.
        builder.build_all([*untrained, *plain[: -len(untrained) % builder.jobs]])
        for index, recipe in counting.items():
            counts = self._profile(recipe)
            if counts.error:
                failures[index] = Build(error=counts.error)
            recipes[index] = replace(recipes[index], profile=counts.tree)
        built = iter(builder.build_all([r for i, r in enumerate(recipes) if i not in failures]))
        made = [Made(recipe, failures.get(i) or next(built)) for i, recipe in enumerate(recipes)]
        if not any(each.parameters.get("bolt") for each in proposals):
            return made

        def finished(index: int) -> Made:
            wanted = proposals[index].parameters.get("bolt")
            return self._bolted(made[index]) if wanted else made[index]

        return side_by_side(finished, range(len(made)), builder.jobs)

    def _baseline(self) -> Build:
        plan = self.builder.plan
        return self.builder.build_all([recipe_of(plan, plan.start)])[0]

    def _recipe(self, proposal: Proposal) -> Recipe:
        recipe = recipe_of(self.builder.plan, proposal.parameters)
        tunes = recipe.wrapper and self.builder.plan.study.tunes_flags
        if not (tunes and recipe.chooses_cpu) or (baseline := self._baseline()).error:
            return recipe
        shared = baseline.machine_flags
        if "machine_flags" not in baseline.model_fields_set:
            # A build that an earlier release stored tells only of its commonest flags.
            shared = " ".join(w for w in baseline.own_flags.split() if w.startswith("-m"))
        return replace(recipe, machine_flags=shared)

    def _counting(self, recipe: Recipe) -> Recipe:
        threads = profiles.has_threads(self.builder.store.path(self._baseline().tree))
        counts = "atomic" if threads or "openmp" in recipe.flags else "plain"
        recipe = replace(
            recipe, flags=profiles.shaping(recipe.flags), counts=counts, is_laid_out=False
        )
        return recipe if recipe.chooses_cpu else replace(recipe, machine_flags=None)

    def _profile(self, recipe: Recipe) -> Counts:
        builder = self.builder
        merge = toolchain_of(recipe.toolchain, builder.language).merge
        name = builder.key(recipe)
        return self._stored(name) or self._train(
            name, builder.build_all([recipe])[0], profiles.COUNTING, merge
        )

    def _bolted(self, made: Made) -> Made:
        if made.build.error:
            return made
        name = digest("bolt", made.build.binary)
        if not (counts := self._stored(name)):
            counting, skipped = bolt.counting(self.builder, self.bolt, made.build)
            counts = self._train(name, counting, bolt.COUNTING, partial(bolt.merge, skipped))
        if counts.error:
            return replace(made, build=Build(error=f"with BOLT's counters, {counts.error}"))
        build = bolt.laid_out(self.builder, self.bolt, made.build, counts.tree)
        if not build.error and (error := self._after_strip(build, made.build)):
            return replace(made, build=Build(error=error))
        return Made(made.recipe, build, counts.tree)

    def _after_strip(self, build: Build, original: Build) -> str:
        """What goes wrong once a packager has stripped it, or nothing."""
        name = digest("stripped", build.tree)
        if not (known := self._stored(name)):
            error = self._try_stripped(build, original)
            self._keep(name, known := Counts(tree="" if error else build.tree, error=error))
        return known.error

    def _try_stripped(self, build: Build, original: Build) -> str:
        with Sampler(self.builder.plan, self.builder.store) as sampler:

            def run(each: Build) -> Sample:
                subject = sampler.subject({}, each, self.inputs()[0], Instrument(), "")
                return runs.run(sampler.machines[0], subject)[0]

            if (whole := run(build)).status != "ok":
                return f"after BOLT, {whole.reason}"
            for tool, stripped in bolt.stripped(self.builder, build, original):
                if stripped.error:
                    return f"`{tool}` fails on what BOLT wrote: {stripped.error}"
                if (sample := run(stripped)).status != "ok":
                    return f"after BOLT and `{tool}`, {sample.reason}"
                # An output that differs from run to run shows nothing.
                if sample.output != whole.output and run(build).output == whole.output:
                    return f"after BOLT and `{tool}`, its output differs."
        return ""

    def _key(self, name: str) -> str:
        plan, data = self.builder.plan, [each.content for each in self.inputs()]
        return digest(name, data, plan.program.run, run_variables(plan.parameters({})))

    def _stored(self, name: str) -> Counts | None:
        store = self.builder.store
        known = store.get("profiles", self._key(name), Counts)
        if known and not known.error and store.tree(known.tree):
            return known
        return store.get("profiles", self._failure_key(name), Counts)

    def _failure_key(self, name: str) -> str:
        """A run that failed gets another try when it is given more time, or other statuses."""
        program = self.builder.plan.program
        return digest(self._key(name), program.timeout, program.exit_codes)

    def _keep(self, name: str, counts: Counts) -> None:
        key = self._failure_key(name) if counts.error else self._key(name)
        self.builder.store.put("profiles", key, counts)

    def _train(
        self, name: str, build: Build, script: str, merge: Callable[[list[Path], Path], bool]
    ) -> Counts:
        """Runs a build that counts on each training input, on the study's target."""
        if build.error:
            return Counts(tree="", error=build.error)
        plan, store, folders, error = self.builder.plan, self.builder.store, list[Path](), ""
        with temporary_folder() as scratch, Sampler(plan, store) as sampler:

            def keep(written: Path) -> Reading:
                folders.append(shutil.copytree(written, Path(scratch, str(len(folders)))))
                return Reading()

            way = Instrument("train", script=script, read=keep, slowdown=_SLOWDOWN)
            for dataset in self.inputs():
                (sample,) = runs.run(
                    sampler.machines[0], sampler.subject({}, build, dataset, way, "")
                )
                if sample.status != "ok":
                    error = f'the training run on "{dataset.name}" failed: {sample.reason}'
                    break
            with store.staging() as staged:
                try:
                    error = error or ("" if merge(folders, staged) else _NO_PROFILE)
                except UserError as failure:
                    error = f"the training run's counts could not be merged: {failure}"
                counts = Counts(tree="" if error else store.add_tree(staged), error=error)
        self._keep(name, counts)
        return counts
