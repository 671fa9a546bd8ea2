"""Ends a flags study: picks finalists, reduces them, and measures them on fresh samples."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from perfloom.answers import Answer
from perfloom.config.studies import FlagsStudy
from perfloom.search.reduce import without
from perfloom.study import budget, levers, precision, race, reduction, rows, standings, turn_taking
from perfloom.study.flag_search import most_changes
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.trials import Trials

# A search's few samples a point rank its best points poorly, so these meet again.
RUNOFF_POINTS, RUNOFF_POINTS_ON_A_BUDGET = 8, 4
RUNOFF_PASSES = 10
EFFECT_PASSES, LEVER_PASSES = 8, 6
HOLD_OUT_PASSES = 30
CONFIRMING_PAIRS = 12
# Of the time that a budget leaves for fresh whole runs.
HOLD_OUT_SHARE = 0.25
# A timeout is not reduced, as each step would wait for it again.
REDUCED_FAILURES = ("build_failed", "crashed", "wrong_output")

Leaders = list[tuple[float, Row]]


@dataclass(frozen=True)
class Ending:
    trials: Trials
    study: FlagsStudy
    searched: list[Row]
    # The answer if these rows were all that is added.
    judge: Callable[[list[Row]], Answer]

    @property
    def baseline(self) -> Proposal:
        return flag_set(self.study.baseline, "baseline")

    @property
    def in_turns(self) -> bool:
        return standings.took_turns(self.searched)

    def in_rounds(self) -> list[Row]:
        trials, study = self.trials, self.study
        finalists, added = self._finalists(study.finalists, RUNOFF_POINTS)
        rivals = [self.baseline, *finalists]
        if study.confirm or not finalists or not trials.is_noisy:
            added += trials.run_afresh(rivals, "confirming", study.confirm or 12, "confirm")
        else:
            added += precision.until_precise(trials, rivals)
        reduces = study.reduce and trials.bench.plan.searches
        added += self._failures() if reduces else []
        if not (reduces or study.has_recipes or study.hold_out):
            return added
        if (answer := self.judge(added)).verdict == "better":
            winner = next(row for row in (*added, *self.searched) if row.point == answer.point)
            if study.has_recipes:
                added += self._shares(winner)
            elif reduces:
                added += self._effects(winner)
            if held := self._held_out():
                pair, passes = [self.baseline, winner], study.confirm or HOLD_OUT_PASSES
                added += held.run_afresh(pair, "on the held-out inputs", passes, "hold_out")
        return added

    def on_a_budget(self, seconds: float) -> list[Row]:
        """One finalist, so that all of the time narrows one interval, which is taken last."""
        trials, study = self.trials, self.study
        costs = budget.costs_of(trials.bench, self.searched)
        # A search that was made on a larger budget must still be confirmed.
        deadline = time.monotonic() + max(seconds, costs.of_ending(trials.bench.plan.budget) / 2)
        rounds = {row.round for row in self.searched if row.role == "proposed"}
        # A size's only round may have had the time of its reduction.
        if not costs.passes and len(rounds) == 1 and seconds < costs.of_reduction:
            study = study.model_copy(update={"reduce": False})
        ending = replace(self, study=study)
        finalists, added = ending._finalists(1, RUNOFF_POINTS_ON_A_BUDGET)
        rivals = [self.baseline, *finalists]
        if finalists and deadline - time.monotonic() > 80 * costs.run:
            added += self._shares(finalists[0])
        if finalists and self.in_turns:
            pair, what = (finalists[0], [self.baseline]), "confirming"
            added += turn_taking.compare(trials, *pair, what, 2 * CONFIRMING_PAIRS, True, "effect")
            trials.notes.details.setdefault(
                "ladder", [["", self.baseline.point], ["all", finalists[0].point]]
            )
        if study.confirm or not finalists or not trials.is_noisy:
            added += trials.run_afresh(rivals, "confirming", study.confirm or 12, "confirm")
        else:
            kept = HOLD_OUT_SHARE * (deadline - time.monotonic()) if study.hold_out else 0
            added += precision.until(trials, rivals, deadline - kept, hold_out=False)
        if study.hold_out and self.judge(added).verdict != "no_gain" and (held := self._held_out()):
            added += precision.until(held, rivals, deadline, hold_out=True)
        return added

    def _finalists(self, count: int, runners: int) -> tuple[list[Proposal], list[Row]]:
        bench, (leaders, added) = self.trials.bench, self._run_off(count, max(runners, count))
        finalists: dict[str, Proposal] = {}
        for cost, row in self._short(leaders, count):
            forms: list[Proposal] = [row]
            is_made_up = row.role in ("proposed", "reduced") or not self.study.has_recipes
            if self.study.reduce and bench.plan.searches and cost < 1 and is_made_up:
                forms = reduction.shrink_finalist(
                    self.trials, row, self._fixed(row), cost, self.in_turns
                )[: 1 if self.study.budget else 2]
            for form, build in zip(forms, bench.build(forms), strict=True):
                # Two may have shrunk to one binary, or to the baseline's.
                finalists.setdefault(build.binary, form)
        finalists.pop(bench.build([self.baseline])[0].binary, None)
        return list(finalists.values()), added

    def _short(self, leaders: Leaders, count: int) -> Sequence[tuple[float, Proposal]]:
        """Trimming takes many builds, so only the best of the long sets gets them."""
        plan, most = self.trials.bench.plan, reduction.most_flags(self.study)
        if not (self.study.reduce and plan.searches and most_changes(plan, self.study) > most):
            return leaders[:count]
        short = [(c, p) for c, p in leaders if not reduction.is_too_long(p, self._fixed(p), most)]
        if short[:1] == leaders[:1]:
            return short[:count]
        best = leaders[0][1]
        trimmed = reduction.trim_leader(self.trials, best, self.baseline, self._fixed(best), most)
        return [min([trimmed, *short[:1]], key=lambda each: each[0])]

    def _fixed(self, row: Proposal) -> list[str]:
        fixed = reduction.fixed_words(self.study)
        if self.study.has_recipes:
            fixed += reduction.words_of(levers.base_of(row, self.searched))
        return fixed

    def _run_off(self, count: int, most: int) -> tuple[Leaders, list[Row]]:
        """The best points in their final order, and the rows that it took to find that order."""
        trials, searched, in_turns = self.trials, self.searched, self.in_turns
        leaders = self._leaders(searched, in_turns)
        ranked = {row.build.binary for _, row in leaders}
        # A point that could take no turns enters by its whole runs, and all then meet on those.
        others = [each for each in self._leaders(searched, False)[:most] if in_turns]
        runners = leaders[:most] + [each for each in others if each[1].build.binary not in ranked]
        if not trials.is_noisy or len(runners) <= count:
            return runners, []
        points, objectives = [row for _, row in runners], trials.bench.plan.objectives
        met = {row.point for row in (self.baseline, *points)}
        earlier = [row for row in searched if row.point in met]

        def hopeless(new: list[Row]) -> Collection[str]:
            return race.against_leader(objectives, earlier, standings.took_turns(new), 5)(new)

        added = turn_taking.compare(
            trials, self.baseline, points, "run-off", RUNOFF_PASSES, in_turns, race=hopeless
        )
        ranking, beaten = (
            self._leaders(earlier + added, standings.took_turns(added)),
            hopeless(added),
        )
        return ranking[:1] + [each for each in ranking[1:] if each[1].point not in beaten], added

    def _leaders(self, measured: list[Row], in_turns: bool) -> Leaders:
        """The best first: one for each binary, the shortest, and none with the baseline's."""
        shortest: dict[str, tuple[float, Row]] = {}
        for cost, row in standings.ranking(measured, self.trials.bench.plan.objectives, in_turns):
            known_cost, known = shortest.setdefault(row.build.binary, (cost, row))
            if len(reduction.words_of(row)) < len(reduction.words_of(known)):
                shortest[row.build.binary] = (known_cost, row)
        own = {row.build.binary for row in rows.baseline_of(measured)}
        return [leader for binary, leader in shortest.items() if binary not in own]

    def _failures(self) -> list[Row]:
        """One small bug report for each kind of failure."""
        found: list[Row] = []
        plain = [row for row in self.searched if not row.levers]
        for status in REDUCED_FAILURES:
            if failed := [row for row in plain if row.status == status]:
                shortest = min(failed, key=lambda row: len(reduction.words_of(row)))
                found += reduction.shrink_failure(self.trials, self.study, shortest)
        return found

    def _effects(self, winner: Proposal) -> list[Row]:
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

    def _shares(self, winner: Proposal) -> list[Row]:
        """Sets the winner against the steps towards it, and the best that are easier to ship."""
        steps = levers.ladder(levers.Levers(self.trials.bench, self.study), winner, self.searched)
        ranked = [row for _, row in self._leaders(self.searched, self.in_turns)]

        def best(native: bool, profile: bool) -> Proposal | None:
            fitting = (
                point
                for point in (winner, *ranked)
                if native or not levers.is_native(point)
                if profile or not point.levers.keys() & {"profile", "bolt"}
            )
            # The baseline in place of one that was never tried would say that nothing can be had.
            return next(fitting, None)

        ways = {"-march=native": (False, True), "a profile": (True, False), "both": (False, False)}
        others = {name: found for name, way in ways.items() if (found := best(*way))}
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

    def _held_out(self) -> Trials | None:
        if not self.study.hold_out:
            return None
        held = replace(self.trials, datasets=self.trials.bench.inputs(self.study.hold_out))
        held.establish(self.baseline)
        return held
