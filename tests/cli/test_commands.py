import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from perfloom import ROOT, __version__
from perfloom.cli import COMMANDS, perfloom
from perfloom.engine import driver
from perfloom.engine.preflight import checked_config

MAIN = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'
PROJECTS = {
    "make": {"Makefile": "all: app test_app\napp test_app: main.c\n\t$(CC) -O2 -o $@ main.c\n"},
    "cmake": {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(a C)\n"
        "add_executable(app main.c)"
    },
    "meson": {"meson.build": "project('a', 'c')\nexecutable('app', 'main.c')\n"},
    "autoreconf": {
        "configure.ac": "AC_INIT([a],[1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\n"
        "AC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "bin_PROGRAMS = app\napp_SOURCES = main.c\n",
    },
}


def write_project(system):
    for name, text in {"main.c": MAIN, **PROJECTS[system]}.items():
        Path(name).write_text(text)


def in_a_process(*words):
    command = [sys.executable, "-c", "from perfloom.cli import main; main()", *words]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(cli, name):
    assert re.search(rf"Examples?:\n.*perfloom {name}", cli(name, "--help").stdout)
    rules = "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
    assert f"rule {name}:" not in rules


def test_help_loads_no_large_library():
    code = "import sys; from perfloom.cli import perfloom as p; p(['-h'], standalone_mode=False)"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"]).split()
    assert not {b"pandas", b"numpy", b"pydantic", b"snakemake"} & {*loaded}


def test_snakemake_is_not_given_a_config_past_the_limits(tmp_path):
    (path := tmp_path / "endless.yaml").write_text("x: &a {b: *a}\n")
    done = in_a_process("--cores", "1", "--configfile", str(path))
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "past the limit of 100,000 values" in done.stderr


def test_version_and_completion(cli):
    assert cli("--version").stdout == f"perfloom {__version__}\n"
    script = cli("completion", "bash").stdout
    program = Path(sys.executable).with_name("perfloom")
    line = f'COMP_WORDS=(perfloom be); COMP_CWORD=1; _perfloom_completion "{program}"'
    assert (
        subprocess.check_output(["bash", "-c", f"{script}\n{line}; echo $COMPREPLY"]) == b"bench\n"
    )


@pytest.mark.parametrize(
    "system",
    [
        pytest.param(name, marks=[pytest.mark.needs(name), *[pytest.mark.slow] * (name != "make")])
        for name in PROJECTS
    ],
)
@pytest.mark.slow
def test_init_writes_a_config_that_runs(cli, run_study, system):
    write_project(system)
    before = {*Path().iterdir()}
    assert cli("init").exit_code == 0
    assert {*Path().iterdir()} - before == {Path("perfloom.yaml")}
    raw = yaml.safe_load(Path("perfloom.yaml").read_text())
    assert checked_config(raw).plans["app"].program.binary.endswith("app")
    study = {"kind": "sweep", "program": "app", "samples": 1}
    best = run_study(raw | {"studies": {"app": study}}) / "best.json"
    assert json.loads(best.read_text())["verdict"] == "alone"
    assert "exists" in cli("init").stderr


def test_init_says_what_it_looked_for(cli):
    done = cli("init")
    assert done.exit_code == 1 and "--build" in done.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--run", " in.txt"], "single quotes"),
        (["--run", "$PROGRAM $DATASET"], "--dataset"),
        (["--run", "$PROGRAM", "--dataset", "main.c"], "never reads"),
        (["--build", "false"], "does not build"),
    ],
)
def test_tune_names_a_mistake(cli, words, said):
    write_project("make")
    done = cli("tune", "--build=make", "--binary=app", "--toolchain=gcc", *words)
    assert done.exit_code == 1 and said in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["tune", "--run", "$PROGRAM 'in"],
        ["tune", "--budget=-5"],
        ["bench", ":", ":", "--budget=-5s"],
    ],
)
def test_an_option_that_cannot_be_read_is_a_mistake_of_usage(cli, words):
    done = cli(*words)
    assert done.exit_code == 2 and "Invalid value for '--" in done.stderr


@pytest.fixture
def config_of_tune(tmp_path, monkeypatch):
    """What `tune` would run, given these words and this answer to its question."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(driver, "drive", lambda *_, **__: None)

    def run(*words, answer=""):
        done = CliRunner().invoke(perfloom, ["tune", *words], input=answer, catch_exceptions=False)
        return done.stderr if done.exit_code else yaml.safe_load(Path("perfloom.yaml").read_text())

    return run


@pytest.mark.parametrize("answer", ["app main.c", "./app main.c", "$PROGRAM main.c"])
def test_tune_proposes_all_but_how_to_run_the_program(config_of_tune, answer):
    write_project("make")
    Path("Makefile").write_text(PROJECTS["make"]["Makefile"] + "check:\n\t./test_app\n")
    assert "--run" in config_of_tune() and not Path("perfloom.yaml").exists()
    program = config_of_tune(answer=f"{answer}\n")["programs"]["app"]
    found = [program[key] for key in ("build", "binary", "test", "run", "files")]
    assert found == ["make", "app", "make check", "$PROGRAM main.c", ["main.c"]]


def test_a_script_of_the_projects_may_start_the_program(config_of_tune):
    write_project("make")
    Path("bench").write_text("#!/bin/sh\n./app <$DATASET\n")
    raw = config_of_tune("--run=./bench", "--dataset=main.c", "--test=")
    assert raw["programs"]["app"]["files"] == ["bench"]


@pytest.mark.parametrize(("budget", "said"), [("soon", "is not a time"), ("0", "longer than 0")])
def test_a_bad_budget_is_a_mistake_of_usage(cli, budget, said):
    done = cli("tune", "--build=make", "--binary=app", "--budget", budget)
    assert done.exit_code == 2 and said in done.stderr


@pytest.mark.slow
def test_run_prints_the_answers_each_time_and_a_failure_as_its_cause(cli, toy):
    study = {"kind": "sweep", "program": "toy", "space": {"n": [1]}, "samples": 1}
    raw = {"programs": {"toy": toy | {"run": "$PROGRAM $n"}}, "studies": {"s": study}}
    Path("perfloom.yaml").write_text(yaml.safe_dump(raw))
    first, second = in_a_process("run"), in_a_process("run", "perfloom.yaml")
    assert (first.returncode, first.stdout) == (0, second.stdout), first.stderr
    assert first.stdout == cli("show").stdout and first.stdout.startswith("s: ")
    assert len((first.stdout + first.stderr).splitlines()) < 10
    assert json.loads(cli("show", "--json").stdout)["studies"]["s"]["verdict"] == "alone"
    assert cli("show", "results/studies/s", "--markdown").stdout.startswith("### s\n")

    shutil.copy(ROOT / "README.md", "toy/toy.c")
    failed = in_a_process("run")
    assert failed.returncode == 1 and "studies.s: no point builds" in failed.stderr
    assert "Traceback" not in failed.stderr and "Error in rule" not in failed.stderr
    assert "Error in rule" in Path(failed.stderr.split("The log is ")[1].strip()).read_text()


def test_run_names_a_config_that_cannot_be_read(cli):
    Path("my.yaml").write_text("studies: [")
    done = cli("run", "my.yaml")
    assert done.exit_code == 1 and "my.yaml" in done.stderr
    assert cli("show").exit_code == 2
