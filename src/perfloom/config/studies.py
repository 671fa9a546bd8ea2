"""The config of the studies that perfloom measures itself."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from perfloom.config.base import OneOrMore, Section
from perfloom.config.counters import CounterOptions, Launching
from perfloom.config.names import ProgramName, TargetName, ToolchainName, Variable
from perfloom.config.search import FlagChoices, FlagSearch, Search
from perfloom.core.records import EXACT_METRICS, Objective, Point, Value


def _choices(values: list[Value]) -> list[Value]:
    # YAML 1.1 reads 1e-6 as text, as it has no decimal point.
    numbers = [
        float(value) if re.fullmatch(r"-?[1-9](\.\d+)?[eE][-+]?\d\d?", str(value)) else value
        for value in values
    ]
    if not numbers:
        raise ValueError("give at least one value.")
    return list(dict.fromkeys(numbers))


def seconds_of(text: str) -> float:
    units = {"h": 3600, "m": 60, "s": 1}
    part = r"(\d+(?:\.\d+)?)\s*(h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
    if not re.fullmatch(rf"\s*({part})+", text, re.I):
        raise ValueError(f'"{text}" is not a time. Write it as in 90s, 5m or 1h30m.')
    return sum(float(n) * units[unit[0]] for n, unit in re.findall(part, text.lower()))


def _seconds(given: object) -> object:
    return seconds_of(given) if isinstance(given, str) else given


Duration = Annotated[
    float, Field(gt=0, le=7 * 86400), BeforeValidator(_seconds, json_schema_input_type=float | str)
]
Choices = Annotated[OneOrMore[Value], AfterValidator(_choices)]
Flags = Annotated[str, AfterValidator(lambda flags: " ".join(flags.split()))]


def _without_its_sign(given: object) -> object:
    return float(given.strip().removesuffix("%")) if isinstance(given, str) else given


def _distinct(names: list[str]) -> str | list[str]:
    return list(dict.fromkeys(names)) if len({*names}) > 1 else names[0]


Cpu = Annotated[str, Field(pattern=r"^\w[\w.+-]*$"), AfterValidator(str.lower)]
Percent = Annotated[float, Field(ge=0, le=1000), BeforeValidator(_without_its_sign)]
Bound = (
    Annotated[float, Field(allow_inf_nan=False)]
    | Annotated[str, Field(pattern=r"^\s*\d+(\.\d+)?\s*%\s*$")]
)
Programs = (
    ProgramName
    | Annotated[list[ProgramName], Field(min_length=1, max_length=200), AfterValidator(_distinct)]
)


class Measured(Section):
    """The keys that flags, sweep and counters studies share."""

    program: ProgramName
    """The program to study."""
    toolchain: ToolchainName | Annotated[list[ToolchainName], Field(min_length=1)] | None = None
    """What builds it. Default: the program's. A flags study takes a list, such as `[gcc, clang]`,
    whose first builds the baseline."""
    target: TargetName = "local"
    """Where it runs."""
    datasets: OneOrMore[str] = []
    """Which of the program's datasets to measure. Default: all but `train` and `hold_out`."""
    samples: int | None = Field(default=None, ge=1, le=1000)
    """Samples of every point. Default: up to 5 in a sweep and 3 otherwise, and fewer for a point
    that is clearly behind."""
    series: str = ""
    """A label for the samples. Change it to measure everything afresh."""
    optional: bool = False
    """Skip the study, with the reason, if a tool or a device is missing."""

    @property
    def programs(self) -> list[str]:
        return [self.program] if isinstance(self.program, str) else self.program


class Ranked(Section):
    """The objectives of flags and sweep studies. With none, `time` is minimised, or a server's
    `cpu_time`."""

    minimize: OneOrMore[str] = []
    """Metrics to minimise. Several objectives give a Pareto front."""
    maximize: OneOrMore[str] = []
    """Metrics to maximise."""
    lead: str | None = None
    """The objective that decides the answer. Default: the first one written."""

    @model_validator(mode="before")
    @classmethod
    def _first_written_leads(cls, raw: Any) -> Any:
        written = [raw[key] for key in raw if key in ("minimize", "maximize") and raw[key]]
        first = (
            written[0][0] if written and isinstance(written[0], list) else next(iter(written), None)
        )
        return {"lead": first if isinstance(first, str) else None, **raw}

    @property
    def objectives(self) -> list[Objective]:
        named = [
            *(Objective(metric=metric) for metric in self.minimize),
            *(Objective(metric=metric, maximize=True) for metric in self.maximize),
        ]
        return sorted(named, key=lambda each: each.metric != self.lead) or [
            Objective(metric="time")
        ]


class Spaced(Section):
    """The space of sweep and counters studies."""

    space: dict[Variable, Choices] = {}
    """Each parameter's values. Booleans reach commands as 1 and 0."""
    where: str | None = None
    """A condition that points must meet, in Python's syntax, such as `size % block == 0`."""
    flags: Flags = "-O3"
    """The compiler flags."""
    warm_up: bool = True
    """Run each point once before its samples. A program that warms itself up needs no such run."""

    default_check: ClassVar[str] = "exit"
    tunes_flags: ClassVar[bool] = False

    @property
    def choices(self) -> dict[str, list[Value]]:
        """The values that the program's parameters take."""
        return self.space

    def split(self, point: Point) -> tuple[str, Point]:
        """A point's compiler flags, and its values of the program's parameters."""
        return self.flags, point


class FlagsStudy(Measured, Ranked, Launching):
    """Finds the compiler flags that serve a program best."""

    kind: Literal["flags"]
    program: Programs  # type: ignore[assignment]
    """The program to study, or a list of them to find one flag set for all."""
    max_loss: Percent | None = None
    """A build that is surely worse than the baseline by more than this, in percent of the leading
    objective, on any measured or held-out input, cannot win. Default: 2. With several programs, a
    limit that you give also steers the search, and holds for each one's estimate."""
    max_memory: Percent = 25
    """A build whose peak memory is larger than the baseline's by more than this, in percent, and by
    more than 32 MB, cannot win."""
    at_most: dict[str, Bound] = {}
    """Limits that a winner must keep, by metric: a number, or a share of the baseline's value, as
    in `{p99: 110%}`. They apply to the median on each input."""
    at_least: dict[str, Bound] = {}
    """Likewise, for a metric that must not fall, as in `{requests_a_second: 50000}`."""
    cpu: Cpu = "as-built"
    """The CPUs that the winner must run on. `as-built`: all that the baseline runs on. `native`:
    those like the target's. Or a compiler's name for one, such as `x86-64-v3` or `cortex-a72`."""
    baseline: Flags = "-O3"
    """The flags to beat. Every proposal starts from them. `as-built` means the project's own."""
    candidates: OneOrMore[Flags] = []
    """Whole flag strings that are always tried. With `rounds: 0`, nothing else is."""
    train: Annotated[bool, Field(strict=True)] | OneOrMore[str] = []
    """Datasets whose runs make a profile, which switches on PGO and BOLT. `true` takes those that
    would be measured. Where that leaves no input to judge a profile on, the last third are kept for
    that."""
    hold_out: OneOrMore[str] = []
    """Datasets that are never run before the search is over. Their gain is reported apart."""
    budget: Duration | None = None
    """The study's whole wall time, such as `5m`, in place of `search.rounds`."""
    search: FlagSearch = FlagSearch()
    """How many flag sets to propose, and how."""
    space: FlagChoices = FlagChoices()
    """Changes to the flags that are searched."""
    parameters: dict[Variable, Value | Annotated[list[Value], AfterValidator(_choices)]] = {}
    """Values for the program's parameters. A list is tuned together with the recipe, and its first
    value is the baseline's, as in `{ranks: [1, 2], threads: [1, 2], pin: [true, false]}`."""
    where: str | None = None
    """A condition that the tuned `parameters` must meet, such as `ranks * threads <= 8`."""
    learn_from: OneOrMore[str] = []
    """Flags studies, their folders, or CSV tables of `workload`, `flags` and `speedup`. The few
    flag sets that together served those best are tried first."""
    learn_sets: int = Field(default=3, ge=1, le=50)
    """How many such sets."""
    finalists: int = Field(default=2, ge=1, le=10)
    """How many of the best flag sets are reduced and confirmed. On a `budget`, one is."""
    confirm: int | None = Field(default=None, ge=8, le=1000)
    """Fresh samples of each finalist, from which the reported gain comes. Default: 12, doubled up
    to 384 until the interval is narrow enough, or what the `budget` leaves time for."""
    turns: bool = True
    """Where a search's timings are noisy, also run two builds at once on one core, to rank them
    precisely. Set it to false for a program that must never run twice at once."""
    reduce: bool = True
    """After a search, shrink the finalists and the failures to the flags that matter."""

    default_check: ClassVar[str] = "stdout"
    tunes_flags: ClassVar[bool] = True

    @property
    def objectives(self) -> list[Objective]:
        lead, *others = super().objectives
        limit = self.max_loss if self.programs[1:] else None
        return [lead.model_copy(update={"max_loss": limit}), *others]

    @property
    def is_for_size(self) -> bool:
        return self.objectives[0].metric in EXACT_METRICS

    @property
    def has_recipes(self) -> bool:
        """If not, it searches flags alone, and they are its whole answer."""
        return bool(self.train or self.budget or self.tuned or isinstance(self.toolchain, list))

    @property
    def choices(self) -> dict[str, list[Value]]:
        return {
            n: each if isinstance(each, list) else [each] for n, each in self.parameters.items()
        }

    @property
    def tuned(self) -> list[str]:
        """The parameters that have several values."""
        return [name for name, values in self.choices.items() if values[1:]]

    def split(self, point: Point) -> tuple[str, Point]:
        first = {name: values[0] for name, values in self.choices.items()}
        return str(point.get("flags", "")), first | {n: point[n] for n in self.tuned if n in point}


class SweepStudy(Measured, Ranked, Spaced, Launching):
    """Finds the best values of a program's parameters."""

    kind: Literal["sweep"]
    per: OneOrMore[str] = []
    """Parameters that define the problem: one best point for each of their combinations."""
    search: Search | None = None
    """Search the space instead of measuring all of it."""


class CountersStudy(Measured, Spaced, CounterOptions):
    """Collects time, hardware counters and energy at every point of a space."""

    kind: Literal["counters"]

    @property
    def objectives(self) -> list[Objective]:
        return []
