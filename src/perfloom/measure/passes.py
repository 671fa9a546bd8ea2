"""The order of measurement: warm-up, shuffled passes, and when a subject has had enough.

Every decision depends only on earlier samples, so a job that is run again finds all that it asks
for in the store.
"""

import math
import random
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from perfloom.core import events
from perfloom.core.estimator import FAR_BEHIND
from perfloom.core.events import Event, emit
from perfloom.core.records import Objective, digest
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Sample, Subject, failure

# A shorter program is repeated within a sample, but only so often, as each start has its cost.
SHORTEST_SAMPLE = 0.02
MOST_REPEATS = 5
# The factor by which a subject's best sample must lie behind another's worst. One that takes
# seconds and is far behind is given up after two runs.
BEHIND, COSTLY_SECONDS = 1.05, 1

Samples = dict[Subject, list[Sample]]


@dataclass(frozen=True)
class Schedule:
    label: str
    seed: int
    passes: int
    # Names the slots that samples are stored in. A new series gives fresh samples.
    series: str = ""
    warm_up: bool = True
    # With objectives, a subject that is clearly behind gets no more than this many passes.
    objectives: Sequence[Objective] = ()
    fewest: int = 2
    # By group, the subject to take turns with in place of running alone.
    partners: Mapping[str, Subject] = field(default_factory=dict)


def measure(
    sampler: Sampler,
    subjects: Sequence[Subject],
    schedule: Schedule,
    judge: Callable[[Subject, Sample], Sample],
    baselines: Sequence[Subject] = (),
    after_pass: Callable[[Samples], Collection[Subject]] = lambda samples: (),
) -> Samples:
    """Each subject's samples, up to and including its first failure.

    `judge` checks a sample's output. `baselines` are run in every pass that any subject was run
    in, now or earlier, so that stored and new samples alike have a partner. `after_pass` names
    the subjects that have had enough.
    """
    active = [subject for subject in dict.fromkeys(subjects) if subject not in baselines]
    samples: Samples = {subject: [] for subject in (*baselines, *active)}
    batch = digest(schedule.series, sorted(subject.key for subject in samples))[:10]
    repeats = dict.fromkeys(samples, 1)
    machines = len(sampler.machines)
    total = len(samples) * (schedule.passes + schedule.warm_up)
    pool = events.threads(machines)
    emit(Event("began", schedule.label, total))

    def obtain(subject: Subject, slot: str, number: int, block: str) -> Sample:
        sample = sampler.obtain(subject, slot, number, block, repeats[subject])
        emit(Event("sampled"))
        return sample

    def warm_up(number: int) -> list[tuple[Subject, Sample]]:
        share = [each for each in samples if not each.instrument.exact][number::machines]
        return [(each, obtain(each, f"{schedule.series} warm", number, "warm")) for each in share]

    def slot_of(subject: Subject, index: int) -> str:
        if partner := schedule.partners.get(subject.group):
            return f"{digest('turns', schedule.series, partner.key)} {index}"
        return f"{schedule.series} {index}"

    def has_more(subject: Subject, index: int) -> bool:
        """What an earlier search has paid for counts, even if this one would have stopped."""
        is_search = bool(baselines or schedule.partners)
        return is_search and sampler.stored(subject, slot_of(subject, index)) is not None

    def in_turns(subject: Subject, index: int) -> Sample:
        partner, slot = schedule.partners[subject.group], slot_of(subject, index)
        sample = sampler.stored(subject, slot)
        sample = sample or sampler.take_turns(
            subject, partner, slot, index % machines, not index % 2
        )
        emit(Event("sampled"))
        return sample

    def one_pass(index: int) -> list[tuple[Subject, Sample]]:
        if schedule.partners:
            return [(subject, in_turns(subject, index)) for subject in active]
        slot, block = f"{schedule.series} {index}", f"{batch}-{index}"
        members = [each for each in active if not (index and each.instrument.exact)]
        stored = [sampler.stored(subject, slot) for subject in members]
        blocks = {each.block.partition("@")[0] if each else block for each in stored} or {block}
        runs = [(subject, slot, block) for subject in members]
        runs += [(baseline, each, each) for baseline in baselines for each in sorted(blocks)]
        random.Random(digest(schedule.seed, block)).shuffle(runs)
        return [(each, obtain(each, name, index % machines, label)) for each, name, label in runs]

    def accept(taken: list[tuple[Subject, Sample]], keep: bool) -> None:
        # In the caller's order, as the first good output of a group may become its reference.
        order = {subject: index for index, subject in enumerate(samples)}
        for subject, raw in sorted(taken, key=lambda pair: order[pair[0]]):
            if not failure(samples[subject]):
                # Two that took turns have been checked against each other.
                sample = raw if schedule.partners else judge(subject, raw)
                if keep or sample.status != "ok":
                    samples[subject].append(sample)
                elif time := sample.metrics.get("time"):
                    repeats[subject] = min(MOST_REPEATS, math.ceil(SHORTEST_SAMPLE / time))
        active[:] = [subject for subject in active if not failure(samples[subject])]

    try:
        if schedule.warm_up:
            accept([pair for share in pool.map(warm_up, range(machines)) for pair in share], False)
        for first in range(0, schedule.passes, machines):
            wave = range(first, min(first + machines, schedule.passes))
            for taken in list(pool.map(one_pass, wave)):
                accept(taken, True)
            enough, racing = after_pass(samples), len(active)
            active[:] = [
                subject
                for subject in active
                if subject not in enough or has_more(subject, wave.stop)
            ]
            if schedule.objectives and wave.stop >= schedule.fewest:
                active[:] = _contenders(active, samples, schedule.objectives, BEHIND)
            elif schedule.objectives and wave.stop + schedule.warm_up >= 2:
                near = _contenders(active, samples, schedule.objectives, FAR_BEHIND)
                cheap = (each for each in active if samples[each][-1].seconds < COSTLY_SECONDS)
                active[:] = filter({*near, *cheap}.__contains__, active)
            if not active and len(samples) > len(baselines):
                break
            if racing > len(active):
                emit(Event("dropped", f"{racing - len(active)} of {racing}"))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return samples


def _contenders(
    active: list[Subject], samples: Samples, objectives: Sequence[Objective], factor: float
) -> list[Subject]:
    """Those that no other of their group beats clearly on every objective."""

    def span(subject: Subject, objective: Objective) -> tuple[float, float]:
        """The best and the worst that its cost may be."""
        sign = -1 if objective.maximize else 1
        if (exact := subject.build.metrics.get(objective.metric)) is not None:
            return sign * exact, sign * exact
        costs = [sign * each.metrics.get(objective.metric, math.nan) for each in samples[subject]]
        return min(costs), max(max(costs) * factor, max(costs) / factor)

    spans = {
        subject: [span(subject, objective) for objective in objectives]
        for subject, taken in samples.items()
        if taken and not failure(taken)
    }
    # Comparing with the leader on each objective keeps this linear in the number of subjects.
    leaders: dict[tuple[str, int], Subject] = {}
    for subject, own in spans.items():
        for index, (_, worst) in enumerate(own):
            leader = leaders.setdefault((subject.group, index), subject)
            if worst < spans[leader][index][1]:
                leaders[subject.group, index] = subject

    def is_behind(subject: Subject, leader: Subject) -> bool:
        pairs = list(zip(spans[subject], spans[leader], strict=True))
        return all(a[0] >= b[1] for a, b in pairs) and any(a[0] > b[1] for a, b in pairs)

    return [
        subject
        for subject in active
        if not any(is_behind(subject, leaders[subject.group, i]) for i in range(len(objectives)))
    ]
