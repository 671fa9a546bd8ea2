"""Builds, measures and checks a batch of points."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from perfloom.core.errors import UserError
from perfloom.core.records import TURN_METRICS, Build, Input, Notes, Phase, Point, digest, is_noisy
from perfloom.measure import checks, outputs
from perfloom.measure.collectors.setups import Instruments
from perfloom.measure.passes import Samples, Schedule, measure
from perfloom.measure.reference import Reference, watch_for
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Output, Sample, Subject
from perfloom.store import usage
from perfloom.study import coverage
from perfloom.study.rows import Proposal, Row, row_of
from perfloom.study.workspace import Workspace

# A run is ended at this multiple of the baseline's time and this many seconds more: if the search
# made the point up and looks for speed, and otherwise.
_LIMIT, _WIDE_LIMIT = (4, 1), (30, 2)

# Takes the rows so far after each pass, and names the points that have had enough.
Race = Callable[[list[Row]], Collection[str]]


class DoesNotRun(UserError):
    """`exit_status` is given if it may be no failure, and only missing from `exit_codes`."""

    def __init__(self, name: str, reason: str, where: str = "", exit_status: int = 0) -> None:
        super().__init__(f"{name} does not run{where}: {reason}")
        self.exit_status = exit_status


class UnsteadyOutput(UserError):
    def __init__(self, name: str, where: str) -> None:
        super().__init__(
            f"the output of {name} differs between runs{where}, so outputs cannot be compared. Set "
            "the program's `check` (`exit`, `files`, `tolerance` or `command`), or give the lines "
            "that vary a pattern under `metrics`."
        )
        self.name = name


def no_race(rows: list[Row]) -> Collection[str]:
    return ()


def wrong_sample(sample: Sample) -> usage.Entry:
    """Marks a stored sample whose run went well and whose output did not, for a retry to find."""
    return usage.Entry("wrong", digest(sample.model_dump(mode="json")))


class Run(NamedTuple):
    proposal: Proposal
    build: Build
    dataset: str
    phase: Phase
    ways: list[Subject]


@dataclass
class Trials:
    workspace: Workspace
    sampler: Sampler
    # The ways to run each point: one, except in a counters study.
    instruments: Instruments
    # Names what a point solves on a dataset. Outputs are compared within such a group.
    group: Callable[[Point, str], str]
    notes: Notes
    datasets: list[Input]
    # By dataset, how long the baseline's whole command takes.
    _seconds: dict[str, float] = field(default_factory=dict)
    # For each group: the subject whose output is right by definition, its name, and that output.
    _references: dict[str, tuple[Subject | None, str, Output]] = field(default_factory=dict)
    _names: dict[Subject, str] = field(default_factory=dict)
    # In a flags study, for each group: what the baseline's runs have in common.
    _baselines: dict[str, Reference] = field(default_factory=dict)

    @property
    def is_noisy(self) -> bool:
        return is_noisy(self.workspace.plan.objectives)

    def schedule(self, what: str, passes: int, series: str = "") -> Schedule:
        """Where only builds are compared, one run shows whether the output is right."""
        plan, noisy = self.workspace.plan, self.is_noisy
        return Schedule(what, plan.seed, passes if noisy else 1, series, noisy)

    def recall(self, rows: Sequence[Row]) -> None:
        """Takes the reference outputs from earlier rounds."""
        for row in rows:
            if row.status == "ok" and row.samples:
                reference = (None, _name(row), row.samples[0].output)
                self._references.setdefault(self.group(row.parameters, row.dataset), reference)

    def expect(self, rows: Sequence[Row]) -> None:
        """From now on a run that takes many times as long as these is ended."""
        for row in rows:
            seconds = (each.seconds for each in row.samples)
            self._seconds[row.dataset] = max([self._seconds.get(row.dataset, 0), *seconds])

    def judge(self, subject: Subject, sample: Sample) -> Sample:
        is_baseline = subject in self.sampler.baselines
        where = f' on the dataset "{subject.dataset.name}"' if subject.dataset.name else ""
        if sample.status != "ok":
            if is_baseline:
                status = 0 if sample.lacks_command else max(0, sample.exit_status or 0)
                raise DoesNotRun("the baseline", sample.reason, where, status)
            return sample
        if reference := self._baselines.get(subject.group):
            if is_baseline:
                reference.learn(sample)
            reason = "" if is_baseline else reference.fault(sample)
            coverage.note(self._baselines.values(), self.notes)
        else:
            reason = self._unlike_the_first(subject, sample, where)
        if not reason:
            return self._with_product(sample)
        usage.note(self.workspace.store.root, *wrong_sample(sample))
        return Sample(status="wrong_output", reason=reason, machine=sample.machine)

    def _with_product(self, sample: Sample) -> Sample:
        """Stored samples serve any objective, so it is no part of them."""
        own = sample.metrics
        if (
            all(each.metric != "edp" for each in self.workspace.plan.objectives)
            or "energy" not in own
        ):
            return sample
        return sample.model_copy(update={"metrics": {"edp": own["energy"] * own["time"]} | own})

    def largest_difference(self, rows: Sequence[Row]) -> float:
        """Between a number of these runs and the baseline's, as the `tolerance` counts it."""
        found = {
            (group, sample.output)
            for row in rows
            if (group := self.group(row.parameters, row.dataset)) in self._baselines
            for sample in row.samples
            if sample.output.checksum
        }
        return max([0, *(self._baselines[g].largest_difference(output) for g, output in found)])

    def _unlike_the_first(self, subject: Subject, sample: Sample, where: str) -> str:
        owner, name, expected = self._references.setdefault(
            subject.group, (subject, self._names[subject], sample.output)
        )
        tolerance = checks.tolerance_of(self.workspace.plan)
        how = outputs.difference(sample.output, expected, tolerance, self.workspace.store, name)
        if how and (subject in self.sampler.baselines or subject == owner):
            raise UnsteadyOutput(name, where)
        hint = (
            ""
            if self.sampler.baselines
            else " If it should differ, list what it depends on in `per`."
        )
        return how and how + hint

    def _limit(self, proposal: Proposal, dataset: Input) -> float:
        plan, seconds = self.workspace.plan, self._seconds.get(dataset.name)
        if not seconds or proposal.role == "baseline":
            return plan.program.timeout
        is_raced = (
            proposal.role == "proposed" and {e.metric for e in plan.objectives} <= TURN_METRICS
        )
        factor, more = _LIMIT if is_raced else _WIDE_LIMIT
        return min(plan.program.timeout, math.ceil(factor * seconds + more))

    def subjects(self, proposal: Proposal, build: Build) -> dict[str, list[Subject]]:
        """By dataset."""
        point, found = proposal.parameters, {}
        for dataset in self.datasets:
            group, limit = self.group(point, dataset.name), self._limit(proposal, dataset)
            found[dataset.name] = [
                replace(self.sampler.subject(point, build, dataset, instrument, group), limit=limit)
                for instrument in ([] if build.error else self.instruments(point))
            ]
            for subject in found[dataset.name]:
                self._names.setdefault(subject, _name(proposal))
        return found

    def must_run(self, baseline: Proposal) -> list[Subject]:
        """From now on its failure stops the study."""
        (build,) = self.workspace.build([baseline])
        subjects = [each for own in self.subjects(baseline, build).values() for each in own]
        self.add_baselines(subjects)
        return subjects

    def establish(self, baseline: Proposal) -> list[Subject]:
        """Shows that the baseline runs, and what its output is."""
        subjects, plan = self.must_run(baseline), self.workspace.plan
        if plan.output_may_vary:
            for subject in subjects:
                if subject.dataset.name not in self.sampler.watches:
                    watch = watch_for(self.sampler, subject, self.judge)
                    self.sampler.watches[subject.dataset.name] = watch
            for subject in (subjects := self.must_run(baseline)):
                own = self._baselines.setdefault(subject.group, Reference(self.sampler, subject))
                self.sampler.faults_in_turns[subject.group] = partial(own.fault, in_turns=True)
        schedule = replace(self.schedule("baseline", 2, "reference"), passes=2, warm_up=False)
        lead = self.workspace.plan.objectives[0].metric
        for subject, samples in measure(self.sampler, subjects, schedule, self.judge).items():
            self._seconds[subject.dataset.name] = max(each.seconds for each in samples)
            if all((subject.build.metrics | each.metrics).get(lead, 0) <= 0 for each in samples):
                notes = " ".join(samples[0].notes)
                raise UserError(
                    f"the baseline has no {lead} above zero, and a gain is a ratio to it. "
                    f"Choose another objective. {notes}".strip()
                )
        if plan.study.tunes_flags:
            coverage.warn(self.workspace, [self._baselines[each.group] for each in subjects])
        return subjects

    def run(
        self,
        proposals: Sequence[Proposal],
        schedule: Schedule,
        baselines: Sequence[Subject] = (),
        race: Race = no_race,
    ) -> list[Row]:
        """Measures only what the store lacks, beside the baseline if there is one."""
        # A stored sample is of use only beside the baseline that it was taken with.
        series = digest(schedule.series, sorted(subject.key for subject in baselines))
        return self._take(self.runs(proposals), replace(schedule, series=series), race, baselines)

    def run_in_turns(
        self,
        reference: Proposal,
        proposals: Sequence[Proposal],
        schedule: Schedule,
        phase: Phase,
        race: Race,
    ) -> list[Row]:
        """Each pass is one pair of each point with the reference."""
        partners = {run.ways[0].group: run.ways[0] for run in self.runs([reference])}
        schedule = replace(schedule, partners=partners, warm_up=False)
        return self._take(self.runs(proposals, phase), schedule, race)

    def run_afresh(
        self,
        proposals: Sequence[Proposal],
        what: str,
        passes: int,
        phase: Phase = "search",
        race: Race = no_race,
        warm_up: bool = True,
    ) -> list[Row]:
        """Measures the points side by side, with samples that serve no other purpose.

        In the `confirm` phase the baseline runs twice, and its second copy is the `noise`. A
        budget is better spent on a narrower interval.
        """
        runs = self.runs(proposals, phase)
        has_copy = phase == "confirm" and not self.workspace.plan.budget
        for run in list(runs):
            if has_copy and run.proposal.role == "baseline":
                copies = [replace(each, key=digest(each.key, "copy")) for each in run.ways]
                self.add_baselines(copies)
                runs.append(run._replace(phase="noise", ways=copies))
        series = digest(what, sorted({subject.key for run in runs for subject in run.ways}))
        # Where no timing is compared, a binary that was checked before need not run again.
        schedule = self.schedule(what, passes, series if self.is_noisy else "check")
        return self._take(runs, replace(schedule, warm_up=schedule.warm_up and warm_up), race)

    def add_baselines(self, subjects: Sequence[Subject]) -> None:
        self._names |= dict.fromkeys(subjects, "the baseline")
        self.sampler.baselines.update(subjects)

    def runs(self, proposals: Sequence[Proposal], phase: Phase = "search") -> list[Run]:
        return [
            Run(proposal, build, dataset, phase, ways)
            for proposal, build in zip(proposals, self.workspace.build(proposals), strict=True)
            for dataset, ways in self.subjects(proposal, build).items()
        ]

    def rows(self, runs: list[Run], samples: Samples) -> list[Row]:
        return [
            row_of(run.proposal, run.build, run.dataset, [samples[s] for s in run.ways], run.phase)
            for run in runs
        ]

    def _take(
        self, runs: list[Run], schedule: Schedule, race: Race, baselines: Sequence[Subject] = ()
    ) -> list[Row]:
        rows = partial(self.rows, runs)

        def enough(samples: Samples) -> set[Subject]:
            if race is no_race:
                return set()
            done = race(rows(samples))
            own = [run for run in runs if run.proposal.role == "baseline"]
            kept = [
                r for r in runs if r.proposal.role != "baseline" and r.proposal.point not in done
            ]
            # The baseline runs for as long as any point that is compared with it.
            kept += own if kept or len(own) == len(runs) else []
            return set(samples) - {subject for run in kept for subject in run.ways}

        flat = [subject for run in runs for subject in run.ways]
        return rows(measure(self.sampler, flat, schedule, self.judge, baselines, enough))


def _name(proposal: Proposal) -> str:
    if proposal.role == "baseline":
        return "the baseline"
    return ", ".join(f"{k}={v}" for k, v in proposal.parameters.items()) or "the program"
