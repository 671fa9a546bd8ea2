"""Trials of several programs as if they were one, with a row for each in place of a dataset's."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from perfloom.core.errors import about
from perfloom.core.records import Phase
from perfloom.measure.machines import Machine
from perfloom.measure.passes import Samples
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Sample, Subject
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Run, Trials


class Samplers(Sampler):
    """Hands each subject to its own program's sampler, so that one pass can mix them all."""

    def __init__(self, members: dict[str, Trials]) -> None:
        self.first = next(iter(members.values())).sampler
        super().__init__(self.first.plan, self.first.store)
        self._by_group = {
            own.group({}, each.name): name for name, own in members.items() for each in own.datasets
        }
        self._members = members

    @property
    def machines(self) -> list[Machine]:
        return self.first.machines

    def owner(self, subject: Subject) -> str:
        return self._by_group[subject.group]

    def _of(self, subject: Subject) -> Sampler:
        return self._members[self.owner(subject)].sampler

    def stored(self, subject: Subject, slot: str) -> Sample | None:
        return self._of(subject).stored(subject, slot)

    def take(self, subject: Subject, slot: str, number: int, block: str, repeats: int) -> Sample:
        return self._of(subject).take(subject, slot, number, block, repeats)

    def take_turns(
        self, subject: Subject, partner: Subject, slot: str, number: int, goes_first: bool
    ) -> Sample:
        return self._of(subject).take_turns(subject, partner, slot, number, goes_first)


@dataclass
class FleetTrials(Trials):
    sampler: Samplers
    members: dict[str, Trials] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The notes tell what is compared of all the programs.
        for own in self.members.values():
            own._baselines = self._baselines

    def of_members(self, names: Iterable[str]) -> "FleetTrials":
        fewer = {name: self.members[name] for name in names}
        return replace(self, workspace=self.workspace.of_members(fewer), members=fewer)

    def establish(self, baseline: Proposal) -> list[Subject]:
        subjects = []
        for name, own in self.members.items():
            with about(name):
                subjects += own.establish(baseline)
        return subjects

    def add_baselines(self, subjects: Sequence[Subject]) -> None:
        for subject in subjects:
            self.members[self.sampler.owner(subject)].add_baselines([subject])

    def judge(self, subject: Subject, sample: Sample) -> Sample:
        with about(name := self.sampler.owner(subject)):
            return self.members[name].judge(subject, sample)

    def runs(self, proposals: Sequence[Proposal], phase: Phase = "search") -> list[Run]:
        """Two points are one binary only if they are for every program."""
        builds = zip(proposals, self.workspace.build(proposals), strict=True)
        whole = {proposal.point: {"binary": build.binary} for proposal, build in builds}
        return [
            run._replace(dataset=name, build=run.build.model_copy(update=whole[run.proposal.point]))
            for name, own in self.members.items()
            for run in own.runs(proposals, phase)
        ]

    def rows(self, runs: list[Run], samples: Samples) -> list[Row]:
        """A program counts once, however many datasets it has."""
        parts: dict[tuple[str, str, str], list[Row]] = {}
        for row in super().rows(runs, samples):
            parts.setdefault((row.point, row.phase, row.dataset), []).append(row)
        return [_joined(own) for own in parts.values()]


def _joined(rows: list[Row]) -> Row:
    if len(rows) == 1 or any(row.status != "ok" for row in rows):
        return next((row for row in rows if row.status != "ok"), rows[0])
    passes = zip(*(row.samples for row in rows), strict=False)
    return rows[0].model_copy(update={"samples": [_mean(samples) for samples in passes]})


def _mean(samples: Sequence[Sample]) -> Sample:
    metrics = {}
    for name in samples[0].metrics:
        if all(name in each.metrics for each in samples):
            values = [each.metrics[name] for each in samples]
            mean = statistics.geometric_mean if min(values) > 0 else statistics.fmean
            metrics[name] = mean(values)
    seconds = sum(each.seconds for each in samples)
    return samples[0].model_copy(update={"metrics": metrics, "seconds": seconds})
