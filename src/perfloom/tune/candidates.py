"""Where a flags study's points come from: its config, other studies, the levers and the search."""

from collections.abc import Iterable
from dataclasses import dataclass

from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Point, digest
from perfloom.study import rows
from perfloom.study.decisions import Decisions
from perfloom.study.rows import Proposal, Role, Round, Row, flag_set
from perfloom.study.workspace import Workspace
from perfloom.tune import budget, flag_search
from perfloom.tune.mixes import Levers

_MOST_LEVERS_A_ROUND = 8


@dataclass(frozen=True)
class Candidates:
    workspace: Workspace
    study: FlagsStudy

    def listed(self) -> list[Proposal]:
        """Round 0. On a budget it is as small as can be, to learn what builds and runs cost."""
        study = self.study
        found = [flag_set(study.baseline, "baseline")]
        found += [flag_set(flags, "listed") for flags in study.candidates]
        if study.has_recipes and not study.budget:
            found += _as("lever", Levers(self.workspace, study).every())
        elif study.budget:
            # For the cores that the baseline's build leaves idle.
            plain = [p for p in Levers(self.workspace, study).first() if "profile" not in p]
            found += _as("lever", plain[: max(0, self.workspace.jobs - len(found))])
        return _new(found if study.budget else found + self.learned().proposals, [])

    def searched(self, history: list[Row], count: int) -> list[Point]:
        base = rows.baseline_of(history)[0]
        if self.study.has_recipes:
            base = Levers(self.workspace, self.study).base_for_search(history, history[-1].round)
        return flag_search.flag_sets(self.workspace, self.study, history, count, base)

    def within(self, history: list[Row], seconds: float) -> list[Proposal]:
        """A round that fits the time left: the big levers first, then flags on top of the best."""
        jobs = self.workspace.jobs
        costs, is_first = (
            budget.costs_of(self.workspace, history),
            not any(row.round for row in history),
        )
        spare = seconds - costs.of_ending(self.workspace.plan.budget)
        waiting = _as("lever", Levers(self.workspace, self.study).pending(history))
        if waiting := waiting or _new(self.learned().proposals, history):
            profiled = any("profile" in each.levers for each in waiting[:jobs])
            # Few at a time, so that a slow build's cost is known before the budget is spent.
            most = max(jobs, costs.points_in(spare / 2, profiled, _MOST_LEVERS_A_ROUND))
            if count := max(costs.points_in(spare, profiled, most), jobs * is_first):
                return waiting[:count]
        count = costs.points_to_search(spare, all(row.role != "proposed" for row in history))
        return _as("proposed", self.searched(history, count)) if count else []

    def learned(self) -> Round:
        """With what chose them. It is stored, as a model takes seconds and is asked each round."""
        if not self.study.learn_from:
            return Round()
        workspace = self.workspace
        key = digest("learned", Decisions(workspace).search)
        if not (found := workspace.store.get("decisions", key, Round)):
            # Loads pandas and scikit-learn, which no other point needs.
            from perfloom.tune.learning import learned_points

            points, how = learned_points(workspace, self.study)
            said = {"learned": f"The first tries were {how.reason}."} if points else {}
            found = Round(proposals=_as("learned", points), details=said)
            workspace.store.put("decisions", key, found)
        return found


def _as(role: Role, points: Iterable[Point]) -> list[Proposal]:
    return [Proposal(parameters=dict(point), role=role) for point in points]


def _new(proposals: list[Proposal], history: list[Row]) -> list[Proposal]:
    """Each point once, in the role that it has first."""
    known, found = {row.point for row in history}, dict[str, Proposal]()
    for proposal in proposals:
        found.setdefault(proposal.point, proposal)
    return [proposal for point, proposal in found.items() if point not in known]
