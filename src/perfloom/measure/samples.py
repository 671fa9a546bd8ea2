"""What is run, and what one run of it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from perfloom.records import Build, Origin, Status, Value

# Raise this when a change would make a finished study ask for other samples, and let studies that
# have older samples go on as they began.
METHOD = 2


@dataclass(frozen=True)
class Reading:
    metrics: dict[str, float] = field(default_factory=dict)
    # Each becomes a warning of the study.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Instrument:
    """A way to run a program: `$PROGRAM` stands for `OUTER timer INNER binary`."""

    name: str = "time"
    outer: tuple[str, ...] = ()
    inner: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # Local files by the names that they get in $PERFLOOM_TOOLS, which is on the PATH.
    tools: Mapping[str, Path] = field(default_factory=dict)
    # Reads a local copy of what the run wrote into $PERFLOOM_OUT.
    read: Callable[[Path], Reading] | None = None
    # If not, the run's time, its memory and the program's own metrics are thrown away.
    timed: bool = True
    origin: Origin | None = None
    # An instrument that always gives the same counts needs one sample and no warm-up.
    exact: bool = False
    # Multiplies the program's timeout.
    slowdown: float = 1


@dataclass(frozen=True)
class Input:
    name: str = ""
    path: Path | None = None
    content: str = ""


@dataclass(frozen=True)
class Subject:
    """A build with its input. Subjects with equal keys are one, and are measured once."""

    key: str
    # Subjects of one group solve the same problem, so their outputs and metrics are comparable.
    group: str
    build: Build = field(compare=False)
    dataset: Input = field(compare=False)
    variables: Mapping[str, str] = field(compare=False)
    instrument: Instrument = field(compare=False)


class Output(BaseModel, frozen=True):
    """What `check` compares, in bounded space."""

    checksum: str = ""
    # With a tolerance: the stored folder with the numbers, which the checksum leaves out.
    numbers: str = ""
    # The exit status of each start of the program. None where it is not compared, or not known.
    status: str | None = None


class Sample(BaseModel, frozen=True):
    status: Status = "ok"
    reason: str = ""
    # "PASS@MACHINE": samples with the same block can be compared in pairs.
    block: str = ""
    machine: str = ""
    origin: Origin = "measured"
    metrics: dict[str, float] = {}
    output: Output = Output()
    # The stored folder with the program's `keep` files.
    kept: str = ""
    state: dict[str, Value] = {}
    notes: list[str] = []
    # The limit that it ran into, if it timed out.
    timeout: float | None = None
    # The METHOD of the release that took it. The first did not write one.
    method: int = 1
