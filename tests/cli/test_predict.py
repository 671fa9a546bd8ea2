import json
from pathlib import Path

import pandas as pd
import pytest

import perfloom
from perfloom.engine import outcome
from perfloom.store.paths import Paths

# They share a model, which takes seconds to train.
pytestmark = pytest.mark.slow

SIZES = [10, 20, 30, 40, 60, 80, 120, 160]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    rows = [(n, way, n * n * k / 100) for n in SIZES for way, k in (("fast", 1), ("slow", 3))]
    pd.DataFrame(rows, columns=["size", "way", "time"]).to_csv(folder / "runs.csv", index=False)
    study = {"kind": "import", "format": "csv", "path": str(folder / "runs.csv")}
    model = {"study": "s", "predict": "time", "families": "scaling", "space": {"size": [50, 500]}}
    config = {"results": str(folder / "results"), "studies": {"s": study}, "models": {"m": model}}
    return perfloom.run(config).folder


def test_pairs_are_predicted_with_an_interval(cli, results):
    Path("results").symlink_to(results)
    said = cli("predict", "m", "Size=50", "way=SLOW").stdout
    assert said.startswith("size=50, way=SLOW: time 75") and " to " in said and "[" not in said


def test_a_row_outside_the_data_says_so(cli, results):
    said = cli("predict", results / "models/m", "size=1000", "way=other").stdout
    assert "size 1000 is outside the training range, 10 to 160" in said
    assert "way other was never seen" in said


@pytest.mark.parametrize(
    "text",
    [
        "size,way,note\n50,fast,1\n100,slow,x\n",
        "Runs\n\nSIZE;Way;note\r\n50,0;fast;1\r\n100;slow;x\r\n",
    ],
)
def test_a_file_gives_a_prediction_for_each_row(cli, results, text):
    Path("rows.csv").write_text(text)
    done = cli("predict", results / "models/m", "rows.csv", "--json")
    rows = json.loads(done.stdout)["predictions"]
    assert [row["time_predicted"] for row in rows] == pytest.approx([25, 300], rel=0.02)
    assert all(row["time_low"] <= row["time_predicted"] <= row["time_high"] for row in rows)
    cli("predict", results / "models/m", "rows.csv", "--csv", "out.csv")
    assert list(pd.read_csv("out.csv")["note"]) == ["1", "x"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["size=5"], "reads way too"),
        (["sise=5", "way=fast"], 'no column named "sise"'),
        (["size=big", "way=fast"], 'holds "big"'),
        (["size=1", "size=2", "way=fast"], "given twice"),
        (["size=1", "fast"], "not NAME=VALUE"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_mistakes_are_named(cli, results, words, said):
    done = cli("predict", results / "models/m", *words)
    assert done.exit_code == 2 and said in done.stderr


def test_a_run_prints_what_its_config_asked_to_have_predicted(results):
    text = outcome.gather(Paths(results), [], ["m"]).text()
    assert "predicted for size=50, way=fast: time 25" in text
    assert "size 500 is outside the training range" in text
