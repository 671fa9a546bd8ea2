"""What a lever is: one of the few choices that gain most. `tune/levers/` has a file for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from perfloom.builds.recipes import Recipe
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Point, Value

if TYPE_CHECKING:
    from perfloom.builds.toolchains import Toolchain
    from perfloom.study.signs import Signs
    from perfloom.study.training import Trainer


@dataclass(frozen=True)
class Option:
    """One way to set a lever."""

    # What an answer calls it, such as "LTO".
    words: str
    # They follow the project's own, in each compile and link.
    flags: str = ""
    # What a point has under the name of a lever with steps.
    value: Value = True
    # The values that it gives the program's own parameters.
    parameters: tuple[tuple[str, Value], ...] = ()
    # What a change to it is expected to gain, which orders the tries. With 0, a budget skips it.
    gain: float = field(default=0.02, compare=False)
    # What it must gain to stay in a winner. Where the code happens to fall moves a time by about
    # 1%, so that is the least for a change that only may help.
    toll: float = field(default=0.01, compare=False)


OFF = Option("", gain=0.005, toll=0)


class Lever(Protocol):
    """One that is nothing but flags needs only a `name` and `options`."""

    name: str
    # Whether it needs `steps`. A point that has it on then has its name, and its table a column.
    has_steps: bool = False
    # What that column has for a point that has it off.
    off: Value = False
    # Whether those steps take a build and a training run of their own, which a budget plans for.
    trains: bool = False
    # The builds that one more try of it takes.
    cost: float = 1
    # What a recipe is made "with" if it has steps, such as "a profile".
    words: str = ""
    # Whether an `obstacle` is one toolchain's, which its warning then names.
    depends_on_compiler: bool = False

    def options(self, tools: "Toolchain", study: FlagsStudy, signs: "Signs") -> Sequence[Option]:
        """The likeliest first, which the opening recipes get. List `OFF` if it may be left out."""

    def suits(self, point: Point) -> bool:
        """Whether it can join the levers before it. If not, it is off in that recipe."""
        return True

    def obstacle(self, tools: "Toolchain", is_this_architecture: bool) -> str:
        """Why its steps cannot be taken with this compiler or on the target, or nothing."""
        return ""

    def stamp(self, toolchains: Mapping[str, "Toolchain"]) -> object:
        """A study's stored decisions hold while this stays the same. `toolchains` can use it."""
        return None

    def steps(
        self, recipes: Sequence[Recipe], values: Sequence[Value], trainer: "Trainer"
    ) -> Sequence[Recipe]:
        """Adds what each recipe's `BuildSteps` need: flags, files, or a step after the link.

        A recipe whose steps fail comes back with an `error`.
        """
        return recipes
