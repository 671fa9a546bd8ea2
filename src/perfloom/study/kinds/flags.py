"""A flags study: a few compiler flags that beat a baseline, confirmed on fresh samples."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from perfloom.answers import Answer
from perfloom.builds.recipes import recipe_of
from perfloom.config.model import AS_BUILT, Plan
from perfloom.config.studies import FlagsStudy
from perfloom.records import Point
from perfloom.search.flags.space import choice_warnings
from perfloom.study import confirmation, flag_search, standings, turn_taking
from perfloom.study.bench import Bench
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Proposal, Role, Round, Row, flag_set
from perfloom.study.trials import Trials

if TYPE_CHECKING:
    from perfloom.tables import StudyData


class Flags(Kind):
    study: FlagsStudy
    choices_key = "parameters"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.parameters, self.details = ["flags"], {}
        self.baseline = flag_set(self.study.baseline, "baseline")

    def mistakes(self) -> Iterator[str]:
        if not self.plan.program.build:
            yield "program: flags can be tuned only for a program that has a `build`."

    def listed(self, bench: Bench) -> Round:
        study = self.study
        roles: dict[str, Role] = {study.baseline: "baseline"}
        for flags in study.candidates:
            roles.setdefault(flags, "listed")
        if study.learn_from:
            from perfloom.study.learning import learned_flags

            for flags in learned_flags(bench, study):
                roles.setdefault(flags, "learned")
        return Round(proposals=[flag_set(flags, role) for flags, role in roles.items()])

    def propose(self, bench: Bench, history: list[Row], count: int) -> list[Point]:
        return [
            {"flags": each} for each in flag_search.flag_sets(bench, self.study, history, count)
        ]

    def could_propose(self, bench: Bench, point: Point) -> bool:
        return flag_search.is_in_space(bench, self.study, str(point.get("flags")))

    def proposal_of(self, row: Mapping[str, Any]) -> Proposal:
        return flag_set(row["flags"], "baseline" if row["role"] == "baseline" else "listed")

    def group(self, point: Point, dataset: str) -> str:
        return dataset

    def sharpen(self, trials: Trials, searched: list[Row]) -> list[Row]:
        obstacle = "" if self.study.turns else "`turns` is false"
        if not (obstacle or standings.took_turns(searched)):
            obstacle = turn_taking.obstacle(trials, searched)
        trials.notes.details["turns"] = f"not taken, as {obstacle}" if obstacle else "taken"
        return [] if obstacle else turn_taking.rank(trials, searched)

    def confirm(
        self, trials: Trials, searched: list[Row], judge: Callable[[list[Row]], Answer]
    ) -> list[Row]:
        study, bench = self.study, trials.bench
        added = confirmation.confirm_finalists(trials, study, searched)
        if study.search.rounds and study.reduce:
            added += confirmation.failures(trials, study, searched)
            if (answer := judge(added)).verdict == "better":
                winner = flag_set(str(answer.flags), "reduced")
                added += confirmation.effects(trials, study, winner, standings.took_turns(searched))
        if study.search.rounds:
            trials.notes.warnings += choice_warnings(flag_search.compiler_flags(bench), study.space)
        known = {bench.builder.key(recipe_of(self.plan, row.parameters)) for row in searched}
        trials.notes.details["extra_builds"] = len(bench.builder.used - known)
        return added

    def finish(self, bench: Bench, measured: list[Row], data: "StudyData") -> "StudyData":
        if AS_BUILT in self.study.baseline.split():
            data.info.details["as_built"] = measured[0].build.own_flags
        return data
