"""Text and paths that Snakemake could take for wildcards, patterns or templates."""

import json
import subprocess
import sys

import pandas as pd
import yaml
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from perfloom import ROOT

PIECES = [*"{}$\\'\" *?[]()%#;&|é,:a1", "{x}", "${CC}", "{{", "}}", "{3}", "{study}", "{% x %}"]
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
@given(st.lists(awkward, min_size=12, max_size=12, unique=True))
@example(["{study}", "${CC}", "{print}", r"\d{3}", "{0}", "{a,b}", "{{x}}", "}{"])
def test_any_text_or_path_passes_through_snakemake_unchanged(tmp_path_factory, texts):
    home, results, source, data, table, *values = texts
    (folder := tmp_path_factory.mktemp("awkward") / f"home{home}").mkdir()
    (folder / f"src{source}").mkdir()
    (folder / f"data{data}").write_text("7")
    (folder / f"runs{table}.csv").write_text("threads,time\n1,2\n2,1\n")
    program = {
        "description": " ".join(texts),
        "source": f"src{source}",
        "run": """printf %s "${x}" | wc -c | cat - $DATASET | awk '{n += $1} END {print n+100}'""",
        "datasets": {data: f"data{data}"},
        "metrics": {"size": {"pattern": r"^(\d{3})$", "unit": texts[-1]}},
    }
    studies = {
        "s": {"kind": "sweep", "program": "p", "space": {"x": values}, "samples": 1}
        | {"minimize": "size", "series": texts[-1]},
        "i": {"kind": "import", "format": "csv", "path": f"runs{table}.csv", "credit": texts[-1]},
    }
    config = {"results": f"out{results}", "programs": {"p": program}, "studies": studies}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--cores=2"]
    done = subprocess.run(
        [*command, "--configfile=config.yaml"], cwd=folder, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    out = folder / f"out{results}"
    points = pd.read_parquet(out / "studies/s/points.parquet")
    assert dict(zip(points.x, points["size"], strict=True)) == {
        value: len(value.encode()) + 107 for value in values
    }
    assert json.loads((out / "studies/i/study.json").read_text())["details"]["credit"] == texts[-1]
    assert (out / "report.html").exists()
