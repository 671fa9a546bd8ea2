"""Picks a flags study's finalists: a run-off among the leaders, and then their reduction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from perfloom.config.studies import FlagsStudy
from perfloom.study import rows, standings, turn_taking
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.tune import race, reduction
from perfloom.tune.flag_search import most_changes
from perfloom.tune.mixes import Mixes, base_of

RUNOFF_PASSES = 10

# Points with their cost over the baseline's, the best first.
Leaders = list[tuple[float, Row]]


def leaders_of(trials: Trials, measured: Sequence[Row], in_turns: bool) -> Leaders:
    """One for each binary, the shortest, and none with the baseline's. Costs include the tolls."""
    shortest: dict[str, tuple[float, Row]] = {}
    study = trials.workspace.plan.study
    assert isinstance(study, FlagsStudy)
    for cost, row in Mixes(trials.workspace, study).ranking(measured, in_turns):
        known_cost, known = shortest.setdefault(row.build.binary, (cost, row))
        if len(reduction.words_of(row)) < len(reduction.words_of(known)):
            shortest[row.build.binary] = (known_cost, row)
    own = {row.build.binary for row in rows.baseline_of(measured)}
    return [leader for binary, leader in shortest.items() if binary not in own]


def run_off(
    trials: Trials, searched: list[Row], count: int, most: int
) -> tuple[Leaders, list[Row]]:
    """The `most` best points meet again, as a search's few samples a point rank them poorly.

    Gives those that may be among the best `count` in their final order, and the new rows.
    """
    in_turns, baseline = standings.took_turns(searched), rows.baseline_of(searched)[0]
    leaders = leaders_of(trials, searched, in_turns)
    ranked = {row.build.binary for _, row in leaders}
    # A point that could take no turns enters by its whole runs, and all then meet on those.
    others = [each for each in leaders_of(trials, searched, False)[:most] if in_turns]
    runners = leaders[:most] + [each for each in others if each[1].build.binary not in ranked]
    if not trials.is_noisy or min(most, len(runners)) <= count:
        return runners, []
    points, objectives = [row for _, row in runners], trials.workspace.plan.objectives
    met = {row.point for row in (baseline, *points)}
    earlier = [row for row in searched if row.point in met]

    def hopeless(new: list[Row]) -> Collection[str]:
        return race.against_leader(objectives, earlier, standings.took_turns(new), 5)(new)

    added = turn_taking.compare(
        trials, baseline, points, "run-off", RUNOFF_PASSES, in_turns, race=hopeless
    )
    ranking = leaders_of(trials, earlier + added, standings.took_turns(added))
    beaten = hopeless(added)
    return ranking[:1] + [each for each in ranking[1:] if each[1].point not in beaten], added


@dataclass(frozen=True)
class Shortener:
    trials: Trials
    study: FlagsStudy
    searched: list[Row]
    reduces: bool

    def finalists(self, leaders: Leaders, count: int) -> list[Proposal]:
        """The first leaders with the fewest flags that keep their gain."""
        workspace, in_turns = self.trials.workspace, standings.took_turns(self.searched)
        found: dict[str, Proposal] = {}
        for cost, row in self._short(leaders, count):
            forms: list[Proposal] = [row]
            is_made_up = row.role in ("proposed", "reduced") or not self.study.has_recipes
            if self.reduces and cost < 1 and is_made_up:
                forms = reduction.shrink_finalist(
                    self.trials, row, self._fixed(row), cost, in_turns, self.study.has_recipes
                )
                forms = forms[: 1 if self.study.budget else 2]
            for form, build in zip(forms, workspace.build(forms), strict=True):
                # Two may have shrunk to one binary, or to the baseline's.
                found.setdefault(build.binary, form)
        found.pop(rows.baseline_of(self.searched)[0].build.binary, None)
        return list(found.values())

    def _short(self, leaders: Leaders, count: int) -> Sequence[tuple[float, Proposal]]:
        """Trimming takes many builds, so only the best of the long sets gets them."""
        plan, most = self.trials.workspace.plan, reduction.most_flags(self.study)
        if not (self.reduces and most_changes(plan, self.study) > most):
            return leaders[:count]
        short = [(c, p) for c, p in leaders if not reduction.is_too_long(p, self._fixed(p), most)]
        if short[:1] == leaders[:1]:
            return short[:count]
        best, baseline = leaders[0][1], rows.baseline_of(self.searched)[0]
        trimmed = reduction.trim_leader(self.trials, best, baseline, self._fixed(best), most)
        return [min([trimmed, *short[:1]], key=lambda each: each[0])]

    def _fixed(self, row: Proposal) -> list[str]:
        fixed = reduction.fixed_words(self.study)
        if self.study.has_recipes:
            fixed += reduction.words_of(base_of(row, self.searched))
        return fixed
