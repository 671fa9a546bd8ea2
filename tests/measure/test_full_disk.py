import subprocess
import sys

import pytest

SORT = "seq 3000000 | sort --buffer-size=1M"
# Each fills the disk, and clears up before it ends.
COMMANDS = [
    f"{SORT} >/dev/null",
    f"{SORT} 2>/dev/null >/dev/null",
    f"{SORT} | tail -n 1",
    "seq 3000000 >big 2>/dev/null || { rm big; exit 3; }",
]
SCRIPT = """
import pandas, subprocess, sys
from perfloom.engine.driver import drive
from perfloom.core.errors import UserError
from perfloom.study.loop import Step

def run(command):
    study = {"kind": "sweep", "program": "p", "samples": 1}
    raw = {"programs": {"p": {"run": command, "check": "exit"}}, "studies": {"s": study}}
    try:
        drive(raw, [], 1, lambda name: None, Step("summarise", "s"))
    except UserError as error:
        return "full" if "is full" in str(error) else error
    return pandas.read_csv("results/studies/s/points.csv").status[0]

for options in ("size=8m", "remount,size=256m"):
    subprocess.run(f'mount -t tmpfs -o {options} tmpfs "$TMPDIR"', shell=True, check=True)
    print(*map(run, sys.argv[1:]))
"""


@pytest.mark.slow
def test_a_full_temporary_folder_is_never_a_points_result(tmp_path, monkeypatch):
    (tmp_path / "small").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "small"))
    command = ["unshare", "--map-root-user", "--mount", sys.executable, "-c", SCRIPT]
    printed = subprocess.check_output([*command, *COMMANDS, "exit 3"], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["full full full full crashed", "ok ok ok ok crashed"]
