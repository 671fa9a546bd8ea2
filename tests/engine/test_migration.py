"""The migration happens once. tests/workflow/test_upgrade.py gives it real releases' results."""

import shutil

import pytest

from perfloom.engine import migration
from perfloom.store import usage
from perfloom.store.migration import EARLIER, migrate
from perfloom.store.paths import Paths

STORE = Paths().store


def sweep(command="true"):
    study = {"kind": "sweep", "program": "p", "samples": 1}
    return {"programs": {"p": {"run": command}}, "studies": {"s": study}}


def make_old():
    for shelf in (usage.FOLDER, "answers", "decisions"):
        shutil.rmtree(STORE / shelf)


@pytest.fixture
def looks(monkeypatch):
    """The studies for which an old answer was looked for. The first look ends as by a kill."""
    found = []

    def look(study):
        found.append(study.plan.program.run)
        if len(found) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(migration, "_keep_answer", look)
    return found


@pytest.mark.slow
def test_a_new_results_folder_is_never_migrated(run_study, looks):
    run_study(sweep()), run_study(sweep("true again"))
    assert (looks, [*usage.questions(STORE)]) == ([], ["s"])


@pytest.mark.slow
def test_each_config_of_an_old_study_is_taken_over_once_and_again_after_a_kill(run_study, looks):
    run_study(sweep())
    make_old()
    with pytest.raises(KeyboardInterrupt):
        run_study(sweep())
    for command in ("true", "true", "true again"):
        run_study(sweep(command))
        shutil.rmtree(STORE / "answers")
    assert looks == ["true", "true", "true again"]


def test_what_is_stored_after_the_migration_does_not_count_as_old(run_study):
    run_study(sweep())
    make_old()
    migrate(Paths())
    old = usage.entries(STORE, EARLIER)
    run_study(sweep("true again"))
    migrate(Paths())
    assert old and usage.entries(STORE, EARLIER) == old < {*usage.stored(STORE)}
