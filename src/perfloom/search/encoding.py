"""Turns a sweep's points into the features that kernels' performance tends to depend on."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from perfloom.core.records import Value
from perfloom.search.space import Cell, Space
from perfloom.search.surrogate import Encoding, Floats, Ints

# Keeps the matrix narrow for a parameter with thousands of values, or dozens of sizes.
_MAX_NAMED_VALUES = 64
_MAX_MULTIPLIED = 8


def encode(space: Space, cells: Sequence[Cell], problem: Sequence[int]) -> Encoding:
    positions = np.array(cells).T
    parameters = list(zip(space.parameters.values(), positions, strict=True))
    features = [feature for values, at in parameters for feature in _features(values, at)]
    # Threads in a block, cells in a tile: limits and sweet spots are often on a product.
    logs = [np.log(np.array(values, float))[at] for values, at in parameters if _are_sizes(values)]
    for first, second in combinations(logs[:_MAX_MULTIPLIED], 2):
        both = first + second
        features.append((((both - both.min()) / (np.ptp(both) or 1))[:, None], 0.09))
    # With many parameters each must count for less, or no two points would look alike.
    scale = min(1.0, 8 / max(sum(len(values) > 1 for values, _ in parameters), 1))
    return Encoding(
        columns=np.hstack([columns for columns, _ in features]),
        feature=np.repeat(np.arange(len(features)), [c.shape[1] for c, _ in features]),
        relevance=scale * np.array([relevance for _, relevance in features]),
        problem=np.array(problem),
        expected=-0.5
        * sum((_aligned(values)[at, None] for values, at in parameters), np.zeros((len(cells), 1))),
    )


def _features(values: Sequence[Value], at: Ints) -> Iterator[tuple[Floats, float]]:
    """One parameter's columns, with their relevance before any trial."""
    ordered = len(values) > 2 and _are_numbers(values)
    if len(values) <= _MAX_NAMED_VALUES or not ordered:
        # Trials come first, so the values that have results are the ones that get columns.
        named = list(dict.fromkeys(at.tolist()))[: 4 * _MAX_NAMED_VALUES]
        yield (at[:, None] == named) / math.sqrt(2), 0.15 if ordered else 0.3
    if ordered:
        rank = np.array(values, float).argsort().argsort() / (len(values) - 1)
        yield rank[at, None], 0.6
        power_of_two = _powers_of_two(values)
        if 0 < power_of_two.mean() < 1:
            yield power_of_two[at, None], 0.15


def _powers_of_two(values: Sequence[Value]) -> Floats:
    return np.array([math.frexp(float(value))[0] == 0.5 for value in values], float)


def _aligned(values: Sequence[Value]) -> Floats:
    """Among sizes on the scale of warps and cache lines, powers of two start with an edge."""
    whole = _are_sizes(values) and all(isinstance(value, int) for value in values)
    if whole and max(map(float, values)) >= 16:
        return _powers_of_two(values)
    return np.zeros(len(values))


def _are_numbers(values: Sequence[Value]) -> bool:
    return not any(isinstance(value, bool | str) for value in values)


def _are_sizes(values: Sequence[Value]) -> bool:
    return len(values) > 2 and _are_numbers(values) and all(float(v) > 0 for v in values)
