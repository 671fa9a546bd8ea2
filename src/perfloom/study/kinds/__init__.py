"""The kinds of measured study, a file for each."""

from perfloom.config.model import Plan
from perfloom.study.kinds.counters import Counters
from perfloom.study.kinds.kind import Kind
from perfloom.study.kinds.sweep import Sweep
from perfloom.study.kinds.variants import Variants
from perfloom.tune.fleet import Fleet
from perfloom.tune.tuner import Flags

_KINDS: dict[str, type[Kind]] = {
    "flags": Flags,
    "sweep": Sweep,
    "counters": Counters,
    "bench": Variants,
}


def kind_of(plan: Plan) -> Kind:
    return Fleet(plan) if plan.fleet else _KINDS[plan.study.kind](plan)
