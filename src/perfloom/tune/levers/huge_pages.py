"""Transparent huge pages for the heap, which spare page faults and misses in the TLB."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perfloom.builds import allocators
from perfloom.builds.recipes import Linked, Recipe
from perfloom.builds.toolchains import Toolchain, toolchain_of
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Point, Value
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs
from perfloom.study.training import Trainer

# With pages of 4 kB: a program that touches under 2 MB cannot gain, and one over 6 MB often does.
FEW_FAULTS, MANY_FAULTS = 500, 1500


class HugePages(Lever):
    name = "huge_pages"
    words = "huge pages"
    has_steps, cost = True, 0.5

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> Sequence[Option]:
        faults = FEW_FAULTS if signs.page_faults is None else signs.page_faults
        if study.is_for_size or not signs.may_change_heap or faults < FEW_FAULTS:
            return [OFF]
        option = Option(self.words, gain=0.05, toll=0.003)
        return [option, OFF] if faults >= MANY_FAULTS else [OFF, option]

    def suits(self, point: Point) -> bool:
        chosen = allocators.ALLOCATORS.get(str(point.get("allocator")))
        return not chosen or chosen.takes_huge_pages

    def steps(
        self, recipes: Sequence[Recipe], values: Sequence[Value], trainer: Trainer
    ) -> Sequence[Recipe]:
        return [_with(each, toolchain_of(each.toolchain, "c")) for each in recipes]


def _with(recipe: Recipe, tools: Toolchain) -> Recipe:
    linked = recipe.linked or Linked()
    source = Path(allocators.__file__).with_name("huge_pages.c").read_text()
    flags = f"-O2 -fPIC -fno-builtin -DWITH_{linked.allocator or 'glibc'} {tools.landing_pads()}"
    changes = {"source": source, "source_flags": flags}
    return replace(recipe, linked=linked.model_copy(update=changes))


LEVER = HugePages()
