"""What tells one build of a program from another."""

from collections.abc import Mapping
from dataclasses import dataclass

from perfloom.config.model import Plan
from perfloom.records import Point, Value


@dataclass(frozen=True)
class Recipe:
    flags: str
    # The values of the program's `build_parameters`.
    parameters: Mapping[str, Value]


def recipe_of(plan: Plan, point: Point) -> Recipe:
    given, read = plan.parameters(point), plan.program.build_parameters
    return Recipe(plan.flags(point), {k: v for k, v in given.items() if k in read})
