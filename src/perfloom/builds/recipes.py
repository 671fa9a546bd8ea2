"""What tells one build of a program from another."""

from collections.abc import Mapping
from dataclasses import dataclass

from perfloom.config.machines import Toolchain
from perfloom.config.model import AS_BUILT, Plan
from perfloom.records import Point, Value


@dataclass(frozen=True)
class Recipe:
    flags: str
    # The values of the program's `build_parameters`.
    parameters: Mapping[str, Value]
    toolchain: Toolchain
    # Whether the flags reach the compiler through the wrapper, or else only through $CFLAGS.
    wrapper: bool
    # "plain" or "atomic" to build a program that counts what it runs, for a profile.
    counts: str = ""
    # The stored folder of the profile to build with.
    profile: str = ""

    @property
    def added_flags(self) -> str:
        """What the compiler gets: the word for the project's own flags adds nothing to them."""
        return " ".join(word for word in self.flags.split() if word != AS_BUILT)


def recipe_of(plan: Plan, point: Point) -> Recipe:
    given, read = plan.parameters(point), plan.program.build_parameters
    parameters = {name: value for name, value in given.items() if name in read}
    if not plan.study.tunes_flags:
        return Recipe(plan.flags(point), parameters, plan.toolchain, plan.uses_wrapper)
    toolchain = plan.others.get(str(point.get("toolchain")), plan.toolchain)
    # BOLT can move functions only where the linker has kept their relocations.
    flags = plan.flags(point) + " -Wl,--emit-relocs" * bool(point.get("bolt"))
    return Recipe(flags, parameters, toolchain, plan.uses_wrapper)
