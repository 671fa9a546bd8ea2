"""Builds, measures and checks a batch of points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from perfloom.config.programs import Check
from perfloom.errors import UserError
from perfloom.measure import outputs
from perfloom.measure.collectors.setups import Instruments
from perfloom.measure.passes import Samples, Schedule, measure
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Output, Sample, Subject
from perfloom.records import Build, Notes, Phase, Point, digest, is_noisy
from perfloom.study.bench import Bench
from perfloom.study.rows import Proposal, Row, row_of

_UNSTABLE = (
    "so outputs cannot be compared. Set the program's `check` (`exit`, `files`, `tolerance` or "
    "`command`), or give the lines that vary a pattern under `metrics`."
)


@dataclass
class Trials:
    bench: Bench
    sampler: Sampler
    # The ways to run each point: one, except in a counters study.
    instruments: Instruments
    # Names what a point solves on a dataset. Outputs are compared within such a group.
    group: Callable[[Point, str], str]
    notes: Notes
    # For each group: the subject whose output is right by definition, its name, and that output.
    _references: dict[str, tuple[Subject | None, str, Output]] = field(default_factory=dict)
    _names: dict[Subject, str] = field(default_factory=dict)

    @property
    def is_noisy(self) -> bool:
        return is_noisy(self.bench.plan.objectives)

    def schedule(self, what: str, passes: int, series: str = "") -> Schedule:
        """Where only builds are compared, one run shows whether the output is right."""
        plan, noisy = self.bench.plan, self.is_noisy
        return Schedule(what, plan.seed, passes if noisy else 1, series, noisy)

    def recall(self, rows: Sequence[Row]) -> None:
        """Takes the reference outputs from earlier rounds."""
        for row in rows:
            if row.status == "ok" and row.samples:
                reference = (None, _name(row), row.samples[0].output)
                self._references.setdefault(self.group(row.parameters, row.dataset), reference)

    def _judge(self, subject: Subject, sample: Sample) -> Sample:
        plan = self.bench.plan
        is_baseline = subject in self.sampler.baselines
        where = f' on the dataset "{subject.dataset.name}"' if subject.dataset.name else ""
        if sample.status != "ok":
            if is_baseline:
                raise UserError(f"the baseline does not run{where}: {sample.reason}")
            return sample
        owner, name, expected = self._references.setdefault(
            subject.group, (subject, self._names[subject], sample.output)
        )
        tolerance = plan.check.tolerance if isinstance(plan.check, Check) else None
        how = outputs.difference(sample.output, expected, tolerance, self.bench.store, name)
        if not how:
            return sample
        if is_baseline or subject == owner:
            raise UserError(f"the output of {name} differs between runs{where}, {_UNSTABLE}")
        hint = "" if self.sampler.baselines else " If it should, list what it depends on in `per`."
        reason = how + hint
        return Sample(status="wrong_output", reason=reason, machine=sample.machine)

    def subjects(self, proposal: Proposal, build: Build) -> dict[str, list[Subject]]:
        """By dataset."""
        point, found = proposal.parameters, {}
        for dataset in self.bench.datasets:
            group = self.group(point, dataset.name)
            found[dataset.name] = [
                self.sampler.subject(point, build, dataset, instrument, group)
                for instrument in ([] if build.error else self.instruments(point))
            ]
            for subject in found[dataset.name]:
                self._names.setdefault(subject, _name(proposal))
        return found

    def establish(self, baseline: Proposal) -> list[Subject]:
        """Shows that the baseline runs, and gives the same output twice."""
        (build,) = self.bench.build([baseline])
        subjects = [each for own in self.subjects(baseline, build).values() for each in own]
        self.sampler.baselines.update(subjects)
        schedule = replace(self.schedule("baseline", 2, "reference"), passes=2, warm_up=False)
        lead = self.bench.plan.objectives[0].metric
        for samples in measure(self.sampler, subjects, schedule, self._judge).values():
            if all((build.metrics | each.metrics).get(lead, 0) <= 0 for each in samples):
                notes = " ".join(samples[0].notes)
                raise UserError(
                    f"the baseline has no {lead} above zero, and a gain is a ratio to it. "
                    f"Choose another objective. {notes}".strip()
                )
        return subjects

    def run(
        self,
        proposals: Sequence[Proposal],
        schedule: Schedule,
        baselines: Sequence[Subject] = (),
        after_pass: Callable[[list[Row]], None] = lambda rows: None,
        phase: Phase = "search",
    ) -> list[Row]:
        """Measures only what the store lacks, beside the baseline if there is one."""
        builds = self.bench.build(proposals)
        subjects = [self.subjects(*pair) for pair in zip(proposals, builds, strict=True)]

        def rows(samples: Samples) -> list[Row]:
            return [
                row_of(proposal, build, dataset, [samples[subject] for subject in own], phase)
                for proposal, build, by_dataset in zip(proposals, builds, subjects, strict=True)
                for dataset, own in by_dataset.items()
            ]

        flat = [each for by_dataset in subjects for own in by_dataset.values() for each in own]
        # A stored sample is of use only beside the baseline that it was taken with.
        series = digest(schedule.series, sorted(subject.key for subject in baselines))
        taken = measure(
            self.sampler,
            flat,
            schedule if schedule.partners else replace(schedule, series=series),
            self._judge,
            baselines,
            lambda samples: after_pass(rows(samples)),
        )
        return rows(taken)

    def run_in_turns(
        self, reference: Proposal, proposals: Sequence[Proposal], schedule: Schedule, phase: Phase
    ) -> list[Row]:
        """Each pass is one pair of each point with the reference."""
        ways = self.subjects(reference, *self.bench.build([reference])).values()
        partners = {subject.group: subject for (subject,) in ways}
        schedule = replace(schedule, partners=partners, warm_up=False)
        return self.run(proposals, schedule, phase=phase)

    def run_afresh(
        self, proposals: Sequence[Proposal], what: str, passes: int, phase: Phase = "search"
    ) -> list[Row]:
        """Measures the points side by side, with samples that serve no other purpose.

        In the `confirm` phase the baseline runs twice, and its second copy is the `noise`.
        """
        builds = self.bench.build(proposals)
        runs = [
            (proposal, build, dataset, phase, own)
            for proposal, build in zip(proposals, builds, strict=True)
            for dataset, own in self.subjects(proposal, build).items()
        ]
        for proposal, build, dataset, _, own in list(runs):
            if phase == "confirm" and proposal.role == "baseline":
                copies = [replace(subject, key=digest(subject.key, "copy")) for subject in own]
                self._names |= dict.fromkeys(copies, _name(proposal))
                self.sampler.baselines.update(copies)
                runs.append((proposal, build, dataset, "noise", copies))
        flat = [subject for *_, own in runs for subject in own]
        series = digest(what, sorted({subject.key for subject in flat}))
        schedule = self.schedule(what, passes, series)
        if not self.is_noisy:
            # No timing is compared, so a binary that was checked before need not run again.
            schedule = replace(schedule, series="check")
        taken = measure(self.sampler, flat, schedule, self._judge)
        return [
            row_of(proposal, build, dataset, [taken[subject] for subject in own], own_phase)
            for proposal, build, dataset, own_phase, own in runs
        ]


def _name(proposal: Proposal) -> str:
    if proposal.role == "baseline":
        return "the baseline"
    return ", ".join(f"{k}={v}" for k, v in proposal.parameters.items()) or "the program"
