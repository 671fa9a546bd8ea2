"""Results that the released perfloom wrote, by running it from the repository's history."""

import compileall
import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import perfloom
from perfloom.builds.export.scripts import export

FIRST_RELEASE, LAST_RELEASE = "2ee483c", "538bc1e"


def run_release(commit, config, folder, *targets):
    (old := folder / "release").mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=perfloom.ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=old, check=True)
    compileall.compile_dir(old / "src", quiet=1)
    (folder / "config.yaml").write_text(json.dumps(config))
    words = [*targets, "-c2", "--configfile=config.yaml", f"--snakefile={old}/Snakefile"]
    if commit == LAST_RELEASE:
        # It has a way round Snakemake, which would take three times as long.
        words = ["-c", "import perfloom; perfloom.run('config.yaml')"]
    else:
        words = ["-m", "snakemake", *words]
    variables = os.environ | {"PYTHONPATH": str(old / "src")}
    subprocess.run([sys.executable, *words], cwd=folder, env=variables, check=True)


@pytest.mark.needs("git")
def test_the_last_releases_answers_stay_unless_their_winner_cannot_be_shipped(
    toy, logged, tmp_path, monkeypatch
):
    size = {"kind": "flags", "program": "toy", "minimize": "code_size", "search": {"rounds": 0}}
    size |= {"baseline": "-O1"}
    studies = {
        "sound": size | {"candidates": "-O1 -DLEAN -DVARIANT=1"},
        "unsafe": size | {"candidates": ["-O1 -DLEAN -Wl,--build-id=none -DVARIANT=2", "-Os"]},
        "sweep": {"kind": "sweep", "program": "toy", "flags": "-DVARIANT=3", "samples": 2},
    }
    config = {"programs": {"toy": toy}, "studies": studies}
    run_release(LAST_RELEASE, config, tmp_path)
    monkeypatch.chdir(tmp_path)
    before = perfloom.load().studies
    assert "build-id" in before["unsafe"].answer.flags
    logged()
    after = perfloom.run(config).studies
    # Only the baseline runs, to show whether it writes files.
    assert logged() == ["0 -"] * 2
    assert all(after[name].answer == before[name].answer for name in ("sound", "sweep"))
    assert "build-id" not in after["unsafe"].answer.flags
    assert export(after["sound"].folder, "make", tmp_path / "exported")


@pytest.mark.needs("git")
def test_a_finished_study_keeps_its_answer_and_an_unfinished_one_its_samples(
    toy, logged, tmp_path, monkeypatch
):
    search = {"kind": "flags", "program": "toy", "confirm": 8, "finalists": 1, "reduce": False}
    search |= {"baseline": "-O1 -DBUSY -DMILLISECONDS=45", "candidates": "-O1 -DBUSY"}
    studies = {
        "done": search | {"search": {"rounds": 1, "points": 2}},
        "half": search | {"search": {"rounds": 2, "points": 2}, "series": "half"},
    }
    config = {"programs": {"toy": toy}, "studies": studies}
    targets = ["results/studies/done/best.json", "results/work/half/measured-2.json"]
    run_release(FIRST_RELEASE, config, tmp_path, *targets)
    monkeypatch.chdir(tmp_path)
    done, work = tmp_path / "results/studies/done", tmp_path / "results/work"
    before = {name: (done / name).read_bytes() for name in ("best.json", "points.csv")}
    rounds = [json.loads((work / f"half/measured-{n}.json").read_text()) for n in range(3)]
    rows = [row for each in rounds for row in each["rows"] if row["role"] != "baseline"]
    rows = [row for row in rows if "-march=native" not in row["parameters"]["flags"]]
    times = {s["metrics"].get("time") for row in rows for s in row["samples"]} - {None}
    assert perfloom.load().studies["done"].answer.verdict == "better"

    shutil.rmtree(work / "done")
    logged()
    perfloom.run(config | {"studies": {"done": studies["done"]}})
    # Only to see that the baseline and the winner write the same files.
    assert len(logged()) <= 4
    assert {name: (done / name).read_bytes() for name in before} == before

    # Whatever the search would propose today, the rounds that were begun stay.
    monkeypatch.setattr("perfloom.tune.flag_search.propose_flags", None)
    assert perfloom.run(config).studies["half"].answer.verdict == "better"
    samples = pd.read_parquet("results/studies/half/raw/samples.parquet")
    assert times <= set(samples.query("metric == 'time'").value)
