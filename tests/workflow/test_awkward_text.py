"""Text and paths that Snakemake could take for wildcards, patterns or templates."""

import json
import random
import subprocess
import sys

import pandas as pd
import yaml

from perfloom import ROOT

PIECES = [*"{}$\\'\" *?[]()%#;&|é,:a1", "{x}", "${CC}", "{{", "}}", "{3}", "{study}", "{% x %}"]
PIECES += ["{print}", r"\d{3}", "{0}", "{a,b}", "{{x}}", "}{"]


def test_any_text_or_path_passes_through_snakemake_unchanged(tmp_path):
    # Each text has all the pieces, in an order of its own.
    texts = ["".join(random.Random(seed).sample(PIECES, len(PIECES))) for seed in range(6)]
    home, results, source, data, table, last = texts
    values = [*PIECES[-13:], last]
    (folder := tmp_path / f"home{home}").mkdir()
    (folder / f"src{source}").mkdir()
    (folder / f"data{data}").write_text("7")
    (folder / f"runs{table}.csv").write_text("threads,time\n1,2\n2,1\n")
    program = {
        "description": " ".join(texts),
        "source": f"src{source}",
        "run": """printf %s "${x}" | wc -c | cat - $DATASET | awk '{n += $1} END {print n+100}'""",
        "datasets": {data: f"data{data}"},
        "metrics": {"size": {"pattern": r"^(\d{3})$", "unit": last}},
    }
    studies = {
        "s": {"kind": "sweep", "program": "p", "space": {"x": values}, "samples": 1}
        | {"minimize": "size", "series": last},
        "i": {"kind": "import", "format": "csv", "path": f"runs{table}.csv", "credit": last},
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
    assert json.loads((out / "studies/i/study.json").read_text())["details"]["credit"] == last
    assert (out / "report.html").exists()
