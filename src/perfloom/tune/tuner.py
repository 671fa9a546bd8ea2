"""The tuner: what a flags study does, in the order in which it does it.

    1 baseline ─▶ 2 levers ─▶ 3 flags ─▶ 4 finalists ─▶ 5 guard ─▶ 6 confirmation ─▶ 7 answer

Stages 1 to 3 are rounds. For each, `study.loop` calls `next_round` and then `measure`, and stores
what they return. When the rounds are over, it calls `confirm` for stages 4 to 7. So a study that
was killed goes on from its last round, and these methods keep no state.

The *allowance* says how much of each stage may be done: `Rounds` counts, `Budget` reads the clock.
A `Position` holds the rows and the time so far, `tell` shows the leader, and `judge` gives the
answer for some rows. The other methods of `self` are in `kind.py`.
"""

from perfloom.study.kinds.kind import Judge, Position, Tell
from perfloom.study.rows import Proposal, Row, flag_set
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace
from perfloom.tune.allowance import Allowance, Rounds
from perfloom.tune.budget import Budget
from perfloom.tune.ending import Ending
from perfloom.tune.guard import Guard, ruled_out
from perfloom.tune.kind import FlagsKind
from perfloom.tune.mixes import untried
from perfloom.tune.order import Order
from perfloom.tune.race import race


class Tuner(FlagsKind):
    def next_round(self, workspace: Workspace, position: Position) -> list[Proposal]:
        study, history = self.study, position.history
        allowance, order = self._allowance(workspace, position), Order(workspace, study)

        # 1. The baseline, which is the build to beat, and the config's own candidates. A study
        #    without a budget has all of stage 2 in this round too.
        if position.number == 0:
            self.require_known_cpu(workspace)
            listed = [self.baseline, *(flag_set(flags, "listed") for flags in study.candidates)]
            more = allowance.opening(order, lambda: self.learned(workspace).proposals)
            return untried([*listed, *more], history)

        # 2. The levers, which gain most: each compiler's opening recipe, and then
        #    the leader with one lever changed at a time. Then what won under `learn_from`.
        waiting = order.pending(history) or untried(self.learned(workspace).proposals, history)
        if waiting and (allowed := allowance.for_levers(waiting, order)):
            return allowed

        # 3. A few flags at a time on top of the leading recipe, until they stop paying or only the
        #    time that is kept for stages 4 to 7 is left.
        count = allowance.for_flags()
        return self.searched(workspace, position, count) if count else []

    def measure(
        self, trials: Trials, proposals: list[Proposal], history: list[Row], tell: Tell
    ) -> list[Row]:
        """One round. Its points are built side by side, and race beside the baseline."""
        workspace, guard = trials.workspace, Guard(trials.workspace, self.study)
        began = workspace.clock()
        baseline = self.baseline.model_copy(update={"round": proposals[0].round})
        others = [each for each in proposals if each.role != "baseline"]

        # A baseline that fails the project's tests stops the study. Later rounds reuse the result.
        workspace.test(baseline)
        _, *builds = workspace.build([baseline, *others])

        # On a budget, the baseline's first run tells the user what fits.
        if self.study.budget and not history:
            trials.must_run(baseline)
            first = trials.run_afresh([baseline], "a first run", 1, warm_up=False)
            spent = workspace.prepared.seconds + workspace.clock() - began
            Budget(
                workspace, self.study, Position(0, first, [], self.study.budget - spent)
            ).forecast()

        # A binary that has lost a hardening feature or an exported symbol does not even run.
        reasons = {each.point: guard.of_build(each) for each in others}
        sound = [each for each in others if not reasons[each.point]]

        # Each run's output is checked, and a point stops once it is clearly behind the leader.
        measured = race(trials, self.study, [baseline, *sound], history, tell)

        # Too much memory, or an implausible gain, rules a point out as well.
        for each, build in zip(others, builds, strict=True):
            if reason := reasons[each.point] or guard.of_runs(each, measured):
                measured = [row for row in measured if row.point != each.point]
                measured += ruled_out(each, build, reason, measured)

        # One more run shows which levers cannot pay, so that a budget spends nothing on them.
        if self.study.budget and not history:
            workspace.take_signs(trials.sampler)
        return measured

    def confirm(self, trials: Trials, position: Position, judge: Judge) -> list[Row]:
        allowance = self._allowance(trials.workspace, position)
        ending = Ending(trials, self.study, position.history, allowance, judge)

        # 4. The leaders meet again in a run-off, and the best are cut down to the flags that
        #    matter. On a budget that is one finalist. The next best follows if it is ruled out.
        for finalists in ending.finalists():
            # 5. The guard: the project's tests, and no loss on any held-out inputs.
            finalists = [each for each in finalists if ending.passes_tests(each)]
            finalists = [each for each in finalists if ending.holds_on_other_inputs(each)]

            # 6. Fresh runs beside the baseline. Only these give the gain, as the best of many noisy
            #    points flatters. The guard looks at them too, for a loss on any one input.
            #    If it rules one out, the next best follows. With none left, the baseline wins.
            if finalists and ending.settles(finalists):
                break

        # 7. The answer, with what `cpu: native` would add, each lever's share of the gain, and, if
        #    the gain is in doubt, what would settle it. `summarise` then writes it and the winner.
        ending.explain(ending.answer())
        trials.notes.warnings += allowance.shortfalls()
        self.note_search(trials, position.history)
        return ending.rows

    def _allowance(self, workspace: Workspace, position: Position) -> Allowance:
        return Budget(workspace, self.study, position) if self.study.budget else Rounds(self.study)
