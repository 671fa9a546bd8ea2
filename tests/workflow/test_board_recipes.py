"""Profiles, allocators and the CPU's name, for a program that runs on a board."""

import shutil
import subprocess
from pathlib import Path

import pytest

from perfloom import ROOT
from perfloom.builds.export.scripts import export
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.measure import machines
from perfloom.study.rows import Proposal, Round

pytestmark = pytest.mark.needs("sshd", "ssh", "busybox")
MAIN = """#include <stdio.h>
#include <stdlib.h>
int main(void) {
    for (int i = 0; i < 1000; i++) { void *volatile block = malloc(i); free(block); }
    puts("done");
}"""
ARM = "qemu-arm -cpu cortex-a7 -L /usr/arm-linux-gnueabihf"


@pytest.fixture
def on_board(boards, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/main.c").write_text(MAIN)
    Path("src/Makefile").write_text("program: main.c\n\tcc -O1 main.c -o program\n")

    def study(toolchain, emulator=None, flags="", **keys):
        keys |= {"kind": "flags", "program": "p", "baseline": "as-built", "train": True}
        raw = {
            "toolchains": {"own": {"cc": toolchain, "flags": flags}},
            "targets": {"t": {"ssh": "pi-b", "ssh_options": boards[1], "emulator": emulator}},
            "programs": {"p": {"source": "src", "build": "make"}},
            "studies": {"s": keys | {"toolchain": "own", "target": "t"}},
        }
        return study_of(checked_config(raw).plan("s"))

    return study


def point(**levers):
    return Proposal(parameters={"flags": "as-built"} | levers)


def builds_on(boards):
    return [*(boards[0]["pi-b"].folder / "tmp").glob("*/*/program")]


@pytest.mark.needs("arm-linux-gnueabihf-gcc", "qemu-arm")
def test_a_cross_build_trains_on_a_board_for_its_cpu_and_its_export_cross_compiles(
    on_board, boards
):
    study = on_board("arm-linux-gnueabihf-gcc", ARM, cpu="native")
    flag = study.workspace.tools().for_cpu("native")
    assert flag == "-mcpu=cortex-a7"
    study.workspace.write_winner(point(flags=f"as-built {flag}", profile=True))
    winner = study.plan.folder / "winner"
    assert [*(winner / "perfloom-profile").rglob("*.gcda")]
    assert not builds_on(boards)
    export(study.plan.folder, "make", kept := Path("src/perfloom-export/s").absolute())
    subprocess.run(kept / "renew.sh", check=True, capture_output=True)
    subprocess.run([kept / "with", "make"], cwd="src", check=True)
    assert Path("src/program").read_bytes() == (winner / "program").read_bytes()
    assert (winner / "program").read_bytes()[18] == 40  # ELF's number for ARM


@pytest.mark.needs("clang", "llvm-profdata")
def test_clangs_profile_comes_back_and_native_is_never_the_hosts_flag(on_board):
    study = on_board("clang", cpu="native")
    assert study.workspace.tools().for_cpu("native").startswith("-march=x86-64")
    study.workspace.write_winner(point(profile=True))
    assert (study.plan.folder / "winner/perfloom-profile/clang.profdata").exists()


@pytest.mark.parametrize(("allocator", "flags"), [("mimalloc", ""), ("jemalloc", "-static")])
def test_an_allocator_needs_nothing_on_the_board(on_board, allocator, flags):
    study = on_board("gcc", flags=flags)
    workspace = study.workspace
    (lever,) = (each for each in workspace.levers if each.name == "allocator")
    offered = [
        each.words for each in lever.options(workspace.tools(), study.plan.study, workspace.signs)
    ]
    assert allocator in offered
    assert ("mimalloc" in offered) == (not flags)
    with study.trials(Round()) as trials:
        (row,) = trials.run_afresh([point(allocator=allocator)], "", 1)
    assert row.status == "ok", row.reason
    carried = workspace.store.path(row.build.tree).rglob("libmimalloc.so.*")
    assert len([*carried]) == (not flags)


def test_a_board_with_little_disk_holds_two_builds_at_most(on_board, boards, monkeypatch):
    monkeypatch.setattr(machines, "_RESERVE", shutil.disk_usage("/").total * 100)
    points = [point(flags=f"as-built -O{level}") for level in "0123"]
    with on_board("gcc").trials(Round()) as trials:
        assert {row.status for row in trials.run_afresh(points, "", 2)} == {"ok"}
        assert len(builds_on(boards)) == 2


def test_a_server_is_trained_and_measured_on_the_board(boards, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    shutil.copy(ROOT / "tests/server.c", "src")
    program = {"source": "src", "build": "cc -O1 server.c -o program"}
    program |= {"serve": "$PROGRAM serve $PORT daemon burns", "run": "./program load $PORT 3"}
    keys = {"kind": "flags", "program": "p", "baseline": "as-built", "train": True, "target": "t"}
    target = {"ssh": "pi-b", "ssh_options": boards[1]}
    raw = {"targets": {"t": target}, "programs": {"p": program}, "studies": {"s": keys}}
    study = study_of(checked_config(raw).plan("s"))
    with study.trials(Round()) as trials:
        (row,) = trials.run_afresh([point(profile=True)], "once", 1, warm_up=False)
    assert row.status == "ok", row.reason
    assert row.samples[0].metrics["cpu_time"] > 0.055
