"""Results that the released perfloom wrote, by running it from the repository's history."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import perfloom

RELEASE = "2ee483c"


@pytest.mark.needs("git")
def test_a_finished_study_keeps_its_answer_and_an_unfinished_one_its_samples(
    toy, logged, tmp_path, monkeypatch
):
    (old := tmp_path / "release").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=perfloom.ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=old, check=True)
    search = {"kind": "flags", "program": "toy", "confirm": 8, "finalists": 1, "reduce": False}
    search |= {"baseline": "-O1 -DBUSY -DMILLISECONDS=45", "candidates": "-O1 -DBUSY"}
    studies = {
        "done": search | {"search": {"rounds": 1, "points": 2}},
        "half": search | {"search": {"rounds": 2, "points": 2}, "series": "half"},
    }
    config = {"programs": {"toy": toy}, "studies": studies}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    targets = ["results/studies/done/best.json", "results/work/half/measured-2.json"]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "snakemake",
            *targets,
            "-c2",
            "--configfile=config.yaml",
            f"--snakefile={old}/Snakefile",
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(old / "src")},
        check=True,
    )
    monkeypatch.chdir(tmp_path)
    done, work = tmp_path / "results/studies/done", tmp_path / "results/work"
    before = {name: (done / name).read_bytes() for name in ("best.json", "points.csv")}
    rounds = [json.loads((work / f"half/measured-{n}.json").read_text()) for n in range(3)]
    rows = [row for each in rounds for row in each["rows"] if row["role"] != "baseline"]
    times = {s["metrics"].get("time") for row in rows for s in row["samples"]} - {None}
    assert perfloom.load().studies["done"].answer.verdict == "better"

    shutil.rmtree(work / "done")
    logged()
    perfloom.run(config | {"studies": {"done": studies["done"]}})
    assert logged() == []
    assert {name: (done / name).read_bytes() for name in before} == before

    # Whatever the search would propose today, the rounds that were begun stay.
    monkeypatch.setattr("perfloom.study.flag_search.propose_flags", None)
    assert perfloom.run(config).studies["half"].answer.verdict == "better"
    samples = pd.read_parquet("results/studies/half/raw/samples.parquet")
    assert times <= set(samples.query("metric == 'time'").value)
