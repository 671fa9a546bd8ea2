"""The families that assume no form: trees, a Gaussian process, and both on top of a law."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor

from perfloom.analysis.models.fitting import Array, Family, inner_folds, solve_penalised, spread
from perfloom.analysis.models.linear import Physical, clock_of, per_cycle
from perfloom.analysis.models.scaling import Scaling

# These bound the work for each row, so that time and memory grow in step with the table.
_MOST_LEAVES = 1000
_KERNEL_ROWS = 150
_INDUCING_ROWS = 300


class _Learner(Family):
    """Learns the logarithm of the response from evenly spread, standardised features."""

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        layout = self.layout_
        counter = np.isin(np.arange(x.shape[1]), layout.counters)
        self.clock_ = clock_of(x, layout) if layout.power else None
        self.logged_, self.floor_ = (x > 0).all(axis=0) & ~counter, x.min(axis=0) / 2
        even = self._even(x)
        self.centre_, self.scale_ = even.mean(axis=0), spread(even)
        target = self._forward(y)
        self.level_, self.unit_ = float(target.mean()), float(target.std()) or 1.0
        self._learn(
            (even - self.centre_) / self.scale_, (target - self.level_) / self.unit_, groups
        )

    def _even(self, x: Array) -> Array:
        even = np.log(np.where(x > 0, x, self.floor_), out=x.copy(), where=self.logged_)
        # A root tames the counters' long tails without blowing up the noise near zero.
        rates = per_cycle(x, self.layout_.counters, self.clock_)
        even[:, self.layout_.counters] = np.sign(rates) * np.sqrt(np.abs(rates))
        return even

    def _predict(self, x: Array) -> Array:
        learnt = self._apply((self._even(x) - self.centre_) / self.scale_)
        return self._back(self.level_ + self.unit_ * learnt)

    def _learn(self, z: Array, target: Array, groups: Array) -> None:
        raise NotImplementedError

    def _apply(self, z: Array) -> Array:
        return self.ensemble_.predict(z)


class Trees(_Learner):
    """Extremely randomised trees."""

    def _learn(self, z: Array, target: Array, groups: Array) -> None:
        self.ensemble_ = ExtraTreesRegressor(
            n_estimators=24 if len(z) < 50 else 40,
            min_samples_leaf=1 + len(z) // _MOST_LEAVES,
            max_features=min(z.shape[1], max(8, z.shape[1] // 4)),
            random_state=self.random_state,
        ).fit(z, target)


class Boosting(_Learner):
    """Gradient-boosted trees."""

    def _learn(self, z: Array, target: Array, groups: Array) -> None:
        self.ensemble_ = HistGradientBoostingRegressor(
            max_iter=60,
            learning_rate=0.2,
            max_leaf_nodes=12,
            min_samples_leaf=5,
            max_bins=64,
            # Its validation split would part the repeats of a point.
            early_stopping=False,
            random_state=self.random_state,
        ).fit(z, target)


class Gaussian(_Learner):
    """A Gaussian process with a Matérn 3/2 kernel and a length scale for each feature.

    The length scales maximise the marginal likelihood of a sample. The posterior mean is taken
    through inducing rows, with the noise chosen on held-out groups. scikit-learn's own process
    costs the cube of the rows, and its gradient the square of the rows times the features.
    """

    def _learn(self, z: Array, target: Array, groups: Array) -> None:
        order = np.random.default_rng(self.random_state).permutation(len(z))
        self.stretch_ = _stretch(z[order[:_KERNEL_ROWS]], target[order[:_KERNEL_ROWS]])
        self.inducing_ = np.unique(z[order[:_INDUCING_ROWS]], axis=0) * self.stretch_
        among = _matern(cdist(self.inducing_, self.inducing_))
        root = np.linalg.cholesky(among + 1e-8 * np.eye(len(among)))
        basis = solve_triangular(root, self._kernel(z).T, lower=True).T
        folds = inner_folds(z, groups, self.random_state, count=4)
        self.weights_ = solve_triangular(root.T, solve_penalised(basis, target, folds)[0])

    def _kernel(self, z: Array) -> Array:
        return _matern(cdist(z * self.stretch_, self.inducing_))

    def _apply(self, z: Array) -> Array:
        return self._kernel(z) @ self.weights_


def _matern(distance: Array) -> Array:
    return (1 + distance) * np.exp(-distance)


def _stretch(z: Array, target: Array) -> Array:
    """The reciprocal length scales of greatest posterior density."""
    # A priori, typical rows lie about one length apart, and the noise is a tenth of the variance.
    prior = np.r_[np.full(z.shape[1], -0.5 * np.log(2 * z.shape[1])), 0.0, np.log(0.1)]
    width = np.r_[np.full(z.shape[1], 1.0), 2.0, 3.0]
    identity = np.eye(len(z))

    def cost(logs: Array) -> tuple[float, Array]:
        scaled, (signal, noise) = z * np.exp(logs[:-2]), np.exp(logs[-2:])
        distance = cdist(scaled, scaled)
        decay = signal * np.exp(-distance)
        kernel = (1 + distance) * decay
        factor = cho_factor(kernel + noise * identity, lower=True, check_finite=False)
        inverse = cho_solve(factor, identity, check_finite=False)
        weights = inverse @ target
        # Rasmussen and Williams, equation 5.9, summed without forming a matrix for each feature.
        slack = (inverse - np.outer(weights, weights)) / 2
        pull = slack * decay
        by_length = 2 * (scaled * (pull @ scaled)).sum(axis=0) - 2 * pull.sum(axis=1) @ scaled**2
        gradient = np.r_[by_length, (slack * kernel).sum(), noise * np.trace(slack)]
        value = target @ weights / 2 + np.log(np.diag(factor[0])).sum()
        away = (logs - prior) / width
        return value + away @ away / 2, gradient + away / width

    bounds = [(-8, 3)] * z.shape[1] + [(-4, 5), (-10, 2)]
    best = minimize(cost, prior, jac=True, bounds=bounds, options={"maxiter": 20, "ftol": 1e-4})
    return np.exp(best.x[:-2])


class Hybrid(Family):
    """The physical model or a scaling law, corrected by trees and a Gaussian process.

    The law carries the trend, also beyond the data. The two learners share what it misses.
    """

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        layout = self.layout_
        law = Physical if layout.power and layout.counters else Scaling
        self.law_ = law(layout, self.random_state).fit(x, y, groups)
        self.floor_ = float(y.min()) / 10
        missed = y / self._trend(x)
        self.corrections_ = [
            learner(layout, self.random_state).fit(x, missed, groups)
            for learner in (Trees, Gaussian)
        ]

    def _trend(self, x: Array) -> Array:
        # A sum of terms can come out negative, and a ratio to that has no logarithm.
        trend = self.law_.predict(x)
        return np.where(trend > 0, trend, self.floor_)

    def _predict(self, x: Array) -> Array:
        trees, gaussian = (correction.predict(x) for correction in self.corrections_)
        return self._trend(x) * np.sqrt(trees * gaussian)
