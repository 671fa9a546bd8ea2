"""The workflow as a wheel carries it, away from the checkout."""

import compileall
import json
import os
import re
import subprocess
import sys
import zipfile

import pytest
import yaml

from perfloom import ROOT

SHORTER = {
    "compress-flags": {"search": {"rounds": 1, "points": 2}, "confirm": 8, "reduce": False},
    "cavity-cpu": {"samples": 1},
    "cg-counters": {"samples": 3},
}
# Others of their kinds stay.
LEFT_OUT = ["cavity-flow", "ck-zlib", "mummi-gtc"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs Python code with the unpacked wheel in place of the checkout."""
    folder = tmp_path_factory.mktemp("site packages")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    # As pip does. Else each job may compile the library anew.
    compileall.compile_dir(folder, quiet=1)
    default = yaml.safe_load((path := folder / "perfloom/bundle/config/config.yaml").read_bytes())
    for name, keys in SHORTER.items():
        default["studies"][name] |= keys
    for name in LEFT_OUT:
        del default["studies"][name]
    path.write_text(yaml.safe_dump(default, sort_keys=False))

    def run(cwd, code, *arguments):
        check = f"import perfloom; assert str(perfloom.ROOT).startswith({str(folder)!r})"
        command = [sys.executable, "-c", f"{check}; {code}; main()", *arguments]
        variables = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr
        return done

    return run


def test_the_default_config_runs_in_an_empty_folder_with_a_space(installed, tmp_path):
    (folder := tmp_path / "my work").mkdir()
    perfloom = "from perfloom.cli import main"
    printed = installed(folder, perfloom, "--cores=2").stdout
    default = yaml.safe_load((ROOT / "config/config.yaml").read_bytes())
    for name in default["studies"].keys() - LEFT_OUT:
        study = default["studies"][name]
        best = json.loads((folder / "results/studies" / name / "best.json").read_bytes())
        assert f"{name}: {best['answer'].splitlines()[0]}" in printed
        assert best["verdict"] != "failed"
        assert best["verdict"] != "skipped" or study["optional"]
    assert len(printed.splitlines()) < 40
    assert all(f"model {name}: " in printed for name in default["models"])
    assert "Nothing to be done" in installed(folder, perfloom, "--cores=2").stderr

    installed(folder, perfloom, "--cores=1", "--report=snakemake.zip")
    with zipfile.ZipFile(folder / "snakemake.zip") as report:
        assert "The answer of the study" in report.read("snakemake/report.html").decode()


def test_the_manuals_module_runs_the_manuals_config(installed, tmp_path):
    def example(page, start):
        return re.search(rf"(?s)```\w+\n({start}.*?)```", (ROOT / page).read_text())[1]

    (tmp_path / "Snakefile").write_text(example("docs/architecture.md", "import perfloom"))
    (tmp_path / "config.yaml").write_text(example("config/README.md", "programs:"))
    done = installed(tmp_path, "from snakemake.cli import main", "all", "--cores=2")
    assert "buffers: " in done.stdout
    assert (tmp_path / "results/report.html").exists()
