"""What flags did to other programs, and so what they may do to this one.

An effect is the change in the logarithm of the cost, so effects add up and lower is better. A new
program is taken to be like a mixture of the known ones, and its own trials correct that.
"""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from perfloom.search.flags.catalog import Goal, Tier, level_cost
from perfloom.search.flags.words import LEVEL, knob, settings
from perfloom.search.surrogate import MAX_FITTED, Floats

# A row for each compiler, goal and flag, and a column of percentages for each program.
TABLE = Path(__file__).with_name("effects.csv")
# A row for each of those programs.
FEATURES = TABLE.with_name("features.csv")
# A flag's effect on one program.
Effects = Mapping[str, float]
# One program's costs by flag string, as logarithms of ratios to any one build.
Lesson = Mapping[str, float]

# The mean and spread of an effect that was never measured.
_GUESSES: dict[Goal, dict[Tier, tuple[float, float]]] = {
    "size": {
        "sure": (-0.08, 0.04),
        "likely": (-0.01, 0.02),
        "gamble": (0, 0.003),
        "long_shot": (0.002, 0.001),
    },
    "speed": {
        "sure": (-0.03, 0.03),
        "likely": (-0.01, 0.03),
        "gamble": (0.003, 0.015),
        "long_shot": (0.005, 0.004),
    },
}
# How far any program may lie from all the known ones: by this much, and by this share.
_NOVELTY: dict[Goal, float] = {"size": 0.0005, "speed": 0.008}
_SHARE_OF_NOVELTY = 0.3
# How far a trial misses the sum of its effects: always, and as a share of its gap to the best.
_MISFIT: dict[Goal, float] = {"size": 0.0008, "speed": 0.015}
_SHARE_OF_MISFIT = 0.06
# The chance that a flag acts as it did on the one known program that this one resembles.
_LIKENESS = 0.7
# A user's own program counts as this many of ours, and all of theirs as no more than all of ours.
_OWN_WEIGHT = 4
# A lesson is read as if any effect might be this much further off, or it would only echo the prior.
# It tells of a flag if it takes away this share of the doubt.
_SURPRISE, _TOLD = 0.02, 0.4


@cache
def shipped(family: str, goal: Goal) -> dict[str, Effects]:
    """By program."""
    with TABLE.open(encoding="utf-8") as file:
        rows = [r for r in csv.DictReader(file) if (r["compiler"], r["goal"]) == (family, goal)]
    return {
        name: {row["flag"]: math.log1p(float(row[name]) / 100) for row in rows if row[name]}
        for name in (list(rows[0])[3:] if rows else [])
    }


@dataclass(frozen=True)
class Belief:
    """The effects of `flags` on a program of which nothing is known yet."""

    goal: Goal
    flags: list[str]
    # A row for each known program, with NaN where a flag was not measured.
    known: Floats
    weights: Floats
    mean: Floats
    # The doubt that the known programs' differences do not cover.
    spread: Floats

    def design(self, sets: Iterable[Iterable[str]]) -> Floats:
        """A row for each set, with 1 for each flag that it has."""
        sets = [set(each) for each in sets]
        present = [[flag in each for flag in self.flags] for each in sets]
        return np.array(present, dtype=float).reshape(len(sets), len(self.flags))

    def covariance(self) -> Floats:
        shares = self.weights[:, None] * ~np.isnan(self.known)
        shares /= np.maximum(shares.sum(axis=0), 1e-9)
        apart = np.nan_to_num(self.known - self.mean) * np.sqrt(shares)
        among = apart.T @ apart
        alone = (1 - _LIKENESS**2) * among.diagonal() + self.spread**2
        alone += _SHARE_OF_NOVELTY**2 * (among.diagonal() + self.mean**2)
        return _LIKENESS**2 * among + np.diag(alone)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Programs that might be. They are made of real effects, whose signs seldom change."""
        shape = (count, len(self.flags))
        drawn = np.broadcast_to(self.mean, shape).copy()
        if len(self.known):
            like = rng.choice(len(self.known), count, p=self.weights / self.weights.sum())
            for at, column in enumerate(self.known.T):
                if (odds := self.weights * ~np.isnan(column)).any():
                    other = rng.choice(column, count, p=odds / odds.sum())
                    follows = (rng.random(count) < _LIKENESS) & ~np.isnan(column[like])
                    drawn[:, at] = np.where(follows, column[like], other)
        return drawn * rng.normal(1, _SHARE_OF_NOVELTY, shape) + rng.normal(0, self.spread, shape)

    def correction(self, design: Floats, costs: Floats) -> tuple[Floats, Floats]:
        """What each trial's surprise adds to each effect, and how far each trial may be off."""
        misfit = _MISFIT[self.goal] + _SHARE_OF_MISFIT * (costs - costs.min())
        shared = design @ self.covariance()
        # The 1 leaves the program's own level free, so that only differences teach.
        among = shared @ design.T + 1 + np.diag(misfit**2)
        return np.linalg.solve(among, shared), misfit

    def draws_after(
        self, design: Floats, costs: Floats, count: int, rng: np.random.Generator
    ) -> Floats:
        """Draws that are moved to agree with the trials, by Matheron's rule."""
        drawn = self.draws(count, rng)
        gain, misfit = self.correction(design, costs)
        return (
            drawn + (costs - drawn @ design.T - rng.normal(0, misfit, (count, len(costs)))) @ gain
        )

    def effects_in(self, lesson: Lesson) -> Effects:
        """Those that one program's costs tell of."""
        best = sorted(lesson, key=lesson.__getitem__)[:MAX_FITTED]
        design = self.design(settings(text).values() for text in best)
        open_minded = replace(self, spread=self.spread + _SURPRISE)
        costs, before = np.array([lesson[text] for text in best]), open_minded.covariance()
        gain, _ = open_minded.correction(design, costs)
        told = (gain * (design @ before)).sum(axis=0) > _TOLD * before.diagonal()
        effects = self.mean + (costs - design @ self.mean) @ gain
        return {self.flags[at]: float(effects[at]) for at in np.flatnonzero(told)}


def belief_of(
    family: str, goal: Goal, tiers: Mapping[str, Tier], lessons: Sequence[Lesson]
) -> Belief:
    """For the flags of `tiers`, which are guessed by their tier where no program has had them."""
    ours = list(shipped(family, goal).values())
    belief = _pooled(goal, tiers, ours, [1.0] * len(ours))
    own = [told for lesson in lessons if lesson and (told := belief.effects_in(lesson))]
    weight = min(_OWN_WEIGHT, max(len(ours), 1) / max(len(own), 1))
    return _pooled(goal, tiers, ours + own, [1.0] * len(ours) + [weight] * len(own))


def _pooled(
    goal: Goal, tiers: Mapping[str, Tier], programs: list[Effects], weights: list[float]
) -> Belief:
    flags = sorted(tiers)
    known = np.array([[each.get(flag, math.nan) for flag in flags] for each in programs])
    known = known.reshape(len(programs), len(flags))
    shares = np.array(weights)[:, None] * ~np.isnan(known)
    seen = shares.any(axis=0)
    guess, doubt = np.array([_guess(goal, flag, tiers[flag]) for flag in flags]).T
    mean = (shares * np.nan_to_num(known)).sum(axis=0) / np.where(seen, shares.sum(axis=0), 1)
    spread = np.where(seen, np.maximum(_NOVELTY[goal], doubt / 10), doubt)
    return Belief(goal, flags, known, np.array(weights), np.where(seen, mean, guess), spread)


def _guess(goal: Goal, flag: str, tier: Tier) -> tuple[float, float]:
    if knob(flag) != LEVEL:
        return _GUESSES[goal][tier]
    behind = 0.12 * level_cost(flag, goal)
    return behind, 0.01 + 0.3 * abs(behind)
