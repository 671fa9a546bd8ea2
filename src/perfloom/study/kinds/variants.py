"""A bench study: whether each variant of a program is better or worse than the first."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfloom.analysis import verdicts
from perfloom.builds.commits import Commits
from perfloom.builds.sources import is_local
from perfloom.config.model import Plan
from perfloom.config.variants import BenchStudy
from perfloom.core.events import Event, emit
from perfloom.core.records import INSTRUCTIONS, TURN_RATIO, Notes, Point
from perfloom.measure import profiles
from perfloom.measure.collectors.setups import Instruments
from perfloom.measure.machines import Machine
from perfloom.study import functions, rows, standings, turn_taking
from perfloom.study.kinds.kind import Kind, Tell
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import DoesNotRun, Race, Trials
from perfloom.study.workspace import Workspace

if TYPE_CHECKING:
    from perfloom.store.tables import StudyData

# Fewer give no useful interval, so these are taken whatever the budget.
FEWEST_PASSES = 3
# In percent. Servers take turns, which are precise enough for a smaller one.
THRESHOLD, THRESHOLD_FOR_A_SERVER = 5, 2
# The variants whose functions are looked at: those that changed most.
MOST_PROFILED = 3


class OfVariants(Kind):
    """A kind whose points each have a source and a build of their own."""

    choices_key = "parameters"
    relative = "ratio"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.parameters = ["variant"]

    def mistakes(self) -> Iterator[str]:
        if len(self.plan.objectives) > 1:
            yield (
                f"minimize: a {self.study.kind} study has one objective. Give each a study of its "
                "own."
            )
        if self.plan.objectives[0].metric == "compile_time":
            yield "minimize: each variant is built only once. To time a build, make it the `run`."

    def group(self, point: Point, dataset: str) -> str:
        return dataset

    def instruments(self, machine: Machine, notes: Notes) -> Instruments:
        metric = self.plan.objectives[0].metric
        if metric != INSTRUCTIONS or metric in self.plan.program.metrics:
            return super().instruments(machine, notes)
        counter = profiles.instruction_counter(machine)
        return lambda point: [counter]


class Variants(OfVariants):
    study: BenchStudy

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        study, is_server = self.study, bool(plan.program.serve)
        usual = THRESHOLD_FOR_A_SERVER if is_server else THRESHOLD
        self.threshold = usual if study.threshold is None else study.threshold
        self.takes_turns = is_server if study.turns is None else study.turns
        variants = {n: each.model_dump(exclude_none=True) for n, each in study.variants.items()}
        self.details = {"threshold": self.threshold, "variants": variants}
        first, *others = (Proposal(parameters={"variant": name}) for name in study.variants)
        self.points = [first.model_copy(update={"role": "baseline"}), *others]

    @property
    def reference(self) -> Proposal:
        return self.points[0]

    def mistakes(self) -> Iterator[str]:
        program, source = self.plan.program, self.plan.program.source
        for name, variant in self.study.variants.items():
            if variant.rev and not (source and (source.git or source.folder)):
                yield f"variants.{name}.rev: the program's `source` must be in a git repository."
            if (variant.flags is not None or variant.toolchain) and not program.build:
                yield f"variants.{name}: `flags` and `toolchain` need a program with a `build`."
            if variant.serve and not program.serve:
                yield f"variants.{name}.serve: the program is no server. Give it a `serve` too."
        yield from super().mistakes()

    def listed(self) -> list[Proposal]:
        return self.points

    def proposal_of(self, row: Mapping[str, Any]) -> Proposal:
        return next(each for each in self.points if each.point == row["point"])

    def measure(
        self, trials: Trials, proposals: list[Proposal], history: list[Row], tell: Tell
    ) -> list[Row]:
        study = self.study
        (trials.establish if self.plan.output_may_vary else trials.must_run)(self.reference)
        race, passes = self._race(trials), study.samples or verdicts.MOST_PASSES
        if study.warm_up > 1 and trials.is_noisy:
            trials.run_afresh(proposals, "warming up", study.warm_up - 1, warm_up=False)
        may_take_turns = self.takes_turns and trials.is_noisy
        measured = self._in_turns(trials, passes, race) if may_take_turns else []
        measured = measured or trials.run_afresh(
            proposals, "comparing", passes, race=race, warm_up=study.warm_up > 0
        )
        for row in measured:
            if row.lacks_command:
                raise DoesNotRun(str(row.parameters["variant"]), row.reason)
        if not self.takes_turns and not turn_taking.obstacle_for_all(trials, measured):
            trials.notes.details["could_take_turns"] = True
        self._name_functions(trials, measured)
        return measured

    def _name_functions(self, trials: Trials, measured: list[Row]) -> None:
        by_point, changes, objective = rows.by_point(measured), {}, self.plan.objectives[0]
        reference, in_turns = by_point[self.reference.point], standings.took_turns(measured)
        for point, (name, variant) in zip(self.points, self.study.variants.items(), strict=True):
            is_wanted = variant.rev if self.study.functions is None else self.study.functions
            ratio = standings.ratio(by_point[point.point], reference, objective, in_turns)
            margin = ratio.margin() if ratio and ratio.n > 1 else 0
            if is_wanted and ratio and abs(ratio.centre) > max(margin, self.threshold / 200):
                changes[name] = point, ratio.centre
        for name in sorted(changes, key=lambda name: -abs(changes[name][1]))[:MOST_PROFILED]:
            point, centre = changes[name]
            shares = functions.changed(
                trials, self.reference, by_point[point.point], math.exp(centre)
            )
            trials.notes.details.setdefault("functions", {})[name] = shares

    def _in_turns(self, trials: Trials, passes: int, race: Race) -> list[Row]:
        """None, with a warning, where CPU time on one core does not stand for the objective."""
        alone = trials.run_afresh(self.points, "running each alone", FEWEST_PASSES, race=_all_fit)
        failed = {row.point for row in alone if row.status != "ok"}
        if not (why := turn_taking.obstacle_for_all(trials, alone)):
            others = [each for each in self.points[1:] if each.point not in failed]
            schedule = replace(trials.schedule("comparing in turns", passes), series="bench")
            taken = trials.run_in_turns(self.reference, others, schedule, "search", race)
            if not (clashes := [row.reason for row in taken if row.status != "ok"]):
                trials.notes.details["turns"] = "used"
                trials.notes.details["seconds_in_turns"] = _partners_seconds(taken)
                return [*alone, *taken]
            why = f"two do not run at once: {clashes[0]}"
        if self.study.turns:
            trials.notes.warnings.append(f"Whole runs were compared in place of turns, as {why}.")
        return []

    def _race(self, trials: Trials) -> Race:
        """Names the variants whose verdict is sure, or all when the time is up."""
        study, objective, began = self.study, self.plan.objectives[0], time.monotonic()
        comparisons = (len(self.points) - 1) * len(trials.datasets)
        sign, times = -1 if objective.maximize else 1, list[float]()
        if not study.samples and trials.is_noisy:
            emit(Event("deadline", seconds=study.budget))

        def logs(row: Row, reference: list[Row]) -> list[float]:
            ratios = list(rows.values([row], TURN_RATIO)[row.dataset].values())
            theirs = rows.values(reference, objective.metric)[row.dataset]
            own = rows.values([row], objective.metric)[row.dataset].items()
            ratios = ratios or [v / theirs[b] for b, v in own if v > 0 and theirs.get(b, 0) > 0]
            return [sign * math.log(each) for each in ratios]

        def race(taken: list[Row]) -> set[str]:
            if study.samples:
                return set()
            times.append(time.monotonic())
            # The next pass is begun only if it should end in time.
            end = times[-1] + (times[-1] - times[0]) / max(1, len(times) - 1)
            passes, everyone = (
                max((len(row.samples) for row in taken), default=0),
                {r.point for r in taken},
            )
            if passes >= FEWEST_PASSES and end > began + study.budget:
                return everyone
            since = range(passes - len(trials.sampler.machines) + 1, passes + 1)
            reference, threshold = rows.baseline_of(taken), self.threshold / 100
            if not any(look in since for look in verdicts.LOOKS):
                return {row.point for row in taken if row.status != "ok"}
            return everyone - {
                row.point
                for row in taken
                if row.status == "ok"
                and row.role != "baseline"
                and not verdicts.early(logs(row, reference), threshold, comparisons)
            }

        return race

    def finish(self, workspace: Workspace, measured: list[Row], data: "StudyData") -> "StudyData":
        for name, prepared in workspace.prepared.variants.items():
            built = {"source": prepared.source_version, "compiler": prepared.compiler_version}
            source = self.plan.variants[name].program.source
            if source and is_local(source) and prepared.source_version:
                built["subject"] = Commits(Path(str(source.git))).subject(prepared.source_version)
            data.info.details["variants"][name] |= {k: v for k, v in built.items() if v}
        return data


def _partners_seconds(taken: list[Row]) -> dict[str, float]:
    found = defaultdict[str, list[float]](list)
    for row in taken:
        found[row.dataset] += (float(each.state.get("partner_cpu_time", 0)) for each in row.samples)
    return {dataset: statistics.median(each) for dataset, each in found.items() if each}


def _all_fit(taken: list[Row]) -> set[str]:
    """One run shows it, unless another program took the core for a moment."""
    working = [row for row in taken if row.status == "ok"]
    fit = turn_taking.fit_for_turns(working)
    return {row.point for row in taken} if fit == {row.point for row in working} else set()
