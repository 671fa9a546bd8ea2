"""The config of a bench study, which compares variants of a program."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, field_validator

from perfloom.config.base import Section
from perfloom.config.names import ToolchainName, Variable
from perfloom.config.programs import Revision
from perfloom.config.studies import Duration, Flags, Measured, Percent, Ranked
from perfloom.core.records import Point, Value

# Tells the shell which variant's `run` is meant.
_CHOICE = "PERFLOOM_VARIANT"


class Variant(Section):
    """How a variant differs from the program. With no keys it is the program as it is."""

    rev: Revision | None = None
    """A commit, tag or branch of the git repository that the program's source is in."""
    toolchain: ToolchainName | None = None
    """What builds it. Default: the study's."""
    flags: Flags | None = None
    """Flags that follow the project's own. Default: none, or `-O3` for a `build` that passes
    `$CFLAGS`."""
    run: str | None = Field(default=None, min_length=1)
    """The command that runs it. Default: the program's."""


class BenchStudy(Measured, Ranked):
    """Tells whether revisions, toolchains, flags or commands are better or worse than the first."""

    kind: Literal["bench"]
    variants: dict[str, Annotated[Variant, BeforeValidator(lambda given: given or {})]] = Field(
        min_length=2, max_length=100
    )
    """The variants by name. The first is the reference."""
    threshold: Percent = 5
    """In percent. A change counts only if it is certainly larger than this."""
    budget: Duration = 30
    """The most time to take samples for. The builds are not counted, and `samples` overrules it."""
    turns: bool = False
    """Run each variant together with the reference on one core, and compare their CPU times. That
    is far more precise, but only for programs that can safely run twice at once."""
    warm_up: int = Field(default=1, ge=0, le=1000)
    """Runs of each variant that come first, and do not count."""
    parameters: dict[Variable, Value] = {}
    """Fixed values for the program's parameters."""

    default_check: ClassVar[str] = "exit"
    tunes_flags: ClassVar[bool] = False

    @field_validator("variants", mode="before")
    @classmethod
    def _named_by_text(cls, given: Any) -> Any:
        if isinstance(given, dict) and len(given) < 2:
            raise ValueError("give at least two: the reference, and one to compare with it.")
        return {str(name): v for name, v in given.items()} if isinstance(given, dict) else given

    @property
    def choices(self) -> dict[str, list[Value]]:
        return {name: [value] for name, value in self.parameters.items()}

    @property
    def _has_commands(self) -> bool:
        return any(variant.run for variant in self.variants.values())

    def command(self, usual: str) -> str:
        """One command that runs any variant, so that the sampler need not know of them."""
        cases = (f"{n})\n{v.run or usual}\n;;\n" for n, v in enumerate(self.variants.values()))
        return f"case ${_CHOICE} in\n{''.join(cases)}esac" if self._has_commands else usual

    def split(self, point: Point) -> tuple[str, Point]:
        """A variant's flags are in its own plan."""
        if not (self._has_commands and "variant" in point):
            return "", self.parameters
        return "", self.parameters | {_CHOICE: [*self.variants].index(str(point["variant"]))}
