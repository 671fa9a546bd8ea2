"""What an answer says besides its gain: what each part is worth, and what failed."""

import math
import re
from dataclasses import dataclass

from perfloom.config.model import AS_BUILT
from perfloom.config.studies import FlagsStudy
from perfloom.core.answers import WITHOUT_BOTH
from perfloom.core.details import NativeGain, Unoptimised
from perfloom.core.estimator import Ratio
from perfloom.search.reduce import without
from perfloom.study import rows, standings, turn_taking
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.trials import Trials
from perfloom.tune import reduction
from perfloom.tune.finalists import leaders_of
from perfloom.tune.levers import cpu
from perfloom.tune.mixes import Mixes

EFFECT_PASSES, LEVER_PASSES, REMARK_PASSES = 8, 6, 8
# What a project's release build is asked for with.
_RELEASES = {"cmake": "-DCMAKE_BUILD_TYPE=Release", "meson": "--buildtype=release"}
# A timeout is not reduced, as each step would wait for it again.
REDUCED_FAILURES = ("build_failed", "crashed", "wrong_output")


@dataclass(frozen=True)
class Explanation:
    trials: Trials
    study: FlagsStudy
    searched: list[Row]

    @property
    def in_turns(self) -> bool:
        return standings.took_turns(self.searched)

    def failures(self) -> list[Row]:
        """One small bug report for each kind of failure."""
        found: list[Row] = []
        plain = [row for row in self.searched if not row.levers]
        for status in REDUCED_FAILURES:
            if failed := [row for row in plain if row.status == status]:
                shortest = min(failed, key=lambda row: len(reduction.words_of(row)))
                found += reduction.shrink_failure(self.trials, self.study, shortest)
        return found

    def effects(self, winner: Proposal) -> list[Row]:
        flags, fixed = reduction.words_of(winner), reduction.fixed_words(self.study)
        parts = [
            flag_set(reduction.spelled(without(flags, [flag]), flags, fixed), "without", flag)
            for flag in dict.fromkeys(flags)
            if flag not in fixed
        ]
        what = "each flag's effect"
        return turn_taking.compare(
            self.trials, winner, parts, what, EFFECT_PASSES, self.in_turns, "effect"
        )

    def shares(self, winner: Proposal) -> list[Row]:
        """Sets the winner against the steps towards it, and the best that are easier to ship."""
        workspace = self.trials.workspace
        steps = Mixes(workspace, self.study).ladder(winner, self.searched)
        ranked = [row for _, row in leaders_of(self.trials, self.searched, self.in_turns)]
        trained = {lever.name for lever in workspace.levers if lever.trains}

        def cpu_of(point: Proposal) -> str:
            return " ".join(cpu.flags_in(point.parameters["flags"], self.study.baseline))

        untrained = [point for point in (winner, *ranked) if not point.levers.keys() & trained]
        ways = {"a profile": untrained}
        if flag := cpu_of(winner):
            portable: list[Proposal] = [point for point in ranked if not cpu_of(point)]
            ways = {flag: portable, **ways, WITHOUT_BOTH: [p for p in untrained if p in portable]}
        # The baseline in place of one that was never tried would say that nothing can be had.
        others = {name: points[0] for name, points in ways.items() if points}
        self.trials.notes.details["ladder"] = [[label, point.point] for label, point in steps]
        self.trials.notes.details["without"] = {name: p.point for name, p in others.items()}
        points = {
            p.point: p
            for p in (*(p for _, p in steps), *others.values())
            if p.point != winner.point
        }
        what = "each lever's share"
        return turn_taking.compare(
            self.trials, winner, [*points.values()], what, LEVER_PASSES, self.in_turns, "effect"
        )

    def note_unoptimised(self, baseline: Proposal, may_build: bool) -> None:
        """A baseline with no -O flag flatters any winner, which the answer must say."""
        workspace, flags = self.trials.workspace, self.study.baseline
        (build,) = workspace.build([baseline])
        levels = [word for word in f"{build.own_flags} {flags}".split() if word.startswith("-O")]
        if AS_BUILT not in flags or not build.tree or levels[-1:] not in ([], ["-O0"]):
            return
        found = (
            name for name in _RELEASES if re.search(rf"\b{name}\b", workspace.plan.program.commands)
        )
        remark = Unoptimised(remedy=_RELEASES.get(next(found, ""), "-O3"))
        self.trials.notes.details["unoptimised"] = remark
        if may_build and self.trials.is_noisy:
            plain = baseline.with_flags(f"{flags} -O3", "listed")
            if ratio := self._compare(plain, baseline, "trying -O3 alone")[0]:
                remark["gain"] = math.exp(-ratio.centre)

    def _compare(
        self, point: Proposal, other: Proposal, what: str
    ) -> tuple[Ratio | None, list[Row]]:
        """With the point's rows, which are no part of the study."""
        taken = turn_taking.compare(self.trials, other, [point], what, REMARK_PASSES, self.in_turns)
        own, lead, in_turns = (
            rows.by_point(taken),
            self.study.objectives[0],
            standings.took_turns(taken),
        )
        return standings.ratio(own[point.point], own[other.point], lead, in_turns), own[point.point]

    def note_native(self, leader: Proposal) -> None:
        """Notes what the target's own instructions would add. Such a build is no point.

        Both are built without a profile, which would cost a build and a training run more.
        """
        workspace, flags = self.trials.workspace, str(leader.parameters["flags"])
        if not may_ask_for_native(self.trials, self.study) or cpu.flags_in(flags):
            return
        toolchain = {k: v for k, v in leader.levers.items() if k == "toolchain"}
        if not (flag := workspace.tools(toolchain.get("toolchain")).for_cpu(cpu.NATIVE)):
            return
        plain = Proposal(parameters={"flags": flags, **toolchain})
        native = plain.with_flags(f"{flags} {flag}", "listed")
        ratio, taken = self._compare(native, plain, f"trying {flag}")
        if any(row.status == "wrong_output" for row in taken):
            self.trials.notes.details["native"] = {"changes_output": True}
        elif ratio and ratio.n > 1:
            gain, margin = math.exp(-ratio.centre), math.exp(min(ratio.margin(), 700))
            found = NativeGain(gain=gain, gain_low=gain / margin, gain_high=gain * margin)
            self.trials.notes.details["native"] = found
        elif ratio:
            self.trials.notes.details["native"] = {"gain": math.exp(-ratio.centre)}


def may_ask_for_native(trials: Trials, study: FlagsStudy) -> bool:
    """A study of listed flags alone would do nothing with it, and a size has nothing to gain."""
    plan = trials.workspace.plan
    chooses = plan.searches or study.has_recipes
    return study.cpu == AS_BUILT and not plan.target.emulator and chooses and trials.is_noisy
