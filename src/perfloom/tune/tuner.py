"""A flags study: a few flags or a whole recipe that beat a baseline, on fresh samples."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from perfloom.config.model import AS_BUILT, Plan
from perfloom.config.studies import FlagsStudy
from perfloom.core.errors import UserError
from perfloom.core.records import Build, Point
from perfloom.search.flags.space import choice_warnings
from perfloom.study.drafts import FEATURES
from perfloom.study.kinds.kind import Judge, Kind, Position, Tell
from perfloom.study.rows import Proposal, Role, Row, flag_set
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace
from perfloom.system.files import write_json
from perfloom.tune import budget, cpus, flag_search, race
from perfloom.tune.candidates import Candidates
from perfloom.tune.confirmation import Ending
from perfloom.tune.guard import Guard, ruled_out
from perfloom.tune.levers import LEVERS

if TYPE_CHECKING:
    from perfloom.store.tables import StudyData


class Tuner(Kind):
    study: FlagsStudy
    baseline: Proposal
    choices_key = "parameters"
    levers = LEVERS

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.parameters, self.details = ["flags"], {"toolchain": next(iter(plan.toolchains))}
        self.baseline = flag_set(self.study.baseline, "baseline")
        if self.study.has_recipes:
            self.defaults = self.details | {"profile": False, "bolt": False}
            self.parameters += self.defaults
        programs = [*plan.fleet.values()] or [plan.program]
        self.details |= {"tested": all(each.test for each in programs)}
        if (train := plan.training) is not None and {*plan.datasets, *plan.checked} <= {*train}:
            self.details["only_input"] = True
        self.details |= self.study.model_dump(include={"train", "hold_out"}, exclude_defaults=True)
        if given_up := [name for name in plan.checked if name not in self.study.hold_out]:
            self.details |= {"train": plan.training, "trained_on": given_up}

    def mistakes(self) -> Iterator[str]:
        study, program, target = self.study, self.plan.program, self.plan.target
        if study.cpu == cpus.NATIVE and (target.ssh or target.emulator):
            yield cpus.NOT_HERE
        if not program.build:
            yield "program: flags can be tuned only for a program that has a `build`."
        if study.budget and "rounds" in study.search.model_fields_set:
            yield "budget: it takes the place of `search.rounds`. Keep one."
        if study.train and program.wrapper is False:
            yield "train: a profile needs the compiler wrapper. Remove the program's `wrapper`."
        if study.has_recipes and any(each.compiles_cuda for each in self.plan.toolchains.values()):
            yield "toolchain: `train`, `budget` and a list of toolchains are not for nvcc."
        held, used = {*study.hold_out}, {*self.plan.datasets, *(self.plan.training or [])}
        if held and (held & used or not self.plan.datasets):
            yield "hold_out: these datasets can have no other use, and must leave one to measure."

    def next_round(self, workspace: Workspace, position: Position) -> list[Proposal]:
        if position.number and self.study.budget:
            seconds = position.seconds_left - budget.OVERHEAD
            return self.propose_within(workspace, position.history, seconds)
        if position.number:
            return super().next_round(workspace, position)
        if self.study.cpu != AS_BUILT and not cpus.flag_for(workspace, self.study.cpu):
            raise UserError(
                f'cpu: {workspace.prepared.compiler} knows no CPU named "{self.study.cpu}". Give '
                "as-built, native, or a name that its -march or -mcpu takes, such as x86-64-v3."
            )
        return Candidates(workspace, self.study).listed()

    def propose(self, workspace: Workspace, history: list[Row], count: int) -> list[Point]:
        return Candidates(workspace, self.study).searched(history, count)

    def propose_within(
        self, workspace: Workspace, history: list[Row], seconds: float
    ) -> list[Proposal]:
        return Candidates(workspace, self.study).within(history, seconds)

    def could_propose(self, workspace: Workspace, point: Point) -> bool:
        flags = str(point.get("flags"))
        return not self.study.has_recipes and flag_search.is_in_space(workspace, self.study, flags)

    def proposal_of(self, row: Mapping[str, Any]) -> Proposal:
        levers = {name: row[name] for name, usual in self.defaults.items() if row[name] != usual}
        role: Role = "baseline" if row["role"] == "baseline" else "listed"
        return Proposal(parameters={"flags": row["flags"], **levers}, role=role)

    def build(
        self, workspace: Workspace, proposals: list[Proposal], listed: list[Row]
    ) -> list[Build]:
        # First, so that a project whose tests fail is told at once.
        workspace.test(self.baseline)
        return workspace.build(proposals)

    def group(self, point: Point, dataset: str) -> str:
        return dataset

    def measure(
        self, trials: Trials, proposals: list[Proposal], history: list[Row], tell: Tell
    ) -> list[Row]:
        baseline = self.baseline.model_copy(update={"round": proposals[0].round})
        others, guard = (
            [p for p in proposals if p.role != "baseline"],
            Guard(trials.workspace, self.study),
        )
        trials.workspace.test(baseline)
        # All at once, so that the baseline is not built alone.
        _, *builds = trials.workspace.build([baseline, *others])
        reasons = {each.point: guard.of_build(each) for each in others}
        sound = [each for each in others if not reasons[each.point]]
        measured = race.race(trials, self.study, [baseline, *sound], history, tell)
        for each, build in zip(others, builds, strict=True):
            if reason := reasons[each.point] or guard.of_runs(each, measured):
                measured = [row for row in measured if row.point != each.point]
                measured += ruled_out(each, build, reason, measured)
        if self.study.budget and not history:
            budget.forecast(trials, measured)
        return measured

    def confirm(self, trials: Trials, position: Position, judge: Judge) -> list[Row]:
        searched, seconds = position.history, position.seconds_left - budget.OVERHEAD
        study, workspace = self.study, trials.workspace
        added = Ending(trials, study, searched, judge, seconds).run()
        if self.plan.searches and study.space.exclude:
            trials.notes.warnings += choice_warnings(
                flag_search.compiler_flags(workspace), study.space
            )
        trials.notes.details["extra_builds"] = len(
            workspace.asked - {row.point for row in searched}
        )
        return added

    def finish(self, workspace: Workspace, measured: list[Row], data: "StudyData") -> "StudyData":
        workspaces = workspace.members or {self.study.programs[0]: workspace}
        features = {name: own.features(self.baseline) for name, own in workspaces.items()}
        write_json(self.plan.folder / FEATURES, features)
        if any(row.role == "learned" for row in measured):
            data.info.details |= Candidates(workspace, self.study).learned().details
        if AS_BUILT in self.study.baseline.split():
            data.info.details["as_built"] = measured[0].build.own_flags
        levers = [("toolchain", name, name) for name in self.plan.others]
        for key, value, name in [*levers, ("profile", True, "a profile"), ("bolt", True, "BOLT")]:
            own = [row for row in measured if row.levers.get(key) == value]
            if own and all(row.status != "ok" for row in own):
                data.info.warnings.append(f"No recipe with {name} works: {own[0].reason}")
        return data
