"""What tells one build of a program from another."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from perfloom.config.machines import Compilers
from perfloom.config.model import AS_BUILT, Plan
from perfloom.core.records import Point, Value

_CHOOSES_CPU = re.compile(r"-m(arch|cpu|tune|fpu)=.*|-m(no-)?(avx|s?sse|fma|bmi|f16c|popcnt).*")


@dataclass(frozen=True)
class Recipe:
    flags: str
    # The values of the program's `build_parameters`.
    parameters: Mapping[str, Value]
    toolchain: Compilers
    # Whether the flags reach the compiler through the wrapper, or else only through $CFLAGS.
    wrapper: bool
    # "plain" or "atomic" to build a program that counts what it runs, for a profile.
    counts: str = ""
    # The stored folder of the profile to build with.
    profile: str = ""
    # The -m flags of the whole project. If given, a file with others keeps its own choice of CPU.
    machine_flags: str | None = None
    # Whether its links must leave room for the program to be laid out anew.
    is_laid_out: bool = False

    @property
    def added_flags(self) -> str:
        """What the compiler gets: the word for the project's own flags adds nothing to them."""
        return " ".join(word for word in self.flags.split() if word != AS_BUILT)

    @property
    def flags_for_any_cpu(self) -> str:
        return " ".join(w for w in self.added_flags.split() if not _CHOOSES_CPU.fullmatch(w))

    @property
    def chooses_cpu(self) -> bool:
        return self.flags_for_any_cpu != self.added_flags


def recipe_of(plan: Plan, point: Point) -> Recipe:
    given, read = plan.parameters(point), plan.program.build_parameters
    parameters = {name: value for name, value in given.items() if name in read}
    if not plan.study.tunes_flags:
        return Recipe(plan.flags(point), parameters, plan.toolchain, plan.uses_wrapper)
    toolchain = plan.others.get(str(point.get("toolchain")), plan.toolchain)
    # BOLT can move functions only where the linker has kept their relocations.
    is_laid_out = bool(point.get("bolt"))
    flags = plan.flags(point) + " -Wl,--emit-relocs" * is_laid_out
    return Recipe(flags, parameters, toolchain, plan.uses_wrapper, is_laid_out=is_laid_out)
