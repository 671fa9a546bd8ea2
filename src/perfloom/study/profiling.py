"""Builds the points that need a training run first: for a profile, for BOLT, or for both."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from perfloom.builds import bolt, compilers, profiles
from perfloom.builds.builder import Builder
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.commands import run_variables, side_by_side
from perfloom.errors import UserError
from perfloom.measure import runs
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Instrument, Reading
from perfloom.records import Build, Input, digest
from perfloom.store import StoredTree
from perfloom.study.rows import Proposal
from perfloom.temporary import temporary_folder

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
        recipes = [recipe_of(builder.plan, each.parameters) for each in proposals]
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
            # Only flags that a search made up can be to blame for it.
            if counts.error.startswith("the training") and proposals[index].role == "lever":
                builder.store.discard("profiles", self._key(builder.key(recipe)))
                raise UserError(counts.error)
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

    def _counting(self, recipe: Recipe) -> Recipe:
        plan = self.builder.plan
        (baseline,) = self.builder.build_all([recipe_of(plan, plan.start)])
        threads = profiles.has_threads(self.builder.store.root / "trees" / baseline.tree)
        counts = "atomic" if threads or "openmp" in recipe.flags else "plain"
        return replace(recipe, flags=profiles.shaping(recipe.flags), counts=counts)

    def _profile(self, recipe: Recipe) -> Counts:
        builder = self.builder
        compiler = compilers.compiler_for(recipe.toolchain, builder.language)
        merge = partial(profiles.merge, compiler)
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
        return Made(made.recipe, build, counts.tree)

    def _key(self, name: str) -> str:
        plan, data = self.builder.plan, [each.content for each in self.inputs()]
        return digest(name, data, plan.program.run, run_variables(plan.parameters({})))

    def _stored(self, name: str) -> Counts | None:
        known = self.builder.store.get("profiles", self._key(name), Counts)
        return known if known and (known.error or self.builder.store.tree(known.tree)) else None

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
                    sampler.boards[0], sampler.subject({}, build, dataset, way, "")
                )
                if sample.status != "ok":
                    error = f'the training run on "{dataset.name}" failed: {sample.reason}'
                    break
            with store.staging() as staged:
                error = error or ("" if merge(folders, staged) else _NO_PROFILE)
                counts = Counts(tree="" if error else store.add_tree(staged), error=error)
        store.put("profiles", self._key(name), counts)
        return counts
