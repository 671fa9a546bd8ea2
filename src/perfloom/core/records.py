"""The vocabulary that every layer shares. Free of pandas, which would slow each job's start."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel

from perfloom.core.details import Details
from perfloom.core.details import Value as Value

Point = Mapping[str, Value]

Status = Literal["ok", "build_failed", "crashed", "timeout", "wrong_output", "ruled_out"]
Origin = Literal["measured", "emulated", "simulated", "imported"]
# `search` samples choose. `confirm` samples are fresh ones of the baseline and the finalists,
# `noise` those of a second copy of the baseline beside them, and `effect` those of the winner
# beside itself without one flag or lever. `hold_out` samples are of inputs that chose nothing.
Phase = Literal["search", "confirm", "noise", "effect", "hold_out"]

UNITS = {
    "time": "s",
    "cpu_time": "s",
    "max_rss": "bytes",
    "binary_size": "bytes",
    "code_size": "bytes",
    "compile_time": "s",
    "energy": "J",
    "power": "W",
    "edp": "J·s",
    "mlups": "MLUPS",
}
# Properties of a build: one sample is the whole truth.
EXACT_METRICS = frozenset({"binary_size", "code_size", "object_size"})
# The metrics that a run adds nothing to.
BUILD_METRICS = ("binary_size", "code_size", "compile_time")
# A point's CPU time over that of the point it took turns with: the baseline in the `search` phase,
# and the winner in the `effect` phase. It stands in for the ratio of these metrics.
TURN_RATIO = "turn_ratio"
TURN_METRICS = frozenset({"time", "cpu_time"})
# As Valgrind counts them, for a bench or a bisect study.
INSTRUCTIONS = "instructions"
# What a meter gives. The last is the product of energy and time.
METER_METRICS = frozenset({"energy", "power", "edp"})
# In a build's tree: the system's libraries that a lever linked in, and that a board may lack.
CARRIED = ".perfloom-libraries"


class Objective(BaseModel, frozen=True):
    metric: str
    maximize: bool = False
    # In percent: how much worse than its baseline a winner may make any one of several programs.
    max_loss: float | None = None

    @property
    def most_lost(self) -> float:
        """As a log ratio."""
        return math.inf if self.max_loss is None else math.log1p(self.max_loss / 100) + 1e-12


class Build(BaseModel, frozen=True):
    # Why it failed. Its first line is the cause. A failed build has nothing else but a `log`.
    error: str | None = None
    # The stored folder with all that it printed, and a script that repeats it.
    log: str = ""
    # The stored folder with the binary and the other files that a run needs.
    tree: str = ""
    # Equal for builds that run the same code on the same files.
    binary: str = ""
    architecture: str | None = None
    metrics: dict[str, float] = {}
    # The shared libraries and plugins in the tree that the build made.
    libraries: list[str] = []
    # The stored folder that tells of the protections of those that it made and the run never loads.
    other_libraries: str = ""
    # The project's own optimisation flags, where the compiler wrapper saw them.
    own_flags: str = ""
    # The -m flags that all those compiles have. A file with others has them for its own dispatch.
    machine_flags: str = ""
    # For a budget: the cores that it kept busy, and the seconds of its `setup` and of our own work.
    cores: float = 1
    setup_seconds: float = 0
    extra_seconds: float = 0

    @property
    def library_folders(self) -> list[str]:
        return sorted({str(PurePosixPath(library).parent) for library in self.libraries})


@dataclass(frozen=True)
class Input:
    name: str = ""
    path: Path | None = None
    content: str = ""


@dataclass(frozen=True)
class Work:
    """What a point does in a second, and how."""

    operations: float
    bytes: float
    tile_bytes: float
    footprint: float
    tile_footprint: float
    precision: str
    in_place: bool
    # On each of the nodes.
    threads: int
    nodes: int


class Notes(BaseModel):
    """What a step found out besides its samples. It ends up in study.json."""

    warnings: list[str] = []
    details: Details = {}


class StudyInfo(BaseModel):
    """What analysis and the report know of a study besides its tables."""

    name: str
    # How it is analysed; an import takes the kind that its content has.
    kind: Literal["flags", "sweep", "counters", "bench", "bisect"]
    origin: Origin
    program: str = ""
    parameters: list[str] = []
    objectives: list[Objective] = []
    per: list[str] = []
    # The parameters that change neither the build nor the run.
    unused: list[str] = []
    # The id of the point that gains are relative to.
    baseline: str | None = None
    # The metrics that are event counts or rates, and so a model's default features.
    counters: list[str] = []
    units: dict[str, str] = {}
    warnings: list[str] = []
    # Why an optional study did not run.
    skipped: str | None = None
    machines: list[dict[str, Value]] = []
    details: Details = {}


def is_noisy(objectives: Sequence[Objective]) -> bool:
    """Whether runs are compared, and not builds alone."""
    return not objectives or any(each.metric not in BUILD_METRICS for each in objectives)


def digest(*parts: object) -> str:
    """A stable hash of JSON values."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def point_id(point: Point) -> str:
    # The letter keeps CSV readers from taking an id such as 12e45 for a number.
    return "p" + digest(dict(point))[:11]


def flags_in_words(flags: str) -> str:
    """The config's word for the project's own flags must not read as an argument."""
    first, _, rest = flags.partition(" ")
    return flags if first != "as-built" else f"your flags + {rest}" if rest else "your flags"


def setting(name: str, value: Value) -> str:
    """As a config spells it."""
    return f"{name}={str(value).lower() if isinstance(value, bool) else value}"
