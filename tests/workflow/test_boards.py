import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

import perfloom
from perfloom import ROOT
from perfloom.core.errors import UserError
from perfloom.core.records import TURN_RATIO
from perfloom.study import turn_taking as turns

pytestmark = pytest.mark.needs("sshd", "ssh", "busybox")
needs_arm = pytest.mark.needs("arm-linux-gnueabihf-gcc", "qemu-arm")
ARMHF = {"armhf": {"cc": "arm-linux-gnueabihf-gcc", "flags": "-static"}}


def config(program, target, **keys):
    study = {"kind": "sweep", "program": "p", "target": "t"} | keys
    return {"toolchains": ARMHF, "targets": {"t": target}, "programs": {"p": program}} | {
        "studies": {"s": study}
    }


def points(folder):
    return pd.read_parquet(folder / "points.parquet")


@needs_arm
@pytest.mark.parametrize("hosts", [[], ["pi-a"]])
def test_flags_are_tuned_for_arm_under_an_emulator(run_study, toy, boards, hosts):
    target = {"ssh": hosts, "ssh_options": boards[1], "emulator": "qemu-arm"}
    study = {"kind": "flags", "toolchain": "armhf", "minimize": "code_size"}
    study |= {"candidates": ["-O3 -DLEAN", "-Os -DLEAN -DWRONG"], "search": {"rounds": 0}}
    folder = run_study(config(toy, target, **study))
    assert list(points(folder).status) == ["ok", "ok", "wrong_output"]
    assert set(points(folder).origin) == {"emulated"}
    assert json.loads((folder / "best.json").read_text())["flags"] == "-O3 -DLEAN"
    assert (folder / "winner/program").read_bytes()[18] == 40  # ELF's number for ARM


@needs_arm
def test_a_binary_for_another_architecture_is_called_so(run_study, toy, boards):
    with pytest.raises(UserError, match=r"wrong architecture.*ARM.*pi-a"):
        run_study(config(toy, {"ssh": "pi-a", "ssh_options": boards[1]}, toolchain="armhf"))


def test_a_crash_on_a_board_is_a_points_result(run_study, toy, boards):
    target = {"ssh": "pi-a", "ssh_options": boards[1]}
    assert list(points(run_study(config(toy, target, flags="-DCRASH"))).status) == ["crashed"]


@pytest.mark.parametrize(
    "check", ["stdout", {"files": "out"}, {"tolerance": 0.1}, {"command": 'grep -q 42 "$OUTPUT"'}]
)
def test_a_busybox_board_without_cksum_or_flock_judges_outputs_and_frees_its_lock(
    run_study, boards, check
):
    run = "if command -v cksum flock; then exit 1; fi; echo $((x / 3 * 9 + 42)) >out; cat out"
    target = {"ssh": "pi-b", "ssh_options": boards[1]}
    program = {"run": run, "check": check, "keep": "out"}
    folder = run_study(config(program, target, space={"x": [1, 2, 3]}, samples=1))
    assert list(points(folder).status) == ["ok", "ok", "wrong_output"]
    assert (folder / "files" / points(folder).point[0] / "out").read_text() == "42\n"
    subprocess.run(["flock", "-n", boards[0]["pi-b"].folder / "lock", "true"], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["cat", "chmod", "grep", "head", "mv", "tail", "tar", "wc"])
def test_a_board_that_lacks_a_tool_works_or_names_it_and_stores_no_failure(run_study, boards, tool):
    target = {"ssh": "pi-b", "ssh_options": boards[1], "retry": 0}
    program = {"run": "echo 42", "check": {"tolerance": 0.1, "command": "true"}}
    study, link = config(program, target, samples=1), boards[0]["pi-b"].folder / "bin" / tool
    link.rename(hidden := link.with_name("hidden"))
    try:
        run_study(study)
    except UserError as error:
        assert re.search(rf"\b{tool}\b", str(error))
    hidden.rename(link)
    assert list(points(run_study(study)).status) == ["ok"]


def test_a_finished_study_keeps_its_answer_and_report_with_its_boards_off(
    run_study, toy, boards, tmp_path
):
    target = {"ssh": list(boards[0]), "ssh_options": boards[1], "retry": 0}
    study = {"kind": "flags", "minimize": "code_size", "candidates": "-O3 -DLEAN"}
    raw = config(toy, target, **study, search={"rounds": 0})
    table = points(folder := run_study(raw))
    boards[0]["pi-b"].kill(everything=True)
    for made in ("work", "studies"):
        shutil.rmtree(tmp_path / "results" / made)
    assert perfloom.run(raw).studies["s"].answer.flags == "-O3 -DLEAN"
    assert (tmp_path / "results/report.html").exists()
    pd.testing.assert_frame_equal(points(folder), table)
    raw["studies"]["s"]["candidates"] = "-Os"
    boards[0]["pi-a"].kill(everything=True)
    with pytest.raises(UserError, match="pi-b cannot be reached"):
        run_study(raw)


def test_an_unknown_host_key_is_refused_without_a_prompt(run_study, toy, boards, tmp_path):
    (tmp_path / "keys/known").write_text("")
    with pytest.raises(UserError, match=r"(?s)pi-a.*Host key verification failed"):
        run_study(config(toy, {"ssh": "pi-a", "ssh_options": boards[1]}))


def test_turns_are_taken_on_every_board_of_a_pool(boards, begin, any_machine, toy):
    target = {"ssh": list(boards[0]), "ssh_options": boards[1]}
    study = config(toy, target, kind="flags", baseline="-DBUSY -DMILLISECONDS=60")
    halves = ["-DBUSY -DMILLISECONDS=30", "-DBUSY -DMILLISECONDS=30 -DLEAN"]
    trials, searched = begin(study, *halves)
    assert turns.obstacle(trials, searched) == ""
    samples = [sample for row in turns.rank(trials, searched) for sample in row.samples]
    assert [each.metrics[TURN_RATIO] for each in samples] == [pytest.approx(0.5, rel=0.1)] * 4
    assert {each.machine for each in samples} == set(boards[0])


@pytest.fixture
def pool(boards, tmp_path):
    """A sweep whose runs note where and when they begin and end."""
    log = tmp_path / "runs.log"
    log.touch()
    (tmp_path / "data").write_text("input")
    note = f"read now _ </proc/uptime; echo $BOARD $now {{}} >>{log}"
    run = f"{note.format('begin')}; sleep 0.1; {note.format('end')}; echo $x; cat $DATASET"
    program = {"run": run, "metrics": {"echo": r"^(\d)$"}, "datasets": {"d": "data"}}
    target = {"ssh": list(boards[0]), "ssh_options": boards[1]}

    def runs():
        return [line.split() for line in log.read_text().splitlines()]

    return config(program, target, space={"x": [1, 2, 3]}, samples=6), runs


def assert_complete(folder):
    table = points(folder)
    assert (list(table.status), list(table.samples)) == (["ok"] * 3, [6] * 3)
    assert list(table.echo) == [1, 2, 3]


def test_a_pool_works_in_parallel_with_one_run_on_each_board(run_study, boards, pool):
    study, runs = pool
    # A second study on the same boards must queue behind the first, run by run.
    other = study | {"results": "other"}
    with ThreadPoolExecutor() as threads:
        folder, _ = threads.map(run_study, [study, other])
    assert_complete(folder)
    for name, server in boards[0].items():
        events = [event for board, _, event in runs() if board == name]
        assert len(events) > 30
        assert events == ["begin", "end"] * (len(events) // 2)
        assert not list((server.folder / "tmp").iterdir())
    assert any(a[2] == b[2] == "begin" for a, b in pairwise(runs()))
    samples = pd.read_parquet(folder / "raw/samples.parquet")
    assert set(samples.machine) == set(boards[0])
    assert set(samples.groupby("block").machine.nunique()) == {1}


@pytest.mark.parametrize("reboot", [False, True])
def test_a_board_that_goes_and_comes_back_loses_nothing(run_study, boards, pool, wait_for, reboot):
    study, runs = pool
    server = boards[0]["pi-b"]
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_study, study)
        wait_for(lambda: [run[0] for run in runs()].count("pi-b") >= 7 or running.done())
        server.kill(everything=reboot)
        server.start()
        assert_complete(running.result())
    # Three warm-ups, eighteen samples, and at most the run that was cut off.
    assert [run[2] for run in runs()].count("begin") <= 22


def test_a_board_that_stays_away_fails_the_job_by_name_and_it_resumes(
    run_study, boards, pool, wait_for
):
    study, runs = pool
    study["targets"]["t"] |= {"retry": 1, "ssh": "pi-b"}
    server = boards[0]["pi-b"]
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_study, study)
        wait_for(lambda: len(runs()) >= 15 or running.done())
        server.kill(everything=False)
        with pytest.raises(UserError, match="pi-b cannot be reached"):
            running.result()
    server.start()
    assert_complete(run_study(study))
    assert [run[2] for run in runs()].count("begin") <= 22


def test_a_pool_goes_on_without_a_board_that_stays_away(run_study, boards, pool, wait_for):
    study, runs = pool
    study["targets"]["t"]["retry"] = 1
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_study, study)
        wait_for(lambda: [run[0] for run in runs()].count("pi-b") >= 7 or running.done())
        boards[0]["pi-b"].kill(everything=True)
        assert_complete(folder := running.result())
    assert [run[2] for run in runs()].count("begin") <= 22
    samples = pd.read_parquet(folder / "raw/samples.parquet")
    assert set(samples.machine) == set(boards[0])
    assert set(samples.groupby("block").machine.nunique()) == {1}
    study["studies"]["s"]["samples"] = 7
    assert list(points(run_study(study)).samples) == [7] * 3


def test_a_dropped_link_leaves_nothing_running(run_study, boards, tmp_path, wait_for):
    pid = tmp_path / "pid"
    target = {"ssh": "pi-a", "ssh_options": boards[1], "retry": 0}
    program = {"run": f"trap '' TERM HUP; echo $$ >{pid}; while :; do sleep 1; done"}
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_study, config(program | {"timeout": 600}, target))
        wait_for(lambda: pid.exists() and pid.read_text())
        boards[0]["pi-a"].kill(everything=False)
        with pytest.raises(UserError, match="cannot be reached"):
            running.result()
    wait_for(lambda: not Path("/proc", pid.read_text().strip()).exists(), 20)


def test_a_boards_sensor_gives_energy_as_an_objective(run_study, boards, tmp_path):
    (tmp_path / "sensor_W").write_text("2.5\n")
    target = {"ssh": "pi-a", "ssh_options": boards[1]}
    target["sensors"] = {"a15": {"file": str(tmp_path / "sensor_W"), "interval": 0.01}}
    program = {"binary": "/bin/sleep", "run": "$PROGRAM $x"}
    study = config(program, target, space={"x": [0.1, 0.9]}, minimize="energy", samples=2)
    table = points(run_study(study))
    assert list(table.power) == pytest.approx([2.5, 2.5])
    assert table.energy[0] < table.energy[1]


def test_the_next_round_is_built_while_the_board_measures(workflow, toy, boards, tmp_path):
    # The board's first run ends only once the last round's builds have begun.
    built = tmp_path / "builds.log"
    wait = f"until [ $(wc -l <{built}) -ge 2 ]; do sleep 0.1; done"
    program = toy | {"run": f"{wait}; $PROGRAM", "build_parameters": "x", "timeout": 120}
    search = {"strategy": "random", "rounds": 2, "points": 1}
    target = {"ssh": "pi-a", "ssh_options": boards[1]}
    study = config(program, target, space={"x": [1, 2]}, search=search, samples=1)
    workflow(study, "results/studies/s/best.json")
    assert list(points(tmp_path / "results/studies/s").status) == ["ok", "ok"]


def test_the_overhead_benchmark_runs_and_cleans_up(boards, capsys):
    command = [sys.executable, ROOT / "benchmarks/ssh.py", "--samples=50", "pi-a", *boards[1]]
    printed = subprocess.check_output(command, text=True)
    assert printed.startswith("perfloom, a whole sample: ")
    assert not list((boards[0]["pi-a"].folder / "tmp").iterdir())
    with capsys.disabled():
        print(f"\n{printed}")
