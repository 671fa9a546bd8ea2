import gc
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import settings

from perfloom import ROOT
from perfloom.cli import perfloom
from perfloom.config import load
from perfloom.engine.driver import drive
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.measure import passes
from perfloom.measure.machines import Machine
from perfloom.study import turn_taking
from perfloom.study.loop import Step
from perfloom.study.rows import Round, flag_set
from perfloom.tune import flag_search

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*tools): skipped, by name, where a tool is missing")
    config.addinivalue_line("markers", "slow: takes some seconds, so `make quick` leaves it out")
    config.addinivalue_line("markers", "own_tools: compiles perfloom's tools into its own store")


def pytest_collection_modifyitems(items):
    """The longest go first, so that neither worker is left alone with them at the end."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


def pytest_collection_finish():
    """Else each collection of garbage walks all the libraries that the tests import."""
    gc.freeze()


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for tool in marker.args:
            if not shutil.which(tool):
                # .ci/run installs every tool, so a skip there would hide a broken install.
                (pytest.fail if "PERFLOOM_ALL_TOOLS" in os.environ else pytest.skip)(
                    f"needs {tool}"
                )


@pytest.fixture(scope="session")
def reference_data():
    if "PERFLOOM_REFERENCE_DATA" not in os.environ:
        pytest.skip("PERFLOOM_REFERENCE_DATA is not set")
    return Path(os.environ["PERFLOOM_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def own_machine_lock(tmp_path_factory):
    """Tests assert no timing, so they need not queue behind each other's."""
    os.environ["PERFLOOM_LOCK"] = str(tmp_path_factory.mktemp("machine") / "lock")


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """The solver keeps its measured blocking there."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def bundled_programs_read_once():
    load.bundled_programs = load.bundled_programs().copy


@pytest.fixture(scope="session")
def compiled_tools():
    return {}


@pytest.fixture(autouse=True)
def tools_compiled_once(compiled_tools, tmp_path_factory, monkeypatch, request):
    """Each test has a new store, and compiling the same tools for each would be half its time."""
    compile_tool, probe = Machine.compile, flag_search.probe_flags

    def remembering(machine, sources, *words, **options):
        if (key := (*sources, *words, *options.items())) not in compiled_tools:
            built = compile_tool(machine, sources, *words, **options)
            compiled_tools[key] = Path(shutil.copy(built, tmp_path_factory.mktemp("tool")))
        return compiled_tools[key]

    def probing(compiler, *arguments):
        if (key := (*compiler, *arguments)) not in compiled_tools:
            compiled_tools[key] = probe(compiler, *arguments)
        return compiled_tools[key]

    if not request.node.get_closest_marker("own_tools"):
        monkeypatch.setattr(Machine, "compile", remembering)
        monkeypatch.setattr(flag_search, "probe_flags", probing)


@pytest.fixture(autouse=True)
def short_runs_once(monkeypatch):
    """Most programs here are so short that each sample would be five runs."""
    monkeypatch.setattr(passes, "MOST_REPEATS", 1)


@pytest.fixture
def run_study(tmp_path, monkeypatch):
    """Drives a config in this process as far as one study's answer, and returns its folder."""
    monkeypatch.chdir(tmp_path)

    def run(raw, name=None):
        name = name or next(iter(raw["studies"]))
        rule = "import_study" if raw["studies"][name]["kind"] == "import" else "summarise"
        return drive(raw, [], 2, lambda name: None, Step(rule, name)).folder(name).absolute()

    return run


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(perfloom, [*map(str, words)], catch_exceptions=False)


@pytest.fixture
def begin(tmp_path, monkeypatch):
    """The trials of the flags study `s`, and whole runs of its baseline and of these flag sets."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(raw, *sets):
            plan = checked_config(raw).plan("s")
            trials = stack.enter_context(study_of(plan, jobs=2).trials(Round()))
            baseline = flag_set(plan.study.baseline, "baseline")
            points = [baseline, *(flag_set(flags, "listed") for flags in sets)]
            return trials, trials.run(points, trials.schedule("", 2), trials.establish(baseline))

        yield start


@pytest.fixture
def any_machine(monkeypatch):
    """Takes turns on a steady machine, or one so loaded that a busy program gets part of a core."""
    monkeypatch.setattr(turn_taking, "STEADY", 1)
    monkeypatch.setattr(turn_taking, "ONE_BUSY_CORE", (0.15, 1.1))


@pytest.fixture
def workflow(tmp_path):
    """Runs Snakemake in the test's folder. With `wait=False`, returns the running process."""

    def run(raw, *arguments, wait=True, check=True, prefix=()):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(raw, sort_keys=False))
        command = [*prefix, sys.executable, "-m", "snakemake", *arguments]
        command += ["--snakefile", ROOT / "Snakefile", "--cores=2", "--configfile=config.yaml"]
        if not wait:
            with (tmp_path / "background.log").open("w") as log:
                return subprocess.Popen(
                    command, cwd=tmp_path, stdout=log, stderr=log, start_new_session=True
                )
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The config of tests/toy.c, which writes a line to `toy.log` for each of its runs."""
    (tmp_path / "toy").mkdir()
    shutil.copy(ROOT / "tests" / "toy.c", tmp_path / "toy")
    (tmp_path / "toy.log").touch()
    (tmp_path / "builds.log").touch()
    monkeypatch.setenv("TOY_LOG", str(tmp_path / "toy.log"))
    build = f"echo >>'{tmp_path}/builds.log'; $CC $CFLAGS toy.c -o program"
    return {"source": "toy", "build": build, "run": "$PROGRAM"}


@pytest.fixture
def logged(tmp_path):
    """The lines that a log of the toy program has gained since the last call."""

    def take(name="toy.log"):
        lines = (tmp_path / name).read_text().splitlines()
        (tmp_path / name).write_text("")
        return lines

    return take


@pytest.fixture
def wait_for():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)

    return wait


ISOLATED = f"unshare -n{'r' if os.geteuid() else ''} sh -c 'ip link set lo up"


@cache
def can_isolate():
    return subprocess.run(f"{ISOLATED}'", shell=True, capture_output=True).returncode == 0


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """Puts a stand-in for a tool in front of the real one."""
    folder = tmp_path / "stand-ins"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return add


@pytest.fixture
def mpi_on_this_machine(monkeypatch, on_path):
    # mpirun listens on every address, so it gets a network of its own where that is allowed.
    for name in ("mpirun", "mpirun.mpich"):
        if (mpirun := shutil.which(name)) and can_isolate():
            on_path(name, f"""exec {ISOLATED} && exec "$@"' sh {mpirun} "$@" """)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")
    monkeypatch.setenv("OMPI_MCA_oob_tcp_if_include", "lo")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
