import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from filelock import FileLock

from perfloom.builds import testing
from perfloom.cli import perfloom
from perfloom.core.errors import UserError
from perfloom.engine.retrying import forget_failures
from perfloom.store import usage
from perfloom.store.entries import Store
from perfloom.store.migration import EARLIER
from perfloom.store.upkeep import prune

RESULTS = Path("results")


def config(program, **keys):
    study = {"kind": "sweep", "program": "p", "samples": 1} | keys
    return {"programs": {"p": program}, "studies": {"s": study}}


def statuses(folder):
    return list(pd.read_csv(folder / "points.csv").status)


def stored():
    return set(usage.stored(RESULTS / "store"))


def command(*words):
    return CliRunner().invoke(perfloom, words, catch_exceptions=False)


@pytest.fixture
def flaky(toy, tmp_path):
    """Until `mended` exists, x=2 does not build, x=3 crashes, and x=4 prints something else."""
    mended = f"[ -e {tmp_path}/mended ]"
    build = f"{mended} || [ $x != 2 ]; {toy['build']} -DVARIANT=$x"
    run = f"$PROGRAM; {mended} || case $x in 3) exit 9;; 4) echo more;; esac"
    program = toy | {"build": build, "run": run, "build_parameters": "x", "check": "stdout"}
    return config(program, space={"x": [1, 2, 3, 4]})


@pytest.mark.slow
def test_a_retry_builds_and_runs_only_what_failed(run_study, flaky, logged):
    failing = ["ok", "build_failed", "crashed", "wrong_output"]
    flaky["studies"]["other"] = flaky["studies"]["s"] | {"series": "other"}
    assert statuses(run_study(flaky, "other")) == failing
    Path("mended").touch()
    before = stored()
    assert forget_failures(RESULTS, ["s"], dry_run=True)["builds"] == 1
    assert stored() == before
    assert statuses(run_study(flaky)) == failing

    logged(), logged("builds.log")
    forget_failures(RESULTS, ["s"])
    assert statuses(run_study(flaky)) == ["ok"] * 4
    assert {line[0] for line in logged()} == {"2", "3", "4"}
    assert len(logged("builds.log")) == 1
    assert forget_failures(RESULTS, ["s"]) == {}
    assert statuses(run_study(flaky, "other")) == failing


@pytest.mark.slow
def test_a_retry_lets_a_mended_flag_set_win(run_study, toy, tmp_path):
    header = tmp_path / "lean.h"
    candidates = [f"-O3 -include {header}", "-O3 -DPADDED=99"]
    raw = config(
        toy, kind="flags", minimize="code_size", candidates=candidates, search={"rounds": 0}
    )
    assert "build_failed" in statuses(run_study(raw))
    header.write_text("#define LEAN\n")
    forget_failures(RESULTS, ["s"])
    assert f'"flags": "{candidates[0]}"' in (run_study(raw) / "best.json").read_text()


@pytest.mark.slow
def test_the_retry_command_makes_snakemake_look_again(flaky, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("perfloom.yaml").write_text(yaml.safe_dump(flaky))
    table = "results/studies/s/points.csv"
    assert "holds no store" in command("retry").stderr
    assert command("run", table).exit_code == 0
    Path("mended").touch()
    assert "Would try again: 1 failed build, 2 failed runs." in command("retry", "-n").stderr
    assert 'no study named "t"' in command("retry", "--study", "t").stderr
    assert command("retry", table).exit_code == 0
    assert statuses(RESULTS / "studies/s") == ["ok"] * 4


def assert_nothing_is_done_again(run_study, raw, logged):
    """Not even without the answer, as when a study is given more rounds or is reproduced."""
    logged(), logged("builds.log")
    for shelf in ("answers", "decisions"):
        shutil.rmtree(RESULTS / "store" / shelf)
    before = {entry for entry in stored() if entry.shelf == "builds"}
    run_study(raw)
    assert (logged(), logged("builds.log")) == ([], [])
    assert {entry for entry in stored() if entry.shelf == "builds"} == before


@pytest.mark.slow
def test_pruning_removes_an_old_source_and_keeps_all_that_is_used(run_study, toy, logged):
    raw = config(toy | {"datasets": {"d": "toy/toy.c"}}, kind="flags", minimize="code_size")
    raw["studies"]["s"] |= {"candidates": "-O3 -DLEAN", "search": {"rounds": 0}}
    run_study(raw)
    old = {entry for entry in stored() if entry.shelf in ("builds", "samples")}
    Path("toy/toy.c").write_text(Path("toy/toy.c").read_text().replace("42", "43"))
    run_study(raw)
    # This run asks only for the answer.
    run_study(raw)
    before = stored()
    assert "Would remove" in command("prune", "--dry-run").stdout
    assert stored() == before
    assert "Kept what these studies use: s." in command("prune").stdout
    assert not old & stored()
    assert "Every entry is in use." in command("prune").stdout
    assert_nothing_is_done_again(run_study, raw, logged)


@pytest.mark.slow
def test_pruning_keeps_the_trees_and_builds_of_each_variant(run_study, toy, logged, tmp_path):
    commit = "git add .; git -c user.name=a -c user.email=a@example.org commit -qm a"
    history = f"git init -q; {commit}; sed -i s/4000/3000/ toy.c; {commit}; sed -i s/3000/9/ toy.c"
    subprocess.run(history, shell=True, cwd=tmp_path / "toy", check=True)
    variants = {"old": {"rev": "HEAD~1"}, "new": {"rev": "HEAD", "flags": "-Os"}, "edited": None}
    raw = config(toy, kind="bench", variants=variants, minimize="code_size")
    run_study(raw)
    before = stored()
    assert prune(RESULTS).entries == {}
    assert stored() == before
    assert len(list(RESULTS.glob("store/trees/*/toy.c"))) == 3
    assert_nothing_is_done_again(run_study, raw, logged)


@pytest.mark.slow
def test_a_study_of_another_config_is_kept_until_it_is_dropped(run_study, toy, logged):
    first, second = config(toy), config(toy, flags="-DLEAN")
    second["studies"] = {"t": second["studies"]["s"]}
    run_study(first), run_study(second)
    assert prune(RESULTS).entries == {}
    with pytest.raises(UserError, match='no study named "u"'):
        prune(RESULTS, ["u"])
    assert prune(RESULTS, ["t"]).entries["builds"] == 1
    assert (RESULTS / "studies/t/best.json").exists()
    assert_nothing_is_done_again(run_study, first, logged)


@pytest.mark.slow
def test_a_store_from_before_uses_were_listed_is_kept_whole(run_study, toy, logged):
    run_study(config(toy, flags="-DLEAN"))
    run_study(config(toy))
    shutil.rmtree(RESULTS / "store" / usage.FOLDER)
    assert "--drop @earlier" in command("prune").stdout
    table = (run_study(config(toy)) / "points.csv").read_text()
    assert prune(RESULTS).entries == {}
    assert prune(RESULTS, [EARLIER]).entries["builds"] == 2
    logged()
    assert ((run_study(config(toy)) / "points.csv").read_text(), logged()) == (table, [])


def test_nothing_is_pruned_beside_a_run_or_by_a_damaged_list(run_study, toy):
    run_study(config(toy))
    before = stored()
    with FileLock(RESULTS / ".lock"), pytest.raises(UserError, match="Another run is using"):
        prune(RESULTS)
    for path in RESULTS.glob("store/uses/*/*-0"):
        path.write_text("")
    with pytest.raises(UserError, match="damaged, so nothing was removed"):
        prune(RESULTS)
    assert stored() == before


def test_a_retry_forgets_failed_tests_and_keeps_those_that_passed(tmp_path):
    store = Store(tmp_path / "store")
    with usage.recording(store.root, "confirm-0") as journal:
        journal.belongs_to("s", "c" * 64)
        store.put("tests", "a" * 64, testing.Tested(error="1 of 3 failed"))
        store.put("tests", "b" * 64, testing.Tested())
    assert forget_failures(tmp_path, ["s"]) == {"tests": 1}
    assert [*usage.stored(store.root)] == [("tests", "b" * 64)]
