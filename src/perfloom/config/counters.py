"""The keys that are particular to a counters study, and a target's energy sensors."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from perfloom.config.base import OneOrMore, Section
from perfloom.config.event_names import MUMMI, canonical
from perfloom.core.records import Value

Event = Annotated[
    str, AfterValidator(lambda name: "mummi" if name.lower() == "mummi" else canonical(name))
]


# The parameters that say how a point spreads over the machine.
SPREAD = ("ranks", "threads", "nodes")


def reserved_mistake(name: str, value: Value) -> str | None:
    """What is wrong with a value of a parameter that perfloom itself acts on."""
    if name in SPREAD and (type(value) is not int or value < 1):
        return f'`{name}` must be a whole number from 1 up, and not "{value}".'
    if name == "frequency" and (isinstance(value, bool | str) or not 0 < value < 20):
        return f'`frequency` is the CPU\'s in GHz, such as 1.8, and not "{value}".'
    return None


class Cache(Section):
    size: int = Field(gt=0, lt=2**31)
    """Bytes."""
    ways: int = Field(8, gt=0)
    """Associativity."""
    line: Literal[32, 64, 128, 256] = 64
    """Bytes in a line."""

    @model_validator(mode="after")
    def _has_whole_sets(self) -> Self:
        sets, rest = divmod(self.size, self.ways * self.line)
        if rest or sets.bit_count() != 1:
            raise ValueError("cachegrind needs size ÷ (ways × line) to be a power of two")
        return self


class Caches(Section):
    instruction: Cache = Cache(size=32 * 1024)
    """The first-level instruction cache."""
    data: Cache = Cache(size=32 * 1024)
    """The first-level data cache."""
    last: Cache = Cache(size=8 * 1024 * 1024, ways=16)
    """The last-level cache, whose events are reported as level 3."""


class Launching(Section):
    launcher: str = Field("auto", min_length=1)
    """What starts the ranks: `mpirun`, `srun`, `none`, or a command such as
    `aprun -n $ranks -d $threads`, to which the program is appended. `auto` is `none` without a
    `ranks` or `nodes` parameter, else `srun` in a Slurm job, and elsewhere the `mpirun` that goes
    with the toolchain."""
    launcher_options: OneOrMore[str] = Field([])
    """More arguments for `mpirun` or `srun`, such as `--mpi=pmi2` or `[--hostfile, /etc/nodes]`."""


class CounterOptions(Launching):
    collector: Literal["auto", "perf", "papi", "cachegrind"] = "auto"
    """What counts the events. `auto` takes the one that really counts the most of them on the
    target, and simulates with `cachegrind` only where no hardware event counts."""
    events: OneOrMore[Event] = Field(
        [
            "PAPI_TOT_CYC",
            "PAPI_TOT_INS",
            "PAPI_LD_INS",
            "PAPI_SR_INS",
            "PAPI_L1_DCM",
            "PAPI_BR_INS",
            "PAPI_BR_MSP",
        ],
        max_length=256,
    )
    """PAPI presets, perf's portable names (`page-faults`), or native events (`r01c2`,
    `cpu/event=0x3c/`, `mem_load_retired.l1_miss`, `native:l1d_cache`). `mummi` stands for the 44
    presets of MuMMI's training sets. With none, only time and energy are measured."""
    registers: int | None = Field(None, ge=2)
    """The most hardware events in one run, cycles included. By default, what fits is found by
    trial on the target."""
    regions: bool = False
    """The program marks regions with PAPI's high-level API: count inside those, each on its own
    and together, instead of over the whole process."""
    caches: Caches = Caches()
    """The caches that `cachegrind` simulates, whatever the target has."""
    pin: bool = True
    """Bind each rank to its own cores, and each OpenMP thread to one of them."""
    oversubscribe: bool = False
    """Allow points with more ranks × threads than the target has CPUs. They run unpinned."""

    @field_validator("space", check_fields=False)
    @classmethod
    def _check_reserved(cls, space: dict[str, list[Value]]) -> dict[str, list[Value]]:
        for name, values in space.items():
            for value in values:
                if mistake := reserved_mistake(name, value):
                    raise ValueError(mistake)
        return space

    @field_validator("events")
    @classmethod
    def _expand(cls, events: list[str]) -> list[str]:
        groups = (MUMMI if event == "mummi" else [event] for event in events)
        return list(dict.fromkeys(event for group in groups for event in group))

    @model_validator(mode="after")
    def _regions_need_papi(self) -> Self:
        if self.regions and self.collector not in ("auto", "papi"):
            raise ValueError("`regions` are counted by PAPI: set `collector` to papi or auto")
        return self


class Sensor(Section):
    file: str | None = Field(None, min_length=1)
    """A file on the target that starts with the reading."""
    command: str | None = Field(None, min_length=1)
    """Or a shell command on the target that prints one reading and ends."""
    reads: Literal["watts", "joules"] = "watts"
    """Whether a reading is the power now, or a running total of energy."""
    scale: float = Field(1, gt=0)
    """What turns a reading into watts or joules: 0.000001 for microwatts."""
    wraps_at: float | None = Field(None, gt=0)
    """The reading, before `scale`, at which a running total starts again from zero."""
    interval: float = Field(0.1, ge=0.001, le=60)
    """Seconds between readings."""
    total: bool = True
    """Whether it adds to `energy`. Set it to false for a rail that another sensor includes."""

    @model_validator(mode="after")
    def _is_one_source(self) -> Self:
        if (self.file is None) == (self.command is None):
            raise ValueError("a sensor has either a `file` or a `command`")
        if self.file and not self.file.startswith("/"):
            raise ValueError("`file` must be an absolute path on the target")
        if self.wraps_at and self.reads != "joules":
            raise ValueError("`wraps_at` is for a running total: add `reads: joules`")
        return self
