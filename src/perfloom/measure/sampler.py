"""The one sampler: a target's machines, with the store in front of every run."""

import os
import shlex
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

from perfloom.config.model import Plan
from perfloom.config.programs import Check
from perfloom.core.errors import MissingTool
from perfloom.core.events import Event, emit
from perfloom.core.records import Build, Input, Point, digest
from perfloom.measure import checks, listings, runs, system_libraries, turns
from perfloom.measure.habitat import locale_of, own_name
from perfloom.measure.machines import Machine, Seen, Unreachable, last_seen
from perfloom.measure.samples import Instrument, Sample, Subject, Watch, median_sample
from perfloom.store.entries import Store
from perfloom.system.commands import run_variables

# Raise this when a change to how programs are run or timed makes stored samples incomparable.
PROTOCOL = 1
# By a lost board and its ssh options, when it is next tried. Each try costs its whole timeout.
_away_until: dict[tuple[str, ...], float] = {}


class Sampler:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        # Their failure stops the study and is not stored, so that the next run tries again.
        self.baselines: set[Subject] = set()
        # Others whose failure is not stored.
        self.may_mend: set[Subject] = set()
        # In a flags study, by dataset and by group.
        self.watches: dict[str, Watch] = {}
        self.faults_in_turns: dict[str, Callable[[Sample], str]] = {}
        self._open: list[Machine] = []
        self._lost: set[str | None] = set()
        self._builds_run: set[str] = set()
        self._replaced: dict[str, dict[str, str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        needed = {subject.build.tree for subject in self.baselines}
        try:
            for machine in self._open:
                if machine.host and not error and machine.host not in self._lost:
                    with suppress(Unreachable):
                        machine.remove(self._builds_run - needed)
        finally:
            for machine in self._open:
                machine.close()

    @cached_property
    def machines(self) -> list[Machine]:
        """A pool goes on without the boards that it has met before, and that are away now."""
        target = self.plan.target
        is_known = bool(last_seen(target, self.store))
        hosts: list[str | None] = [*sorted(dict.fromkeys(target.ssh), key=self._is_away)]
        for host in hosts or [None]:
            if host and self._open and self._is_away(host):
                self._lost.add(host)
                continue
            try:
                machine = Machine(self.plan, self.store, host, partial(self._is_last, is_known))
            except Unreachable as error:
                self._lose(host if is_known else None, error)
                continue
            self._open.append(machine)
            if target.emulator and not machine.has(tool := shlex.split(target.emulator)[0]):
                raise MissingTool(f'the emulator "{tool}" is not on the PATH of {machine.name}.')
            if self.plan.needs_gpu and "gpu" not in machine.facts:
                raise MissingTool(f"nvidia-smi finds no GPU on {machine.name}.")
        return self._open

    @cached_property
    def seen(self) -> list[Seen]:
        """With the boards that are away, whose samples still count."""
        own = [Seen(key=machine.key, facts=machine.facts) for machine in self.machines]
        return last_seen(self.plan.target, self.store) or own

    @property
    def keys(self) -> list[str]:
        return [each.key for each in self.seen]

    def _is_last(self, may_go_on: bool = True) -> bool:
        return not may_go_on or len({*self.plan.target.ssh} - self._lost) < 2

    def _is_away(self, host: str) -> bool:
        return _away_until.get((host, *self.plan.target.ssh_options), 0) > time.monotonic()

    def _lose(self, host: str | None, error: Unreachable) -> None:
        if host in self._lost:
            return
        if not host or self._is_last():
            raise error
        self._lost.add(host)
        target = self.plan.target
        _away_until[host, *target.ssh_options] = time.monotonic() + target.retry
        emit(Event("warning", f"{host} cannot be reached. The other boards take its runs."))

    def _on(self, number: int, work: Callable[[Machine], Sample]) -> Sample:
        """A pass that moves to another board gets another block there, so no pair spans two."""
        while True:
            living = [each for each in self.machines if each.host not in self._lost]
            machine = self.machines[number]
            machine = machine if machine in living else living[number % len(living)]
            try:
                return work(machine)
            except Unreachable as error:
                self._lose(machine.host, error)

    def subject(
        self, point: Point, build: Build, dataset: Input, instrument: Instrument, group: str
    ) -> Subject:
        plan, program, check = self.plan, self.plan.program, self.plan.check
        values: Mapping[str, str] = run_variables(plan.parameters(point)) | locale_of(plan)
        watch = self.watches.get(dataset.name, Watch(named=plan.study.tunes_flags))
        if build.tree not in self._replaced:
            self._replaced[build.tree] = system_libraries.replaced_for(build, plan, self.store)
        key = digest(
            PROTOCOL,
            [build.binary, dataset.content, program.run_commands, values],
            check.model_dump() if isinstance(check, Check) else check,
            {name: [metric.pattern, metric.optional] for name, metric in program.metrics.items()},
            [
                program.exit_codes,
                program.keep,
                plan.target.emulator,
                plan.target.cores,
                plan.target.workdir,
            ],
            [instrument.name, instrument.outer, instrument.inner, dict(instrument.variables)],
            plan.study.series,
            *["status"] * plan.compares_status,
            *sorted(self._replaced[build.tree].items()),
        )
        subject = Subject(key, group, build, dataset, values, instrument, program.timeout)
        return self.watched(subject, watch)

    def watched(self, subject: Subject, watch: Watch) -> Subject:
        """A sample that looked at less, or had the dataset by another name, is not one of this."""
        if watch.is_plain:
            return replace(subject, watch=watch)
        tree = self.store.path(subject.build.tree)
        name = own_name(self.plan, subject.dataset, tree) if watch.named else ""
        key = digest(subject.key, checks.words(self.plan, watch), watch.logs, name)
        return replace(subject, key=key, watch=watch)

    def stored(self, subject: Subject, slot: str) -> Sample | None:
        for key in self.keys:
            sample = self.store.get("samples", digest(subject.key, key, slot), Sample)
            if sample and self._still_holds(sample, subject):
                return sample
        return None

    def _still_holds(self, sample: Sample, subject: Subject) -> bool:
        trees = filter(None, (sample.kept, sample.output.numbers))
        more_time = sample.timeout is not None and sample.timeout < subject.limit
        is_listed = subject.watch.lists and not subject.watch.is_plain and sample.output.checksum
        if is_listed and not listings.stored(self.plan, self.store, sample.output):
            return False
        return not more_time and all(self.store.tree(tree) for tree in trees)

    def take(self, subject: Subject, slot: str, number: int, block: str, repeats: int) -> Sample:
        def work(machine: Machine) -> Sample:
            sample = _labelled(median_sample(runs.run(machine, subject, repeats)), block, machine)
            may_mend = subject in self.baselines | self.may_mend or sample.lacks_command
            if sample.status == "ok" or not may_mend:
                self.store.put("samples", digest(subject.key, machine.key, slot), sample)
            return sample

        self._builds_run.add(subject.build.tree)
        return self._on(number, work)

    def run_once(self, subject: Subject) -> Sample:
        """It is not stored."""
        self._builds_run.add(subject.build.tree)
        return self._on(0, lambda machine: runs.run(machine, subject)[0])

    def obtain(
        self, subject: Subject, slot: str, number: int, block: str, repeats: int = 1
    ) -> Sample:
        return self.stored(subject, slot) or self.take(subject, slot, number, block, repeats)

    def keep(self, subject: Subject, slot: str, number: int, sample: Sample) -> None:
        self.store.put("samples", digest(subject.key, self.machines[number].key, slot), sample)

    def take_turns(
        self, subject: Subject, partner: Subject, slot: str, number: int, goes_first: bool
    ) -> Sample:
        def work(machine: Machine) -> Sample:
            key = digest(subject.key, machine.key, slot)
            fault = self.faults_in_turns.get(subject.group)
            sample = turns.run(machine, subject, partner, goes_first, fault)
            sample = _labelled(sample, f"{key[:10]}-turns", machine)
            self.store.put("samples", key, sample)
            return sample

        self._builds_run |= {subject.build.tree, partner.build.tree}
        return self._on(number, work)


def _labelled(sample: Sample, block: str, machine: Machine) -> Sample:
    """A cluster's like nodes share their samples, and a job may resume a pass on another."""
    node = f"{machine.name}-" if "SLURM_JOB_ID" in os.environ and not machine.host else ""
    return sample.model_copy(update={"block": f"{block}@{node}{machine.key[:8]}"})
