"""What a lever is: one of the few choices that gain most. `tune/levers/` has a file for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from perfloom.builds.recipes import Recipe
from perfloom.config.studies import FlagsStudy

if TYPE_CHECKING:
    from perfloom.builds.toolchains import Toolchain
    from perfloom.study.training import Trainer


@dataclass(frozen=True)
class Option:
    """One way to set a lever."""

    # What an answer calls it, such as "LTO".
    words: str
    # They follow the project's own, in each compile and link.
    flags: str = ""


OFF = Option("")


class Lever(Protocol):
    """One that is nothing but flags needs only a `name` and `options`."""

    name: str
    # Whether it needs `steps`. A point that has it on then has its name, and its table a column.
    has_steps: bool = False
    # Whether those steps take a build and a training run of their own, which a budget plans for.
    trains: bool = False
    # What a recipe is made "with" if it has steps, such as "a profile".
    words: str = ""
    # Whether an `obstacle` is one toolchain's, which its warning then names.
    depends_on_compiler: bool = False

    def options(self, tools: "Toolchain", study: FlagsStudy) -> Sequence[Option]:
        """The likeliest first, which the opening recipes get. List `OFF` if it may be left out."""

    def obstacle(self, tools: "Toolchain", is_this_architecture: bool) -> str:
        """Why its steps cannot be taken with this compiler or on the target, or nothing."""
        return ""

    def stamp(self, toolchains: list[str]) -> object:
        """A study's stored decisions hold while this stays the same. `toolchains` can use it."""
        return toolchains or None

    def steps(self, recipes: Sequence[Recipe], trainer: "Trainer") -> Sequence[Recipe]:
        """Adds what each recipe's `BuildSteps` need: flags, files, or a step after the link.

        A recipe whose steps fail comes back with an `error`.
        """
        return recipes
