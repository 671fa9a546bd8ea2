import subprocess
import sys
import tempfile

from perfloom.system.temporary import remove_abandoned, temporary_folder

KILLED = """
import os
from perfloom.system.temporary import temporary_folder
with temporary_folder() as folder:
    (folder / "inner").mkdir()
    (folder / "inner/file").touch()
    os._exit(0)
"""


def test_only_the_folders_of_this_machines_dead_processes_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    subprocess.run([sys.executable, "-c", KILLED], check=True)
    (abandoned,) = tmp_path.iterdir()
    another_hosts = f"perfloom-00000000{abandoned.name[17:]}"
    others = {tmp_path / name for name in (another_hosts, "perfloom-results", "perfloom.lock")}
    for folder in others:
        folder.mkdir()
    with temporary_folder() as in_use:
        remove_abandoned()
        assert set(tmp_path.iterdir()) == {in_use, *others}
