"""What a winner may not change. A point that changes it is ruled out, however fast it is."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfloom.builds import protections
from perfloom.builds.protections import Protections, lost
from perfloom.config.model import AS_BUILT
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import BUILD_METRICS, EXACT_METRICS, Build, is_noisy
from perfloom.study import rows, standings
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.workspace import Workspace
from perfloom.tune.levers import cpu

# Bytes of peak memory that a winner may add in any case: a new thread or allocator takes as much.
FREE_MEMORY = 32e6
# In percent, where the study has no `max_loss`.
MAX_LOSS = 2
# Flags seldom gain more than the first, even over -O0, or the second if next to nothing is left.
IMPLAUSIBLE_GAIN, IMPLAUSIBLE_IF_EMPTY = 25, 3
# Seconds in which a process starts and ends.
EMPTY_RUN = 0.003
# With fewer samples than this, a limit is broken only if each is past it by this share.
FEWEST_FOR_A_LIMIT, FAR = 4, 0.5
_UNSAFE = "`space: {unsafe: true}` allows that."


@dataclass(frozen=True)
class Guard:
    """Each check gives the reason against a point, or nothing."""

    workspace: Workspace
    study: FlagsStudy

    @property
    def max_loss(self) -> float:
        return MAX_LOSS if self.study.max_loss is None else self.study.max_loss

    def of_build(self, point: Proposal) -> str:
        """A point that does not build has its own reason."""
        study, baseline = self.study, flag_set(self.study.baseline, "baseline")
        written = " ".join([study.baseline, *study.candidates, *study.space.pin, *study.space.add])
        if study.cpu == AS_BUILT and (unasked := cpu.flags_in(point.parameters["flags"], written)):
            return f"{unasked[0]} needs a newer CPU than the baseline does. `cpu` allows that."
        for name, workspace in (self.workspace.members or {"": self.workspace}).items():
            builds, binary = workspace.build([point, baseline]), workspace.plan.program.binary
            own, theirs = (protections.of_build(each, binary, workspace.store) for each in builds)
            if reason := next(self._changes(point, own, theirs), ""):
                return f"{name}: {reason}" if name else reason
        return ""

    def _changes(
        self, point: Proposal, own: dict[str, Protections], theirs: dict[str, Protections]
    ) -> Iterator[str]:
        pairs = {name: (own[name], theirs[name]) for name in theirs if name in own}
        if not cpu.flags_in(point.parameters["flags"], self.study.baseline):
            for name, (new, old) in pairs.items():
                if any(n > old.instructions.get(tag, 0) for tag, n in new.instructions.items()):
                    yield f"{name} needs a newer CPU than the baseline does. `cpu` allows that."
        if self.study.space.unsafe:
            return
        for name, (new, old) in pairs.items():
            if gone := lost(new, old):
                yield f"{name} has lost {', '.join(gone)}. {_UNSAFE}"
        newest, before = (max([(), *(e.glibc for e in each.values())]) for each in (own, theirs))
        if before and newest > before:
            needs, had = (".".join(map(str, each)) for each in (newest, before))
            yield f"it needs glibc {needs}, and the baseline runs on {had}. {_UNSAFE}"

    def of_tests(self, point: Proposal) -> str:
        error = self.workspace.test(point).error
        return f"it fails the project's tests:\n{error}" if error else ""

    def of_runs(self, point: Proposal, measured: Sequence[Row]) -> str:
        own, baseline = (
            [row for row in measured if row.point == point.point],
            rows.baseline_of(measured),
        )
        for dataset, new, old in _medians(own, baseline, "max_rss"):
            if new - old > max(FREE_MEMORY, old * self.study.max_memory / 100):
                return (
                    f"it takes {new / 1e6:,.0f} MB of memory{_on(dataset)}, and the baseline "
                    f"{old / 1e6:,.0f} MB. `max_memory` allows {self.study.max_memory:g}% more."
                )
        if reason := next(self._broken_limits(own, baseline), ""):
            return reason
        times = _medians(own, baseline, "time") if is_noisy(self.study.objectives) else []
        for dataset, new, _ in times:
            # Its quickest run, as a few stalls can triple the median of a short one.
            old = min(rows.values(baseline, "time")[dataset].values())
            if 0 < new * (IMPLAUSIBLE_IF_EMPTY if new < EMPTY_RUN else IMPLAUSIBLE_GAIN) <= old:
                return (
                    f"its gain of {old / new:.0f}×{_on(dataset)}, to a run of {new * 1000:.1f} ms, "
                    "is implausible. The compiler has probably removed work whose result is never "
                    "used: make the program print it, and read its input at run time. If the gain "
                    "is real, give it a larger input or an optimised `baseline`."
                )
        return ""

    def _broken_limits(self, own: list[Row], baseline: list[Row]) -> Iterator[str]:
        for key, sign in (("at_most", 1), ("at_least", -1)):
            for metric, bound in getattr(self.study, key).items():
                for dataset, new, old in _medians(own, baseline, metric):
                    is_share = isinstance(bound, str)
                    limit = old * float(bound.strip()[:-1]) / 100 if is_share else bound
                    values = rows.values(own, metric)[dataset].values()
                    # A search's few runs are noisy. The confirmation has the last word.
                    is_sure = len(values) >= FEWEST_FOR_A_LIMIT or metric in BUILD_METRICS
                    is_far = all(sign * (each - limit) > FAR * abs(limit) for each in values)
                    if sign * new > sign * limit and (is_sure or is_far):
                        yield (
                            f"its {metric}{_on(dataset)} is {new:.4g}, and `{key}` asks for "
                            f"{limit:.4g}. The baseline's is {old:.4g}."
                        )

    def of_losses(self, point: Proposal, measured: Sequence[Row], looks: int = 1) -> str:
        """Of a point that gains on the whole, or of a held-out input. Any other just loses."""
        lead, baseline = self.study.objectives[0], rows.baseline_of(measured)
        own = [row for row in measured if row.point == point.point]
        whole = standings.ratio([row for row in own if row.phase != "hold_out"], baseline, lead)
        if whole and whole.centre >= 0 and all(row.phase != "hold_out" for row in own):
            return ""
        limit = self.max_loss
        datasets = list(dict.fromkeys(row.dataset for row in own))
        for dataset in datasets:
            ratio = standings.ratio([row for row in own if row.dataset == dataset], baseline, lead)
            if ratio is None:
                continue
            margin = 0 if lead.metric in EXACT_METRICS else ratio.margin(len(datasets) * looks)
            if ratio.centre - margin > math.log1p(limit / 100) + 1e-12:
                return (
                    f"its {lead.metric}{_on(dataset)} is {math.expm1(ratio.centre):.1%} worse than "
                    f"the baseline's, and surely over the {limit:g}% that `max_loss` allows."
                )
        return ""


def ruled_out(point: Proposal, build: Build, reason: str, measured: Sequence[Row]) -> list[Row]:
    """A row for each input that the baseline is `measured` on."""
    datasets = dict.fromkeys(r.dataset for r in rows.baseline_of(measured) if r.phase != "hold_out")
    fields = {name: getattr(point, name) for name in Proposal.model_fields}
    return [
        Row(**fields, dataset=dataset, build=build, status="ruled_out", reason=reason)
        for dataset in datasets
    ]


def _medians(own: list[Row], baseline: list[Row], metric: str) -> list[tuple[str, float, float]]:
    """For each input: its name, the point's value and the baseline's."""
    theirs = rows.values(baseline, metric)
    return [
        (dataset, statistics.median(values.values()), statistics.median(theirs[dataset].values()))
        for dataset, values in rows.values(own, metric).items()
        if theirs.get(dataset)
    ]


def _on(dataset: str) -> str:
    return f" on {dataset}" if dataset else ""
