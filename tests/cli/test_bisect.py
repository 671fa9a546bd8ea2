import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from perfloom import ROOT
from perfloom.measure import profiles

PROGRAM = """
#include <stdio.h>
namespace work {
__attribute__((noinline)) void steady(long n) { for (volatile long i = 0; i < n; i = i + 1); }
__attribute__((noinline)) void changing(int n) { for (volatile long i = 0; i < n; i = i + 1); }
}
char table[SIZE] = {1};
int main() { work::steady(SCALE * 10); work::changing(SCALE * COST); printf("cost %d\\n", COST); }
"""
BUILD = "g++ -O1 -include settings.h main.cc -o app"


def git(*words):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(subject, **files):
    for name, text in files.items():
        Path(name).write_text(f"{text}\n")
    git("add", ".")
    git("commit", "--allow-empty", "-m", subject)
    return git("rev-parse", "HEAD")


def state():
    asked = ["status --short --ignored", "stash list", "worktree list", "reflog", "for-each-ref"]
    return [git(*each.split()) for each in asked]


@pytest.fixture
def repository(tmp_path, cli, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    git("init", "-b", "main")


@pytest.fixture
def compiled(repository):
    """Makes four commits, of which the third is slower and the fourth larger."""

    def make(scale):
        Path("main.cc").write_text(PROGRAM)
        Path("data.txt").write_text("read by each run")
        made = []
        for cost, size in [(1, 1), (1, 2), (12, 2), (12, 90000)]:
            values = {"SCALE": scale, "COST": cost, "SIZE": size}
            settings = "\n".join(f"#define {name} {value}" for name, value in values.items())
            made.append(commit(f"Cost <b>{cost}</b>, size {size}", **{"settings.h": settings}))
        return made

    return make


@pytest.mark.slow
def test_culprits_are_found_in_a_merged_branch_and_behind_broken_commits(cli, repository, tmp_path):
    commit("Start", a=10, b=10, ok=0)
    git("tag", "-a", "v1", "-m", "v1")
    git("checkout", "-b", "side")
    commit("Tidy")
    on_branch = commit("Grow on a branch", b=20)
    commit("Tidy again")
    git("checkout", "main")
    before = commit("Other work")
    broken = commit("Break the build", a=13, ok=1)
    mended = commit("Mend it", ok=0)
    git("merge", "--no-ff", "side", "-m", "Merge")
    commit("Win some back", a=11)
    Path("a").write_text("not committed")
    log, unchanged = tmp_path / "log", state()
    build = f"git describe >>{log} && exit $(cat ok)"
    run = f"echo >>{log}; echo total $(($(cat a) + $(cat b)))"
    words = ["bisect", "v1", "HEAD", "--build", build, run, "--printed", r"total (\d+)"]
    done = cli(*words, "--json", tmp_path / "out.json")
    first, second = json.loads((tmp_path / "out.json").read_text())["culprits"]
    assert (first["commit"], first["ratio"]) == (on_branch, pytest.approx(30 / 20))
    assert (second["parent"], second["hidden"], second["commit"]) == (before, [broken], mended)
    assert f"One of the 2 commits in {before[:10]}..{mended[:10]}" in done.stdout
    assert (done.exit_code, state()) == (0, unchanged)
    work = log.read_text()
    assert "v1-" in work
    again = cli(*words, "--markdown", "--budget=20m", "--json", tmp_path / "out.json")
    assert f"| {on_branch[:10]} | Grow on a branch | 1.500×" in again.stdout
    assert log.read_text() == work


@pytest.mark.needs("g++", "perf", "valgrind")
@pytest.mark.slow
def test_the_function_is_named_by_bisect_and_by_bench(cli, compiled, monkeypatch):
    first, _, slower, _ = compiled(10**6)
    found = json.loads(
        cli("bisect", first, "HEAD", "--build", BUILD, "./app", "--threshold=30", "--json").stdout
    )
    (culprit,) = found["culprits"]
    assert culprit["commit"] == slower and culprit["low"] < culprit["ratio"] < culprit["high"]
    assert culprit["functions"][0]["name"].startswith("work::changing")
    monkeypatch.setattr(profiles, "_RECORD", "false")
    done = cli(
        "bench", "--revs", f"{slower}~..{slower}", "--build", BUILD, "./app", "--threshold=30"
    )
    assert "Valgrind's counts of instructions: work::changing(int) 100%" in done.stdout
    assert "Cost <b>12</b>, size 2" in done.stdout


@pytest.mark.needs("g++", "valgrind")
@pytest.mark.slow
def test_a_config_bisects_sizes_and_instructions(compiled, cli):
    first, _, slower, larger = compiled(10**5)
    study = {"kind": "bisect", "program": "p", "good": first}
    metrics = {"size": "binary_size", "count": "instructions"}
    raw = {
        "results": "../results",
        "programs": {
            "p": {"source": ".", "build": BUILD, "binary": "app", "run": "cat data.txt; $PROGRAM"}
        },
        "studies": {name: study | {"minimize": metric} for name, metric in metrics.items()},
    }
    Path("../c.yaml").write_text(yaml.safe_dump(raw))
    found = json.loads(cli("run", "../c.yaml", "--json").stdout)["studies"]
    size, count = (found[name]["bisection"]["culprits"] for name in metrics)
    assert [each["commit"] for each in (*size, *count)] == [larger, slower]
    assert count[0]["functions"][0]["name"] == "work::changing(int)"
    assert found["count"]["origin"] == "simulated"
    assert "Along the commits" in Path("../results/report.html").read_text()


def test_bench_goes_on_past_a_revision_that_does_not_build(cli, repository):
    first, broken, last = (commit(f"Status {n}", ok=n) for n in (0, 1, 0))
    words = ["--revs", f"{first}..", "--build", "exit $(cat ok)", "true", "--budget=0.01", "--json"]
    one, two = json.loads(cli("bench", *words).stdout)["comparisons"]
    assert (one["rev"], one["subject"], one["verdict"]) == (broken[:10], "Status 1", "now_fails")
    assert two["rev"] == last[:10] and two["ratio"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["HEAD", "HEAD~", "true"], "Give the older one first"),
        (["HEAD", "HEAD", "true"], "both revisions are the commit"),
        (["v9", "HEAD", "true"], 'no revision "v9"'),
        (["HEAD~", "HEAD"], "Give the command to time"),
        (["HEAD~", "HEAD", "true", "--printed", "x"], "--printed: needs exactly one group"),
        (["HEAD~", "HEAD", "true", "--build", "exit $(cat ok)"], "does not build"),
        (["HEAD~", "HEAD", "exit $(cat ok)"], "does not run: it exited with status 1"),
    ],
)
def test_mistakes_are_named(cli, repository, words, said):
    commit("Works", ok=0)
    commit("Fails", ok=1)
    done = cli("bisect", *words)
    assert (done.exit_code, said in done.output) == (2, True), done.output


@pytest.mark.needs("perf")
@pytest.mark.slow
def test_a_daemons_function_is_named_from_its_load_alone(cli, repository):
    shutil.copy(ROOT / "tests/server.c", ".")
    first, slower = commit("Fast", work=200000), commit("Slow", work=600000)
    words = ["--build", "cc -O1 -DWORK=$(cat work) server.c -o kv", "./kv load $PORT 60"]
    words += ["--serve", "./kv serve $PORT daemon worker", "--threshold=30", "--json"]
    (culprit,) = json.loads(cli("bisect", first, "HEAD", *words).stdout)["culprits"]
    assert (culprit["commit"], culprit["functions"][0]["name"]) == (slower, "answer_to")


@pytest.mark.parametrize(
    "words",
    [
        ["--build", "head -c $(cat n)000 /dev/zero >out", "--size", "out"],
        ["dd if=/dev/zero of=/dev/null bs=$(cat n)M count=1", "--metric", "max_rss"],
    ],
)
def test_a_files_size_and_the_peak_memory_are_bisected(cli, repository, words):
    first, _, larger, _ = (commit(f"Has {n}", n=n) for n in (8, 8, 32, 32))
    found = json.loads(cli("bisect", first, "HEAD", *words, "--threshold=30", "--json").stdout)
    assert [each["commit"] for each in found["culprits"]] == [larger]
