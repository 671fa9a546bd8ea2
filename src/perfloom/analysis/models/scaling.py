"""Scaling laws in the number of workers and the problem size, made to extrapolate."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from perfloom.analysis.models.fitting import (
    Array,
    Family,
    Terms,
    inner_folds,
    nonzero_terms,
    peak,
    solve_standardised,
    write_sum,
)

_SIZE_EXPONENTS = (1.0, 2.0, 3.0, 0.5, 1.5, -1.0, -2.0, -3.0, -0.5)


class Law(NamedTuple):
    """A sum of {1, 1/p, overhead in p} × {1, n^exponent}, for the response or its reciprocal."""

    workers: tuple[int, ...]
    overhead: str
    size: tuple[int, ...]
    exponent: float
    reciprocal: bool


class Scaling(Family):
    """Amdahl's law with an overhead and a size term, or a power law: whichever has the lower BIC.

    A throughput follows the law by its reciprocal. Other parameters multiply the result.
    """

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        layout, folds = self.layout_, inner_folds(x, groups, self.random_state)
        # Two sizes can settle a power of the size, but not a sum of terms in it.
        sizes = tuple(i for i in layout.sizes if len(np.unique(x[:, i])) > 2)
        in_law, axes = [*layout.workers, *sizes], [*layout.workers, *layout.sizes]
        others = [i for i in range(x.shape[1]) if i not in layout.counters]
        self.columns_ = list(dict.fromkeys([*in_law, *axes, *others]))
        self.logged_ = x[:, self.columns_].min(axis=0) > 0
        self.law_: tuple | None = None
        self.exponents_ = self._solve_factor(x, np.log(y), folds, first=0, free=len(axes))
        parts = self._logs(x) * self.exponents_
        power_law = _bic(np.log(y) - parts.sum(axis=1), 1 + len(in_law))

        rest = y / np.exp(parts[:, 1 + len(in_law) :].sum(axis=1))
        fits = [(*self._solve_law(law, x, rest), law) for law in self._laws(x, sizes)]
        score, coefficients, law = min(fits, key=lambda fit: fit[0])
        if in_law and score < power_law:
            # skops saves a plain tuple without having to trust a further type.
            self.law_, self.coefficients_ = tuple(law), coefficients
            left = np.log(y / self._evaluate(law, coefficients, x))
            free = len(axes) - len(in_law)
            self.exponents_ = self._solve_factor(x, left, folds, first=len(in_law), free=free)

    def _logs(self, x: Array) -> Array:
        values = x[:, self.columns_]
        logs = np.log(np.maximum(values, 1e-30), out=values.copy(), where=self.logged_)
        return np.column_stack([np.ones(len(x)), logs])

    def _solve_factor(self, x: Array, target: Array, folds: Array, first: int, free: int) -> Array:
        """A constant, and exponents for the columns from `first` on."""
        logs = self._logs(x)[:, 1 + first :]
        solution, _ = solve_standardised(logs, target, np.ones(len(x)), folds, free)
        return np.r_[solution[0], np.zeros(first), solution[1:]]

    def _laws(self, x: Array, sizes: tuple[int, ...]) -> list[Law]:
        def choices(columns: tuple[int, ...]) -> list[tuple[int, ...]]:
            # Each column alone, or their product, as in ranks × threads.
            return list(dict.fromkeys([columns, *((column,) for column in columns)]))

        laws = []
        for workers, size in itertools.product(choices(self.layout_.workers), choices(sizes)):
            # With fewer counts, a third term in p would pass through any data.
            enough = len(np.unique(x[:, workers].prod(axis=1))) > 3
            laws += [
                Law(workers, overhead, size, exponent, reciprocal)
                for reciprocal in (False, True)
                for overhead in (("", "log2(p)", "p") if enough else ("",))
                for exponent in (_SIZE_EXPONENTS if size else (0.0,))
            ]
        return laws

    @staticmethod
    def _terms(law: Law, x: Array) -> dict[str, Array]:
        p = np.maximum(x[:, law.workers].prod(axis=1), 1e-30)
        terms = {"": np.ones(len(x))}
        if law.workers:
            terms["1/p"] = 1 / p
        if law.overhead:
            terms[law.overhead] = p if law.overhead == "p" else np.log2(np.maximum(p, 1))
        if law.size:
            grown = np.maximum(x[:, law.size].prod(axis=1), 1e-30) ** law.exponent
            terms |= {
                f"n^{law.exponent:g}" + (f" × {name}" if name else ""): grown * column
                for name, column in terms.items()
            }
        return terms

    def _solve_law(self, law: Law, x: Array, y: Array) -> tuple[float, Array]:
        design = np.column_stack(list(self._terms(law, x).values()))
        design *= (y if law.reciprocal else 1 / y)[:, None]
        scale = peak(design)
        solution = nnls(design / scale, np.ones(len(y)), maxiter=1000)[0]
        residual = np.log(np.maximum(design / scale @ solution, 1e-30))
        return _bic(residual, int(np.count_nonzero(solution)) + bool(law.size)), solution / scale

    def _evaluate(self, law: Law, coefficients: Array, x: Array) -> Array:
        total = np.column_stack(list(self._terms(law, x).values())) @ coefficients
        return np.maximum(total, 1e-300) ** (-1 if law.reciprocal else 1)

    def _predict(self, x: Array) -> Array:
        factor = self._back(self._logs(x) @ self.exponents_)
        if self.law_ is None:
            return factor
        return factor * self._evaluate(Law(*self.law_), self.coefficients_, x)

    def _factor_terms(self) -> Terms:
        names = [
            f"ln({self.layout_.names[i]})" if logged else self.layout_.names[i]
            for i, logged in zip(self.columns_, self.logged_, strict=True)
        ]
        return nonzero_terms(["", *names], self.exponents_)

    def terms(self) -> Terms:
        if self.law_ is None:
            return self._factor_terms()
        names = list(self._terms(Law(*self.law_), np.ones((1, self.n_features_in_))))
        return nonzero_terms(names, self.coefficients_)

    def equation(self) -> str:
        factor = f"exp({write_sum(self._factor_terms())})"
        if self.law_ is None:
            return factor
        law = Law(*self.law_)
        symbols = " and ".join(
            f"{symbol} = " + " × ".join(self.layout_.names[i] for i in columns)
            for symbol, columns in (("p", law.workers), ("n", law.size))
            if columns
        )
        operator = "÷" if law.reciprocal else "×"
        return f"{factor} {operator} ({write_sum(self.terms())}), where {symbols}"


def _bic(residual: Array, parameters: int) -> float:
    if parameters >= len(residual):
        return np.inf
    # The floor keeps rounding error from deciding between laws that both fit exactly.
    variance = max(float(residual @ residual) / (len(residual) - parameters), 1e-12)
    return float(len(residual) * np.log(variance) + parameters * np.log(len(residual)))
