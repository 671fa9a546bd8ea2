"""The whole config, and the part of it that one study's jobs see."""

from typing import Annotated

from pydantic import BaseModel, Field

from perfloom.config.base import Section
from perfloom.config.imports import ImportStudy
from perfloom.config.machines import Target, Toolchain
from perfloom.config.models import Model
from perfloom.config.names import FolderName
from perfloom.config.programs import Check, Dataset, Program
from perfloom.config.studies import CountersStudy, FlagsStudy, MeasuredStudy
from perfloom.records import Objective, Point, Value

Study = Annotated[MeasuredStudy | ImportStudy, Field(discriminator="kind")]


class Config(Section):
    """The top level of a config file."""

    seed: int = Field(default=1, ge=0, lt=2**32)
    """Fixes every random choice."""
    results: str = Field(default="results", min_length=1)
    """The folder for the results and the store."""
    toolchains: dict[str, Toolchain] = {}
    """Toolchains by name."""
    targets: dict[str, Target] = {}
    """Targets by name."""
    programs: dict[str, Program] = {}
    """Programs by name, beside the bundled ones."""
    studies: dict[FolderName, Study] = {}
    """Studies by name. Each has a `kind`: `flags`, `sweep`, `counters` or `import`."""
    models: dict[FolderName, Model] = {}
    """Models by name."""

    def plan(self, name: str) -> "Plan":
        study = self.studies[name]
        assert not isinstance(study, ImportStudy)
        program = self.programs[study.program]
        return Plan(
            name=name,
            seed=self.seed,
            results=self.results,
            study=study,
            program=program,
            toolchain=self.toolchains[study.toolchain or program.toolchain],
            target=self.targets[study.target],
        )


class Plan(BaseModel, frozen=True):
    """A measured study with everything that it names."""

    name: str
    seed: int
    results: str
    study: Annotated[MeasuredStudy, Field(discriminator="kind")]
    program: Program
    toolchain: Toolchain
    target: Target

    @property
    def objectives(self) -> list[Objective]:
        return [] if isinstance(self.study, CountersStudy) else self.study.objectives

    @property
    def rounds(self) -> int:
        """The last round. Round 0 holds the points that the config lists."""
        search = getattr(self.study, "search", None)
        return int(search.rounds) if search else 0

    @property
    def datasets(self) -> dict[str, Dataset]:
        chosen = self.study.datasets or self.program.datasets
        return {name: self.program.datasets[name] for name in chosen}

    @property
    def check(self) -> Check | str:
        default = "stdout" if isinstance(self.study, FlagsStudy) else "exit"
        return self.program.check or default

    @property
    def needs_gpu(self) -> bool:
        return "gpu" in self.program.requires or self.toolchain.is_nvcc

    def flags(self, point: Point) -> str:
        return str(point["flags"]) if isinstance(self.study, FlagsStudy) else self.study.flags

    def parameters(self, point: Point) -> dict[str, Value]:
        """What the program's commands see of a point."""
        given = self.study.parameters if isinstance(self.study, FlagsStudy) else point
        return {**self.program.defaults, **given}

    def most(self, parameter: str) -> int:
        """The largest count that the study asks for, of `threads`, `ranks` or `nodes`."""
        space = {} if isinstance(self.study, FlagsStudy) else self.study.space
        values = space.get(parameter) or [self.parameters({}).get(parameter, 1)]
        return max([1, *(value for value in values if isinstance(value, int))])
