"""What a useful model says about its features: their ranking, and the what-if of cutting one."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from perfloom.analysis.models.auto import Auto
from perfloom.analysis.models.fitting import Array, magnitude
from perfloom.analysis.models.linear import Mummi, clock_of, per_cycle, spearman
from perfloom.analysis.models.problem import Problem

_DRAWS = 100
_FEATURES_AT_ONCE = 25
_WHAT_IF_ROWS = 500
# A counter moves with the one that is cut only if their rank correlation reaches this.
_CORRELATED = 0.5
# A cost that is a sum of events falls by no more than they do. This allows for the fit's error.
_STEEPEST = 1.1
_CHANGES = ("change", "change_low", "change_high")


def _ranked_things(problem: Problem) -> list[tuple[str, str, list[int]]]:
    """The name, kind and matrix columns of each thing to rank."""
    things, start = [], 0
    for feature in problem.encoder.features:
        columns = list(range(start, start + len(feature.names())))
        start += len(columns)
        if feature.kind == "flags":
            things += [(flag, "flag", [i]) for flag, i in zip(feature.coded, columns, strict=True)]
        else:
            kind = "counter" if feature.kind == "counter" else "parameter"
            things.append((feature.name, kind, columns))
    return things


def rank(problem: Problem, auto: Auto, seed: int) -> list[dict[str, Any]]:
    """Features by how much the held-out error grows when each takes another row's value."""
    x, y, things = problem.x, problem.y, _ranked_things(problem)
    rng = np.random.default_rng(seed)
    rises = np.zeros((len(auto.fold_choices_), len(things)))
    net, gross = np.zeros(len(things)), np.zeros(len(things))
    for fold, choice in enumerate(auto.fold_choices_):
        test = np.resize(rng.permutation(np.flatnonzero(auto.folds_ == fold)), _DRAWS)
        # From the training rows, because within a fold the held-out column may not vary.
        donors = x[rng.choice(np.flatnonzero(auto.folds_ != fold), _DRAWS)]
        before = choice.predict(x[test])
        for start in range(0, len(things), _FEATURES_AT_ONCE):
            batch = things[start : start + _FEATURES_AT_ONCE]
            scrambled = np.tile(x[test], (len(batch), 1, 1))
            for copy, (_, _, columns) in zip(scrambled, batch, strict=True):
                copy[:, columns] = donors[:, columns]
            afters = choice.predict(scrambled.reshape(-1, x.shape[1])).reshape(len(batch), _DRAWS)
            for i, after in enumerate(afters, start):
                rise = auto.misses(y[test], after) - auto.misses(y[test], before)
                rises[fold, i] = 100 * rise.mean() / (1 if auto.positive_ else magnitude(y)[0])
                column = things[i][2][0]
                moved = (after - before) * np.sign(donors[:, column] - x[test, column])
                net[i] += moved.sum()
                gross[i] += np.abs(moved).sum()

    importance, ranks = rises.mean(axis=0), rankdata(-rises, axis=1, method="min")
    total = importance.clip(min=0).sum() or 1.0
    texts = {feature.name for feature in problem.encoder.features if feature.kind == "text"}
    ranking = []
    for place, i in enumerate(np.argsort(-importance, kind="stable"), 1):
        name, kind, _ = things[i]
        one_way = abs(net[i]) > 0.6 * gross[i] and name not in texts
        ranking.append(
            {
                "response": problem.response,
                "feature": name,
                "kind": kind,
                "rank": place,
                "importance": float(importance[i]),
                "share": float(max(importance[i], 0) / total),
                "direction": ("raises" if net[i] > 0 else "lowers") if one_way else "mixed",
                "rank_best": int(ranks[:, i].min()),
                "rank_worst": int(ranks[:, i].max()),
                "stability": float((rises[:, i] > 1e-9).mean()),
            }
        )
    return ranking


def equations(response: str, auto: Auto) -> tuple[dict[str, str], list[dict[str, Any]]]:
    """The equation of each family that has one and has skill, as text and as a row a term."""
    texts, rows = {}, []
    for family, model in auto.models_.items():
        if hasattr(model, "equation") and auto.useful_[family]:
            texts[family] = f"{response} = {model.equation()}"
            shares = model.shares() if isinstance(model, Mummi) else {}
            rows += [
                {
                    "response": response,
                    "family": family,
                    "term": name or "1",
                    "coefficient": value,
                    "share": shares.get(name),
                }
                for name, value in model.terms().items()
            ]
    return texts, rows


def what_if(problem: Problem, auto: Auto, cut: float) -> list[dict[str, Any]]:
    """MuMMI's what-if: cutting a counter by x cuts each correlated one by ρ·x.

    It asks the best sum of terms that has skill, since trees are blind beyond their data.
    """
    layout = problem.layout
    sums = [f for f in ("physical", "mummi", "ridge") if auto.useful_.get(f)]
    if not layout.counters or not sums:
        return []
    family = min(sums, key=auto.errors_.__getitem__)
    counters = list(layout.counters)
    rho = spearman(per_cycle(problem.x, layout.counters, clock_of(problem.x, layout)))
    rho[np.abs(rho) < _CORRELATED] = 0
    x = problem.x[:: 1 + len(problem.x) // _WHAT_IF_ROWS]
    models = [auto.models_[family], *(models[family] for models in auto.fold_models_)]
    befores = [model.predict(x).mean() for model in models]
    least = problem.x.min(axis=0)
    rows: list[dict[str, Any]] = []
    for column, moves in zip(counters, rho, strict=True):
        changed: Array = x.copy()
        changed[:, counters] *= 1 - moves * cut / 100
        changes = [
            float(100 * (model.predict(changed).mean() - before) / abs(before))
            for model, before in zip(models, befores, strict=True)
        ]
        outside = bool((changed[:, counters] < least[counters]).mean(axis=0).max() > 0.5)
        refused = "the cut leaves the range that was measured" if outside else ""
        if not refused and max(map(abs, changes)) > min(_STEEPEST * cut, 100):
            refused = "the model gives a change larger than the cut"
        figures = [None] * 3 if refused else [changes[0], min(changes), max(changes)]
        rows.append(
            {"counter": layout.names[column], "cut": cut, "response": problem.response}
            | dict(zip(_CHANGES, figures, strict=True))
            | {"family": family, "outside": outside, "refused": refused}
        )
    return sorted(rows, key=lambda row: (bool(row["refused"]), row["change"] or 0))


def energy_what_if(rows: list[dict[str, Any]], time: str, power: str) -> list[dict[str, Any]]:
    """The change in energy that follows from those in time and in power."""
    powers = {row["counter"]: row for row in rows if row["response"] == power}
    found = []
    for row in rows:
        if row["response"] == time and (other := powers.get(row["counter"])):
            refused = row["refused"] or other["refused"]
            changes = {
                key: None if refused else (100 + row[key]) * (100 + other[key]) / 100 - 100
                for key in _CHANGES
            }
            outside = row["outside"] or other["outside"]
            about = {"response": "energy", "family": f"{time} × {power}", "outside": outside}
            found.append(row | changes | about | {"refused": refused})
    return found
