"""The whole config, and the part of it that one study's jobs see."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from perfloom.config.base import Section
from perfloom.config.bisection import BisectStudy
from perfloom.config.imports import ImportStudy
from perfloom.config.machines import Compilers, Target
from perfloom.config.models import Model
from perfloom.config.names import FolderName
from perfloom.config.programs import Check, Dataset, Program, Source
from perfloom.config.studies import CountersStudy, FlagsStudy, Ranked, SweepStudy
from perfloom.config.variants import BenchStudy, Variant
from perfloom.core.records import Objective, Point, Value
from perfloom.store.paths import Paths

# The flags string, or the first word of one, that stands for the project's own flags.
AS_BUILT = "as-built"
MeasuredStudy = FlagsStudy | SweepStudy | CountersStudy | BenchStudy | BisectStudy
Study = Annotated[MeasuredStudy | ImportStudy, Field(discriminator="kind")]


class Config(Section):
    """The top level of a config file."""

    seed: int = Field(default=1, ge=0, lt=2**32)
    """Fixes every random choice."""
    results: str = Field(default="results", min_length=1)
    """The folder for the results and the store."""
    toolchains: dict[str, Compilers] = {}
    """Toolchains by name."""
    targets: dict[str, Target] = {}
    """Targets by name."""
    programs: dict[str, Program] = {}
    """Programs by name, beside the bundled ones."""
    studies: dict[FolderName, Study] = {}
    """Studies by name. Each has a `kind`: `flags`, `sweep`, `counters`, `bench`, `bisect` or
    `import`."""
    models: dict[FolderName, Model] = {}
    """Models by name."""

    @property
    def paths(self) -> Paths:
        return Paths(Path(self.results))

    def folder(self, study: str) -> Path:
        return self.paths.study(study)

    @cached_property
    def plans(self) -> dict[str, "Plan"]:
        measured = (n for n, study in self.studies.items() if not isinstance(study, ImportStudy))
        return {name: self.plan(name) for name in measured}

    def plan(self, name: str) -> "Plan":
        study = self.studies[name]
        assert not isinstance(study, ImportStudy)
        program = self.programs[study.programs[0]]
        if teachers := getattr(study, "learn_from", []):
            paths = [str(self.folder(each)) if each in self.studies else each for each in teachers]
            study = study.model_copy(update={"learn_from": paths})
        given = study.toolchain or program.toolchain
        names = [*given] if isinstance(given, list) else [given]
        if isinstance(study, BenchStudy):
            names += [each.toolchain for each in study.variants.values() if each.toolchain]
            program = program.model_copy(update=study.commands(program))
        if program.serve and isinstance(study, Ranked) and not (study.minimize or study.maximize):
            study = study.model_copy(update={"minimize": ["cpu_time"]})
        compilers = {each: self.toolchains.get(each) or Compilers(cc=each) for each in names}
        return Plan(
            name=name,
            seed=self.seed,
            results=self.results,
            study=study,
            program=program,
            toolchain=compilers.pop(names[0]),
            others=compilers,
            target=self.targets[study.target],
            fleet={n: self.programs[n] for n in study.programs if len(study.programs) > 1},
        )


class Plan(BaseModel, frozen=True):
    """A measured study with everything that it names."""

    name: str
    seed: int
    results: str
    study: Annotated[MeasuredStudy, Field(discriminator="kind")]
    program: Program
    toolchain: Compilers
    target: Target
    # The other toolchains that a flags study or a bench study's variants use.
    others: dict[str, Compilers] = {}
    # The programs of a flags study that has several. `program` is the first.
    fleet: dict[str, Program] = {}
    # Stands in for the study's folder while that is written, and holds nothing of the user's.
    draft: Path | None = Field(default=None, exclude=True)
    # Whether the user has cut its search short, and waits for the best so far.
    is_hurried: bool = Field(default=False, exclude=True)

    def but(self, **changes: Any) -> "Plan":
        """Unlike `model_copy`, this leaves the cached `members` and `variants` behind."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return Plan.model_construct(**given | changes)

    @cached_property
    def members(self) -> dict[str, "Plan"]:
        """For each program of a fleet, this study of it alone."""
        # All are built with one toolchain, as a flag means something only to its compiler.
        alone = {"toolchain": self.study.toolchain or self.program.toolchain, "max_loss": None}
        return {
            name: Plan(
                **self.model_dump(include={"name", "seed", "results"}),
                study=self.study.model_copy(update=alone | {"program": name}),
                program=program,
                toolchain=self.toolchain,
                target=self.target,
                draft=self.draft,
            )
            for name, program in self.fleet.items()
        }

    @property
    def toolchains(self) -> dict[str, Compilers]:
        given = self.study.toolchain or self.program.toolchain
        return {given[0] if isinstance(given, list) else given: self.toolchain} | self.others

    @property
    def budget(self) -> float:
        """In seconds, or 0 for a study in rounds."""
        return self.study.budget or 0 if isinstance(self.study, FlagsStudy) else 0

    @cached_property
    def variants(self) -> dict[str, "Plan"]:
        """Of a program with a source: a bench study's, or a bisect study's two ends."""
        given = getattr(self.study, "variants", {})
        if isinstance(self.study, BisectStudy):
            given = {"good": Variant(rev=self.study.good), "bad": Variant(rev=self.study.bad)}
        return {name: self.for_variant(each) for name, each in given.items() if self.program.source}

    def for_variant(self, variant: Variant) -> "Plan":
        """A sweep of its one build."""
        study, program, source = self.study, self.program, self.program.source
        assert isinstance(study, BenchStudy | BisectStudy) and source
        usual = "-O3" if program.passes_flags else AS_BUILT
        toolchain = variant.toolchain or next(iter(self.toolchains))
        sweep = SweepStudy(
            kind="sweep",
            program=study.program,
            toolchain=toolchain,
            flags=variant.flags or (usual if variant.flags is None else AS_BUILT),
            minimize=study.minimize,
            maximize=study.maximize,
        )
        is_in_git = variant.rev and (source.git or source.folder)
        at = Source(git=source.git or source.folder, rev=variant.rev) if is_in_git else source
        return Plan(
            name=self.name,
            seed=self.seed,
            results=self.results,
            study=sweep,
            program=program.model_copy(update={"source": at, "datasets": {}}),
            toolchain=self.toolchains[toolchain],
            target=self.target,
        )

    @property
    def searches(self) -> bool:
        return bool(self.budget or self.rounds)

    @property
    def tuned(self) -> list[str]:
        """The program's parameters that are tuned together with a recipe."""
        return self.study.tuned if isinstance(self.study, FlagsStudy) else []

    @property
    def start(self) -> Point:
        """The point whose flags all others start from."""
        return {"flags": getattr(self.study, "baseline", "")}

    @property
    def training(self) -> list[str] | None:
        """The datasets that profiles are made on, or None if there are to be none."""
        train = getattr(self.study, "train", [])
        if not train:
            return None
        return [n for n in (self._to_measure if train is True else train) if n not in self._spared]

    @property
    def _to_measure(self) -> list[str]:
        train, held = (getattr(self.study, key, []) for key in ("train", "hold_out"))
        free = [name for name in self.program.datasets if name not in held]
        unseen = [name for name in free if not isinstance(train, list) or name not in train]
        return self.study.datasets or unseen or free

    @property
    def _spared(self) -> list[str]:
        """What is kept out of the training, where no other input would judge the profile."""
        train, measured = getattr(self.study, "train", []), self._to_measure
        trained = {*(measured if train is True else train or [])}
        if getattr(self.study, "hold_out", []) or len(trained) < 2 or not trained >= {*measured}:
            return []
        return measured[-max(1, len(measured) // 3) :]

    @property
    def checked(self) -> list[str]:
        """The datasets that only the winner runs on: those held out, or given up for training."""
        given_up = [name for name in self._to_measure if name not in self.datasets]
        return [*getattr(self.study, "hold_out", []), *given_up]

    @property
    def objectives(self) -> list[Objective]:
        return self.study.objectives

    @property
    def rounds(self) -> int:
        """The last round. Round 0 holds the points that the config lists."""
        search = getattr(self.study, "search", None)
        # nvcc's flags are not searched, so its `candidates` are the whole study.
        listed = self.toolchain.compiles_cuda and getattr(self.study, "candidates", None)
        if self.budget or (listed and "search" not in self.study.model_fields_set):
            return 0
        return int(search.rounds) if search else 0

    @property
    def round_size(self) -> int:
        search = getattr(self.study, "search", None)
        return int(search.points) if search else 0

    @property
    def paths(self) -> Paths:
        return Paths(Path(self.results))

    @property
    def folder(self) -> Path:
        return self.draft or self.paths.study(self.name)

    @property
    def teachers(self) -> list[Path]:
        """The tables and the studies' folders that it learns from."""
        return [Path(each) for each in getattr(self.study, "learn_from", [])]

    @property
    def datasets(self) -> dict[str, Dataset]:
        """Those that are measured."""
        return {name: self.program.datasets[name] for name in self._spared or self._to_measure}

    @property
    def check(self) -> Check | str:
        return self.program.check or self.study.default_check

    @property
    def compares_output(self) -> bool:
        check = self.check
        return bool(check.files or check.tolerance) if isinstance(check, Check) else check != "exit"

    @property
    def output_may_vary(self) -> bool:
        """Whether what differs between the baseline's own runs is found out, and left out."""
        is_served = (
            self.study.kind in ("bench", "bisect") and self.program.serve and self.compares_output
        )
        return self.study.tunes_flags or bool(is_served)

    @property
    def compares_status(self) -> bool:
        """Whether runs that succeed can differ in their exit status, and must not."""
        compared = self.compares_output or self.study.tunes_flags
        return compared and len(set(self.program.exit_codes)) > 1

    @property
    def names_flags(self) -> bool:
        """If not, the default flags are offered in $CFLAGS, and never put after the build's own."""
        return self.study.tunes_flags or "flags" in self.study.model_fields_set

    @property
    def uses_wrapper(self) -> bool:
        program, study = self.program, self.study
        if not program.build or program.wrapper is not None:
            return bool(program.build and program.wrapper)
        if self.toolchain.compiles_cuda:
            return False
        if not (self.names_flags or study.toolchain or "toolchain" in program.model_fields_set):
            return False
        start = self.flags(self.start)
        # CMake and Meson put flags of their own after those that they are given.
        overrules = re.search(r"\b(cmake|meson)\b", program.commands)
        needs_it = AS_BUILT in start.split() or program.exempt or getattr(study, "train", None)
        return bool(needs_it or overrules or not program.passes_flags)

    @property
    def needs_gpu(self) -> bool:
        return "gpu" in self.program.requires or self.toolchain.compiles_cuda

    def flags(self, point: Point) -> str:
        return self.study.split(point)[0]

    def parameters(self, point: Point) -> dict[str, Value]:
        """What the program's commands see of a point."""
        return {**self.program.defaults, **self.study.split(point)[1]}

    def most(self, parameter: str) -> int:
        """The largest count that the study asks for, of `threads`, `ranks` or `nodes`."""
        values = self.study.choices.get(parameter) or [self.program.defaults.get(parameter, 1)]
        return max([1, *(value for value in values if isinstance(value, int))])
