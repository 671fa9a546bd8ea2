"""A flags study of several programs: one flag set for all, raced on a few before the rest."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from perfloom.config.model import Plan
from perfloom.core.errors import about
from perfloom.core.records import Build, Notes, Point, digest
from perfloom.study import rows, standings
from perfloom.study.kinds.kind import Tell
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace
from perfloom.tune.fleet_trials import FleetTrials, Samplers
from perfloom.tune.tuner import Tuner

# A heat has at most this many programs at first, and then this many times those before it.
_FIRST_HEAT, _GROWTH = 3, 3
# So few points of a round all go on.
_FEWEST = 2


class Fleet(Tuner):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.details["programs"] = list(plan.fleet)

    def mistakes(self) -> Iterator[str]:
        study = self.study
        for key in (key for key in ("train", "hold_out", "datasets") if getattr(study, key)):
            yield f"{key}: it is for a study of one program. Several are measured on all their own."
        if isinstance(study.toolchain, list):
            yield "toolchain: one flag set for several programs is for one toolchain. Name one."
        if not study.toolchain and len({each.toolchain for each in self.plan.fleet.values()}) > 1:
            yield "toolchain: the programs have different ones. Name the one to build all with."

    @contextmanager
    def connect(self, workspace: Workspace, notes: Notes) -> Iterator[Trials]:
        with ExitStack() as stack:
            members = {}
            for name, own in workspace.members.items():
                with about(name):
                    sampler, group = stack.enter_context(own.connect()), partial(_group, name)
                    ways = self.instruments(sampler.machines[0], notes)
                    members[name] = Trials(own, sampler, ways, group, notes, own.datasets)
            yield FleetTrials(workspace, Samplers(members), ways, group, notes, [], members=members)

    def build(
        self, workspace: Workspace, proposals: list[Proposal], listed: list[Row]
    ) -> list[Build]:
        workspace.test(self.baseline)
        first = self._heats(proposals, listed)[:1]
        return (workspace.of_members(first[0]) if first else workspace).build(proposals)

    def measure(
        self, trials: Trials, proposals: list[Proposal], history: list[Row], tell: Tell
    ) -> list[Row]:
        """Each heat sends the better half on. The last ones race on all the programs."""
        assert isinstance(trials, FleetTrials)
        baseline = self.baseline.model_copy(update={"round": proposals[0].round})
        screened, reserves = list[Row](), list[Proposal]()
        for names in self._heats(proposals, history):
            if len(proposals) <= _FEWEST:
                break
            few = trials.of_members(names)
            schedule = few.schedule(f"round {baseline.round} on {', '.join(names[:3])}", 3)
            taken = few.run([baseline, *proposals], schedule, few.establish(baseline))
            ranked = standings.ranking(taken, self.plan.objectives, False)
            fit, by_id = self._fit(taken, False), {each.point: each for each in proposals}
            order = [by_id[row.point] for _, row in ranked if row.point in fit & by_id.keys()]
            half = max(_FEWEST, math.ceil(len(proposals) / 2))
            proposals, reserves, screened = order[:half], order[half:] + reserves, screened + taken
        whole, raced = standings.complete(history), list[Row]()
        while proposals:
            raced += super().measure(trials, proposals, whole + raced, tell)
            fit = self._fit(whole + raced, standings.took_turns(whole + raced))
            # A point that another program rules out hands its place to the next in line.
            free = sum(each.point not in fit for each in proposals)
            proposals, reserves = reserves[:free], reserves[free:]
        went_on = {row.point for row in raced if row.role != "baseline"}
        return raced + [row for row in screened if row.point not in went_on]

    def _fit(self, measured: list[Row], in_turns: bool) -> set[str]:
        """The points that work, and keep to `max_loss`."""
        baseline, lead = rows.baseline_of(measured), self.plan.objectives[0]
        return {
            point
            for point, own in rows.by_point(measured).items()
            if all(row.status == "ok" for row in own)
            and not standings.excess_loss(own, baseline, lead, in_turns)
        }

    def _heats(self, proposals: list[Proposal], history: list[Row]) -> list[list[str]]:
        """The programs of each. Rounds take turns through the smaller ones, so none rules alone."""
        is_search = len(proposals) > _FEWEST and all(p.role == "proposed" for p in proposals)
        if not is_search or len(self.plan.objectives) > 1:
            return []
        # By size, as an order by build time would differ from one run to the next.
        baseline = rows.baseline_of(history)
        size = {row.dataset: row.build.metrics.get("code_size", 0) for row in baseline}
        names = sorted(size, key=size.__getitem__)
        cheap, count = math.ceil(2 * len(names) / 3), min(_FIRST_HEAT, math.ceil(len(names) / 3))
        start = (proposals[0].round - 1) * count % cheap
        names, heats = names[start:cheap] + names[:start] + names[cheap:], []
        while count < len(names):
            heats.append(names[:count])
            count *= _GROWTH
        return heats


def _group(program: str, point: Point, dataset: str) -> str:
    return digest(program, dataset)
