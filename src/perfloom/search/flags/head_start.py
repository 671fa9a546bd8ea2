"""The flag sets that the prior, and the trials so far, make most likely to hold the best."""

from collections.abc import Mapping, Sequence

import numpy as np

from perfloom.search.flags.catalog import Goal, Tier
from perfloom.search.flags.prior import Belief, Lesson, belief_of, shipped
from perfloom.search.flags.space import Changes, FlagSpace
from perfloom.search.flags.words import LEVEL
from perfloom.search.surrogate import MAX_FITTED, Floats

_DRAWS = 1000
# The best set of this many draws is a candidate, at each of these shares of the way from the mean.
_TRIED_DRAWS, _DARING = 100, (0.3, 0.6, 1.0)
# What a flag must gain to be worth its place in a set.
_PRICE: dict[Goal, float] = {"size": 0.0002, "speed": 0.003}
# What a flag is charged that has been in failures only.
_SUSPICION = 0.5


def belief_for(space: FlagSpace, family: str, lessons: Sequence[Lesson] = ()) -> Belief:
    """About the study's first objective."""
    tiers: dict[str, Tier] = {space.base[LEVEL]: "long_shot"}
    # A flag that is a move of its own has that move's tier.
    for move in sorted(space.moves, key=lambda move: -len(move.flags)):
        tiers |= dict.fromkeys(move.flags, move.tiers[0])
    return belief_of(family, space.goals[0], tiers, lessons)


def promising_sets(
    space: FlagSpace,
    belief: Belief,
    costs: Mapping[Changes, float | None],
    trust: Mapping[str, float],
    count: int,
    seed: int,
) -> list[Changes]:
    """Up to `count` new sets. Each adds most to the expected best of all so far.

    `costs` has the logarithm of each trial's cost, or None if it failed.
    """

    def design(sets: Sequence[Changes]) -> Floats:
        return belief.design({*changes, space.level(changes)} for changes in sets)

    known = {(): 0.0} | {changes: cost for changes, cost in costs.items() if cost is not None}
    fitted = sorted(known, key=known.__getitem__)[:MAX_FITTED]
    seen = np.array([known[changes] for changes in fitted])
    draws = belief.draws_after(design(fitted), seen, _DRAWS, np.random.default_rng(seed))
    draws += [_PRICE[belief.goal] + _SUSPICION * (1 - trust.get(f, 1)) for f in belief.flags]
    mean = draws.mean(axis=0)
    aims = [mean, *(mean + far * (each - mean) for each in draws[:_TRIED_DRAWS] for far in _DARING)]
    found = dict.fromkeys(
        best_set(space, dict(zip(belief.flags, aim, strict=True))) for aim in aims
    )
    pool = [changes for changes in found if changes not in costs and changes]
    values, best = draws @ design(pool).T, (draws @ design(fitted).T).min(axis=1)
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        # Rounded, so that the order of a BLAS library's sums does not break ties.
        expected = (np.minimum(values, best[:, None]) + 1e-3 * values).mean(axis=0).round(10)
        expected[chosen] = np.inf
        chosen.append(int(expected.argmin()))
        best = np.minimum(best, values[:, chosen[-1]])
    return [pool[at] for at in chosen]


def known_programs(space: FlagSpace, family: str) -> list[dict[str, str | float]]:
    """The best set of each of the prior's programs, with its gain on each, by adding up effects."""
    belief = belief_for(space, family)
    effects = np.where(np.isnan(belief.known), belief.mean, belief.known)
    # Halfway to the mean, as a program's own best holds much that helps no other.
    aims = np.vstack([belief.mean, (effects + belief.mean) / 2]) + _PRICE[belief.goal]
    found = (best_set(space, dict(zip(belief.flags, aim, strict=True))) for aim in aims)
    sets = [changes for changes in dict.fromkeys(found) if changes]
    design = belief.design({*changes, space.level(changes)} for changes in [(), *sets])
    gains = np.exp(effects @ (design[0] - design[1:]).T)
    return [
        {"workload": name, "family": name, "flags": space.text(changes), "speedup": float(gain)}
        for name, own in zip(shipped(family, belief.goal), gains, strict=True)
        for changes, gain in zip(sets, own, strict=True)
    ]


def best_set(space: FlagSpace, effects: Mapping[str, float]) -> Changes:
    """Takes the moves that gain most for their length, for as long as there is room."""

    def cost(changes: Changes) -> float:
        return sum(effects.get(flag, 0) for flag in sorted({*changes, space.level(changes)}))

    alone = {move.flags: (cost(move.flags) - cost(())) / len(move.flags) for move in space.moves}
    chosen: Changes = ()
    for flags in sorted((each for each in alone if alone[each] < 0), key=alone.__getitem__):
        if (more := space.settle([*chosen, *flags])) is not None and cost(more) < cost(chosen):
            chosen = more
        if len(chosen) == space.limit:
            break
    return chosen
