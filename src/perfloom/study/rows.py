"""What a study's steps hand to each other: points with their builds and samples."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from perfloom.core.records import Build, Notes, Phase, Status, Value, point_id
from perfloom.measure.samples import Sample, failure

Role = Literal[
    "baseline", "listed", "learned", "lever", "proposed", "reduced", "without", "failure"
]


class Proposal(BaseModel):
    parameters: dict[str, Value]
    role: Role = "listed"
    round: int = 0
    # The flag that a `without` point lacks.
    dropped: str = ""

    @property
    def point(self) -> str:
        return point_id(self.parameters)

    @property
    def levers(self) -> dict[str, Value]:
        """What a recipe has besides its flags."""
        return {name: value for name, value in self.parameters.items() if name != "flags"}

    def with_flags(self, flags: str, role: Role) -> "Proposal":
        return Proposal(parameters={"flags": flags, **self.levers}, role=role)


def flag_set(flags: str, role: Role, dropped: str = "") -> Proposal:
    return Proposal(parameters={"flags": flags}, role=role, dropped=dropped)


class Row(Proposal):
    """A point on one dataset."""

    dataset: str = ""
    build: Build
    status: Status = "ok"
    reason: str = ""
    phase: Phase = "search"
    samples: list[Sample] = []
    # As a sample's, and known only to the step that measured it.
    lacks_command: bool = Field(default=False, exclude=True)


def row_of(
    proposal: Proposal,
    build: Build,
    dataset: str,
    taken: list[list[Sample]],
    phase: Phase = "search",
) -> Row:
    fields = {name: getattr(proposal, name) for name in Proposal.model_fields}
    row = Row(**fields, dataset=dataset, build=build, phase=phase)
    if build.error:
        return row.model_copy(update={"status": "build_failed", "reason": build.error})
    plain, *collected = taken
    if failed := failure(plain):
        # Its earlier timings are of a program that does not work.
        row.status, row.reason = failed.status, failed.reason
        row.lacks_command = failed.lacks_command
        return row
    row.samples = list(plain)
    for samples in collected:
        # A collector can fail on a good program, as valgrind does on AVX-512.
        if failed := failure(samples):
            note = f"A collector's run failed, so its events are empty: {failed.reason}"
            samples = [Sample(notes=[note], machine=failed.machine)]
        row.samples += samples
    return row


class Round(Notes):
    """What a step decided: the `proposals` to try, or the `rows` that were measured."""

    skipped: str | None = None
    proposals: list[Proposal] = []
    rows: list[Row] = []
    machines: list[dict[str, Value]] = []
    # If not, the machine may have been mended, and the step is done again when it is next run.
    settled: bool = True
    # The wall time that it took.
    seconds: float = 0


def rows_of(rounds: Iterable[Round]) -> list[Row]:
    return [row for each in rounds for row in each.rows]


def by_point(rows: Iterable[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.point].append(row)
    return dict(grouped)


def values(rows: Iterable[Row], metric: str) -> dict[str, dict[str, float]]:
    """One point's values by dataset and block. A build's metric has the one block ""."""
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if metric in row.build.metrics:
            found[row.dataset][""] = row.build.metrics[metric]
        for sample in row.samples:
            if metric in sample.metrics:
                found[row.dataset][sample.block] = sample.metrics[metric]
    return found


def baseline_of(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.role == "baseline"]
