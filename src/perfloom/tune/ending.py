"""The stages that end a flags study. `tuner` says in which order they come."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from perfloom.config.studies import FlagsStudy
from perfloom.core.answers import Answer
from perfloom.measure.checks import tolerance_of
from perfloom.study import rows, standings, turn_taking
from perfloom.study.kinds.kind import Judge
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.trials import Trials
from perfloom.tune import precision
from perfloom.tune.allowance import Allowance
from perfloom.tune.explanation import Explanation
from perfloom.tune.finalists import Shortener, leaders_of, run_off
from perfloom.tune.guard import Guard, ruled_out
from perfloom.tune.mixes import Mixes, base_of

CONFIRMING_PAIRS = 12
# After so many passes, a finalist that is sure to lose on an input is given up.
LOOKS_FOR_LOSSES = (8, 16, 32, 64, 128)


class Ending:
    def __init__(
        self,
        trials: Trials,
        study: FlagsStudy,
        searched: list[Row],
        allowance: Allowance,
        judge: Judge,
    ) -> None:
        self.trials, self.study, self.searched = trials, study, searched
        self.allowance, self.judge, self.details = allowance, judge, trials.notes.details
        self.guard = Guard(trials.workspace, study)
        self.baseline = flag_set(study.baseline, "baseline")
        # The rows that the ending has added to those of the search.
        self.rows: list[Row] = []
        # Only these can win: a size is known of every point, but not whether it passes the tests.
        self.details["finalists"] = []
        trials.establish(self.baseline)
        trials.workspace.test(self.baseline)

    def finalists(self) -> Iterator[list[Proposal]]:
        """The best after a run-off, and then the next best for as long as it is asked."""
        trials, searched, allowance = self.trials, self.searched, self.allowance
        baseline, by_point = rows.baseline_of(searched), rows.by_point(searched)
        for _, row in standings.ranking(searched, self.study.objectives, False):
            own = [*baseline, *by_point[row.point]]
            self._rules_out(row, self.guard.of_build(row) or self.guard.of_losses(row, own))
        wanted, tried = allowance.finalists, set[str]()
        leaders, met = run_off(trials, searched + self.rows, wanted, allowance.for_run_off())
        self.rows += met
        leaders = [each for each in leaders if self._may_pay(*each, searched + met)]
        reduces = self.study.reduce and trials.workspace.plan.searches and allowance.for_reduction()
        shortener = Shortener(trials, self.study, searched, reduces)
        ranked = leaders_of(trials, searched, standings.took_turns(searched))
        for attempt in count():
            if not (leaders and allowance.for_attempt(attempt)):
                return
            yield shortener.finalists(leaders, wanted)
            tried |= {row.build.binary for _, row in leaders[:wanted]}
            tried |= {row.build.binary for row in self.rows if row.status != "ok"}
            ahead = {row.point: (cost, row) for cost, row in (*leaders, *ranked) if cost < 1}
            leaders, wanted = [e for e in ahead.values() if e[1].build.binary not in tried], 1

    def _may_pay(self, cost: float, leader: Row, measured: list[Row]) -> bool:
        """A recipe that gains less than its tolls is not confirmed, unless noise may hide more."""
        if cost < 1 or Mixes(self.trials.workspace, self.study).toll(leader) == 1:
            return True
        own, baseline = rows.by_point(measured)[leader.point], rows.baseline_of(measured)
        ratio = standings.ratio(own, baseline, self.study.objectives[0], standings.took_turns(own))
        return not ratio or ratio.error > precision.WORTHWHILE

    def passes_tests(self, point: Proposal) -> bool:
        """It is a new build if it was reduced, so its binary is looked at too."""
        if self._rules_out(point, self.guard.of_build(point)):
            return False
        if not self._rules_out(point, self.guard.of_tests(point)):
            return True
        # If the levers are to blame, the flags that the search put on top of them fail too.
        base = base_of(point, self.searched)
        if base.role == "lever" and self._rules_out(base, self.guard.of_tests(base)):
            for row in (row for row in self.searched if row.role == "proposed"):
                if base_of(row, self.searched).point == base.point:
                    self._rules_out(row, "it adds flags to a recipe that fails the tests.")
        return False

    def holds_on_other_inputs(self, point: Proposal) -> bool:
        workspace = self.trials.workspace
        if not workspace.plan.checked:
            return True
        held = replace(self.trials, datasets=workspace.inputs(workspace.plan.checked))
        held.establish(self.baseline)
        taken = self.allowance.check(held, [self.baseline, point], self._is_lost)
        return self._holds(taken, [point])

    def settles(self, finalists: list[Proposal]) -> bool:
        """Confirms them. That settles the study, unless one fell and none is better."""
        trials, study, rivals = self.trials, self.study, [self.baseline, *finalists]
        if finalists and standings.took_turns(self.searched) and self.allowance.for_turns():
            # Turns with an earlier finalist say nothing of this one.
            self.rows = [row for row in self.rows if row.phase != "effect"]
            pair, passes = (finalists[0], [self.baseline]), 2 * CONFIRMING_PAIRS
            turns = turn_taking.compare(trials, *pair, "confirming", passes, True, "effect")
            if self._was_luck(finalists[0], turns):
                return True
            self.rows += turns
            self.details["ladder"] = [["", self.baseline.point], ["all", finalists[0].point]]
        self.details["finalists"] += [each.point for each in finalists]
        if finalists and trials.is_noisy and not study.confirm:
            taken = self.allowance.confirm(trials, rivals, self._is_lost)
        else:
            passes = study.confirm or precision.LOOKS[0]
            taken = trials.run_afresh(rivals, "confirming", passes, "confirm")
        return self._holds(taken, finalists) or self.judge(self.rows).verdict == "better"

    def _was_luck(self, finalist: Proposal, turns: list[Row]) -> bool:
        """Then whole runs, which are far noisier, would only waste the time."""
        own, lead = rows.by_point(turns), self.study.objectives[0]
        gain = standings.ratio(own[self.baseline.point], own[finalist.point], lead, True)
        return bool(gain and gain.centre + gain.error < precision.LEAST_IN_TURNS)

    def answer(self) -> Answer:
        """So far. With no finalist, the baseline still gets its fresh runs."""
        if not self.details["finalists"]:
            self.settles([])
        return self.judge(self.rows)

    def explain(self, answer: Answer) -> None:
        if not answer.baseline:
            return  # No gain can be told, as with an objective that is zero.
        study, plan = self.study, self.trials.workspace.plan
        fallen = [row for row in self.rows if row.status == "ruled_out"]
        explanation = Explanation(self.trials, study, self.searched + fallen)
        chosen = next(row for row in (*self.rows, *self.searched) if row.point == answer.point)
        if chosen.point != self.baseline.point:
            explanation.note_unoptimised(self.baseline, self.allowance.for_remark())
        if self.allowance.for_remark():
            explanation.note_native(chosen)
        if chosen.point != self.baseline.point:
            self.details["needs"] = self.trials.workspace.installed_for(chosen)
        if tolerance_of(plan) and not plan.fleet:
            own = [row for row in (*self.searched, *self.rows) if row.point == chosen.point]
            self.details["largest_difference"] = self.trials.largest_difference(own)
        if why := self.allowance.stopped():
            self.details["stopped"] = why
        if answer.verdict in ("likely", "unclear"):
            passes = precision.passes_to_settle(answer.finalists[0])
            if passes <= precision.MOST_PASSES:
                self.details["settled_by"] = self.allowance.to_settle(passes)
        if study.reduce and plan.rounds:
            self.rows += explanation.failures()
        if chosen.point != self.baseline.point and self.allowance.for_shares():
            if study.has_recipes:
                self.rows += explanation.shares(chosen)
            elif study.reduce and plan.rounds:
                self.rows += explanation.effects(chosen)

    def _holds(self, taken: list[Row], points: list[Proposal]) -> bool:
        """Adds fresh rows, and says whether the guard lets all these points through on them."""
        self.rows += taken
        fresh = [row for row in taken if row.phase != "noise"]
        reasons = [self.guard.of_runs(p, fresh) or self.guard.of_losses(p, fresh) for p in points]
        fell = [*map(self._rules_out, points, reasons)]
        return not any(fell) and all(row.status == "ok" for row in taken)

    def _is_lost(self, taken: list[Row]) -> bool:
        """Whether a confirmation can end early, which leaves its time to the next best."""
        own = next(row for row in taken if row.role != "baseline")
        is_a_look = len(own.samples) in LOOKS_FOR_LOSSES
        return is_a_look and bool(self.guard.of_losses(own, taken, len(LOOKS_FOR_LOSSES)))

    def _rules_out(self, point: Proposal, reason: str) -> bool:
        if reason:
            (build,) = self.trials.workspace.build([point])
            self.rows += ruled_out(point, build, reason, self.searched)
        return bool(reason)
