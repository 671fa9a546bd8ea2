"""Profile-guided optimisation: a build that counts, a training run, and a build by its counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from perfloom.builds.binaries import has_threads
from perfloom.builds.recipes import Linked, Recipe
from perfloom.builds.toolchains import COUNTING, Toolchain, counting_source, toolchain_of
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import EXACT_METRICS, Value
from perfloom.measure.samples import Instrument
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs
from perfloom.study.training import Trainer

# These act after the compiler has placed its counters, so they leave a profile valid. No -m flag is
# among them: even the cost of a branch changes which ones the front end makes.
_LATE = """
    -Wl,* -Wa,* -fuse-ld=* -f*lto* -f*plt -f*align-*
    -f*unroll-*loops --param=*unroll* --param=*peel* -f*vectorize -fvect-* -f*sched* -fira-*
    -f*if-conversion* -f*tree-pre -f*tree-ter -f*tree-reassoc -f*ivopts -f*tracer -f*split-paths
    -f*reorder-* -f*rename-registers -f*gcse* -f*code-hoisting -f*crossjumping -f*ipa-pta
    -f*tree-dominator-opts -f*tree-loop-distribut* -f*prefetch-* -f*omit-frame-pointer
    -fprofile-partial-training -fpatchable-function-entry=*
""".split()  # noqa: SIM905


class Profile(Lever):
    name = "profile"
    words = "a profile"
    has_steps = trains = depends_on_compiler = True
    cost = 2

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> Sequence[Option]:
        if study.objectives[0].metric in EXACT_METRICS:
            return [OFF]
        whole = Option("the profile", gain=0.1, toll=0.003)
        if partial := tools.partial_training():
            return [whole, replace(whole, flags=partial, gain=0.01), OFF]
        return [whole, OFF]

    def obstacle(self, tools: Toolchain, is_this_architecture: bool) -> str:
        return tools.profile_obstacle()

    def stamp(self, toolchains: Mapping[str, Toolchain]) -> object:
        return [*toolchains]

    def steps(
        self, recipes: Sequence[Recipe], values: Sequence[Value], trainer: Trainer
    ) -> Sequence[Recipe]:
        builder = trainer.builder
        threads = has_threads(builder.store.path(trainer.baseline().tree).absolute())
        source = counting_source(bool(builder.plan.program.serve)).read_text()
        counting = [_counting(recipe, threads, source) for recipe in recipes]
        trainer.build([each for each in counting if not trainer.stored(builder.key(each))])
        return [_trained(*pair, trainer) for pair in zip(recipes, counting, strict=True)]


def shaping(flags: str) -> str:
    """The flags that a profile depends on. Recipes that agree in them share one."""
    words = flags.split()
    return " ".join(word for word in words if not any(fnmatchcase(word, late) for late in _LATE))


def _counting(recipe: Recipe, threads: bool, source: str) -> Recipe:
    # Atomic counters can make a training run ten times slower, so only threads get them.
    counts = "atomic" if threads or "openmp" in recipe.flags else "plain"
    linked = Linked(source=source, source_flags="-O1 -fPIC")
    recipe = replace(recipe, flags=shaping(recipe.flags), counts=counts, linked=linked)
    return recipe if recipe.chooses_cpu else replace(recipe, machine_flags=None)


def _trained(recipe: Recipe, counting: Recipe, trainer: Trainer) -> Recipe:
    builder = trainer.builder
    name, merge = builder.key(counting), toolchain_of(recipe.toolchain, builder.language).merge
    way = Instrument(script=COUNTING)
    counts = trainer.stored(name) or trainer.train(name, builder.build(counting), way, merge)
    return replace(recipe, profile=counts.tree, error=counts.error, log=counts.log)


LEVER = Profile()
