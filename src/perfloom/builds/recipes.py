"""What tells one build of a program from another."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import BaseModel

from perfloom.config.machines import Compilers
from perfloom.config.model import AS_BUILT, Plan
from perfloom.core.records import Point, Value

_CHOOSES_CPU = re.compile(r"-m(arch|cpu|tune|fpu)=.*|-m(no-)?(avx|s?sse|fma|bmi|f16c|popcnt).*")


class AfterLink(BaseModel, frozen=True):
    """A step that rewrites the finished build in place, by the counts of a training run."""

    # For `sh`, at the top of the build, with the counts' folder as $1. An export may name one file
    # to rewrite as $2. To renew the counts, it sets $PERFLOOM_INSTRUMENT for a program that writes
    # them to the folder on descriptor 9, and has `merging` take them from $counts to $new.
    script: str
    merging: str = ""
    # The stored folder of the counts.
    files: str = ""
    # What must be installed, in a user's words, and what changes with that tool.
    needs: str
    stamp: str = ""
    # They may name this machine's paths, so build.sh and an export do without them.
    variables: dict[str, str] = {}


class Linked(BaseModel, frozen=True):
    """What each link of a program gets besides its flags."""

    allocator: str = ""
    # For the shell, and the library among them that the compiler must find.
    words: str = ""
    file: str = ""
    # C that is linked in, and the flags that it is compiled with.
    source: str = ""
    source_flags: str = ""
    # What must be installed, in a user's words, and what changes with that library.
    needs: str = ""
    stamp: str = ""

    @property
    def is_shared(self) -> bool:
        return self.file.endswith(".so")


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
    # Whether each link adds a program header, for the step after it to use.
    has_spare_header: bool = False
    linked: Linked | None = None
    after_link: AfterLink | None = None
    # The seconds after which its build is given up, if that is sooner than `build_timeout`.
    limit: float = math.inf
    # Why it cannot be built, if a lever's step has failed, and the `log` of a build in that step.
    error: str = ""
    log: str = ""

    @property
    def added_flags(self) -> str:
        """What the compiler gets: the word for the project's own flags adds nothing to them."""
        return " ".join(word for word in self.flags.split() if word != AS_BUILT)

    @property
    def up_to_the_link(self) -> "Recipe":
        """Without what leaves its objects as they are."""
        flags = " ".join(word for word in self.flags.split() if not word.startswith("-Wl,"))
        return replace(self, flags=flags, linked=None, has_spare_header=False, after_link=None)

    @property
    def flags_for_any_cpu(self) -> str:
        return " ".join(w for w in self.added_flags.split() if not _CHOOSES_CPU.fullmatch(w))

    @property
    def chooses_cpu(self) -> bool:
        return self.flags_for_any_cpu != self.added_flags


def recipe_of(plan: Plan, point: Point) -> Recipe:
    given, read = plan.parameters(point), plan.program.build_parameters
    parameters = {name: value for name, value in given.items() if name in read}
    # Only a flags study has others.
    toolchain = plan.others.get(str(point.get("toolchain")), plan.toolchain)
    return Recipe(plan.flags(point), parameters, toolchain, plan.uses_wrapper)
