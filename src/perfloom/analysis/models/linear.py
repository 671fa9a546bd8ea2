"""The families that are a sum of terms: the mean, ridge, the physical model and MuMMI's."""

import itertools

import numpy as np
from scipy.optimize import nnls
from scipy.stats import rankdata

from perfloom.analysis.models.fitting import (
    Array,
    Family,
    Layout,
    Terms,
    inner_folds,
    magnitude,
    nonzero_terms,
    peak,
    solve_penalised,
    solve_standardised,
    spread,
    write_sum,
)

# Counters that stay below this are events a cycle or percentages, not counts or events a second.
PER_CYCLE_LIMIT = 1000
# Ends the basis of counters that are one core's, or the mean of the cores'.
_EACH_CORE = " on each core"
# An event that is rarer than this share of the commonest is not expected to cost any more for that.
_RARE = 1 / 30
# Counters are taken to have units of their own only if that validates better by this factor.
_OWN_UNITS = 2.5


class Mean(Family):
    """The baseline: the mean of the training rows."""

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        self.mean_ = float(y.mean())

    def _predict(self, x: Array) -> Array:
        return np.full(len(x), self.mean_)


class Ridge(Family):
    """A penalised sum of the features or of their logarithms, whichever validates better."""

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        folds = inner_folds(x, groups, self.random_state)
        self.logged_ = x.min(axis=0) > 0
        # Stands in for a later value that has no logarithm.
        self.floor_ = x.min(axis=0) / 2
        fits = [solve_standardised(x, y, 1 / magnitude(y), folds)]
        if self.positive_:
            fits.append(solve_standardised(self._logs(x), np.log(y), np.ones(len(y)), folds))
        best = int(np.argmin([error for _, error in fits]))
        self.multiplies_, self.coefficients_ = bool(best), fits[best][0]

    def _logs(self, x: Array) -> Array:
        return np.log(np.where(x > 0, x, self.floor_), out=x.copy(), where=self.logged_)

    def _predict(self, x: Array) -> Array:
        if self.multiplies_:
            return self._back(self.coefficients_[0] + self._logs(x) @ self.coefficients_[1:])
        return self.coefficients_[0] + x @ self.coefficients_[1:]

    def terms(self) -> Terms:
        names = [
            f"ln({name})" if logged and self.multiplies_ else name
            for name, logged in zip(self.layout_.names, self.logged_, strict=True)
        ]
        return nonzero_terms(["", *names], self.coefficients_)

    def equation(self) -> str:
        text = write_sum(self.terms())
        return f"exp({text})" if self.multiplies_ else text


class Physical(Family):
    """Power as event rates × V² plus static and clock terms, fitted for relative error.

    Cross-validation decides how the counters become rates, and, where the voltage was not
    recorded, how steeply it rises with the frequency.
    """

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        layout, folds = self.layout_, inner_folds(x, groups, self.random_state)
        self.top_ = 1.0 if layout.frequency is None else float(x[:, layout.frequency].max())
        per_cycle = np.abs(x[:, layout.counters]).max(initial=0) < PER_CYCLE_LIMIT
        bases = ["second"]
        bases += ["cycle"] if per_cycle and layout.frequency is not None else []
        bases += ["run"] if not per_cycle and layout.duration is not None else []
        bases += [basis + _EACH_CORE for basis in bases if layout.workers]
        curves = [(0.0, 2.0)]
        if layout.frequency is not None and layout.voltage is None:
            curves += [(rise, 2.0) for rise in (0.15, 0.25, 0.35, 0.5)]
        elif layout.frequency is not None:
            # Activity also warms the chip, so that at a high voltage it costs more than V² says.
            curves.append((0.0, 2.5))
        fits = {}
        for form in itertools.product(bases, curves):
            self.basis_, (self.rise_, self.exponent_) = form
            fits[form] = self._solve(x, y, folds)
        best = min(fits, key=lambda form: fits[form][1])
        self.basis_, (self.rise_, self.exponent_) = best
        self.coefficients_ = fits[best][0]

    def _solve(self, x: Array, y: Array, folds: Array) -> tuple[Array, float]:
        fixed, events = self._columns(x)
        design = np.column_stack([*fixed.values(), *events.values()]) / magnitude(y)[:, None]
        # Scaled by its peak, an event that one workload dominates is trusted less.
        own, layout = peak(design), self.layout_
        clock = (layout.frequency, layout.voltage, layout.duration)
        counted = [i in layout.counters for i in range(x.shape[1]) if i not in clock]
        counted = np.r_[np.zeros(len(fixed), bool), np.array(counted, bool)] & np.isfinite(own)
        # A few workloads fit as well with a vast energy for a rare event, which the next workload
        # may have plenty of. So the scales are drawn towards that of the commonest event.
        top = own[counted].max(initial=0)
        shared = np.where(counted, np.sqrt(top * (np.where(counted, own, 0) + _RARE * top)), own)
        fits = []
        for scale, handicap in ((shared, 1.0), (own, _OWN_UNITS)):
            solution, error = solve_penalised(design / scale, y / magnitude(y), folds, len(fixed))
            fits.append((solution / scale, error * handicap))
        return min(fits, key=lambda fit: fit[1])

    def _columns(self, x: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        """The terms by name: those that any chip has, and those of the features."""
        layout = self.layout_
        fixed = {"": np.ones(len(x))}
        v, f, times_v = fixed[""], fixed[""], ""
        if layout.frequency is not None:
            f = x[:, layout.frequency]
            if layout.voltage is None:
                v = 1 - self.rise_ + self.rise_ * (f / self.top_) ** 3
                fixed |= {"f": f, "f²": f**2, "V² × f": v**2 * f}
            else:
                v = x[:, layout.voltage]
                fixed |= {"V": v, "V × f": v * f, "V² × f": v**2 * f}
            times_v = " × V²" if self.exponent_ == 2 else f" × V^{self.exponent_}"
        rate, as_rate = fixed[""], ""
        if self.basis_.startswith("cycle"):
            rate, as_rate = f, " × f"
        elif self.basis_.startswith("run") and layout.duration is not None:
            rate, as_rate = 1 / x[:, layout.duration], f" ÷ {layout.names[layout.duration]}"
        if self.basis_.endswith(_EACH_CORE):
            cores = x[:, layout.workers].prod(axis=1)
            times_cores = "".join(f" × {layout.names[i]}" for i in layout.workers)
            rate, as_rate = rate * cores, as_rate + times_cores
            if layout.frequency is not None:
                fixed["V² × f" + times_cores] = v**2 * f * cores
        events = {}
        for i, name in enumerate(layout.names):
            if i in layout.counters:
                events[name + as_rate + times_v] = x[:, i] * rate * v**self.exponent_
            elif i not in (layout.frequency, layout.voltage, layout.duration):
                events[f"[{name}]{times_v}"] = x[:, i] * v**self.exponent_
        return fixed, events

    def _predict(self, x: Array) -> Array:
        fixed, events = self._columns(x)
        return np.column_stack([*fixed.values(), *events.values()]) @ self.coefficients_

    def terms(self) -> Terms:
        fixed, events = self._columns(np.ones((1, self.n_features_in_)))
        return nonzero_terms([*fixed, *events], self.coefficients_)

    def equation(self) -> str:
        layout, text = self.layout_, write_sum(self.terms())
        if layout.frequency is None:
            return text
        if layout.voltage is None:
            voltage = f"{1 - self.rise_:g} + {self.rise_:g} × (f ÷ {self.top_:g})³"
        else:
            voltage = layout.names[layout.voltage]
        return f"{text}, where f = {layout.names[layout.frequency]} and V = {voltage}"


def spearman(x: Array) -> Array:
    """The rank correlation of each pair of columns; 0 for a constant column."""
    ranks = rankdata(x, axis=0)
    standard = (ranks - ranks.mean(axis=0)) / spread(ranks)
    return standard.T @ standard / len(x)


def clock_of(x: Array, layout: Layout) -> int | None:
    """The column that turns the counters into events a cycle, unless they are that already."""
    counts = np.abs(x[:, layout.counters]).max(initial=0) >= PER_CYCLE_LIMIT
    return layout.frequency if counts else None


def per_cycle(x: Array, counters: tuple[int, ...], frequency: int | None) -> Array:
    """The counters, without the part that merely follows the clock."""
    values = x[:, counters]
    return values if frequency is None else values / x[:, [frequency]]


class Mummi(Family):
    """The method of Wu, Taylor and colleagues, for one application.

    Counters a cycle are chosen by Spearman correlation with the response, then one for each
    principal component. The fit is non-negative, with a term in f³ for power and 1/f otherwise.
    """

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        self.clock_ = clock_of(x, self.layout_)
        rates = per_cycle(x, self.layout_.counters, self.clock_)
        correlation = np.abs(spearman(np.column_stack([y, rates]))[0, 1:])
        kept = np.flatnonzero(correlation >= min(0.5, np.median(correlation)))
        standard = (rates[:, kept] - rates[:, kept].mean(axis=0)) / spread(rates[:, kept])
        variances, components = np.linalg.eigh(standard.T @ standard)
        # The leading components that together hold nine tenths of the variance.
        needed = 1 + np.searchsorted(np.cumsum(variances[::-1]), 0.9 * variances.sum())
        self.chosen_ = np.unique(kept[np.abs(components[:, ::-1][:, :needed]).argmax(axis=0)])
        design = self._design(x)
        scale = peak(design)
        self.coefficients_ = nnls(design / scale, y, maxiter=1000)[0] / scale

    def _design(self, x: Array) -> Array:
        layout = self.layout_
        columns = [np.ones(len(x)), per_cycle(x, layout.counters, self.clock_)[:, self.chosen_]]
        if layout.frequency is not None:
            columns.append(x[:, layout.frequency] ** (3.0 if layout.power else -1.0))
        return np.column_stack(columns)

    def _predict(self, x: Array) -> Array:
        return self._design(x) @ self.coefficients_

    def _counter_names(self) -> list[str]:
        suffix = "" if self.clock_ is None else " ÷ f"
        return [self.layout_.names[self.layout_.counters[i]] + suffix for i in self.chosen_]

    def shares(self) -> dict[str, float]:
        """MuMMI's ranking: each chosen counter's share of the counters' coefficients."""
        weights = self.coefficients_[1 : 1 + len(self.chosen_)]
        terms = nonzero_terms(self._counter_names(), weights)
        return {name: value / float(weights.sum()) for name, value in terms.items()}

    def terms(self) -> Terms:
        names = self._counter_names()
        if self.layout_.frequency is not None:
            names.append("f³" if self.layout_.power else "1/f")
        return nonzero_terms(["", *names], self.coefficients_)

    def equation(self) -> str:
        layout, text = self.layout_, write_sum(self.terms())
        if layout.frequency is None:
            return text
        return f"{text}, where f = {layout.names[layout.frequency]}"
