"""The model behind every search: a Gaussian process on ranks, and expected improvement.

It has a Matérn 3/2 kernel with a relevance for each feature (Rasmussen and Williams, 2006,
chapters 2 and 5). It is written with numpy because the relevances need priors, which
scikit-learn's process does not take, and which are what makes it work on a hundred points.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
# A trial's cost in each objective, or None if it failed.
Outcome = tuple[float, ...] | None

# A fit is cubic in its trials, so beyond this it takes the best ones and a sample of the rest.
MAX_FITTED = 300
_FIT_STEPS = 20
# A round's picks scale the model's doubt by these in turn. A model fitted on points of its own
# choosing is too sure of itself, so most picks doubt more; a few just follow it.
_BOLDNESS = (3.0, 3.0, 0.5, 3.0, 1.0)
# The variance of the constant term: the trials' mean need not be the space's.
_OFFSET = 1.0
_erfc = np.vectorize(math.erfc, otypes=[float])


@dataclass(frozen=True)
class Encoding:
    """Points as numbers. The rows are the trials, and then the candidates."""

    columns: Floats
    # The feature that each column belongs to, and each feature's relevance before any trial.
    feature: Ints
    relevance: Floats
    # Which separate problem each row belongs to.
    problem: Ints
    # The expected score of each row before any trial: for each objective, or one for all.
    expected: Floats
    # The expected share of the scores' variance that is noise.
    noise: float = 0.02


def scores(costs: Sequence[Outcome], problem: Ints) -> Floats:
    """Each cost's rank within its problem, as a standard normal score. Failures rank last.

    Ranks make the search indifferent to units, signs and outliers.
    """
    width = max((len(cost) for cost in costs if cost), default=1)
    table = np.array([cost or (math.inf,) * width for cost in costs], dtype=float)
    table = np.where(np.isfinite(table), table, math.inf).reshape(len(costs), width)
    shares = np.zeros_like(table)
    for label in np.unique(problem):
        rows = problem == label
        for objective, values in enumerate(table[rows].T):
            ordered = np.sort(values)
            twice = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
            shares[rows, objective] = twice / (2 * len(values))
    return np.vectorize(NormalDist().inv_cdf, otypes=[float])(shares)


def leaders(costs: Sequence[Outcome], problem: Ints, count: int) -> list[int]:
    """The trials worth building on: the best for each problem, objective and their balance."""
    table = scores(costs, problem)
    worked = [row for row, cost in enumerate(costs) if cost]
    place = dict.fromkeys(worked, len(costs))
    for values in [*table.T, table.max(axis=1, initial=-math.inf)]:
        seen: Counter[int] = Counter()
        for row in sorted(worked, key=values.__getitem__):
            place[row] = min(place[row], seen[problem[row]])
            seen[problem[row]] += 1
    return sorted(worked, key=place.__getitem__)[:count]


def choose(encoding: Encoding, costs: Sequence[Outcome], count: int, seed: int) -> list[int]:
    """The most promising candidates, as positions among the candidates."""
    rng = np.random.default_rng(seed)
    tried = len(costs)
    table = scores(costs, encoding.problem[:tried])
    aims = _aims(table.shape[1], count, rng)
    beliefs = [_Belief(encoding, table, aim, rng) for aim in aims]
    problem = encoding.problem[tried:]
    spent = np.bincount(encoding.problem[:tried], minlength=encoding.problem.max() + 1)
    free = np.ones(len(problem), dtype=bool)
    chosen: list[int] = []
    for turn in range(min(count, len(problem))):
        # The problem with the fewest points goes next, so that each gets its share.
        label = min(np.unique(problem[free]), key=spent.__getitem__)
        rows = np.flatnonzero(free & (problem == label))
        # Shifted each lap, or a problem could meet the same aim every time.
        belief = beliefs[(turn + turn // len(beliefs)) % len(beliefs)]
        # Rounded, so that the order of a BLAS library's sums does not break ties.
        promise = belief.improvement(rows, label, _BOLDNESS[spent[label] % len(_BOLDNESS)])
        pick = int(rows[promise.round(9).argmax()])
        for belief in beliefs:
            belief.assume_measured(pick)
        free[pick] = False
        spent[label] += 1
        chosen.append(pick)
    return chosen


def _aims(objectives: int, count: int, rng: np.random.Generator) -> list[Floats]:
    """Weights on the objectives: the leading one, another, and random balances (ParEGO)."""
    alone = np.eye(objectives)
    if objectives == 1:
        return [alone[0]]
    aims = [alone[0], alone[rng.integers(1, objectives)], *rng.dirichlet([2] * objectives, 2)]
    return [aims[index] for index in sorted(rng.permutation(len(aims))[:count])]


class _Belief:
    """What the trials say of each candidate's score under one aim."""

    def __init__(
        self, encoding: Encoding, table: Floats, aim: Floats, rng: np.random.Generator
    ) -> None:
        tried = len(table)
        # The worst weighted objective counts most, which reaches concave parts of a front too.
        mixed = ((table - table.min(axis=0)) * aim).max(axis=1) + 0.3 * table @ aim
        target = scores([(value,) for value in mixed], encoding.problem[:tried])[:, 0]
        target /= target.std() or 1.0
        prior = (encoding.expected * aim).sum(axis=1)
        prior -= prior[:tried].mean()
        order = np.argsort(target, kind="stable")
        half = MAX_FITTED // 2
        fitted = np.sort(np.r_[order[:half], rng.permutation(order[half:])[:half]])
        residual = target[fitted] - prior[fitted]

        relevance, self.signal, self.noise = _fit(encoding, fitted, residual)
        scaled = encoding.columns * np.sqrt(relevance[encoding.feature])
        known, self.candidates = scaled[fitted], scaled[tried:]
        among_known = self._covariance(known, known)
        whiten = np.linalg.inv(np.linalg.cholesky(among_known + self.noise * np.eye(len(known))))
        self.explained = whiten @ self._covariance(known, self.candidates)
        self.mean = prior[tried:] + self.explained.T @ whiten @ residual
        self.variance = self.signal + _OFFSET - (self.explained**2).sum(axis=0)
        # The mark to beat is the best smoothed score, not the luckiest sample.
        smoothed = prior[fitted] + among_known @ whiten.T @ whiten @ residual
        self.problem = encoding.problem[tried:]
        self.best = np.full(encoding.problem.max() + 1, smoothed.max())
        np.minimum.at(self.best, encoding.problem[fitted], smoothed)

    def improvement(self, rows: Ints, label: int, boldness: float) -> Floats:
        spread = boldness * np.sqrt(np.maximum(self.variance[rows], 1e-9))
        z = (self.best[label] - self.mean[rows]) / spread
        gain = spread * (z * _erfc(-z / math.sqrt(2)) / 2 + np.exp(-z * z / 2) / math.tau**0.5)
        # Where nothing is expected to improve, the better mean decides.
        return gain - 1e-6 * self.mean[rows]

    def assume_measured(self, row: int) -> None:
        """As if it came out as predicted, so that the round's next pick goes elsewhere."""
        shared = self._covariance(self.candidates[[row]], self.candidates)[0]
        shared -= self.explained[:, row] @ self.explained
        shared /= math.sqrt(max(self.variance[row], 0) + self.noise)
        self.explained = np.vstack([self.explained, shared])
        self.variance -= shared**2
        label = self.problem[row]
        self.best[label] = min(self.best[label], self.mean[row])

    def _covariance(self, left: Floats, right: Floats) -> Floats:
        distance = _distance(left, right)
        return self.signal * (1 + distance) * np.exp(-distance) + _OFFSET


def _distance(left: Floats, right: Floats) -> Floats:
    squares = (left**2).sum(axis=1)[:, None] + np.einsum("ij,ij->i", right, right)
    return np.sqrt(3 * np.maximum(squares - 2 * left @ right.T, 0))


def _fit(encoding: Encoding, rows: Ints, target: Floats) -> tuple[Floats, float, float]:
    """The most probable relevances, signal and noise under log-normal priors, by Adam's steps."""
    columns, features = encoding.columns[rows], len(encoding.relevance)
    centre = np.log(np.r_[encoding.relevance, 1.0, encoding.noise])
    width = np.r_[np.full(features, 1.2), 1.0, 1.5]
    logs, momentum, square = centre.copy(), np.zeros_like(centre), np.zeros_like(centre)
    for step in range(1, _FIT_STEPS + 1):
        values = np.exp(logs)
        signal, noise = values[-2], values[-1] + 1e-6
        scaled = columns * np.sqrt(values[encoding.feature])
        distance = _distance(scaled, scaled)
        decay = signal * np.exp(-distance)
        kernel = (1 + distance) * decay
        inverse = np.linalg.inv(kernel + _OFFSET + noise * np.eye(len(rows)))
        weights = inverse @ target
        # The likelihood's derivative by each entry of the covariance.
        pull = (np.outer(weights, weights) - inverse) / 2
        pairs = pull * decay
        by_column = 3 * ((scaled * (pairs @ scaled)).sum(axis=0) - pairs.sum(axis=1) @ scaled**2)
        by_feature = np.bincount(encoding.feature, by_column, features)
        slope = np.r_[by_feature, (pull * kernel).sum(), pull.trace() * noise]
        slope -= (logs - centre) / width**2
        momentum = 0.7 * momentum + 0.3 * slope
        square = 0.9 * square + 0.1 * slope**2
        logs += 0.3 * momentum / (np.sqrt(square / (1 - 0.9**step)) + 1e-3)
    values = np.exp(logs)
    return values[:-2], values[-2], values[-1] + 1e-6
