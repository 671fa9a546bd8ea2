"""A sweep's parameters and their constraint. Free of numpy: the Snakefile loads it."""

import ast
import math
import random
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, product

from simpleeval import EvalWithCompoundTypes, InvalidExpression

from perfloom.core.errors import UserError, suggest
from perfloom.core.records import Point, Value

# A point as the position of each parameter's value in its list.
Cell = tuple[int, ...]

MAX_GRID_POINTS = 100_000
MAX_GRID_COMBINATIONS = 100_000_000
# Partial points that may be tested against `where`, at about 100,000 a second: to list a grid,
# and to look for a valid point that chance does not find.
MAX_STEPS = 1_000_000
SEARCH_STEPS = 300_000
# A search lists a space of up to this many valid points, and samples a larger one.
LISTED_POINTS = 10_000
FUNCTIONS = {"abs": abs, "min": min, "max": max, "int": int, "float": float, "round": round}
CONSTANTS = {"true": True, "false": False}


class _GaveUp(Exception):
    """A walk took its steps without reaching the end of the space."""


class Space:
    """Every combination of the parameters' values for which `where` holds."""

    def __init__(self, parameters: Mapping[str, Sequence[Value]], where: str | None = None) -> None:
        self.parameters = {name: _distinct(values) for name, values in parameters.items()}
        self.where = (where or "").strip() or None
        self._evaluator = EvalWithCompoundTypes(functions=dict(FUNCTIONS))

    @property
    def size(self) -> int:
        """The number of combinations, before `where`."""
        return math.prod(len(values) for values in self.parameters.values())

    def allows(self, point: Point) -> bool:
        return all(self._holds(clause, point) for clause in self._clauses)

    def point(self, cell: Cell) -> dict[str, Value]:
        return {
            name: values[i] for (name, values), i in zip(self.parameters.items(), cell, strict=True)
        }

    def cell(self, point: Point) -> Cell | None:
        """None for a point that is not of this space."""
        try:
            return tuple(found[_identity(point[name])] for name, found in self._positions.items())
        except KeyError:
            return None

    def grid(self) -> list[dict[str, Value]]:
        """Every valid point, the last parameter changing fastest."""
        advice = "Add `search` to the study, or narrow the space."
        if self.size > (MAX_GRID_COMBINATIONS if self.where else MAX_GRID_POINTS):
            raise UserError(
                f"the space has {self.size:,} combinations, and a whole grid may have "
                f"{MAX_GRID_POINTS:,} points. {advice}"
            )
        try:
            cells = sorted(islice(self._walk(), MAX_GRID_POINTS + 1))
        except _GaveUp:
            raise UserError(
                f"listing the grid takes over {MAX_STEPS:,} tests of `where`. {advice}"
            ) from None
        if len(cells) > MAX_GRID_POINTS:
            raise UserError(f"the grid has over {MAX_GRID_POINTS:,} points, the limit. {advice}")
        return [self.point(cell) for cell in cells]

    def check(self) -> None:
        """Raises UserError unless `where` can be evaluated and leaves a point."""
        for name, values in self.parameters.items():
            if not values:
                raise UserError(f'the parameter "{name}" has no values. List at least one.')
        if not self.where:
            return
        rng = random.Random(0)
        # An error may show with one value only, such as a 0 or a word among numbers.
        for position, values in enumerate(self.parameters.values()):
            for index in range(min(len(values), 200)):
                for _ in range(5):
                    cell = self._any_cell(rng)
                    self.allows(self.point((*cell[:position], index, *cell[position + 1 :])))
        if not self.sample(1, rng):
            tried = "" if self.size <= SEARCH_STEPS // 2 else " that was tried"
            raise UserError(
                f'"{self.where}" rejects every point{tried}. Loosen it, or change the values.'
            )

    @cached_property
    def listed(self) -> list[Cell] | None:
        """The valid cells, or None if they are too many or too slow to list in each round."""
        with suppress(_GaveUp):
            cells = sorted(islice(self._walk(steps=2 * LISTED_POINTS), LISTED_POINTS + 1))
            if len(cells) <= LISTED_POINTS:
                return cells
        return None

    def sample(
        self, count: int, rng: random.Random, taken: Container[Cell] = (), spare: int = 0
    ) -> list[Cell]:
        """Random valid cells that are not taken; fewer than `count` once there are no more.

        Up to `spare` more are added where they come cheaply.
        """
        found: dict[Cell, None] = {}

        def walk(steps: int, wanted: int) -> bool:
            before = len(found)
            fresh = (c for c in self._walk(rng, steps) if c not in taken and c not in found)
            with suppress(_GaveUp):
                for cell in islice(fresh, wanted):
                    found[cell] = None
            return len(found) > before

        for _ in range(min(self.size, 2000 + 10 * count + 2 * spare)):
            cell = self._any_cell(rng)
            if cell not in taken and self.allows(self.point(cell)):
                found[cell] = None
                if len(found) == count + spare:
                    return list(found)
        # Valid cells are rare, so walk to them. Short walks start afresh and so spread out; the
        # long one takes whatever is left.
        while len(found) < count + min(spare, 200) and walk(2000, 1):
            pass
        if len(found) < count:
            walk(SEARCH_STEPS, count - len(found))
        return list(found)

    def _any_cell(self, rng: random.Random) -> Cell:
        return tuple(rng.randrange(len(values)) for values in self.parameters.values())

    def _walk(self, rng: random.Random | None = None, steps: int = MAX_STEPS) -> Iterator[Cell]:
        """Backtracks over the parameters, testing each clause as soon as its names have values."""
        names = list(self.parameters)
        used = [[n for n in _names(clause) if n in self.parameters] for clause in self._clauses]
        bound = list(dict.fromkeys(name for group in sorted(used, key=len) for name in group))
        free = [name for name in names if name not in bound]
        due: list[list[ast.expr]] = [[] for _ in range(len(bound) + 1)]
        for clause, group in zip(self._clauses, used, strict=True):
            due[max((bound.index(name) + 1 for name in group), default=0)].append(clause)
        indices: dict[str, int] = {}
        point: dict[str, Value] = {}

        def order(name: str) -> Sequence[int]:
            positions = range(len(self.parameters[name]))
            return rng.sample(positions, len(positions)) if rng else positions

        def descend(depth: int, doubtful: bool) -> Iterator[Cell]:
            nonlocal steps
            if (steps := steps - 1) < 0:
                raise _GaveUp
            try:
                if not all(self._holds(clause, point) for clause in due[depth]):
                    return
            except UserError:
                # An earlier clause that is not yet due may guard this one.
                doubtful = True
            if depth < len(bound):
                name = bound[depth]
                for index in order(name):
                    indices[name], point[name] = index, self.parameters[name][index]
                    yield from descend(depth + 1, doubtful)
            elif not doubtful or self.allows(point):
                for rest in product(*map(order, free)):
                    indices.update(zip(free, rest, strict=True))
                    yield tuple(indices[name] for name in names)

        return descend(0, False)

    @cached_property
    def _positions(self) -> dict[str, dict[object, int]]:
        return {
            name: {_identity(value): i for i, value in enumerate(values)}
            for name, values in self.parameters.items()
        }

    @cached_property
    def _clauses(self) -> list[ast.expr]:
        """The parts of `where` that `and` joins."""
        if not self.where:
            return []
        try:
            tree = ast.parse(f"({self.where}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise UserError(
                f'"{self.where}" is not a condition. Write it as in Python, with ==, and, or, not: '
                "size % block == 0 and block <= 256."
            ) from None
        for name in _names(tree):
            if name not in {*self.parameters, *FUNCTIONS, *CONSTANTS}:
                known = suggest(name, self.parameters, "parameters")
                raise UserError(
                    f'"{self.where}" uses "{name}", which is not a parameter. {known} '
                    "Put text in quotes."
                )
        joined = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)
        return tree.values if isinstance(tree, ast.BoolOp) and joined else [tree]

    def _holds(self, clause: ast.expr, point: Point) -> bool:
        self._evaluator.names = {**CONSTANTS, **point}
        try:
            result = self._evaluator.eval(self.where, previously_parsed=clause)
            if not isinstance(result, bool | int | float):
                raise TypeError(f"it gives {result!r}, not true or false")
        except (InvalidExpression, ArithmeticError, LookupError, TypeError, ValueError) as error:
            values = ", ".join(f"{n} = {point[n]!r}" for n in _names(clause) if n in point)
            raise UserError(
                f'"{ast.unparse(clause)}" cannot be evaluated{" with " if values else ""}{values}: '
                f"{error}. Correct it, or rule these values out in an earlier `and` clause."
            ) from None
        return bool(result)


def _names(tree: ast.expr) -> list[str]:
    return list(dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)))


def _identity(value: Value) -> object:
    # True == 1 in Python, but they are different values of a parameter.
    return isinstance(value, bool), value


def _distinct(values: Sequence[Value]) -> list[Value]:
    return list({_identity(value): value for value in values}.values())
