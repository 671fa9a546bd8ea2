"""Another allocator, linked into the program."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from perfloom.builds.allocators import ALLOCATORS
from perfloom.builds.recipes import Recipe
from perfloom.builds.toolchains import Toolchain
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Value
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs
from perfloom.study.training import Trainer
from perfloom.tune.levers.huge_pages import MANY_FAULTS

# Shares of the CPU time in the allocator: below the first none can gain, and above the second
# one nearly always does.
_LITTLE, _MUCH = 0.005, 0.04


class Allocator(Lever):
    name = "allocator"
    has_steps, off, cost = True, "", 0.5

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> Sequence[Option]:
        if study.is_for_size or not (signs.may_change_heap or signs.has_static_heap):
            return [OFF]
        share = _LITTLE if signs.allocator_share is None else signs.allocator_share
        # A few large blocks count too, which glibc hands back to the kernel and faults in again.
        if share < _LITTLE and (signs.page_faults or 0) < MANY_FAULTS:
            return [OFF]
        gain = 0.1 if share >= _MUCH else 0.02
        # Where one input allocates a little, another may do so a lot, and a small gain is enough.
        toll = 0.003 if share >= _LITTLE else 0.01
        found = {name: each.linked(tools.config) for name, each in ALLOCATORS.items()}
        installed = [n for n, e in found.items() if e and not (signs.is_static and e.is_shared)]
        options = [Option(name, value=name, gain=gain, toll=toll) for name in installed]
        return [*options, OFF] if share >= _MUCH else [OFF, *options]

    def stamp(self, toolchains: Mapping[str, Toolchain]) -> object:
        configs = [tools.config for tools in toolchains.values()]
        found = (each.linked(config) for config in configs for each in ALLOCATORS.values())
        return [each.stamp for each in found if each] or None

    def steps(
        self, recipes: Sequence[Recipe], values: Sequence[Value], trainer: Trainer
    ) -> Sequence[Recipe]:
        return [*map(_with, recipes, map(str, values))]


def _with(recipe: Recipe, name: str) -> Recipe:
    if linked := ALLOCATORS[name].linked(recipe.toolchain):
        return replace(recipe, linked=linked)
    missing = f"{name} is missing (Debian's package: {ALLOCATORS[name].package})."
    return replace(recipe, error=missing)


LEVER = Allocator()
