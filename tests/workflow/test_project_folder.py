"""`perfloom run` in a folder that holds a project."""

import json
import subprocess
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.needs("git", "python3")
def test_a_regression_exits_with_1_and_only_the_users_commands_import_from_the_project(
    cli, tmp_path
):
    subprocess.run(["git", "init", "-q"], check=True)
    mine = ["my.yaml", "gen.py", "neighbour.py", "random.py", "yaml.py"]
    for name in mine:
        Path(name).write_text("raise SystemExit('imported')")
    Path("neighbour.py").write_text("")
    Path("gen.py").write_text("import neighbour")
    program = {"run": f"python3 -B {tmp_path}/gen.py"}
    study = {"kind": "bench", "program": "p", "variants": {"old": {}, "new": {"run": "false"}}}
    Path("my.yaml").write_text(json.dumps({"programs": {"p": program}, "studies": {"b": study}}))
    for _ in range(2):
        done = cli("run", "my.yaml", "--json")
        assert done.exit_code == 1
        assert json.loads(done.stdout)["studies"]["b"]["verdict"] == "now_fails"
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], text=True)
    assert sorted(seen.split()) == sorted(mine)
