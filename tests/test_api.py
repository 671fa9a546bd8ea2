import json
from pathlib import Path

import pandas as pd
import pytest

import perfloom


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_dictionary_runs_and_its_answers_and_models_load():
    runs = pd.DataFrame({"threads": range(1, 25)})
    runs.assign(time=40 / runs.threads).to_csv("runs.csv", index=False)
    small = {"kind": "flags", "program": "cipher", "minimize": "code_size", "candidates": "-Os"}
    studies = {
        "small": small | {"search": {"rounds": 0}},
        "runs": {"kind": "import", "path": "runs.csv"},
    }
    models = {"scaling": {"study": "runs", "predict": "time", "families": "scaling"}}
    answer = perfloom.run({"studies": studies, "models": models}).studies["small"].answer
    predicted = perfloom.load().models["scaling"].predict(pd.DataFrame({"threads": [4, 16]}))
    assert answer.verdict == "better"
    assert predicted.time.tolist() == pytest.approx([10, 2.5], rel=0.2)
    assert perfloom.load().studies["small"].answer == answer
    assert Path("results/report.html").exists()


@pytest.mark.slow
def test_a_file_runs_once_and_tells_its_events(toy, logged):
    study = {"kind": "sweep", "program": "toy", "space": {"x": [1, 2]}, "samples": 1}
    config = {"programs": {"toy": toy | {"run": "$PROGRAM $x"}}, "studies": {"s": study}}
    Path("my.yaml").write_text(json.dumps(config))
    events = []
    results = perfloom.run("my.yaml", on_event=lambda study, event: events.append(event.kind))
    assert (events.count("built"), events.count("sampled")) == (1, 4)
    log = Path("results/logs/studies/s/events.jsonl").read_text().splitlines()
    assert [json.loads(line)["kind"] for line in log] == events
    assert "leader" in events
    assert set(results.measurements.point) == set(results.studies["s"].points.point)
    logged()
    pd.testing.assert_frame_equal(
        perfloom.run(config).studies["s"].points, results.studies["s"].points
    )
    assert logged() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        ("", "my.yaml is empty"),
        ("a:\n\tb: 1", "line 2"),
        ("studies: {s: {kind: sweep, program: cipher, sampels: 1}}", "studies.s.sampels"),
        (
            "studies: {s: {kind: sweep, program: cipher, flags: -fnone}}",
            "studies.s: no point builds",
        ),
    ],
)
def test_a_mistake_is_a_user_error(text, message):
    if text is not None:
        Path("my.yaml").write_text(text)
    with pytest.raises(perfloom.UserError, match=message):
        perfloom.run("my.yaml")
    with pytest.raises(perfloom.UserError, match="no finished study"):
        perfloom.load()
