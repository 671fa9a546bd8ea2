"""`auto`: chooses a family inside the cross-validation, and judges whether it has any skill."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from threadpoolctl import threadpool_limits

from perfloom.analysis.models.choice import Choice
from perfloom.analysis.models.fitting import (
    Array,
    Family,
    Layout,
    assign_folds,
    distinct_rows,
    magnitude,
)
from perfloom.analysis.models.learners import Boosting, Gaussian, Hybrid, Trees
from perfloom.analysis.models.linear import Mean, Mummi, Physical, Ridge
from perfloom.analysis.models.scaling import Scaling

FAMILIES: dict[str, type[Family]] = {
    "mean": Mean,
    "scaling": Scaling,
    "physical": Physical,
    "mummi": Mummi,
    "ridge": Ridge,
    "hybrid": Hybrid,
    "gaussian": Gaussian,
    "trees": Trees,
    "boosting": Boosting,
}
_BLOCKS = 5
# No data show what sets in beyond them, so an interval widens by a tenth a doubling at least.
_LEAST_GROWTH = np.log(1.1)
# Skill is an error at most this share of the mean's, and a difference this unlikely by chance.
_MARGIN = 0.95
_SIGNIFICANCE = 0.025
# A model without proven skill still predicts if its error is at most this share of the mean's, and
# its misses at most this share of the median's.
_FAR_AHEAD, _AHEAD_OF_MEDIAN = 0.6, 0.85


def obstacle(family: str, layout: Layout, y: Array) -> str | None:
    """What a family needs and these data lack."""
    physical = layout.power and bool(layout.counters or layout.frequency is not None)
    scales = bool(layout.workers or layout.sizes)
    if family in ("scaling", "physical", "hybrid") and (y <= 0).any():
        return "a response above zero"
    if family == "mummi" and not layout.counters:
        return "counters among the features"
    if family == "physical" and not physical:
        return "a power as the response, and counters or `frequency`"
    if family == "scaling" and not scales:
        return "a count of workers (see `scale`) or a size among the features"
    if family == "hybrid" and not (scales or (layout.power and layout.counters)):
        return "what `physical` or `scaling` needs"
    return None


def _is_worthwhile(family: str, layout: Layout, rows: int) -> bool:
    """The dearest families are tried by default only where they have a chance."""
    if family == "boosting":
        # Its steps suit a large grid of settings, not a smooth dependence on counters.
        return rows >= 300 and not layout.counters
    return family != "hybrid" or rows >= 40


def percent_errors(y: Array, predicted: Array) -> Array:
    return 100 * np.abs(predicted - y) / magnitude(y)


def _fold_count(groups: Array) -> int:
    if len(groups) < 40:
        return _BLOCKS
    # With few groups the score depends on which share a fold, so each gets its own if it is cheap.
    return 30 if groups.max() < 30 and len(groups) <= 500 else 10


class Auto(Family):
    """Predicts with the family that does best on held-out groups, or the mean if none is of use.

    After `fit`, `held_out_` has each family's predictions for rows that it never saw. Those of
    `auto` come from a family that was also chosen without those rows.
    """

    def __init__(
        self,
        layout: Layout | None = None,
        random_state: int = 0,
        families: Sequence[str] | None = None,
    ) -> None:
        super().__init__(layout, random_state)
        self.families = families

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        points: ArrayLike | None = None,
    ) -> Self:
        """`points` labels the repeats within the groups. By default they are equal rows."""
        labels = distinct_rows(np.asarray(X, dtype=float)) if points is None else np.asarray(points)
        self.points_ = np.unique(labels, return_inverse=True)[1]
        return super().fit(X, y, groups)

    def _fit(self, x: Array, y: Array, groups: Array) -> None:
        if not groups.any():
            raise ValueError("Auto needs at least two groups, and got one sample or group.")
        wanted = self.families or [f for f in FAMILIES if _is_worthwhile(f, self.layout_, len(y))]
        self.families_ = [
            f for f in FAMILIES if f == "mean" or (f in wanted and not obstacle(f, self.layout_, y))
        ]
        # On a busy machine, threads make these many small fits tens of times slower.
        with threadpool_limits(1):
            self._validate(x, y, groups)
            self.models_ = self._fit_all(x, y, groups)
            offered = self.families_ if self.predicts_ else ["mean"]
            self.choice_ = Choice(self.models_, {f: self.errors_[f] for f in offered}, x)
            self.width_ = self._interval_width(y)
            self.growth_ = self._interval_growth(x, y, groups)

    def _validate(self, x: Array, y: Array, groups: Array) -> None:
        self.folds_ = assign_folds(groups, _fold_count(groups), self.random_state)
        self.held_out_ = {family: np.empty(len(y)) for family in [*self.families_, "auto"]}
        self.fold_models_: list[dict[str, Family]] = []
        self.fold_choices_: list[Choice] = []
        inner = self._inner_errors(x, y, groups)
        for fold in range(self.folds_.max() + 1):
            test = self.folds_ == fold
            models = self._fit_all(x[~test], y[~test], groups[~test])
            for family, model in models.items():
                self.held_out_[family][test] = model.predict(x[test])
            choice = Choice(models, inner[fold % _BLOCKS], x[~test])
            self.held_out_["auto"][test] = choice.predict(x[test])
            self.fold_choices_.append(choice)
            self.fold_models_.append({f: m for f, m in models.items() if hasattr(m, "equation")})

        self.errors_ = {f: float(percent_errors(y, p).mean()) for f, p in self.held_out_.items()}
        # Too few groups give a test no power, and then each point counts as a trial.
        self.trials_ = groups if groups.max() >= 4 else distinct_rows(np.c_[groups, self.points_])
        self.verdicts_ = {f: self._verdict(f, y) for f in self.held_out_}
        self.useful_ = {f: verdict == "useful" for f, verdict in self.verdicts_.items()}
        self.predicts_ = self.verdicts_["auto"] != "no_skill"
        self.error_interval_ = self._error_interval(y)

    def _fit_all(self, x: Array, y: Array, groups: Array) -> dict[str, Family]:
        return {
            family: FAMILIES[family](self.layout_, self.random_state).fit(x, y, groups)
            for family in self.families_
        }

    def _inner_errors(self, x: Array, y: Array, groups: Array) -> list[dict[str, float]]:
        """For each block of folds, the families' errors by cross-validation of the other blocks.

        A fit without blocks A and B serves twice: on B to choose for A, and on A to choose for B.
        """
        blocks = self.folds_ % _BLOCKS
        fitted: dict[bytes, dict[str, Array]] = {}
        errors = []
        for block in np.unique(blocks):
            rest = blocks != block
            folds = np.where(rest, blocks, -1)
            if blocks.max() < 3:
                # A fit to a single group would show nothing of how the groups differ.
                folds[rest] = assign_folds(self.points_[rest], _BLOCKS, self.random_state)
            totals = dict.fromkeys(self.families_, 0.0)
            for fold in np.unique(folds[rest]):
                test, train = folds == fold, rest & (folds != fold)
                if not train.any():
                    continue
                if train.tobytes() not in fitted:
                    models = self._fit_all(x[train], y[train], groups[train])
                    fitted[train.tobytes()] = {f: m.predict(x[~train]) for f, m in models.items()}
                for family, predicted in fitted[train.tobytes()].items():
                    missed = np.abs(predicted[test[~train]] - y[test]) / magnitude(y)[test]
                    totals[family] += 100 * missed.sum() / rest.sum()
            errors.append(totals)
        return errors

    def misses(self, y: Array, predicted: Array) -> Array:
        """Errors on the scale on which they are alike for small and large values."""
        if self.positive_:
            predicted = np.maximum(predicted, y / 100)
        return np.abs(self._forward(predicted) - self._forward(y))

    def _verdict(self, family: str, y: Array) -> str:
        if self.errors_[family] >= _MARGIN * self.errors_["mean"] or not np.ptp(y):
            return "no_skill"
        # On a skewed response any low constant has a smaller percentage error than the mean. So
        # the test is against the median, the constant that is hardest to beat in these misses.
        medians = [np.median(y[self.folds_ != fold]) for fold in range(self.folds_.max() + 1)]
        theirs = self.misses(y, np.array(medians)[self.folds_])
        own = self.misses(y, self.held_out_[family])
        gains = np.bincount(self.trials_, theirs - own) / np.bincount(self.trials_)
        if gains.mean() > stats.t.isf(_SIGNIFICANCE, len(gains) - 1) * stats.sem(gains):
            return "useful"
        is_ahead = own.mean() <= _AHEAD_OF_MEDIAN * theirs.mean()
        is_far = self.errors_[family] <= _FAR_AHEAD * self.errors_["mean"]
        return "too_few_groups" if is_ahead and is_far else "no_skill"

    def _error_interval(self, y: Array) -> tuple[float, float]:
        """The 95% interval of `auto`'s error, taking the rows of a trial as one observation."""
        error = self.errors_["auto"]
        sums = np.bincount(self.trials_, percent_errors(y, self.held_out_["auto"]) - error)
        half = float(stats.t.isf(0.025, len(sums) - 1) * stats.sem(sums) * len(sums) / len(y))
        return max(error - half, 0.0), error + half

    def _interval_width(self, y: Array) -> float:
        """The conformal 95% bound on a miss. Under 19 rows there is none, so t stands in."""
        misses = np.sort(self.misses(y, self.held_out_["auto" if self.predicts_ else "mean"]))
        rank = int(np.ceil(0.95 * (len(y) + 1)))
        if rank <= len(y):
            return float(misses[rank - 1])
        # The misses share their training rows, so they are counted as half as many.
        return float(max(misses[-1], stats.t.isf(0.025, len(y) / 2) * np.sqrt(np.mean(misses**2))))

    def _interval_growth(self, x: Array, y: Array, groups: Array) -> float:
        """How much wider a miss gets for each doubling beyond the scales that were seen.

        It is tried out: a fit to the lower half of each scale predicts the upper half.
        """
        growths = [_LEAST_GROWTH]
        for axis in self.choice_.axes if self.positive_ and self.predicts_ else ():
            values = np.unique(x[:, axis])
            if len(values) >= 4:
                lower = x[:, axis] <= np.median(values)
                models = self._fit_all(x[lower], y[lower], groups[lower])
                trial = Choice(models, {f: self.errors_[f] for f in self.families_}, x[lower])
                excess = self.misses(y[~lower], trial.predict(x[~lower])) - self.width_
                growths.append(np.percentile(excess / trial.doublings(x[~lower]), 95))
        return float(max(growths))

    def _predict(self, x: Array) -> Array:
        return self.choice_.predict(x)
