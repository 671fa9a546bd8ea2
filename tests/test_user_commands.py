import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from perfloom.core.errors import UserError
from perfloom.measure.tools import RUNNER
from perfloom.system.commands import busy_machine, run_command
from perfloom.system.temporary import is_running

NOBODY = 65534
# Two builds at once, each with a child that is hard to end, and one in a process group of its own.
BUILDING = """
import pathlib
from perfloom.system.commands import run_command, side_by_side
build = '''(trap "" TERM INT; exec sleep 600) & echo $! >>pids
    timeout 600 sleep 600 & echo $! >>pids
    echo $$ >>pids; sleep 600'''
side_by_side(lambda _: run_command(build, pathlib.Path(), {}, 600), range(3), 2)
"""


def pids(folder):
    return [int(word) for word in (folder / "pids").read_text().split()]


@pytest.mark.parametrize("start", ["", "setsid"])
def test_what_a_build_leaves_in_the_background_holds_up_no_timing(tmp_path, wait_for, start):
    child = f"({start} sh -c 'echo $$ >pids; exec sleep 600' &)"
    done = run_command(
        f"{child}; until [ -s pids ]; do sleep .01; done; echo built", tmp_path, {}, 600
    )
    (pid,) = pids(tmp_path)
    lock = os.open(os.environ["PERFLOOM_LOCK"], os.O_RDONLY)
    try:
        assert (done.status, done.message) == (0, "built")
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # A real daemon, such as a compiler cache's, is left for the next build.
        wait_for(lambda: is_running(pid) == bool(start), 20)
    finally:
        os.close(lock)
        if is_running(pid):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_builds_end_with_perfloom_however_it_ends(tmp_path, wait_for, kill, number):
    (tmp_path / "pids").touch()
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", interruptible + BUILDING]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        wait_for(lambda: len(pids(tmp_path)) == 6)
        kill(process.pid, number)
        process.wait(20)
    wait_for(lambda: not any(map(is_running, pids(tmp_path))), 20)
    assert len(pids(tmp_path)) == 6


@pytest.fixture
def shared_lock(monkeypatch):
    """A lock folder that is yet to be made, by a user with umask 077."""
    if os.geteuid():
        pytest.skip("being two users needs root")
    folder, umask = Path(tempfile.mkdtemp(dir="/tmp")), os.umask(0o077)
    folder.chmod(0o1777)
    monkeypatch.setenv("PERFLOOM_LOCK", str(folder / "lock"))
    yield folder / "lock"
    os.seteuid(0)
    os.umask(umask)
    shutil.rmtree(folder)


@pytest.mark.parametrize("maker", ["build", "timing"])
def test_another_user_can_take_a_lock_that_was_made_with_umask_077(shared_lock, tmp_path, maker):
    if maker == "build":
        run_command("true", tmp_path, {}, 60)
    else:
        # As on a board, where only the runner takes the lock.
        subprocess.run(["cc", RUNNER, "-o", tmp_path / "runner"], check=True)
        words = ["./runner", "supervise", shared_lock, "60", "", "whole", "true"]
        subprocess.run(words, cwd=tmp_path, input=b"", check=True)
    os.seteuid(NOBODY)
    with busy_machine():
        assert shared_lock.stat().st_uid == 0


def test_a_lock_that_is_closed_already_is_named_until_its_owner_runs_again(shared_lock):
    shared_lock.mkdir()
    os.seteuid(NOBODY)
    with pytest.raises(UserError, match=f"chmod a\\+rx {shared_lock}"), busy_machine():
        pass
    for user in (0, NOBODY):
        os.seteuid(user)
        with busy_machine():
            assert os.access(shared_lock, os.R_OK, effective_ids=True)
