"""Builds, measures and checks a batch of points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from perfloom.builds.recipes import recipe_of
from perfloom.config.programs import Check
from perfloom.config.studies import FlagsStudy, SweepStudy
from perfloom.errors import UserError
from perfloom.measure import outputs
from perfloom.measure.measuring import Samples, Schedule, measure
from perfloom.measure.samples import Instrument, Output, Sample, Subject
from perfloom.records import Build, Phase, Point, digest
from perfloom.stages.bench import Bench
from perfloom.stages.rows import Proposal, Row, row_of

# The metrics that a run adds nothing to.
BUILD_METRICS = ("binary_size", "code_size", "compile_time")
_UNSTABLE = (
    "so outputs cannot be compared. Set the program's `check` (`exit`, `files`, `tolerance` or "
    "`command`), or give the lines that vary a pattern under `metrics`."
)


@dataclass
class Trials:
    bench: Bench
    # The ways to run each point: one, except in a counters study.
    instruments: Callable[[Point], Sequence[Instrument]]
    # Whether the steps after a search compare points in turns, as the search did.
    takes_turns: bool = False
    # For each group: the subject whose output is right by definition, its name, and that output.
    _references: dict[str, tuple[Subject | None, str, Output]] = field(default_factory=dict)
    _names: dict[Subject, str] = field(default_factory=dict)

    @property
    def is_noisy(self) -> bool:
        objectives = self.bench.plan.objectives
        return not objectives or any(each.metric not in BUILD_METRICS for each in objectives)

    def schedule(self, what: str, passes: int, series: str = "") -> Schedule:
        """Where only builds are compared, one run shows whether the output is right."""
        plan, noisy = self.bench.plan, self.is_noisy
        return Schedule(f"{plan.name}: {what}", plan.seed, passes if noisy else 1, series, noisy)

    def _group(self, point: Point, dataset: str) -> str:
        study = self.bench.plan.study
        if isinstance(study, FlagsStudy):
            return dataset
        problem = [point[name] for name in study.per] if isinstance(study, SweepStudy) else point
        return digest(dataset, problem)

    def recall(self, rows: Sequence[Row]) -> None:
        """Takes the reference outputs from earlier rounds."""
        for row in rows:
            if row.status == "ok" and row.samples:
                reference = (None, _name(row), row.samples[0].output)
                self._references.setdefault(self._group(row.parameters, row.dataset), reference)

    def _judge(self, subject: Subject, sample: Sample) -> Sample:
        plan = self.bench.plan
        is_baseline = subject in self.bench.baselines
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
        hint = "" if self.bench.baselines else " If it should, list what it depends on in `per`."
        reason = how + hint
        return Sample(status="wrong_output", reason=reason, machine=sample.machine)

    def subjects(self, proposal: Proposal, build: Build) -> dict[str, list[Subject]]:
        """By dataset."""
        point, found = proposal.parameters, {}
        for dataset in self.bench.datasets:
            group = self._group(point, dataset.name)
            found[dataset.name] = [
                self.bench.subject(point, build, dataset, instrument, group)
                for instrument in ([] if build.error else self.instruments(point))
            ]
            for subject in found[dataset.name]:
                self._names.setdefault(subject, _name(proposal))
        return found

    def establish(self, baseline: Proposal) -> list[Subject]:
        """Shows that the baseline runs, and gives the same output twice."""
        (build,) = build_points(self.bench, [baseline])
        subjects = [each for own in self.subjects(baseline, build).values() for each in own]
        self.bench.baselines.update(subjects)
        schedule = replace(self.schedule("baseline", 2, "reference"), passes=2, warm_up=False)
        lead = self.bench.plan.objectives[0].metric
        for samples in measure(self.bench, subjects, schedule, self._judge).values():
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
    ) -> list[Row]:
        """Measures only what the store lacks, beside the baseline if there is one."""
        builds = build_points(self.bench, proposals)
        subjects = [self.subjects(*pair) for pair in zip(proposals, builds, strict=True)]

        def rows(samples: Samples) -> list[Row]:
            return [
                row_of(proposal, build, dataset, [samples[subject] for subject in own])
                for proposal, build, by_dataset in zip(proposals, builds, subjects, strict=True)
                for dataset, own in by_dataset.items()
            ]

        flat = [each for by_dataset in subjects for own in by_dataset.values() for each in own]
        # A stored sample is of use only beside the baseline that it was taken with.
        series = digest(schedule.series, sorted(subject.key for subject in baselines))
        taken = measure(
            self.bench,
            flat,
            replace(schedule, series=series),
            self._judge,
            baselines,
            lambda samples: after_pass(rows(samples)),
        )
        return rows(taken)

    def run_afresh(
        self, proposals: Sequence[Proposal], what: str, passes: int, phase: Phase = "search"
    ) -> list[Row]:
        """Measures the points side by side, with samples that serve no other purpose.

        In the `confirm` phase the baseline runs twice, and its second copy is the `noise`.
        """
        builds = build_points(self.bench, proposals)
        runs = [
            (proposal, build, dataset, phase, own)
            for proposal, build in zip(proposals, builds, strict=True)
            for dataset, own in self.subjects(proposal, build).items()
        ]
        for proposal, build, dataset, _, own in list(runs):
            if phase == "confirm" and proposal.role == "baseline":
                copies = [replace(subject, key=digest(subject.key, "copy")) for subject in own]
                self._names |= dict.fromkeys(copies, _name(proposal))
                self.bench.baselines.update(copies)
                runs.append((proposal, build, dataset, "noise", copies))
        flat = [subject for *_, own in runs for subject in own]
        series = digest(what, sorted({subject.key for subject in flat}))
        schedule = self.schedule(what, passes, series)
        if not self.is_noisy:
            # No timing is compared, so a binary that was checked before need not run again.
            schedule = replace(schedule, series="check")
        taken = measure(self.bench, flat, schedule, self._judge)
        return [
            row_of(proposal, build, dataset, [taken[subject] for subject in own], own_phase)
            for proposal, build, dataset, own_phase, own in runs
        ]


def build_points(bench: Bench, proposals: Sequence[Proposal]) -> list[Build]:
    builds = bench.builder.build_all(
        [recipe_of(bench.plan, proposal.parameters) for proposal in proposals]
    )
    for proposal, build in zip(proposals, builds, strict=True):
        if build.error and proposal.role == "baseline":
            bench.builder.forget_failure(recipe_of(bench.plan, proposal.parameters))
            raise UserError(f"the baseline does not build:\n{build.error}")
    return builds


def _name(proposal: Proposal) -> str:
    if proposal.role == "baseline":
        return "the baseline"
    return ", ".join(f"{k}={v}" for k, v in proposal.parameters.items()) or "the program"
