"""Ends a flags study: the best finalist that the guard lets through is measured afresh."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from perfloom.config.studies import FlagsStudy
from perfloom.core.answers import Answer
from perfloom.study import rows, standings, turn_taking
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.trials import Trials
from perfloom.tune import budget, finalists, mixes, precision
from perfloom.tune.explanation import Explanation
from perfloom.tune.guard import Guard, ruled_out

RUNOFF_POINTS, RUNOFF_POINTS_ON_A_BUDGET = 8, 4
HOLD_OUT_PASSES = 30
CONFIRMING_PAIRS = 12
# Finalists that are tried one after another as each is ruled out: even when the time is up, and
# in a study that has no budget.
FEWEST_ATTEMPTS, MOST_ATTEMPTS = 3, 20
# The levers' shares are measured only if a budget leaves time for this many runs.
RUNS_FOR_SHARES = 80
# After so many passes, a finalist that is sure to lose on an input is given up.
LOOKS_FOR_LOSSES = (8, 16, 32, 64, 128)


class Ending:
    def __init__(
        self,
        trials: Trials,
        study: FlagsStudy,
        searched: list[Row],
        judge: Callable[[list[Row]], Answer],
        seconds: float,
    ) -> None:
        """`judge` gives the answer if these rows were all that is added, and `seconds` are left."""
        self.trials, self.study, self.searched, self.judge = trials, study, searched, judge
        self.guard, self.baseline = (
            Guard(trials.workspace, study),
            flag_set(study.baseline, "baseline"),
        )
        self.added: list[Row] = []
        self.deadline = self.run_seconds = math.inf
        if study.budget:
            costs = budget.costs_of(trials.workspace, searched)
            # A search that was made on a larger budget must still be confirmed.
            self.deadline = time.monotonic() + max(seconds, costs.of_ending(study.budget) / 2)
            self.run_seconds = costs.run
            rounds = {row.round for row in searched if row.role == "proposed"}
            # A size's only round may have had the time of its reduction.
            if not costs.passes and len(rounds) == 1 and seconds < costs.of_reduction:
                self.study = study.model_copy(update={"reduce": False})

    def run(self) -> list[Row]:
        self.trials.workspace.test(self.baseline)
        # Only these can win: a size is known of every point, but not whether it passes the tests.
        self.trials.notes.details["finalists"] = []
        for some in self._finalists():
            self.trials.notes.details["finalists"] += [each.point for each in some]
            if self._confirm(some):
                break
        else:
            self._explanation().note_native(self.baseline)
            self._measure_afresh([])
        answer = self.judge(self.added)
        if answer.verdict in ("likely", "unclear"):
            self.trials.notes.details["settled_by"] = self._what_would_settle(answer)
        if not self.study.budget:
            self._explain(answer)
        return self.added

    def _finalists(self) -> Iterator[list[Proposal]]:
        """The best that the guard lets through, and then the next best for as long as it asks."""
        trials, study = self.trials, self.study
        # On a budget there is one, so that all of the time narrows one interval.
        count = 1 if study.budget else study.finalists
        most = max(count, RUNOFF_POINTS_ON_A_BUDGET if study.budget else RUNOFF_POINTS)
        in_turns = standings.took_turns(self.searched)
        baseline, by_point = rows.baseline_of(self.searched), rows.by_point(self.searched)
        for _, row in standings.ranking(self.searched, study.objectives, False):
            own = [*baseline, *by_point[row.point]]
            self._rules_out(row, self.guard.of_build(row) or self.guard.of_losses(row, own))
        leaders, met = finalists.run_off(trials, self.searched + self.added, count, most)
        self.added += met
        tried: set[str] = set()
        for attempt in range(len(self.searched) if study.budget else MOST_ATTEMPTS):
            if not leaders or (attempt >= FEWEST_ATTEMPTS and time.monotonic() > self.deadline):
                return
            tried |= {row.build.binary for _, row in leaders[:count]}
            short = finalists.Shortener(trials, study, self.searched).finalists(leaders, count)
            if sound := [each for each in short if self._is_sound(each)]:
                yield sound
            ranked = finalists.leaders_of(trials, self.searched, in_turns)
            failed = {row.build.binary for row in self.added if row.status != "ok"}
            standing = {row.build.binary for _, row in (*leaders, *ranked)} - tried - failed
            order = {row.point: (cost, row) for cost, row in (*leaders, *ranked) if cost < 1}
            leaders, count = (
                [each for each in order.values() if each[1].build.binary in standing],
                1,
            )

    def _is_sound(self, point: Proposal) -> bool:
        if self._rules_out(point, self.guard.of_build(point)):
            return False
        if not self._rules_out(point, self.guard.of_tests(point)):
            return True
        # If the levers are to blame, the flags that the search put on top of them fail too.
        base = mixes.base_of(point, self.searched)
        if base.role == "lever" and (reason := self.guard.of_tests(base)):
            self._rules_out(base, reason)
            for row in (row for row in self.searched if row.role == "proposed"):
                if mixes.base_of(row, self.searched).point == base.point:
                    self._rules_out(row, "it adds flags to a recipe that fails the tests.")
        return False

    def _confirm(self, some: list[Proposal]) -> bool:
        """Whether the study has its answer, which it has not if all that gain are ruled out."""
        if self.study.budget:
            # The confirmation takes all the time that is left, so it comes last.
            (leader,) = some
            if not self._holds_on_other_inputs(leader):
                return False
            self._before_the_time_is_spent(leader)
        self._measure_afresh(some)
        fresh = [row for row in self.added if row.phase == "confirm"]
        for each in some:
            self._rules_out(
                each, self.guard.of_runs(each, fresh) or self.guard.of_losses(each, fresh)
            )
        while (answer := self.judge(self.added)).verdict == "better" and not self.study.budget:
            if self._holds_on_other_inputs(self._point(answer.point)):
                break
        if answer.verdict != "better" and any(map(self._has_failed, some)):
            return False
        if not self.study.budget:
            self._explanation().note_native(self._point(answer.point))
        return True

    def _before_the_time_is_spent(self, leader: Proposal) -> None:
        trials, details = self.trials, self.trials.notes.details
        # What was measured against a finalist that fell says nothing of this one.
        self.added = [row for row in self.added if row.phase != "effect" or row.status != "ok"]
        for key in ("ladder", "without", "native"):
            details.pop(key, None)
        self._explanation().note_native(leader)
        if self.deadline - time.monotonic() > RUNS_FOR_SHARES * self.run_seconds:
            self.added += self._explanation().shares(leader)
        if standings.took_turns(self.searched):
            pair, passes = (leader, [self.baseline]), 2 * CONFIRMING_PAIRS
            self.added += turn_taking.compare(trials, *pair, "confirming", passes, True, "effect")
            details.setdefault("ladder", [["", self.baseline.point], ["all", leader.point]])

    def _measure_afresh(self, some: list[Proposal]) -> None:
        trials, study, rivals = self.trials, self.study, [self.baseline, *some]
        if not some and any(row.phase == "confirm" for row in self.added):
            return
        if study.confirm or not some or not trials.is_noisy:
            passes = study.confirm or precision.LOOKS[0]
            self.added += trials.run_afresh(rivals, "confirming", passes, "confirm")
        elif study.budget:
            self.added += precision.until(trials, rivals, self.deadline, "confirm", self._is_lost)
        else:
            self.added += precision.until_precise(trials, rivals)

    def _holds_on_other_inputs(self, point: Proposal) -> bool:
        if not (names := self.trials.workspace.plan.checked):
            return True
        held = replace(self.trials, datasets=self.trials.workspace.inputs(names))
        held.establish(self.baseline)
        pair, now = [self.baseline, point], time.monotonic()
        if self.study.budget and held.is_noisy:
            deadline = now + budget.HOLD_OUT_SHARE * (self.deadline - now)
            taken = precision.until(held, pair, deadline, "hold_out", self._is_lost)
        else:
            passes = self.study.confirm or HOLD_OUT_PASSES
            taken = held.run_afresh(pair, "on the held-out inputs", passes, "hold_out")
        self.added += taken
        self._rules_out(
            point, self.guard.of_runs(point, taken) or self.guard.of_losses(point, taken)
        )
        return not self._has_failed(point)

    def _is_lost(self, taken: list[Row]) -> bool:
        """Whether a confirmation can end early, which leaves its time to the next best."""
        own = next(row for row in taken if row.role != "baseline")
        is_a_look = len(own.samples) in LOOKS_FOR_LOSSES
        return is_a_look and bool(self.guard.of_losses(own, taken, len(LOOKS_FOR_LOSSES)))

    def _explain(self, answer: Answer) -> None:
        reduces = self.study.reduce and self.trials.workspace.plan.searches
        self.added += self._explanation().failures() if reduces else []
        if answer.verdict == "better" and self.study.has_recipes:
            self.added += self._explanation().shares(self._point(answer.point))
        elif answer.verdict == "better" and reduces:
            self.added += self._explanation().effects(self._point(answer.point))

    def _what_would_settle(self, answer: Answer) -> dict[str, float]:
        passes = precision.passes_to_settle(answer.finalists[0])
        if passes > precision.MOST_PASSES:
            return {}
        if not self.study.budget:
            return {"confirm": passes}
        return {"budget": budget.to_settle(self.trials.workspace, self.searched, passes)}

    def _explanation(self) -> Explanation:
        fallen = [row for row in self.added if row.status == "ruled_out"]
        return Explanation(self.trials, self.study, self.searched + fallen)

    def _point(self, name: str | None) -> Proposal:
        return next(row for row in (*self.added, *self.searched) if row.point == name)

    def _has_failed(self, point: Proposal) -> bool:
        return any(row.point == point.point and row.status != "ok" for row in self.added)

    def _rules_out(self, point: Proposal, reason: str) -> bool:
        if reason:
            (build,) = self.trials.workspace.build([point])
            self.added += ruled_out(point, build, reason, self.searched)
        return bool(reason)
