"""Proposes a sweep's next round of points."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perfloom.config.search import Strategy
from perfloom.core.records import Point, Value
from perfloom.search.encoding import encode
from perfloom.search.space import Cell, Space
from perfloom.search.surrogate import choose, leaders

# The model scores this many candidates a round: the whole of a small space, and of a large one a
# random sample and the neighbours of the best trials.
CANDIDATES = 5000
# Fewer results than this say too little to steer by.
_ENOUGH_RESULTS = 5


@dataclass(frozen=True)
class Trial:
    point: Point
    # One for each objective, lower being better; None if the point failed.
    costs: tuple[float, ...] | None


def propose(
    space: Space,
    trials: Sequence[Trial],
    count: int,
    seed: int,
    strategy: Strategy,
    per: Sequence[str] = (),
) -> list[dict[str, Value]]:
    """Up to `count` valid points that are not among the trials, whose order does not matter.

    Each combination of the `per` parameters is a problem of its own, and gets an equal share.
    """
    results = {c: trial.costs for trial in trials if (c := space.cell(trial.point)) is not None}
    tried = sorted(results)
    costs = [results[cell] for cell in tried]
    rng = random.Random(f"{seed} {len(tried)}")
    axes = [list(space.parameters).index(name) for name in per]
    labels: dict[Cell, int] = {}

    def problems(cells: list[Cell]) -> list[int]:
        return [labels.setdefault(tuple(cell[a] for a in axes), len(labels)) for cell in cells]

    if strategy == "random" or len(tried) < _ENOUGH_RESULTS or not any(costs):
        pool = _sample(space, tried, count, CANDIDATES if per else 0, rng)
        picks = _share_out(problems(pool), Counter(problems(tried)))[:count]
    else:
        pool = _sample(space, tried, count, CANDIDATES, rng)
        if space.listed is None or len(space.listed) > len(pool) + len(tried):
            best = leaders(costs, np.array(problems(tried)), 10 + min(len(labels), 90))
            near = _neighbours(space, [tried[row] for row in best], rng)
            pool = [cell for cell in dict.fromkeys(pool + near) if cell not in results]
        if not pool:
            return []
        encoding = encode(space, tried + pool, problems(tried + pool))
        picks = choose(encoding, costs, count, rng.getrandbits(32))
    return [space.point(pool[pick]) for pick in picks]


def _sample(
    space: Space, tried: list[Cell], count: int, spare: int, rng: random.Random
) -> list[Cell]:
    taken = set(tried)
    if space.listed is None:
        return space.sample(count, rng, taken, spare)
    fresh = [cell for cell in space.listed if cell not in taken]
    return rng.sample(fresh, min(count + spare, len(fresh)))


def _share_out(problems: list[int], spent: Counter[int]) -> list[int]:
    """Orders the candidates so that the problems with the fewest points come first."""
    turns = []
    for problem in problems:
        turns.append(spent[problem])
        spent[problem] += 1
    return sorted(range(len(problems)), key=turns.__getitem__)


def _neighbours(space: Space, parents: list[Cell], rng: random.Random) -> list[Cell]:
    """Valid cells that differ from a parent in up to three parameters, or mix two parents."""
    sizes = [len(values) for values in space.parameters.values()]
    found = {}
    for _ in range(CANDIDATES):
        # Squared, so that the best parents have the most children.
        cell = list(parents[int(rng.random() ** 2 * len(parents))])
        if rng.random() < 0.25:
            cell = [rng.choice(pair) for pair in zip(cell, rng.choice(parents), strict=True)]
        for axis in rng.choices(range(len(sizes)), k=rng.randint(1, 3)):
            reach = max(1, int(rng.random() ** 3 * sizes[axis] / 4))
            stepped = min(max(cell[axis] + rng.choice((-reach, reach)), 0), sizes[axis] - 1)
            cell[axis] = stepped if rng.random() < 0.5 else rng.randrange(sizes[axis])
        found[tuple(cell)] = True
    return [cell for cell in found if space.allows(space.point(cell))]
