import os
import signal
import subprocess
from pathlib import Path

import pytest

from perfloom.core.errors import MissingTool, UserError
from perfloom.measure.collectors import TOOLS

POLICY = "devices/system/cpu/cpufreq/policy0"
BEFORE = ["700000", "1900000"]


@pytest.fixture
def limits(sysfs):
    folder = sysfs(
        POLICY,
        related_cpus=" ".join(map(str, os.sched_getaffinity(0))),
        cpuinfo_min_freq=600000,
        cpuinfo_max_freq=2000000,
        scaling_min_freq=BEFORE[0],
        scaling_max_freq=BEFORE[1],
    )
    for cpu in os.sched_getaffinity(0):
        current = sysfs(f"devices/system/cpu/cpu{cpu}/cpufreq") / "scaling_cur_freq"
        current.symlink_to(folder / "scaling_max_freq")
    return lambda: [(folder / f"scaling_{end}_freq").read_text().strip() for end in ("min", "max")]


def test_each_point_runs_at_its_frequency_which_is_then_restored(study, limits, tmp_path):
    script = f"echo $frequency $(cat $PERFLOOM_SYSFS/{POLICY}/scaling_m??_freq) >>{tmp_path}/seen"
    done = study(script=script, space={"frequency": [1.2, 2]}, events=[])
    seen = set((tmp_path / "seen").read_text().splitlines())
    assert seen == {"1.2 1200000 1200000", "2 2000000 2000000"}
    assert limits() == BEFORE
    assert "GHz" not in done.warnings


def test_a_failing_program_keeps_its_status_and_the_frequency_is_restored(study, limits):
    row = study(script="exit 3", space={"frequency": 1}, events=[]).row
    assert "status 3" in row["reason"]
    assert limits() == BEFORE


def test_the_frequency_is_restored_after_a_timeout(study, limits):
    keys = {"space": {"frequency": 1}, "events": [], "timeout": 0.3}
    assert study(script="trap '' TERM; sleep 60", **keys).row["status"] == "timeout"
    assert limits() == BEFORE


def test_a_request_that_the_cpu_ignores_is_warned_of(study, limits, sysfs):
    for current in sysfs("").rglob("scaling_cur_freq"):
        current.unlink()
        current.write_text("1900000\n")
    done = study(script="true", space={"frequency": 1}, events=[])
    assert "may have been ignored" in done.warnings


def test_a_frequency_that_the_cpu_lacks_is_refused(study, limits, sysfs):
    with pytest.raises(UserError, match=r"offers 0\.6 to 2 GHz, and not 2\.5"):
        study(script="true", space={"frequency": [1, 2.5]}, events=[])
    sysfs(POLICY, scaling_available_frequencies="2000000 600000 ")
    with pytest.raises(UserError, match=r"offers 0\.6, 2 GHz, and not 1\."):
        study(script="true", space={"frequency": 1}, events=[])


def test_a_machine_without_cpufreq_is_refused(study):
    with pytest.raises(MissingTool, match="no cpufreq driver"):
        study(script="true", space={"frequency": 1}, events=[])


@pytest.fixture
def running(limits, wait_for, monkeypatch):
    monkeypatch.setenv("PERFLOOM_KILOHERTZ", "1000000")
    monkeypatch.setenv("PERFLOOM_POLICIES", "policy0")
    command = [TOOLS / "frequency.sh", "sh", "-c", "echo started; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        assert limits() == ["1000000"] * 2
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.guard = int(children[-1])
        wait_for(lambda: os.getsid(process.guard) == process.guard)
        yield process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_frequency_is_restored_after_a_kill(running, limits, wait_for, number):
    os.killpg(running.pid, number)
    wait_for(lambda: limits() == BEFORE)


def test_the_next_run_restores_it_if_even_the_guard_was_killed(running, limits):
    os.kill(running.guard, signal.SIGKILL)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    assert limits() != BEFORE
    subprocess.run([TOOLS / "frequency.sh", "true"], check=True)
    assert limits() == BEFORE
