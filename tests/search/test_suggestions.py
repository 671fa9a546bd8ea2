import numpy as np
import pandas as pd
import pytest

from perfloom.search import suggestions
from perfloom.search.suggestions import suggest_sets


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(suggestions, "_TREES", 30)
    monkeypatch.setattr(suggestions, "_TREES_IN_A_FOLD", 10)


def programs(loops, families=None):
    """Unrolling helps the programs with many loops and harms the rest, and LTO always helps."""
    rows = [
        (f"w{n}", (families or range(99))[n], flags, speedup)
        for n, share in enumerate(loops)
        for flags, speedup in {"-flto": 1.1, "-funroll-loops": 1.4 if share > 0.6 else 0.8}.items()
    ]
    table = pd.DataFrame(rows, columns=["workload", "family", "flags", "speedup"])
    return table, pd.DataFrame({"loops": loops}, index=[f"w{n}" for n in range(len(loops))])


def test_features_choose_the_first_set_where_they_tell_something():
    table, features = programs(np.linspace(0, 1, 30))
    many, few = (suggest_sets(table, features, {"loops": x, "new": 1}, 2, 1) for x in (0.9, 0.1))
    assert (many.sets[0], few.sets[0]) == ("-funroll-loops", "-flto")
    assert many.by_model and "by a model" in many.reason
    assert many.model_gain > many.single_gain == pytest.approx(1.1)


def test_features_that_tell_nothing_leave_the_best_single_set():
    table, features = programs(np.linspace(0, 1, 30))
    found = suggest_sets(table, features.assign(loops=1.0), {"loops": 0.9}, 1, 1)
    assert (found.sets, found.by_model) == (["-flto"], False)
    assert "best single set 1.100×" in found.reason


@pytest.mark.parametrize(("own", "count"), [({"loops": 0.9}, 3), ({"other": 1}, 0)])
def test_too_few_families_train_no_model(own, count):
    table, features = programs(np.linspace(0, 1, 30), [n % 3 for n in range(30)])
    found = suggest_sets(table, features, own, 1, 1)
    assert not found.by_model and found.reason.endswith(f"there are {count}")
