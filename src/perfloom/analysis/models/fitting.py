"""What the families share: the meaning of their columns, folds, and penalised least squares."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

Array = NDArray[Any]
# The coefficient of each term of a sum. The constant has no name.
Terms = dict[str, float]

_PENALTIES = np.logspace(-8, 2, 21)
# Penalties whose cross-validated error is within this factor of the least are equally plausible.
_PLAUSIBLE = 1.05


@dataclass(frozen=True)
class Layout:
    """What the columns of a feature matrix mean, by position."""

    names: tuple[str, ...] = ()
    counters: tuple[int, ...] = ()
    workers: tuple[int, ...] = ()
    sizes: tuple[int, ...] = ()
    frequency: int | None = None
    voltage: int | None = None
    duration: int | None = None
    # Whether the response is a power, which grows with the frequency where a time shrinks.
    power: bool = False


class Family(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor that knows its columns, and which rows belong together."""

    def __init__(self, layout: Layout | None = None, random_state: int = 0) -> None:
        self.layout = layout
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows of one group are kept in one fold wherever a setting is cross-validated."""
        x, response = validate_data(self, X, y, dtype=float, y_numeric=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(x.shape[1])])
        self.layout_ = self.layout or Layout(tuple(names))
        self.positive_ = bool((response > 0).all())
        labels = distinct_rows(x) if groups is None else np.asarray(groups)
        self._fit(x, response.astype(float), np.unique(labels, return_inverse=True)[1])
        return self

    def predict(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._predict(validate_data(self, X, dtype=float, reset=False))

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        raise NotImplementedError

    def _predict(self, x: Array) -> Array:
        raise NotImplementedError

    def _forward(self, y: Array) -> Array:
        """The scale on which an error is relative: the logarithm, where there is one."""
        return np.log(y) if self.positive_ else y

    def _back(self, values: Array) -> Array:
        return np.exp(np.clip(values, -300, 300)) if self.positive_ else values


def distinct_rows(x: Array) -> Array:
    return np.unique(x, axis=0, return_inverse=True)[1].ravel()


def assign_folds(groups: Array, count: int, seed: int) -> Array:
    """A fold for each row. Whole groups are dealt out at random, so no fold is left empty."""
    labels, group = np.unique(groups, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(labels)) % count)[group]


def inner_folds(x: Array, groups: Array, seed: int, count: int = 10) -> Array:
    """Folds for choosing a setting: by group or, within a single group, by distinct row."""
    return assign_folds(groups if np.ptp(groups) else distinct_rows(x), count, seed)


def magnitude(y: Array) -> Array:
    """What an error is relative to: the value, or the mean size where some are not positive."""
    return y if (y > 0).all() else np.full(len(y), np.abs(y).mean() or 1.0)


def spread(x: Array) -> Array:
    """Each column's standard deviation, or infinity for a constant one, which silences it."""
    return np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)


def peak(x: Array) -> Array:
    """Each column's largest size, or infinity for one of zeros."""
    return np.where(x.any(axis=0), np.abs(x).max(axis=0), np.inf)


def solve_penalised(a: Array, b: Array, folds: Array, free: int = 0) -> tuple[Array, float]:
    """Ridge coefficients for `a @ c = b`, and their mean absolute error across `folds`.

    The first `free` columns are all but unpenalised. The coefficients are averaged over all
    plausible penalties, which is steadier on few groups than taking the single best.
    """
    boost = np.where(np.arange(a.shape[1]) < free, 1e3, 1.0)
    a = a * boost
    if a.shape[1] > len(a):
        # The solution lies in the span of the rows, which is the smaller space to work in.
        span = np.linalg.qr(a.T)[0]
        solution, error = solve_penalised(a @ span, b, folds)
        return span @ solution * boost, error
    gram, moment = a.T @ a, a.T @ b

    def path(gram: Array, moment: Array) -> Array:
        values, vectors = np.linalg.eigh(gram)
        shrunk = np.maximum(values, 0)[:, None] + _PENALTIES * len(b)
        return vectors @ ((vectors.T @ moment)[:, None] / shrunk)

    errors = np.zeros(len(_PENALTIES))
    for fold in np.unique(folds):
        rows, wanted = a[folds == fold], b[folds == fold]
        others = path(gram - rows.T @ rows, moment - rows.T @ wanted)
        errors += np.abs(rows @ others - wanted[:, None]).sum(axis=0) / len(b)
    plausible = errors <= _PLAUSIBLE * errors.min()
    return path(gram, moment)[:, plausible].mean(axis=1) * boost, float(errors.min())


def solve_standardised(
    x: Array, y: Array, weight: Array, folds: Array, free: int = 0
) -> tuple[Array, float]:
    """`solve_penalised` for a constant and then a slope for each column, whatever its unit."""
    centre, scale, unit = x.mean(axis=0), spread(x), np.sqrt(np.mean(weight**2))
    design = np.column_stack([np.ones(len(x)), (x - centre) / scale]) * weight[:, None] / unit
    level = np.average(y, weights=weight**2)
    solution, error = solve_penalised(design, (y - level) * weight, folds, 1 + free)
    slopes = solution[1:] / scale / unit
    return np.r_[level + solution[0] / unit - slopes @ centre, slopes], error


def write_sum(terms: Terms) -> str:
    """The terms as text, with enough digits that those which nearly cancel still add up."""
    parts = [f"{value:.7g} × {name}" if name else f"{value:.7g}" for name, value in terms.items()]
    return " + ".join(parts).replace("+ -", "- ") or "0"


def nonzero_terms(names: list[str], coefficients: Array) -> Terms:
    return {name: float(c) for name, c in zip(names, coefficients, strict=True) if c}
