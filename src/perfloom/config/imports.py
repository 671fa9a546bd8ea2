"""The config of a study whose results were measured elsewhere."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from perfloom.config.base import OneOrMore, Section
from perfloom.core.records import Value

Format = Literal[
    "csv",
    "hyperfine",
    "google_benchmark",
    "pytest_benchmark",
    "nsight",
    "likwid",
    "reframe",
    "ck",
    "mummi",
    "mlups",
    "kernel_tuner",
    "t4",
    "perf",
    "papi",
]

# The keys that only some formats read.
_FORMATS_OF_KEY = {
    "parameters": ["csv"],
    "counters": ["csv", "perf", "papi"],
    "ignore": ["csv"],
    "decimal": ["csv", "hyperfine", "google_benchmark", "nsight", "likwid"],
    "bandwidth": ["mlups"],
    "cache": ["mlups"],
}


class ImportStudy(Section):
    """Results from another tool, analysed like those that perfloom measures."""

    kind: Literal["import"]
    format: Format | None = None
    """What wrote the results. docs/reference/formats.md has each format. Default: told from the
    file."""
    path: str = Field(min_length=1)
    """The file, which may be gzipped. For `ck`, `perf`, `papi`, `likwid` and `reframe` it may be a
    folder."""
    optional: bool = False
    """Skip the study, with the reason, if `path` does not exist."""
    minimize: OneOrMore[str] = Field(default=[])
    """Metrics to minimise. With neither this nor `maximize`, the format chooses."""
    maximize: OneOrMore[str] = Field(default=[])
    """Metrics to maximise."""
    per: OneOrMore[str] | None = None
    """Parameters that define the problem: one best point for each. Default: by format."""
    baseline: str | dict[str, Value] | None = None
    """The row that gains are relative to: its flags, or its values of some columns.
    Default for flags: `-O3`, or else the highest plain level in the file."""
    select: dict[str, OneOrMore[Value]] = Field(default={})
    """Keep only the rows with these values, such as `{program: zlib, flags: [-O2, -O3]}`."""
    parameters: OneOrMore[str] | None = None
    """`csv`: the columns that were set rather than measured. Default: inferred."""
    counters: OneOrMore[str] | None = None
    """`csv`: the columns of event counts or rates. Default: inferred from their names.
    `perf` and `papi`: the events that were asked for, so that missing ones are named."""
    ignore: OneOrMore[str] = Field(default=[])
    """`csv`: columns to leave out."""
    decimal: Literal[".", ","] | None = None
    """In a CSV file, the decimal mark, needed only if the file leaves it open, as `1,234` does."""
    encoding: str = "utf-8"
    """The text encoding, such as `cp1252` or `utf-16`."""
    bandwidth: float | None = Field(default=None, gt=0)
    """`mlups`: the card's memory bandwidth in GB/s, for each row's share of the roofline."""
    cache: float | None = Field(default=None, ge=0)
    """`mlups`: the card's last-level cache in MiB, by default 4. A grid that fits in it gets no
    roofline share."""
    credit: str = ""
    """Who measured the data, and its licence. Shown in the report."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(
                f'no text encoding is named "{encoding}". Common ones: utf-8, cp1252, utf-16.'
            ) from None
        return encoding

    def foreign_keys(self, format: Format) -> list[str]:
        """A sentence for each key that is set, and that this format would not read."""
        return [
            f"`{key}` is for the format {' or '.join(owners)}, not {format}. Remove it."
            for key, owners in _FORMATS_OF_KEY.items()
            if getattr(self, key) not in (None, []) and format not in owners
        ]

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        mistakes = self.foreign_keys(self.format) if self.format else []
        mistakes += [
            f'"{metric}" is under both `minimize` and `maximize`. Keep one.'
            for metric in self.minimize
            if metric in self.maximize
        ]
        if mistakes:
            raise ValueError(" ".join(mistakes))
        return self
