"""Which kind of study a plan is, and that study put together."""

from collections.abc import Callable, Sequence

from perfloom.config.model import Plan
from perfloom.measure.machines import Seen
from perfloom.roofline.kinds import CountersOnRoofline, SweepOnRoofline
from perfloom.study.kinds.bisection import Bisecting
from perfloom.study.kinds.kind import Kind
from perfloom.study.kinds.variants import Variants
from perfloom.study.loop import Study
from perfloom.study.preparation import prepare
from perfloom.study.workspace import Prepared, Workspace
from perfloom.tune.fleet import Fleet
from perfloom.tune.tuner import Tuner

_KINDS: dict[str, type[Kind]] = {
    "flags": Tuner,
    "sweep": SweepOnRoofline,
    "counters": CountersOnRoofline,
    "bench": Variants,
    "bisect": Bisecting,
}
# By a lever's key in a point, what a recipe that has it on is made with.
LEVER_WORDS = {each.name: each.words for each in _KINDS["flags"].levers if each.has_steps}


def kind_of(plan: Plan) -> Kind:
    return Fleet(plan) if plan.fleet else _KINDS[plan.study.kind](plan)


def prepared_for(plan: Plan, seen: Sequence[Seen] = ()) -> Prepared:
    """`seen` stands in for its boards."""
    return prepare(plan, seen, kind_of(plan).levers)


def study_of(
    plan: Plan,
    prepared: Prepared | None = None,
    jobs: int = 1,
    workspace: Callable[..., Workspace] = Workspace,
) -> Study:
    kind = kind_of(plan)
    return Study(workspace(plan, prepared or prepared_for(plan), jobs, kind.levers), kind)
