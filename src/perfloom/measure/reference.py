"""The baseline of a flags study on one dataset, as the measure of what a right run is.

What varies between its runs is left out. Two runs need not show all of that, so it runs again
before a build is called wrong. Those runs are stored like any others.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel

from perfloom.config.programs import Check
from perfloom.core.records import digest
from perfloom.measure import checks, habitat, listings, outputs
from perfloom.measure.expected import Expected, shown
from perfloom.measure.listings import Listing
from perfloom.measure.patterns import Span, tells_the_time
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Output, Sample, Subject, Watch

# For one doubtful output, and only while each shows something new.
_MOST_RERUNS = 3
# A slowed run takes about 3.5 times as long.
_SLOWED_LIMIT = 5


class _Lessons(BaseModel):
    """The first run of the baseline, and each that was unlike all before it."""

    samples: list[Sample] = []


def _span(sample: Sample) -> Span:
    """With room for a start that a program does not count, and for a median of repeats."""
    times = [sample.seconds, *(sample.metrics.get(name, 0) for name in ("time", "cpu_time"))]
    return Span(0.5 * min(each for each in (*times, 1e9) if each > 0), 1.25 * max(times))


class Reference:
    def __init__(self, sampler: Sampler, subject: Subject) -> None:
        self.sampler, self.subject = sampler, subject
        self.plan, self.store = sampler.plan, sampler.store
        self._key = digest(subject.key, sampler.keys)
        self._samples = (self.store.get("lessons", self._key, _Lessons) or _Lessons()).samples
        self._expected: Expected | None = None
        # Boards take turns side by side.
        self._lock = threading.RLock()
        self._gather()

    def _listing(self, sample: Sample) -> Listing | None:
        return listings.stored(self.plan, self.store, sample.output)

    def _gather(self) -> None:
        if runs := [run for each in self._samples if (run := self._listing(each))]:
            self._expected = Expected(self.plan, self.store, runs, _span(self._samples[0]))

    @property
    def compared(self) -> list[str]:
        has_command = isinstance(self.plan.check, Check) and bool(self.plan.check.command)
        files = self._expected.compared if self._expected else []
        return [*files, *["the `check` command"] * has_command]

    @property
    def left_out(self) -> list[str]:
        statuses = {each.output.status for each in self._samples} - {None}
        parts = self._expected.left_out if self._expected else []
        logs = map(shown, self.subject.watch.logs)
        return [*parts, *logs, *["the exit status"] * (len(statuses) > 1)]

    def learn(self, sample: Sample) -> bool:
        """Takes in a run of the baseline, and tells whether it showed anything new."""
        with self._lock:
            if self._samples and not self._difference(sample):
                return False
            self._samples.append(sample)
            self.store.put("lessons", self._key, _Lessons(samples=self._samples))
            self._gather()
            if len(self._samples) == 1 and self._tells_the_time(sample):
                # Two quick runs fall within one second, and the stamp would pass for a result.
                time.sleep(max(0, 1 - sample.seconds))
                self._rerun(self.subject, "later", sample)
            return True

    def _tells_the_time(self, sample: Sample) -> bool:
        files = (self._listing(sample) or Listing()).files.values()
        return any(tells_the_time(listings.sketch(self.store, each) or b"") for each in files)

    def fault(self, sample: Sample, in_turns: bool = False) -> str:
        """Whole sentences on what is wrong with a build's run, or nothing."""
        with self._lock:
            how = self._difference(sample, in_turns)
            if not how or not self._listing(sample):
                return how
            for attempt in range(_MOST_RERUNS):
                slot = digest("again", sample.output.model_dump(), attempt)
                if not self._rerun(self.subject, slot, sample):
                    break
                if not self._difference(sample, in_turns):
                    return ""
            # A time or a rate may be steady for the baseline, and yet another in a faster build.
            limit = self.subject.limit * _SLOWED_LIMIT
            self._rerun(replace(self.subject, is_slowed=True, limit=limit), "slowed", sample)
            return self._difference(sample, in_turns)

    def largest_difference(self, output: Output) -> float:
        """Of a run that passed. Numbers that are further apart vary by themselves."""
        store, first, tolerance = (
            self.store,
            self._samples[0].output,
            checks.tolerance_of(self.plan),
        )
        pairs = [outputs.stored_numbers(output, first, store)]
        own, theirs = (listings.stored(self.plan, store, e) or Listing() for e in (output, first))
        for name in own.files.keys() & theirs.files.keys():
            new, old = own.files[name], theirs.files[name]
            if new.whole and old.whole:
                pairs.append(outputs.stored_numbers(new.whole, old.whole, store))
            metrics = self.plan.program.metrics if name == "stdout" else {}
            texts = (outputs.blanked(listings.sketch(store, e) or b"", metrics) for e in (new, old))
            pairs.append(outputs.numbers_in_lines(*texts))
        distances = (outputs.apart(*pair) for each in pairs for pair in each)
        return max((each for each in distances if each <= (tolerance or 0)), default=0)

    def _rerun(self, subject: Subject, slot: str, beside: Sample) -> bool:
        # With a key of its own it is no baseline, whose failure would not be stored.
        subject = replace(subject, key=digest(subject.key, "rerun"))
        machines = self.sampler.machines
        there = (at for at, each in enumerate(machines) if beside.block.endswith(each.key[:8]))
        sample = self.sampler.obtain(subject, slot, next(there, 0), "rerun")
        return sample.status == "ok" and self.learn(sample)

    def _difference(self, sample: Sample, in_turns: bool = False) -> str:
        output, known = sample.output, [each.output for each in self._samples]
        tolerance = checks.tolerance_of(self.plan)
        if output in known:
            return ""
        listing = self._listing(sample)
        alike = next((each for each in known if each.status == output.status), known[0])
        is_odd = None not in (output.status, alike.status) and output.status != alike.status
        if is_odd or not (listing and self._expected):
            return outputs.difference(output, alike, tolerance, self.store)
        how = self._expected.difference(listing, _span(sample), not in_turns)
        beyond = " by more than the `tolerance`" * bool(tolerance)
        return how and f"the output differs from that of the baseline{beyond}.{how}"


def watch_for(
    sampler: Sampler, subject: Subject, judge: Callable[[Subject, Sample], Sample]
) -> Watch:
    """Runs the baseline twice, to see whether there is more to a run than its standard output.

    One run has the dataset by its own name and one by the neutral one. They serve as the reference
    runs where they can. `judge` raises the error for a baseline that fails.
    """
    plan, store = sampler.plan, sampler.store
    name = habitat.own_name(plan, subject.dataset, store.path(subject.build.tree))
    if not (name or plan.compares_output):
        return Watch()
    is_wide = checks.compares_written(plan)
    key = digest(subject.key, sampler.keys, name, is_wide)
    if known := store.get("watches", key, Watch):
        return known
    outside = habitat.places_named(plan.program.run) if is_wide else ()
    watch = Watch(lists=plan.compares_output, outside=outside, is_plain=False)

    def look(index: int, named: bool) -> Sample:
        own = sampler.watched(subject, watch.model_copy(update={"named": named}))
        sampler.baselines.add(own)
        slot, machine = f"look {index}", index % len(sampler.machines)
        return sampler.obtain(own, slot, machine, slot)

    first = look(0, named := bool(name))
    if first.status != "ok" and named:
        first = look(0, named := False)
    if first.status != "ok":
        judge(subject, first)
    second = look(1, False)
    samples = [each for each in (first, second) if each.status == "ok"]
    if second.status != "ok" and not named:
        judge(subject, second)
    runs = [listings.stored(plan, store, each.output) or Listing() for each in samples]
    logs = _logs(sampler, runs)
    for at, run in enumerate(runs if logs else []):
        run.files = {name: file for name, file in run.files.items() if name not in logs}
        output = listings.output_of(run.named, run.files, checks.compared(plan))
        listings.keep(plan, store, output, run)
        output = output.model_copy(update={"status": samples[at].output.status})
        samples[at] = samples[at].model_copy(update={"output": output})
    names = {name for run in runs for name in run.files}
    earlier = sampler.stored(subject, "reference 0")
    is_plain = (
        len(samples) == 2
        # Two runs of a load may well print the same coarse timings.
        and not plan.program.serve
        and names <= set(checks.compared(plan))
        and _agree(sampler, samples, runs, name, habitat.neutral_name(subject.dataset))
        and (not earlier or earlier.output.checksum == samples[1].output.checksum)
    )
    watch = Watch(
        lists=watch.lists,
        outside=outside * any(each.startswith("/") for each in names),
        logs=logs,
        named=named and not is_plain,
        is_plain=is_plain,
    )
    final = sampler.watched(subject, watch)
    for index, sample in enumerate(samples):
        had_the_name = (named and not index) == watch.named
        is_alike = had_the_name or (is_plain and sample.output == samples[1].output)
        if is_alike and not sampler.stored(final, slot := f"reference {index}"):
            sampler.keep(final, slot, index % len(sampler.machines), sample)
    store.put("watches", key, watch)
    return watch


def _logs(sampler: Sampler, runs: list[Listing]) -> tuple[str, ...]:
    """The files outside the run's folder that the second run made longer, and began alike."""
    found = []
    for name, before in runs[0].files.items():
        after = runs[-1].files.get(name)
        if name.startswith("/") and after and after.size > before.size:
            old, new = (listings.sketch(sampler.store, each) or b"" for each in (before, after))
            if new.startswith(old[:4096]):
                found.append(name)
    return tuple(found)


def _agree(
    sampler: Sampler, samples: list[Sample], runs: list[Listing], own: str, neutral: str
) -> bool:
    """Whether two runs gave the same, except that each may repeat the dataset's name."""
    plan, store = sampler.plan, sampler.store
    first, second = (each.output for each in samples)
    if not outputs.difference(first, second, checks.tolerance_of(plan), store):
        return True
    texts = [
        [
            outputs.blanked(listings.sketch(store, file) or file.sum.encode(), plan.program.metrics)
            for file in run.files.values()
        ]
        for run in runs
    ]
    renamed = [each.replace(own.encode(), neutral.encode()) for each in texts[0]]
    return bool(own) and first.status == second.status and renamed == texts[1]
