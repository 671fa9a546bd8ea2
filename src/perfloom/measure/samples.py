"""What is run, and what one run of it gives."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from perfloom.core.records import Build, Input, Origin, Status, Value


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
    # The words in front of a server's load, which finds its processes in $PERFLOOM_SERVER.
    around_load: tuple[str, ...] = ()
    # A line for the shell that starts the run.
    script: str = ""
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


class Watch(BaseModel, frozen=True):
    """How a flags study runs on one dataset, and what it looks at afterwards."""

    # Whether a run's output is listed file by file, so that what varies can be left out.
    lists: bool = False
    # Shell words for the places outside the run's folder whose files are compared.
    outside: tuple[str, ...] = ()
    # The files there that are not, as each run adds to them.
    logs: tuple[str, ...] = ()
    # Whether the dataset goes by its own name.
    named: bool = False
    # Standard output tells all and the name does not matter, so samples need no key of their own.
    is_plain: bool = True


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
    # The seconds after which its run is ended.
    limit: float = field(compare=False)
    watch: Watch = field(default=Watch(), compare=False)
    # Whether the run is held up, to show what its output owes to the clock.
    is_slowed: bool = field(default=False, compare=False)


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
    # The wall time of the whole `run` command.
    seconds: float = 0
    # The limit that it ran into, if it timed out.
    timeout: float | None = None
    # Of a run that has just crashed. It is left out of the store, whose keys hash whole samples.
    exit_status: int | None = Field(default=None, exclude=True)

    @property
    def lacks_command(self) -> bool:
        """The shell's status for a missing command or library, which the user may yet install."""
        return self.exit_status == 127


def failure(samples: Sequence[Sample]) -> Sample | None:
    return samples[-1] if samples and samples[-1].status != "ok" else None


def median_sample(runs: Sequence[Sample]) -> Sample:
    """One sample from the repeats of a short program."""
    odd = [run for run in runs if run.status != "ok"]
    if odd:
        return odd[0]
    metrics = {
        name: statistics.median(run.metrics[name] for run in runs if name in run.metrics)
        for name in runs[-1].metrics
    }
    # If one run printed something else, that is the one to check.
    outputs = [run.output for run in runs]
    return runs[-1].model_copy(
        update={"metrics": metrics, "output": min(outputs, key=outputs.count)}
    )
