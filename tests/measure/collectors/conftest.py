import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from perfloom.store.paths import MUMMI

HERE = Path(__file__).parent


@dataclass
class Result:
    folder: Path

    def __post_init__(self):
        self.points = pd.read_csv(self.folder / "points.csv")
        self.row = self.points.iloc[0]
        self.samples = pd.read_parquet(self.folder / "raw" / "samples.parquet")
        self.info = json.loads((self.folder / "study.json").read_text())
        self.details = self.info["details"]
        self.warnings = "\n".join(self.info["warnings"])
        self.mummi = self.folder / MUMMI


@pytest.fixture(autouse=True)
def sysfs(tmp_path, monkeypatch):
    """Writes files into a stand-in for /sys, which keeps every test off the real one."""
    root = tmp_path / "sys"
    root.mkdir()
    monkeypatch.setenv("PERFLOOM_SYSFS", str(root))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def write(folder, **files):
        (root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (root / folder / name).write_text(f"{text}\n")
        return root / folder

    return write


@pytest.fixture
def study(run_study, tmp_path):
    """Runs a counters study of a bundled program, a shell `script`, or a C file of this folder."""

    def run(program="mine", script=None, c=None, link="", target=None, run="$PROGRAM", **keys):
        config = {"targets": {"here": target or {}}}
        if script or c:
            (tmp_path / "source").mkdir(exist_ok=True)
            entry = {"source": "source", "run": run, "timeout": keys.pop("timeout", 60)}
            if c:
                shutil.copy(HERE / c, tmp_path / "source")
                entry["build"] = f"$CC $CFLAGS {c} -o program {link}"
            else:
                (tmp_path / "source" / "program").write_text(f"#!/bin/sh\n{script}\n")
                (tmp_path / "source" / "program").chmod(0o755)
            config["programs"] = {"mine": entry}
        common = {"kind": "counters", "program": program, "target": "here", "samples": 1}
        return Result(run_study(config | {"studies": {"s": common | keys}}))

    return run


@pytest.fixture
def pmu(on_path):
    """A `perf` for a CPU that has counters, which test machines seldom do."""
    on_path("perf", (HERE / "perf_with_counters.sh").read_text())


@pytest.fixture(autouse=True)
def with_mpi(mpi_on_this_machine):
    pass
