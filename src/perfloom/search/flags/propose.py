"""Proposes a flags study's next round: short flag sets, near the best so far."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from perfloom.config.search import FlagChoices, Strategy
from perfloom.core.records import EXACT_METRICS, Objective
from perfloom.search.flags.catalog import Tier, level_cost
from perfloom.search.flags.head_start import belief_for, promising_sets
from perfloom.search.flags.prior import Lesson
from perfloom.search.flags.probe import CompilerFlags
from perfloom.search.flags.space import MAX_CHANGES, Changes, FlagSpace, Move
from perfloom.search.flags.words import LEVEL, knob
from perfloom.search.surrogate import Encoding, choose, leaders


@dataclass(frozen=True)
class FlagTrial:
    flags: str
    # Ratios to the baseline, one for each objective, lower being better; None if it failed.
    costs: tuple[float, ...] | None
    # Equal for equal machine code; None if it did not build.
    binary: str | None


@dataclass(frozen=True)
class _Prior:
    # The chance of being in a fresh set, and the odds of being the next flag added to a set.
    chance: float
    odds: float
    # Its effect on the score, lower being better, and how much it may matter.
    effect: float
    relevance: float


_PRIORS: dict[Tier, _Prior] = {
    "sure": _Prior(chance=0.9, odds=30, effect=-0.6, relevance=0.2),
    "likely": _Prior(chance=0.55, odds=15, effect=-0.3, relevance=0.12),
    "gamble": _Prior(chance=0, odds=5, effect=0.05, relevance=0.04),
    "long_shot": _Prior(chance=0, odds=0.5, effect=0.1, relevance=0.015),
}
_CANDIDATES = 3000
# Effects add up only roughly. So after this many trials, of a size and of a timing, the prior gives
# half of each round, and the rest goes to a model that assumes less.
_HEAD_START = {True: 10, False: 5}


def propose_flags(
    compiler_flags: CompilerFlags,
    choices: FlagChoices,
    baseline: str,
    objectives: Sequence[Objective],
    trials: Sequence[FlagTrial],
    count: int,
    seed: int,
    strategy: Strategy,
    own_flags: str = "",
    most_changes: int = MAX_CHANGES,
    lessons: Sequence[Lesson] | None = None,
) -> list[str]:
    """Up to `count` whole flag strings, none among the trials, whose order does not matter.

    `lessons` add to the prior. With None, there is no prior.
    """
    space = FlagSpace(compiler_flags, choices, baseline, objectives, own_flags, most_changes)
    trials = sorted(trials, key=lambda trial: trial.flags)
    tried = [space.changes(trial.flags) for trial in trials]
    rng = random.Random(f"{seed} {len(trials)}")
    exact = all(objective.metric in EXACT_METRICS for objective in objectives)
    first: list[Changes] = []
    if lessons is not None and strategy == "model":
        is_early = len(objectives) == 1 and len(trials) < _HEAD_START[exact]
        # The rest guards against a program that is like none of those that the prior knows.
        share = count - (count + 5) // 10 if is_early else (count + len(trials) % 2) // 2
        logs = (math.log(trial.costs[0]) if trial.costs else None for trial in trials)
        costs = dict(zip(tried, logs, strict=True))
        belief = belief_for(space, compiler_flags.family, lessons)
        trust = _distrust(trials, tried)
        first = promising_sets(space, belief, costs, trust, share, rng.getrandbits(32))
    rest = _explore(space, trials, first, count - len(first), strategy, exact, rng)
    return [space.text(changes) for changes in first + rest]


def _explore(
    space: FlagSpace,
    trials: Sequence[FlagTrial],
    taken: list[Changes],
    count: int,
    strategy: Strategy,
    exact: bool,
    rng: random.Random,
) -> list[Changes]:
    if not count:
        return []
    tried = [space.changes(trial.flags) for trial in trials]
    if strategy == "random" or len(trials) < 5 or not any(trial.costs for trial in trials):
        moves = _Moves(space, {}, rng)
        openers = [] if strategy == "random" else moves.openers()
        drawn = openers + [moves.fresh() for _ in range(200 + 30 * count)]
        return _untried(space, drawn, tried + taken)[:count]

    inert = _inert(space, trials, tried)
    moves = _Moves(space, _distrust(trials, tried) | dict.fromkeys(inert, 0.05), rng)
    costs = [trial.costs for trial in trials]
    parents = [tried[row] for row in leaders(costs, np.zeros(len(costs), int), 12)]
    size = _CANDIDATES + 3 * count
    drawn = [moves.child(parents) if rng.random() < 0.85 else moves.fresh() for _ in range(size)]
    pool = _untried(space, moves.openers() + drawn, tried + taken)
    # Sets that differ only in flags that did nothing would likely give a known binary.
    seen = {frozenset(changes) - inert for changes in tried}
    novel = {frozenset(c) - inert: c for c in sorted(pool, key=len, reverse=True)}
    promising = [changes for rest, changes in novel.items() if rest not in seen]
    pool = promising if len(promising) >= count else pool
    if not pool:
        return []
    encoding = _encode(space, tried + pool, inert, noise=0.01 if exact else 0.25)
    return [pool[pick] for pick in choose(encoding, costs, count, rng.getrandbits(32))]


class _Moves:
    """Draws flag sets at random, favouring the promising moves. Later flags win in a draw."""

    def __init__(self, space: FlagSpace, trust: dict[str, float], rng: random.Random) -> None:
        self.space, self.rng = space, rng
        self.aims = range(len(space.goals))
        self.trust = {m: min(trust.get(flag, 1.0) for flag in m.flags) for m in space.moves}
        self.levels = [m.flags[0] for m in space.moves if knob(m.flags[0]) == LEVEL]
        self.favourites = [
            [(move, chance) for move in space.moves if (chance := _PRIORS[move.tiers[aim]].chance)]
            for aim in self.aims
        ]
        self.odds = [list(accumulate(self._odds(m, aim) for m in space.moves)) for aim in self.aims]

    def openers(self) -> list[list[str]]:
        """For each objective, what an expert would try first."""
        return [
            [min([self.space.base[LEVEL], *self.levels], key=lambda f: level_cost(f, goal))]
            + [flag for move, _ in favourites for flag in move.flags]
            for goal, favourites in zip(self.space.goals, self.favourites, strict=True)
        ]

    def fresh(self) -> list[str]:
        aim = self.rng.choice(self.aims)
        levels = [self.space.base[LEVEL], *self.levels]
        odds = [50 ** -level_cost(level, self.space.goals[aim]) for level in levels]
        flags = self.rng.choices(levels, odds)
        for move, chance in self.favourites[aim]:
            if self.rng.random() < chance * self.trust[move]:
                flags += move.flags
        return flags + self._any(self.rng.randint(0, 5), aim)

    def child(self, parents: list[Changes]) -> list[str]:
        rng = self.rng
        # Squared, so that the best parents have the most children.
        flags = [f for f in parents[int(rng.random() ** 2 * len(parents))] if f in self.space.flags]
        if rng.random() < 0.4:
            flags += [
                flag for flag in rng.choice(parents) if flag not in flags and rng.random() < 0.5
            ]
        added = self._any(rng.choice((0, 1, 1, 2, 2, 3)), rng.choice(self.aims))
        keep = min(len(flags) - rng.choice((0, 0, 1, 1, 2, 3)), self.space.limit - len(added))
        return rng.sample(flags, max(keep, 0)) + added

    def _any(self, count: int, aim: int) -> list[str]:
        if not self.space.moves:
            return []
        moves = self.rng.choices(self.space.moves, cum_weights=self.odds[aim], k=count)
        return [flag for move in moves for flag in move.flags]

    def _odds(self, move: Move, aim: int) -> float:
        odds, goal = _PRIORS[move.tiers[aim]].odds, self.space.goals[aim]
        if move.flags[0] in self.levels:
            odds = 20 * 10 ** -level_cost(move.flags[0], goal)
        elif all(self.space.is_idle(flag, self.space.base[LEVEL]) for flag in move.flags):
            # It can matter only once the level has changed.
            odds /= 10
        return odds * self.trust[move]


def _untried(space: FlagSpace, drawn: list[list[str]], tried: list[Changes]) -> list[Changes]:
    taken = set(tried)
    settled = dict.fromkeys(space.settle(flags) for flags in drawn)
    return [changes for changes in settled if changes is not None and changes not in taken]


def _inert(space: FlagSpace, trials: Sequence[FlagTrial], tried: list[Changes]) -> set[str]:
    """The flags in which two sets with one binary differ."""
    by_binary: dict[str, list[set[str]]] = {}
    for trial, changes in zip(trials, tried, strict=True):
        if trial.binary:
            by_binary.setdefault(trial.binary, []).append(set(changes))
    inert = {f for sets in by_binary.values() for f in set.union(*sets) - set.intersection(*sets)}
    # A flag is not inert if adding only it has changed a binary elsewhere.
    binary = {frozenset(c): t.binary for t, c in zip(trials, tried, strict=True) if t.binary}
    for flags, made in binary.items():
        inert -= {flag for flag in flags if binary.get(flags - {flag}, made) != made}
    return {flag for flag in inert if knob(flag) != LEVEL}


def _distrust(trials: Sequence[FlagTrial], tried: list[Changes]) -> dict[str, float]:
    """How much less to draw each flag that has been in failures only."""
    cleared = {f for trial, c in zip(trials, tried, strict=True) if trial.costs for f in c}
    trust: dict[str, float] = {}
    for trial, changes in zip(trials, tried, strict=True):
        suspects = [] if trial.costs else [flag for flag in changes if flag not in cleared]
        for flag in suspects:
            trust[flag] = max(trust.get(flag, 1.0) * (1 - 1 / len(suspects)) ** 2, 1e-6)
    return trust


def _encode(space: FlagSpace, sets: list[Changes], inert: set[str], noise: float) -> Encoding:
    """A column for each flag, with the level in effect always among them."""
    rows = [{*changes, space.level(changes)} for changes in sets]
    flags = sorted(set().union(*rows))
    column = {flag: index for index, flag in enumerate(flags)}
    present = np.zeros((len(rows), len(flags)))
    for index, row in enumerate(rows):
        present[index, [column[flag] for flag in row]] = 1
    unknown = _PRIORS["long_shot"]
    effect = np.full((len(flags), len(space.goals)), unknown.effect)
    relevance = np.full(len(flags), unknown.relevance)
    for move in space.moves:
        priors = [_PRIORS[tier] for tier in move.tiers]
        for at in (column[flag] for flag in move.flags if flag in column):
            # The flags of a move share its promise.
            effect[at] = np.minimum(effect[at], [p.effect / len(move.flags) for p in priors])
            relevance[at] = max(relevance[at], *(p.relevance / len(move.flags) for p in priors))
    for flag, at in column.items():
        if knob(flag) == LEVEL:
            effect[at] = [level_cost(flag, goal) for goal in space.goals]
            relevance[at] = _PRIORS["likely"].relevance
        elif flag in inert:
            effect[at], relevance[at] = 0.02, 0.001
    return Encoding(
        present, np.arange(len(flags)), relevance, np.zeros(len(rows), int), present @ effect, noise
    )
