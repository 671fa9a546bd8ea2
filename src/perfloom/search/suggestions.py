"""Orders flag sets for a program that has not run, by its likeness to programs that have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from perfloom.search.portfolio import MAX_SETS, choose_flag_sets, log_speedups
from perfloom.search.surrogate import Floats

# With fewer, a lead on held-out families would be luck as often as not.
FEWEST_FAMILIES = 8
_FOLDS = 10
# The model must be ahead of the best single set by this log ratio.
_LEAD = 0.003
# The trees learn a gain above about this log ratio by its logarithm. Else a few programs that got
# many times faster would decide every split.
_LARGE_GAIN = 0.2
_TREES, _TREES_IN_A_FOLD = 300, 60


@dataclass(frozen=True)
class Suggestion:
    sets: list[str]
    by_model: bool
    # One sentence on what chose them.
    reason: str
    # The geometric mean gain of the first set on held-out families, where that was tried.
    model_gain: float | None = None
    single_gain: float | None = None


Suggester = Callable[[Mapping[str, float]], Suggestion]


def suggest_sets(
    table: pd.DataFrame, features: pd.DataFrame, own: Mapping[str, float], count: int, seed: int
) -> Suggestion:
    """`table` has `workload`, `family`, `flags` and `speedup`, and `features` a row a workload.

    As in `choose_flag_sets`, what was not measured counts as no gain.
    """
    names = [name for name in own if name in features and pd.notna(own[name])]
    return suggester(table, features[names], count, seed)(own)


def suggester(table: pd.DataFrame, features: pd.DataFrame, count: int, seed: int) -> Suggester:
    """Learns once, for any number of programs that have all these features."""
    gains, known = log_speedups(table), features.dropna(how="all")
    known = known[known.index.isin(gains["workload"])]
    families = table.groupby("workload")["family"].first()[known.index].to_numpy()

    def plain(why: str, *figures: float) -> Suggester:
        reason = f"chosen as what served the other programs best, since {why}"
        return lambda own: Suggestion(choose_flag_sets(table, count), False, reason, *figures)

    if (found := len(set(families))) < FEWEST_FAMILIES:
        return plain(
            f"a model needs {FEWEST_FAMILIES} families of programs with features like this "
            f"one's, and there are {found}"
        )
    totals = gains.groupby("flags")["gain"].sum().sort_values(ascending=False, kind="stable")
    wide = gains[gains["flags"].isin(totals.index[:MAX_SETS])]
    wide = wide.pivot_table("gain", "workload", "flags").reindex(known.index)
    usual = known.median().fillna(0)
    x, y = known.fillna(usual).to_numpy(float), wide.fillna(0).to_numpy()
    model, single = _held_out(x, y, families, seed)
    figures = f"{np.exp(model):.3f}× on held-out programs, and the best single set "
    figures += f"{np.exp(single):.3f}×"
    if model <= single + _LEAD:
        return plain(f"a model of their features gains {figures}", np.exp(model), np.exp(single))
    trees = _forest(x, y, _TREES, seed).estimators_
    reason = f"chosen by a model of the programs' features, which gains {figures}"

    def by_model(own: Mapping[str, float]) -> Suggestion:
        new = np.array([[own[name] for name in known.columns]], dtype=float)
        chosen = _covering(np.vstack([tree.predict(new) for tree in trees]), count)
        sets = [str(wide.columns[at]) for at in chosen]
        return Suggestion(sets, True, reason, np.exp(model), np.exp(single))

    return by_model


def _forest(x: Floats, y: Floats, trees: int, seed: int) -> RandomForestRegressor:
    forest = RandomForestRegressor(trees, min_samples_leaf=3, max_features=1 / 3, random_state=seed)
    target = np.arcsinh(y / _LARGE_GAIN)
    return forest.fit(x, target if y.shape[1] > 1 else target[:, 0])


def _held_out(x: Floats, y: Floats, families: np.ndarray, seed: int) -> tuple[float, float]:
    """The mean log gain of the model's first set, and of the best single set."""
    codes, labels = pd.factorize(families)
    folds = np.random.default_rng(seed).permutation(len(labels))[codes] % _FOLDS
    model, single = np.zeros(len(y)), np.zeros(len(y))
    for fold in np.unique(folds):
        rows, rest = np.flatnonzero(folds == fold), folds != fold
        predicted = _forest(x[rest], y[rest], _TREES_IN_A_FOLD, seed).predict(x[rows])
        model[rows] = y[rows, predicted.reshape(len(rows), -1).argmax(axis=1)]
        single[rows] = y[rows, y[rest].mean(axis=0).argmax()]
    return float(model.mean()), float(single.mean())


def _covering(opinions: Floats, count: int) -> list[int]:
    """The set that the trees like best, and then those that help where it may not."""
    opinions = opinions.reshape(len(opinions), -1)
    chosen = [int(opinions.mean(axis=0).argmax())]
    while len(chosen) < count:
        best = opinions[:, chosen].max(axis=1, keepdims=True).clip(min=0)
        added = (opinions - best).clip(min=0).mean(axis=0)
        if not added.any():
            break
        chosen.append(int(added.argmax()))
    return chosen
