import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from perfloom import ROOT
from perfloom.core.errors import UserError
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.measure.patterns import Span, Text
from perfloom.study.rows import Proposal, Round


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    binary = tmp_path_factory.mktemp("server") / "server"
    subprocess.run(["cc", "-O1", ROOT / "tests/server.c", "-o", binary], check=True)
    return binary


def servers(mark):
    lines = (each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"]))
    return [line for line in lines if line[1:2] == ["serve"] and mark in line]


@pytest.fixture
def run_once(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(habits="", **keys):
        program = {
            "binary": str(server),
            "serve": f"$PROGRAM serve $PORT {habits} {os.getpid()}",
            "run": f"{server} load $PORT 10",
        }
        study = {"kind": "sweep", "program": "p"}
        raw = {"programs": {"p": program | keys}, "studies": {"s": study}}
        running = study_of(checked_config(raw).plan("s"))
        with running.trials(Round()) as trials:
            (row,) = trials.run_afresh(running.kind.listed(), "once", 1, warm_up=False)
        assert not servers(str(os.getpid()))
        return row

    return run


@pytest.mark.parametrize("habits", ["dozes", "worker", "daemon", "forks", "forks forgets"])
def test_the_cpu_time_is_that_of_all_the_servers_processes_during_the_load(run_once, habits):
    (sample,) = run_once(f"burns slow-start {habits}").samples
    # Ten requests of 20 ms, and none of the 300 ms of its start.
    assert sample.notes or 0.18 < sample.metrics["cpu_time"] < 0.45 + sample.metrics["time"] - 0.2
    assert sample.metrics["cpu_time"] < sample.metrics["time"] + 0.05


def test_the_client_is_not_counted_and_has_other_cores(run_once, tmp_path):
    cores = "grep Cpus_allowed_list /proc/self/status"
    row = run_once(
        serve=f"{cores} >{tmp_path}/server; $PROGRAM serve $PORT",
        run=f"{cores} >{tmp_path}/client; timeout 0.2 sh -c 'while :; do :; done' || :",
    )
    metrics = row.samples[0].metrics
    assert metrics["cpu_time"] < 0.02 and metrics["time"] >= 0.2
    apart = Path("server").read_text() != Path("client").read_text()
    assert apart == (len(os.sched_getaffinity(0)) > 1)


@pytest.mark.parametrize(
    ("habits", "keys", "status", "said"),
    [
        ("deaf", {"timeout": 0.5}, "timeout", "never listened on $PORT"),
        ("stubborn", {"timeout": 1}, "timeout", "did not end on SIGTERM"),
        ("", {"ready": "false", "timeout": 0.5}, "timeout", "`ready` command never succeeded"),
        ("crashes", {}, "crashed", "signal 11"),
        ("quits", {}, "crashed", "ended during the load"),
        ("", {"run": "exit 3"}, "crashed", "status 3"),
        ("", {"serve": "echo starting up; exit 7"}, "crashed", "ended before it was ready"),
    ],
)
def test_a_failure_comes_with_the_servers_last_output(run_once, habits, keys, status, said):
    row = run_once(habits, **keys)
    assert (row.status, said in row.reason, "starting up" in row.reason) == (status, True, True)


def test_ready_and_stop_replace_the_port_and_the_signal(run_once, server):
    row = run_once(
        serve="(sleep 0.1; touch up; until [ -e down ]; do sleep 0.01; done) & trap '' TERM; wait",
        ready="test -e up",
        stop="touch down",
        run="test -e up",
    )
    assert row.status == "ok", row.reason


@pytest.mark.parametrize(("name", "status"), [("TERM", 143), ("USR1", 138), ("KILL", 137)])
def test_a_signal_to_the_program_variable_reaches_the_program(run_once, server, name, status):
    script = f"""$PROGRAM serve 0 {os.getpid()} >log &
        until [ -s log ]; do sleep 0.01; done
        kill -{name} $!; wait $! || [ $? = {status} ]
        while pgrep -f '/server serve 0 {os.getpid()}$'; do sleep 0.01; done"""
    row = run_once(serve=None, run=script, timeout=10)
    assert row.status == "ok", row.reason


@pytest.mark.slow
def test_a_daemon_does_not_outlive_a_kill_of_perfloom(server, tmp_path, wait_for):
    mark = f"daemon-stubborn-{os.getpid()}"
    line = [sys.executable, "-c", "from perfloom.cli import main; main()", "bench"]
    line += ["--serve", f"{server} serve $PORT {mark}", "sleep 60", "sleep 61"]
    with subprocess.Popen(line, cwd=tmp_path, start_new_session=True) as process:
        wait_for(lambda: servers(mark))
        os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not servers(mark), 15)


def test_a_loads_coarse_timings_are_left_out_and_its_counts_are_not():
    text = "Failed: {}\nConnect: 0 {} 0.1 0 {}\n 50% {}\nerrors=0 p99={} took {} ms\nsum 1.25\n"
    runs = [text.format(0, 0, most, 1, 0.5, 3).encode() for most in (4, 6)]
    known = Text(runs, span := Span(1, 2), None, is_load=True)
    assert not known.difference(text.format(0, 1, 9, 0, 0.4, 2).encode(), span, "")
    remark = b"WARNING: The median and mean are far apart\n 66% 2\n"
    assert not known.difference(remark + runs[0], span, "")
    for old, new in [(b"Failed: 0", b"Failed: 2"), (b"errors=0", b"errors=1"), (b"1.25", b"1.5")]:
        assert known.difference(runs[0].replace(old, new), span, "")


@pytest.fixture
def project(server, tmp_path):
    (tmp_path / "kv").mkdir()
    shutil.copy(ROOT / "tests/server.c", tmp_path / "kv")
    return {
        "source": "kv",
        "build": "$CC -O1 server.c -o kv",
        "binary": "kv",
        "serve": "$PROGRAM serve $PORT",
        "run": f"{server} load $PORT 20",
    }


@pytest.mark.slow
def test_a_server_that_dies_drops_lies_or_breaks_a_limit_cannot_win(project, run_study):
    habits = [f"-DWORK=1 '-DHABIT=\"{each}\"'" for each in ("quits", "drops", "lies")]
    candidates = [
        *(each.replace("'", "") for each in habits),
        "-DWORK=1 -DPADDING",
        "-DWORK=100000",
    ]
    with Path(project["source"], "server.c").open("a") as source:
        source.write("#ifdef PADDING\nchar padding[1 << 20] = {1};\n#endif\n")
    study = {"kind": "flags", "program": "kv", "baseline": "-DWORK=2000000", "turns": False}
    study |= {"candidates": candidates, "search": {"rounds": 0}, "confirm": 8, "finalists": 1}
    study |= {"at_most": {"binary_size": "200%"}}
    folder = run_study({"programs": {"kv": project}, "studies": {"s": study}})
    best = yaml.safe_load((folder / "best.json").read_text())
    assert (best["objective"], best["flags"]) == ("cpu_time", "-DWORK=100000")
    table = (folder / "points.csv").read_text()
    for reason in ("ended during the load", "failed 1", "sum ", "`at_most` asks for"):
        assert reason in table


@pytest.mark.needs("clang", "llvm-profdata", "llvm-bolt-19")
@pytest.mark.slow
@pytest.mark.parametrize("habits", ["daemon worker hides", "forks _exit"])
@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_profiles_arrive_however_a_server_ends(project, tmp_path, monkeypatch, toolchain, habits):
    monkeypatch.chdir(tmp_path)
    project["serve"] += f" {habits}"
    study = {"kind": "flags", "program": "kv", "train": True, "toolchain": toolchain}
    raw = {"programs": {"kv": project}, "studies": {"s": study}}
    workspace = study_of(checked_config(raw).plan("s")).workspace
    point = Proposal(parameters={"flags": "-O2", "profile": True, "bolt": toolchain == "gcc"})
    ((build,), (recipe,)) = workspace.build([point]), workspace._recipes([point])
    assert not build.error
    (profile,) = (
        each for each in workspace.store.path(recipe.profile).rglob("*") if each.is_file()
    )
    tool = (
        ["gcov-dump", "-l"]
        if toolchain == "gcc"
        else ["llvm-profdata", "show", "--all-functions", "--counts"]
    )
    # Two of three turns of the loop in `answer_to`, or all, for each of the twenty requests.
    counts = (
        subprocess.check_output([*tool, profile], text=True)
        .replace(",", " ")
        .replace("[", " ")
        .replace("]", " ")
        .split()
    )
    assert {"400000", "399980", "266660"} & {*counts}
    if recipe.after_link:
        assert (
            "answer_to" in (workspace.store.path(recipe.after_link.files) / "0.fdata").read_text()
        )
    assert b"PERFLOOM_OUT" not in (workspace.store.path(build.tree) / "kv").read_bytes()


@pytest.mark.parametrize(
    ("keys", "said"), [({"stop": "x"}, "Give `serve` too"), ({"serve": "x"}, "needs a `run`")]
)
def test_a_servers_keys_come_together(keys, said):
    raw = {"programs": {"p": {"binary": "/bin/sh"} | keys}}
    with pytest.raises(UserError, match=said):
        checked_config(raw | {"studies": {"s": {"kind": "sweep", "program": "p"}}})
