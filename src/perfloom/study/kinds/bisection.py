"""A bisect study: the commits between a good and a bad one that made the program worse."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfloom.builds.commits import Commits
from perfloom.config.bisection import BisectStudy
from perfloom.config.model import Plan
from perfloom.config.variants import Variant
from perfloom.core.answers import Bisection, Change, Commit, Culprit, Function, Level
from perfloom.core.errors import UserError
from perfloom.core.estimator import Ratio
from perfloom.core.events import Event, emit
from perfloom.core.records import Build
from perfloom.search.bisection import MOST_FOR_A_TURN, OutOfTime, Search, Step, margin_of
from perfloom.study import functions, turn_taking
from perfloom.study.kinds.gauge import CommitGauge
from perfloom.study.kinds.kind import Position, Tell
from perfloom.study.kinds.variants import OfVariants
from perfloom.study.preparation import add_variant
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import DoesNotRun, Trials
from perfloom.study.workspace import Workspace

if TYPE_CHECKING:
    from perfloom.store.tables import StudyData

# Of the budget. The rest is for the functions.
SHARE_TO_SEARCH = 0.92
# Turns serve a program that is on its core for this share of its time. Where they show no change,
# whole runs are compared too, so a neighbour that takes half of the core need not rule them out.
LEAST_BUSY = 0.35
# Whole runs of the ends, after turns have shown nothing: they need only find a program that waits.
PAIRS_FOR_WAITING = 13


class Bisecting(OfVariants):
    study: BisectStudy

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.details = {"threshold": self.study.threshold}
        source = plan.program.source
        self.commits = Commits(Path((source and (source.git or source.folder)) or "."))

    def mistakes(self) -> Iterator[str]:
        source = self.plan.program.source
        if not (source and (source.folder or (source.git and Path(source.git).is_dir()))):
            yield "program: its `source` must be in a git repository on this machine."
        yield from super().mistakes()

    @cached_property
    def path(self) -> list[str]:
        return self.commits.path(*map(self.commits.resolve, (self.study.good, self.study.bad)))

    def next_round(self, workspace: Workspace, position: Position) -> list[Proposal]:
        return [self._proposal(self.path[at]) for at in (0, -1)]

    def build(
        self, workspace: Workspace, proposals: list[Proposal], listed: list[Row]
    ) -> list[Build]:
        return workspace.build([self._point(workspace, self.path[at]) for at in (0, -1)])

    def _point(self, workspace: Workspace, commit: str) -> Proposal:
        """It may build and run, to find the program's data."""
        if self.plan.program.source:
            add_variant(workspace, commit, self.plan.for_variant(Variant(rev=commit)))
        return self._proposal(commit)

    def _proposal(self, commit: str) -> Proposal:
        role: Any = "baseline" if commit == self.path[0] else "listed"
        return Proposal(parameters={"variant": commit}, role=role)

    def measure(
        self, trials: Trials, proposals: list[Proposal], history: list[Row], tell: Tell
    ) -> list[Row]:
        seconds = SHARE_TO_SEARCH * self.study.budget
        emit(Event("deadline", seconds=self.study.budget))
        point_at = partial(self._point, trials.workspace)
        gauge = CommitGauge(trials, self.commits, point_at, time.monotonic() + seconds)
        self._try_ends(gauge)
        threshold = math.log1p(self.study.threshold / 100) + 1e-12
        search, verdict = Search(gauge, self.path, threshold), None
        with suppress(OutOfTime):
            if gauge.in_turns:
                verdict = search.compare_ends(MOST_FOR_A_TURN * 3 // 2)
                if verdict != "worse":
                    search, verdict = self._without_turns(gauge, search, verdict)
            else:
                verdict = search.compare_ends()
            if verdict == "now_fails":
                raise DoesNotRun("the bad commit", gauge.compared[self.path[-1]][0].reason)
            if verdict == "worse":
                search.find_steps()
        self.is_final = not search.looking
        found = self._findings(gauge, search, verdict or "unclear")
        trials.notes.details["bisection"] = found.model_dump()
        parts = (*gauge.alone.values(), *gauge.compared.values())
        return [row for rows in parts for row in rows]

    def _try_ends(self, gauge: CommitGauge) -> None:
        """Shows that they work, and whether they can take turns."""
        trials, ends = gauge.trials, [gauge.point_at(self.path[at]) for at in (0, -1)]
        (trials.establish if self.plan.output_may_vary else trials.must_run)(ends[0])
        (build,) = trials.workspace.build(ends[1:])
        if build.error:
            trials.workspace.forget_failures(ends[1:])
            raise UserError(f"the bad commit, {self.path[-1][:10]}, does not build:\n{build.error}")
        # As for the good one, a failure is then not stored, since the user will mend its cause.
        subjects = [each for own in trials.subjects(ends[1], build).values() for each in own]
        trials.sampler.may_mend.update(subjects)
        passes = 1 if gauge.is_exact else 3
        alone = trials.run_afresh(ends, "running both ends", passes, warm_up=False)
        for row in (row for row in alone if row.status != "ok"):
            raise DoesNotRun(f"the bad commit, {self.path[-1][:10]},", row.reason)
        trials.expect(alone)
        for commit, end in zip((self.path[0], self.path[-1]), ends, strict=True):
            gauge.alone[commit] = [row for row in alone if row.point == end.point]
        may = self.study.turns and not gauge.is_exact
        gauge.in_turns = may and not turn_taking.obstacle_for_all(trials, alone, LEAST_BUSY)

    def _without_turns(
        self, gauge: CommitGauge, earlier: Search, verdict: Change
    ) -> tuple[Search, Change]:
        """Two copies may not run at once, or the change may be in how long the program waits."""
        if verdict != "now_fails" and self.plan.objectives[0].metric == "cpu_time":
            return earlier, verdict
        gauge.in_turns, search = False, Search(gauge, self.path, earlier.threshold)
        if verdict != "now_fails":
            search.compare_ends(PAIRS_FOR_WAITING)
            ends, cpu = search.levels[self.path[-1]], earlier.levels[self.path[-1]]
            if ends.centre - ends.error < max(search.threshold, cpu.centre):
                gauge.in_turns = True
                return earlier, verdict
        whole = search.compare_ends()
        gauge.in_turns = whole != "worse" and verdict != "now_fails"
        return (earlier, verdict) if gauge.in_turns else (search, whole)

    def _findings(self, gauge: CommitGauge, search: Search, verdict: Change) -> Bisection:
        positions = {commit: at for at, commit in enumerate(self.path)}
        levels = [
            Level(**self._figures(each, search.levels.get(each)), position=positions.get(each))
            for each in (*search.levels, *sorted(search.broken))
        ]
        steps = sorted(search.steps, key=lambda each: -each.ratio.centre)
        creep = search.unexplained if verdict == "worse" and not search.looking else 0
        return Bisection(
            good=self.path[0],
            commits=len(self.path) - 1,
            ends=Commit(**self._figures(self.path[-1], search.levels.get(self.path[-1]))),
            ends_verdict=verdict,
            in_turns=gauge.in_turns,
            levels=sorted(levels, key=lambda each: positions.get(each.commit, math.inf)),
            culprits=[self._culprit(gauge, each) for each in steps],
            creep=math.exp(self._sign * creep) if creep else None,
            moved=[[*pair] for pair in search.moves],
            unfinished=[*search.looking],
        )

    def _culprit(self, gauge: CommitGauge, step: Step) -> Culprit:
        pair = gauge.point_at(step.parent), gauge.alone[step.commit]
        shares = functions.changed(gauge.trials, *pair, math.exp(step.ratio.centre))
        return Culprit(
            **self._figures(step.commit, step.ratio),
            parent=step.parent,
            pairs=step.ratio.n,
            hidden=[*step.hidden],
            functions=[Function(name=name, share=share) for name, share in shares.items()],
        )

    @property
    def _sign(self) -> int:
        return -1 if self.plan.objectives[0].maximize else 1

    def _figures(self, commit: str, ratio: Ratio | None) -> dict[str, Any]:
        found: dict[str, Any] = {"commit": commit, "subject": self.commits.subject(commit)}
        if ratio:
            centre, margin = self._sign * ratio.centre, margin_of(ratio) if ratio.df > 0 else 0
            spans = {"ratio": centre, "low": centre - margin, "high": centre + margin}
            found |= {name: math.exp(value) for name, value in spans.items()}
        return found

    def finish(self, workspace: Workspace, measured: list[Row], data: "StudyData") -> "StudyData":
        return data
