"""The config of a bench study, which compares variants of a program."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, field_validator

from perfloom.config.base import Section
from perfloom.config.names import ToolchainName, Variable
from perfloom.config.programs import Program, Revision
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
    serve: str | None = Field(default=None, min_length=1)
    """The command that starts it, if the program is a server. Default: the program's."""


class BenchStudy(Measured, Ranked):
    """Tells whether revisions, toolchains, flags or commands are better or worse than the first."""

    kind: Literal["bench"]
    variants: dict[str, Annotated[Variant, BeforeValidator(lambda given: given or {})]] = Field(
        min_length=2, max_length=100
    )
    """The variants by name. The first is the reference."""
    samples: int | None = Field(default=None, ge=1, le=1000)
    """Samples of every variant. Default: as many as a sure verdict takes, within the `budget`, from
    3 to 1,600."""
    threshold: Percent | None = None
    """In percent. A change counts only if it is certainly larger than this. Default: 5, or 2 for a
    server."""
    budget: Duration = 30
    """The most time to take samples for. The builds are not counted, and `samples` overrules it."""
    turns: bool | None = None
    """Run each variant together with the reference on one core, and compare their CPU times. That
    is far more precise, but only for programs that can safely run twice at once. Default: only for
    a server, as each has a port and a folder of its own."""
    functions: bool | None = None
    """Name the functions whose time changed. Default: for the variants that have a `rev`."""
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
        return any(variant.run or variant.serve for variant in self.variants.values())

    def commands(self, program: Program) -> dict[str, str]:
        """A `run` and a `serve` for all variants, so that the sampler need not know of them."""

        def one_for_all(key: str) -> str:
            own = (getattr(each, key) or getattr(program, key) for each in self.variants.values())
            cases = "".join(f"{number})\n{command}\n;;\n" for number, command in enumerate(own))
            return f"case ${_CHOICE} in\n{cases}esac"

        keys = ["run", *["serve"] * bool(program.serve)]
        return {key: one_for_all(key) for key in keys if self._has_commands}

    def split(self, point: Point) -> tuple[str, Point]:
        """A variant's flags are in its own plan."""
        if not (self._has_commands and "variant" in point):
            return "", self.parameters
        return "", self.parameters | {_CHOICE: [*self.variants].index(str(point["variant"]))}
