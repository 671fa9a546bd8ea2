"""What a study's jobs hand to each other: points with their builds and samples."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from perfloom.files import write_text
from perfloom.measure.measuring import failure
from perfloom.measure.samples import Sample
from perfloom.records import (
    TURN_METRICS,
    TURN_RATIO,
    Build,
    Objective,
    Phase,
    Status,
    Value,
    point_id,
)

Role = Literal["baseline", "listed", "learned", "proposed", "reduced", "without", "failure"]
Record = TypeVar("Record", bound=BaseModel)


class Proposal(BaseModel):
    parameters: dict[str, Value]
    role: Role = "listed"
    round: int = 0
    # The flag that a `without` point lacks.
    dropped: str = ""

    @property
    def point(self) -> str:
        return point_id(self.parameters)


def flag_set(flags: str, role: Role, number: int = 0, dropped: str = "") -> Proposal:
    return Proposal(parameters={"flags": flags}, role=role, round=number, dropped=dropped)


class Row(Proposal):
    """A point on one dataset."""

    dataset: str = ""
    build: Build
    status: Status = "ok"
    reason: str = ""
    phase: Phase = "search"
    samples: list[Sample] = []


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
        return row.model_copy(update={"status": failed.status, "reason": failed.reason})
    row.samples = list(plain)
    for samples in collected:
        # A collector can fail on a good program, as valgrind does on AVX-512.
        if failed := failure(samples):
            note = f"A collector's run failed, so its events are empty: {failed.reason}"
            samples = [Sample(notes=[note], machine=failed.machine)]
        row.samples += samples
    return row


class Round(BaseModel):
    """A build job fills `proposals`, and a measuring job `rows`."""

    skipped: str | None = None
    proposals: list[Proposal] = []
    rows: list[Row] = []
    machines: list[dict[str, Value]] = []
    warnings: list[str] = []
    details: dict[str, Any] = {}


def read(path: str | Path, kind: type[Record]) -> Record:
    return kind.model_validate_json(Path(path).read_bytes())


def write(path: str | Path, record: BaseModel) -> None:
    write_text(Path(path), record.model_dump_json())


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


def log_ratios(
    rows: Sequence[Row], reference: Sequence[Row], objective: Objective
) -> list[list[float]]:
    """For each dataset, how much worse one point is than another in each block that they share.

    A point that took turns did so with `reference`, and those ratios are the more precise.
    """
    sign = -1 if objective.maximize else 1
    if objective.metric in TURN_METRICS and (turns := values(rows, TURN_RATIO)):
        return [[sign * math.log(ratio) for ratio in each.values()] for each in turns.values()]
    theirs = values(reference, objective.metric)
    return [
        [
            sign * math.log(value / theirs[dataset][block])
            for block, value in blocks.items()
            if value * theirs[dataset].get(block, 0) > 0
        ]
        for dataset, blocks in values(rows, objective.metric).items()
    ]


def costs(
    rows: Sequence[Row], objectives: Sequence[Objective], baseline: Sequence[Row] = ()
) -> tuple[float, ...] | None:
    """One point's standing for the search: lower is better, and None is a failure."""
    if any(row.status != "ok" for row in rows):
        return None
    result = []
    for objective in objectives:
        if baseline:
            datasets = log_ratios(rows, baseline, objective)
        else:
            datasets = [list(each.values()) for each in values(rows, objective.metric).values()]
        if not datasets or not all(datasets):
            return None
        if baseline:
            # Of two ratios the worse, or one stall of the baseline would make a leader of a point
            # that was stopped early for being slow.
            result.append(math.exp(statistics.fmean(map(statistics.median_high, datasets))))
        else:
            medians = [statistics.median(each) for each in datasets]
            mean = statistics.geometric_mean if min(medians) > 0 else statistics.fmean
            result.append(mean(medians) * (-1 if objective.maximize else 1))
    return tuple(result)


def baseline_of(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.role == "baseline"]


def is_first_method(searched: Iterable[Row]) -> bool:
    """Whether the study began before turns and a growing confirmation, and so goes on without."""
    return any(sample.method == 1 for row in baseline_of(searched) for sample in row.samples)


def ranking(rows: Sequence[Row], objectives: Sequence[Objective]) -> list[tuple[float, Row]]:
    """The points that ran well, each as one of its rows, by their cost on the first objective."""
    baseline = baseline_of(rows)
    scored = ((costs(own, objectives[:1], baseline), own[0]) for own in by_point(rows).values())
    return sorted(((cost[0], row) for cost, row in scored if cost), key=lambda pair: pair[0])
