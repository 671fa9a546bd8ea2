"""What the loop must know of a flags study besides its steps: its columns, checks and files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from perfloom.builds import failures
from perfloom.builds.allocators import ALLOCATORS
from perfloom.config.model import AS_BUILT, Plan
from perfloom.config.studies import FlagsStudy
from perfloom.core.errors import UserError
from perfloom.core.records import Build, Point, Value, digest, flags_in_words, setting
from perfloom.measure.checks import tolerance_of
from perfloom.measure.cpus import emulated_cpu
from perfloom.search.flags.space import choice_warnings
from perfloom.store.paths import FEATURES
from perfloom.study.decisions import Decisions
from perfloom.study.kinds.kind import Kind
from perfloom.study.rows import Proposal, Role, Round, Row, flag_set
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace
from perfloom.system.files import write_json
from perfloom.tune import flag_search
from perfloom.tune.levers import LEVERS, cpu, run
from perfloom.tune.levers.profile import shaping
from perfloom.tune.mixes import Mixes

if TYPE_CHECKING:
    from perfloom.store.tables import StudyData

# What `space.exclude` may name besides flags.
NAMES = {*(lever.name for lever in LEVERS), *ALLOCATORS}


class FlagsKind(Kind):
    study: FlagsStudy
    baseline: Proposal
    levers = LEVERS
    choices_key = "parameters"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.parameters, self.details = ["flags"], {"toolchain": next(iter(plan.toolchains))}
        self.baseline = flag_set(self.study.baseline, "baseline")
        if self.study.has_recipes:
            columns = {lever.name: lever.words for lever in self.levers if lever.has_steps}
            self.defaults = {
                "toolchain": self.details["toolchain"],
                **{lever.name: lever.off for lever in self.levers if lever.has_steps},
                **{name: self.study.choices[name][0] for name in plan.tuned},
            }
            self.parameters += self.defaults
            self.details["lever_words"] = columns
        if plan.tuned:
            self.details["tuned"] = plan.tuned
        if plan.program.serve:
            self.details["load_metrics"] = [*plan.program.metrics]
        if tolerance := tolerance_of(plan):
            self.details["tolerance"] = tolerance
        programs = [*plan.fleet.values()] or [plan.program]
        self.details |= {"tested": all(each.test for each in programs)}
        if (train := plan.training) is not None and {*plan.datasets, *plan.checked} <= {*train}:
            self.details["only_input"] = True
        if self.study.train:
            self.details["train"] = self.study.train
        if self.study.hold_out:
            self.details["hold_out"] = self.study.hold_out
        if given_up := [name for name in plan.checked if name not in self.study.hold_out]:
            self.details |= {"train": plan.training, "trained_on": given_up}

    def mistakes(self) -> Iterator[str]:
        study, program, target = self.study, self.plan.program, self.plan.target
        if study.cpu == cpu.NATIVE and target.emulator and not emulated_cpu(target.emulator):
            yield "cpu: `native` needs an emulator with `-cpu`. Or name one, as in cortex-a72."
        yield from run.mistakes(study, {"flags", "toolchain", *(each.name for each in LEVERS)})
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

    def require_known_cpu(self, workspace: Workspace) -> None:
        if self.study.cpu == AS_BUILT or workspace.tools().for_cpu(self.study.cpu):
            return
        name = workspace.prepared.native_cpu if self.study.cpu == cpu.NATIVE else self.study.cpu
        why = f'{workspace.prepared.compiler} knows no CPU named "{name}"'
        raise UserError(
            f"cpu: {why if name else 'the boards are of an unknown kind, or of several'}. Give "
            "as-built, or a name that the compiler's -march or -mcpu takes, such as x86-64-v3."
        )

    def propose(self, workspace: Workspace, history: list[Row], count: int) -> list[Point]:
        base = Mixes(workspace, self.study).base_for_flags(history)
        return flag_search.flag_sets(workspace, self.study, history, count, base)

    def learned(self, workspace: Workspace) -> Round:
        """With what chose them. It is stored, as a model takes seconds and is asked each round."""
        if not self.study.learn_from:
            return Round()
        key = digest("learned", Decisions(workspace).search)
        if not (found := workspace.store.get("decisions", key, Round)):
            # Loads pandas and scikit-learn, which no other point needs.
            from perfloom.tune.learning import learned_points

            points, how = learned_points(workspace, self.study)
            found = Round(proposals=[Proposal(parameters=dict(p), role="learned") for p in points])
            found.details["learned"] = f"The first tries were {how.reason}."
            workspace.store.put("decisions", key, found)
        return found

    def could_propose(self, workspace: Workspace, point: Point) -> bool:
        flags = str(point.get("flags"))
        return not self.study.has_recipes and flag_search.is_in_space(workspace, self.study, flags)

    def proposal_of(self, row: Mapping[str, Any]) -> Proposal:
        # A table from before a lever was added lacks its column.
        levers = {n: row[n] for n, usual in self.defaults.items() if row.get(n) and row[n] != usual}
        if tuned := self.plan.tuned:
            given = super().proposal_of({**self.study.split({})[1], **row}).parameters
            is_usual = all(given[name] == self.defaults[name] for name in tuned)
            levers = {name: value for name, value in levers.items() if name not in tuned}
            levers |= {} if is_usual else {name: given[name] for name in tuned}
        role: Role = "baseline" if row["role"] == "baseline" else "listed"
        return Proposal(parameters={"flags": row["flags"], **levers}, role=role)

    def build(
        self, workspace: Workspace, proposals: list[Proposal], listed: list[Row]
    ) -> list[Build]:
        # First, so that a project whose tests fail is told at once.
        workspace.test(self.baseline)
        return workspace.build(proposals)

    def built_together(self, proposal: Proposal) -> object:
        """Those that share a profile, as one training then serves them all."""
        own = proposal.parameters
        return [own.get("toolchain"), shaping(str(own["flags"]))] if own.get("profile") else own

    def group(self, point: Point, dataset: str) -> str:
        return dataset

    def note_search(self, trials: Trials, searched: list[Row]) -> None:
        workspace, space = trials.workspace, self.study.space
        if self.plan.searches and space.exclude:
            flags = [each for each in space.exclude if each.lower() not in NAMES]
            space = space.model_copy(update={"exclude": flags})
            trials.notes.warnings += choice_warnings(flag_search.compiler_flags(workspace), space)
        trials.notes.details["extra_builds"] = len(workspace.asked - {r.point for r in searched})

    def finish(self, workspace: Workspace, measured: list[Row], data: "StudyData") -> "StudyData":
        workspaces = workspace.members or {self.study.programs[0]: workspace}
        features = {name: own.features(self.baseline) for name, own in workspaces.items()}
        write_json(self.plan.folder / FEATURES, features)
        if any(row.role == "learned" for row in measured):
            data.info.details |= self.learned(workspace).details
        if AS_BUILT in self.study.baseline.split():
            data.info.details["as_built"] = measured[0].build.own_flags
        data.info.warnings += self._failures(workspace, measured)
        return data

    def _in_words(self, name: str, value: Value) -> str:
        words = next((lever.words for lever in self.levers if lever.name == name), "")
        return setting(name, value) if name in self.plan.tuned else words or str(value)

    def _failures(self, workspace: Workspace, measured: list[Row]) -> Iterator[str]:
        """A warning for each cause that a recipe failed of. Searched flags are expected to fail."""
        causes, failed = defaultdict[str, list[Row]](list), set[str]()
        for row in measured:
            is_failure = row.status not in ("ok", "ruled_out")
            if is_failure and row.role == "lever" and row.point not in failed:
                causes[failures.kind_of(row.reason)].append(row)
                failed.add(row.point)
        sound = (row for row in measured if row.status in ("ok", "ruled_out"))
        working = {each for row in sound for each in row.levers.items()}
        for first, *others in causes.values():
            shared = (e for e in first.levers.items() if all(e in r.levers.items() for r in others))
            untrusted = dict(each for each in shared if each not in working)
            # What came with a compiler that never worked has had no chance.
            keys = ["toolchain"] if "toolchain" in untrusted else untrusted
            lost = [self._in_words(key, untrusted[key]) for key in keys]
            count = f"{len(others) + 1} recipes fail" if others else "A recipe fails"
            start = f"No recipe with {' and '.join(lost)} works" if lost else count
            point = {**self.defaults, **first.parameters}
            levers = [
                self._in_words(*each) for each in first.levers.items() if each[0] != "toolchain"
            ]
            recipe = ", ".join(
                [f"{point['toolchain']}, {flags_in_words(str(point['flags']))}", *levers]
            )
            cause = first.reason.partition("\n")[0]
            yield f"{start} ({recipe}): {cause}{failures.directions(first.build, workspace.store)}"
