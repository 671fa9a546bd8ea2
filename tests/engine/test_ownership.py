"""A results folder that also holds files of the user's."""

import shutil
import subprocess
from pathlib import Path

import pytest

import perfloom
from perfloom.core.errors import UserError
from perfloom.engine import ownership
from perfloom.engine.preflight import checked_config
from perfloom.engine.snakemake import logs
from perfloom.store import upkeep
from perfloom.store.entries import Store
from perfloom.store.migration import migrate
from perfloom.store.owned import MODEL, STUDY, Owned
from perfloom.store.paths import LIST, Paths

SWEEP = {
    "programs": {"p": {"run": "true $n"}},
    "studies": {"s": {"kind": "sweep", "program": "p", "space": {"n": [1]}, "samples": 2}},
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(root, *names, text="mine"):
    paths = [Path(root, name) for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return paths


def rewrite(owned, *names):
    with owned.draft() as draft:
        put(draft, *names, text="ours")


def start_as_snakemake_does(config):
    ownership.check(config, logs.foreign(config))
    with ownership.taken(config):
        logs.clear(config)


@pytest.mark.parametrize(
    "name",
    [
        *("report.html", "measurements.parquet", ".lock", "logs/report.log"),
        *("logs/studies/s/build-0.log", "work/s/prepared.json", "studies/s/points.csv"),
        *("studies/s/progress.json", "studies/s/best.json/inside", "store/stock.txt"),
        "models/m/scores.csv",
    ],
)
def test_a_file_in_the_way_is_named_before_anything_is_written(name):
    (path,) = put("results", name)
    before = sorted(Path().rglob("*"))
    config = checked_config(SWEEP | {"models": {"m": {"study": "s", "predict": "time"}}})
    with pytest.raises(UserError, match="did not write") as refusal:
        start_as_snakemake_does(config)
    assert path.is_relative_to(str(refusal.value).splitlines()[1].strip())
    assert (path.read_text(), sorted(Path().rglob("*"))) == ("mine", before)


@pytest.mark.slow
def test_files_added_after_a_run_outlast_the_next_and_stay_out_of_the_store(run_study):
    folder = run_study(SWEEP)
    mine = put(folder, "notes.txt", "raw/extra.csv", "winner/out.txt", "files/a/b")
    mine += put("results", "logs/job.log", "store/trees/oak", "store/staging/plan", "work/s/x")
    run_study(SWEEP | {"programs": {"p": {"run": "true again $n"}}})
    assert upkeep.prune(Path("results")).entries
    start_as_snakemake_does(checked_config(SWEEP))
    assert {path.read_text() for path in mine} == {"mine"}
    assert not [*Path("results/store").rglob("notes.txt")]


def test_a_new_winner_replaces_the_old_one_and_never_a_file_beside_it():
    rewrite(owned := Owned(Path("results/studies/s"), STUDY), "winner/lib/old.so", "best.json")
    (mine,) = put(owned.folder, "winner/app")
    for name in ("winner/app", "winner/app/app"):
        with pytest.raises(UserError, match="winner/app"):
            rewrite(owned, name)
    assert (owned.folder / "best.json").exists()
    rewrite(owned, "winner/other")
    assert {path.name for path in mine.parent.iterdir()} == {"app", "other"}
    assert mine.read_text() == "mine"


def test_a_table_of_the_users_beside_a_model_is_not_taken_for_a_stale_one():
    rewrite(owned := Owned(Path("results/models/m"), MODEL), "model.json")
    (mine,) = put(owned.folder, "predictions.csv")
    assert owned.obstacles() == [mine]


def test_in_a_folder_without_a_list_only_what_came_from_the_store_is_ours():
    with (store := Store(Path("results/store"))).staging() as staged:
        put(staged, "app", text="code")
        store.add_tree(staged)
    owned = Owned(Path("results/studies/s"), STUDY)
    put(owned.folder, "raw/points.parquet", "best.json", "winner/app", text="code")
    put(owned.folder, "winner/notes")
    migrate(Paths())
    assert owned.names() == {"raw/points.parquet", "best.json", "winner/app"}


@pytest.mark.slow
def test_a_run_is_still_ours_without_its_lists_or_its_store(run_study):
    (run_study(SWEEP) / LIST).unlink()
    shutil.rmtree("results/store")
    assert (run_study(SWEEP) / "best.json").exists()


@pytest.mark.needs("git")
@pytest.mark.parametrize(("results", "more"), [("out", []), (".", [".gitignore"])])
def test_git_sees_the_users_files_and_none_of_ours(results, more, run_study):
    subprocess.run(["git", "init", "-q"], check=True)
    mine = put(results, "plot.py", "logs/job.log", "studies/s/notes.txt")
    run_study(SWEEP | {"results": results})
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], text=True)
    assert sorted(seen.split()) == sorted([*map(str, mine), *more])


def test_a_gitignore_of_the_users_stays():
    (mine,) = put("results", ".gitignore")
    start_as_snakemake_does(checked_config(SWEEP))
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_a_value_that_a_failing_run_prints_stays_out_of_what_is_passed_on(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "tiger-lily-42")
    run = 'test $n = 1 || { echo "refused: $API_TOKEN" >&2; exit 3; }'
    study = SWEEP["studies"]["s"] | {"space": {"n": [1, 2]}}
    found = perfloom.run({"programs": {"p": {"run": run}}, "studies": {"s": study}})
    assert "refused: $API_TOKEN" in "".join(found.studies["s"].points.reason.dropna())
    for path in [found.folder / "report.html", *found.folder.glob("studies/s/**/*.*")]:
        assert b"tiger-lily" not in path.read_bytes(), path
