import json
import subprocess
from pathlib import Path

import pytest


@pytest.mark.slow
def test_commands_are_compared_with_the_first(cli):
    commands = ["sleep 0.03", "sleep 0.12", "sleep 0.001"]
    done = cli("bench", *commands, "--json", "out.json")
    slower, faster = json.loads(Path("out.json").read_text())["comparisons"]
    assert done.exit_code == 1
    assert (slower["command"], slower["verdict"], faster["verdict"]) == (
        "sleep 0.12",
        "worse",
        "better",
    )
    assert 1.05 < slower["low"] < slower["ratio"] < slower["high"]
    assert done.stdout.splitlines()[-1].startswith("sleep 0.001: better")
    assert [path.name for path in Path().iterdir()] == ["out.json"]


@pytest.mark.slow
def test_a_command_runs_as_it_was_typed_after_its_preparation(cli, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O1 'x'")
    monkeypatch.delenv("LC_ALL", raising=False)
    command = 'false; echo "$CFLAGS${LC_ALL-}${PROGRAM-}$1 {a}" >>log # a comment'
    cli("bench", command, command, "--prepare", "echo before >>log", "--budget=0.01", "--warmup=0")
    assert Path("log").read_text().splitlines() == ["before", "-O1 'x' {a}"] * 6


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["true", "exit 3"], 1, "exit 3 fails: it exited with status 3"),
        (["exit 3", "true"], 2, "--exit-code"),
        (["exit 3", "exit 3", "--exit-code=3", "--threshold=1000"], 0, "exit 3 (#2)"),
        (["true", "no-such-command"], 2, "no-such-command: not found"),
        (["echo 1", "echo 2", "--same-output"], 1, "echo 2 fails"),
        (["echo $$", "echo 2", "--same-output"], 2, "Leave out --same-output"),
        (["true", "true", "--prepare=false"], 2, "--prepare failed"),
        (["--serve", "$PROGRAM $PORT", "true", "true"], 2, "start it by its path"),
        (["true"], 2, "at least two commands"),
        (["true", "true", "--build=make"], 2, "--revs"),
        (["true", "true", "--budget=soon"], 2, "is not a time"),
        (["--revs", "a", "b", "true"], 2, "not a git repository"),
    ],
)
@pytest.mark.slow
def test_failures_and_mistakes_are_named(cli, words, status, said):
    done = cli("bench", "--budget=0.01", *words)
    assert (done.exit_code, said in done.output) == (status, True), done.output


def test_markdown_keeps_a_command_as_text(cli):
    done = cli(
        "bench", "echo '<b>*a*' | cat", "echo @someone `true`", "--markdown", "--budget=0.01"
    )
    table = [line for line in done.stdout.splitlines() if line.startswith("|")]
    assert [line.replace("\\|", "").count("|") for line in table] == [5] * 4
    assert "<b>" not in done.stdout and "@someone" not in done.stdout


@pytest.mark.slow
def test_revisions_are_built_in_copies(cli):
    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    git("init")
    for pause in ("0.02", "0.1"):
        Path("source").write_text(f"sleep {pause}\n")
        git("add", ".")
        git("commit", "-m", pause)
    Path("source").write_text("exit 1\n")
    before = git("status", "--short"), git("reflog"), Path("source").stat().st_mtime_ns
    done = cli("bench", "--revs", "HEAD~", "HEAD", ".", "--build", "cp source a", "sh a", "--json")
    found = json.loads(done.stdout)["comparisons"]
    assert [(each["rev"], each["verdict"]) for each in found] == [
        ("HEAD", "worse"),
        (".", "now_fails"),
    ]
    assert found[0]["functions"] == [] and "mostly waits" in done.stdout
    assert before == (git("status", "--short"), git("reflog"), Path("source").stat().st_mtime_ns)
    assert (
        "HEAD~ does not build"
        in cli("bench", "--revs", "HEAD~", "HEAD", "--build=false", "a").output
    )
    assert 'no revision "v9"' in cli("bench", "--revs", "HEAD", "v9", "true").output
