"""The config of a program: its source, how it is built and run, and what a right run is."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from perfloom.config.base import OneOrMore, Section
from perfloom.config.names import ExistingPath, InnerPath, ToolchainName, Variable, existing
from perfloom.config.roofline import Roofline
from perfloom.core.records import Value

Language = Literal["c", "c++", "fortran", "cuda"]


def _shorthand(section: Any, key: str) -> BeforeValidator:
    """Lets a section that has only `key` be written as that key's value."""

    def expand(value: Any) -> Any:
        return {key: value} if isinstance(value, str) else value

    return BeforeValidator(expand, json_schema_input_type=section | str)


def _require_one(section: Section, *keys: str) -> None:
    if sum(getattr(section, key) is not None for key in keys) != 1:
        raise ValueError(f"give exactly one of {', '.join(f'`{key}`' for key in keys)}.")


def _revision_is_text(rev: Any) -> Any:
    if isinstance(rev, int | float):
        raise ValueError("put it in quotes, or YAML reads 1.10 as 1.1 and 0123 as 83.")
    return rev


Revision = Annotated[str, Field(pattern=r"^[^-]"), BeforeValidator(_revision_is_text)]


class Source(Section):
    """Where a program's files come from. Plain text stands for `folder`."""

    folder: ExistingPath | None = None
    """A folder, which is copied and never written to. Old build products, perfloom's own files and
    what git ignores are left out."""
    ignored: bool = False
    """Also copy the files of that folder that git ignores."""
    archive: str | None = None
    """A tar or zip file, or its URL."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    """The archive's checksum."""
    git: str | None = Field(default=None, pattern=r"^[^-]")
    """A repository's URL or path."""
    rev: Revision | None = None
    """A commit, tag or branch of that repository. A remote branch is looked up whenever the study
    has work to do, so pin a commit for results that stay."""
    debian: str | None = Field(default=None, pattern=r"^[a-z0-9][a-z0-9+.-]+(=\S+)?$")
    """A source package from the machine's apt sources, as `NAME` or `NAME=VERSION`."""

    @field_validator("archive")
    @classmethod
    def _archive_exists(cls, archive: str | None, info: ValidationInfo) -> str | None:
        return archive if archive is None or "://" in archive else existing(archive, info)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        _require_one(self, "folder", "archive", "git", "debian")
        if (self.archive is None) != (self.sha256 is None):
            raise ValueError("`archive` and `sha256` go together. `sha256sum FILE` prints it.")
        if (self.git is None) != (self.rev is None):
            raise ValueError("`git` and `rev` go together.")
        if self.folder and Path(self.folder).is_file():
            raise ValueError(f'"{self.folder}" is a file. Give its folder, or use `archive`.')
        return self


class Dataset(Section):
    """A program's input, `$DATASET`. Plain text stands for `path`."""

    path: ExistingPath | None = None
    """A file or a folder."""
    command: str | None = None
    """A command that prints the dataset. It runs once, in a copy of the source."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        _require_one(self, "path", "command")
        return self


class Metric(Section):
    """A number that the program prints. Plain text stands for `pattern`."""

    pattern: str
    """A regular expression with one group, tried on each line. The last match counts."""
    unit: str = ""
    """The unit, for tables and axes."""
    optional: bool = False
    """A run that does not print it leaves the metric empty instead of failing."""

    @field_validator("pattern")
    @classmethod
    def _has_one_group(cls, pattern: str) -> str:
        try:
            groups = re.compile(pattern.encode()).groups
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}.") from None
        if groups != 1:
            raise ValueError(r"needs exactly one group, around the number, as in 'rate: (\S+)'.")
        return pattern


class Check(Section):
    """What a right run is, besides the words `stdout` and `exit`."""

    files: OneOrMore[InnerPath] = []
    """Compare these files with the baseline's, in place of standard output."""
    tolerance: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Numbers in the output may differ from the baseline's by this much: relatively, or
    absolutely where they are below 1. Alone, it covers the text files that a run writes too."""
    command: str | None = None
    """A command that succeeds after a right run. It runs untimed in the run's folder, with
    standard output in the file `$OUTPUT`."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.files or self.tolerance or self.command):
            raise ValueError("give `files`, `tolerance` or `command`.")
        return self


class Program(Section):
    """A program. Commands run under `sh -eu`, and values reach them as environment variables."""

    description: str = ""
    """What it is."""
    source: Annotated[Source, _shorthand(Source, "folder")] | None = None
    """Where its files come from. A program that is installed on the target needs none."""
    setup: str | None = None
    """A command that runs once for each toolchain, before the builds, such as `./configure`."""
    build: str | None = None
    """The command that makes the binary: the project's own, such as `make`, or a compiler line with
    `$CC` and `$CFLAGS`. A program that is built already needs none."""
    wrapper: bool | None = None
    """Whether a wrapper stands in for the compilers, and adds the flags after the project's own.
    Default: yes, unless `build` passes `$CFLAGS` itself or a sweep names no flags or toolchain."""
    exempt: OneOrMore[Annotated[str, Field(min_length=1)]] = []
    """Patterns of source files that the wrapper adds no flags to, such as `crypto/*.c`."""
    binary: str = "program"
    """What the build makes. With no `source`, the path of a built program."""
    files: OneOrMore[InnerPath] = []
    """Files or folders of the build that a run needs. Its shared libraries, its plugins and the
    data that it is seen to open come along by themselves."""
    language: Language | None = None
    """Which compiler's flags are tuned. Default: by `build` and the source's file names."""
    toolchain: ToolchainName = "gcc"
    """The toolchain of studies that name none."""
    build_parameters: OneOrMore[Variable] = []
    """The parameters that the build reads. The others change only the run, and share a build."""
    defaults: dict[Variable, Value] = {}
    """Values for the parameters that a study's space leaves out."""
    run: str = "$PROGRAM"
    """The command that runs it. Only `$PROGRAM` is timed, or the whole command without one. With
    `serve`, it is the load: a fixed amount of work for the server at `$PORT`."""
    serve: str | None = Field(default=None, min_length=1)
    """For a server: the command that starts it on `$PORT`, before each run. Its `cpu_time` during
    the load is then the default objective, and `time` is the load's."""
    ready: str | None = None
    """A command that succeeds once the server can take the load. It is tried again and again.
    Default: wait until the server listens on `$PORT`."""
    stop: str | None = None
    """A command that makes the server end. Default: send it SIGTERM."""
    test: str | None = None
    """The project's tests, such as `make check`. They run in the build's folder, and a flags study
    stops if its baseline fails them. A build that fails them cannot win."""
    datasets: dict[str, Annotated[Dataset, _shorthand(Dataset, "path")]] = {}
    """Inputs by name. Every point runs on each."""
    metrics: dict[str, Annotated[Metric, _shorthand(Metric, "pattern")]] = {}
    """Numbers to read from standard output, by name."""
    roofline: Roofline | None = None
    """Its operations and bytes. A sweep or a counters study then says which limit binds it."""
    check: Literal["stdout", "exit"] | Check | None = None
    """Default when tuning flags: standard output and the files that a run writes equal the
    baseline's, less what varies between its own runs. Of a server, the load's standard
    output. `stdout`: standard output alone. `exit`: the exit status alone, the default
    otherwise."""
    exit_codes: OneOrMore[int] = [0]
    """The exit statuses of a run that succeeded. Where outputs are compared, the status is too."""
    keep: OneOrMore[InnerPath] = []
    """Files that a run may write, kept under the study's `files/POINT/`."""
    requires: OneOrMore[str] = []
    """Tools that must be on the PATH. The word `gpu` asks for an NVIDIA GPU on the target."""
    timeout: float = Field(default=60, gt=0)
    """Seconds that one run may take."""
    build_timeout: float = Field(default=1800, gt=0)
    """Seconds that one build may take."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.source is None and (self.build or self.setup or self.files):
            raise ValueError("`build`, `setup` and `files` need a `source`.")
        if self.test and not self.build:
            raise ValueError("`test` needs a `build`, in whose folder it runs.")
        if self.source and (Path(self.binary).is_absolute() or ".." in Path(self.binary).parts):
            raise ValueError("`binary` must be a relative path inside the source's folder.")
        if (self.ready or self.stop) and not self.serve:
            raise ValueError("`ready` and `stop` are for a server. Give `serve` too.")
        if self.serve and "run" not in self.model_fields_set:
            raise ValueError("a server needs a `run`: the load, such as `./client $PORT`.")
        if self.exempt and self.wrapper is False:
            raise ValueError("`exempt` needs the wrapper. Remove it, or `wrapper: false`.")
        return self

    @property
    def commands(self) -> str:
        """`setup` and `build`, as one text to search."""
        return f"{self.setup or ''}\n{self.build or ''}"

    @property
    def run_commands(self) -> str:
        """`run` and a server's commands, as one text to search, or for a key."""
        if not self.serve:
            return self.run
        return "\n".join([self.serve, self.ready or "", self.stop or "", self.run])

    @property
    def passes_flags(self) -> bool:
        return bool(re.search(r"\$\{?(C|CXX|F|FC)FLAGS\b", self.build or ""))

    @property
    def binary_name(self) -> str:
        """The binary's path inside the source or the build."""
        return self.binary if self.source else Path(self.binary).name

    @property
    def starts_by_variable(self) -> bool:
        """If not, `run` names the binary, and nothing can be put in front of it."""
        return bool(re.search(r"\$\{?PROGRAM\b", self.serve or self.run))

    @property
    def names_launcher(self) -> bool:
        return bool(re.search(r"\b(mpirun|mpiexec|srun|aprun)\b", self.run))

    @property
    def runs_binary(self) -> bool:
        return bool(self.build) or bool(re.search(r"\$\{?PROGRAM\b", self.run_commands))
