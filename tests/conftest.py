import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

from perfloom import ROOT
from perfloom.config.model import Plan
from perfloom.stages import rows, turns
from perfloom.stages.bench import Prepared
from perfloom.stages.confirm import confirm
from perfloom.stages.measure import measure_round, trials_for
from perfloom.stages.preflight import checked_config
from perfloom.stages.prepare import prepare
from perfloom.stages.proposals import build_round
from perfloom.stages.rows import Round, flag_set
from perfloom.stages.summarise import summarise_import, summarise_measured
from perfloom.stages.wiring import Wiring

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*tools): skipped, by name, where a tool is missing")


def pytest_collection_modifyitems(items):
    """The longest go first, so that neither worker is left alone with them at the end."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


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


@pytest.fixture
def run_study(tmp_path, monkeypatch):
    """Runs a study's jobs in this process, in the workflow's order, and returns its folder."""
    monkeypatch.chdir(tmp_path)

    def run(raw, name=None):
        wiring = Wiring(checked_config(raw))
        name = name or next(iter(raw["studies"]))
        folder = Path(wiring.folder(name)).absolute()
        if name not in wiring.plans:
            summarise_import(name, wiring.config.studies[name], folder)
            return folder
        plan = Plan.model_validate_json(wiring.plan_json(name))
        final = Plan.model_validate_json(wiring.plan_json(name, final=True))
        prepared = wiring.work(name, "prepared")
        prepare(plan, prepared)
        for number, measured in enumerate(wiring.all_rounds(name)):
            proposed = wiring.work(name, f"proposed-{number}")
            build_round(plan, number, prepared, wiring.known_to_round(name, number), proposed, 2)
            measure_round(plan, prepared, proposed, wiring.measured(name, number), measured, 2)
        if plan.study.kind == "flags":
            confirm(final, prepared, wiring.all_rounds(name), wiring.work(name, "confirmed"), 2)
        summarise_measured(final, prepared, wiring.all_samples(name), folder)
        return folder

    return run


@pytest.fixture
def begin(tmp_path, monkeypatch):
    """The trials of the flags study `s`, and whole runs of its baseline and of these flag sets."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(raw, *sets):
            plan = checked_config(raw).plan("s")
            prepare(plan, "prepared.json")
            prepared = rows.read("prepared.json", Prepared)
            trials = stack.enter_context(trials_for(plan, prepared, 2, Round()))
            baseline = flag_set(plan.study.baseline, "baseline")
            points = [baseline, *(flag_set(flags, "listed") for flags in sets)]
            return trials, trials.run(points, trials.schedule("", 2), trials.establish(baseline))

        yield start


@pytest.fixture
def any_machine(monkeypatch):
    """Takes turns on a steady machine, or one so loaded that a busy program gets part of a core."""
    monkeypatch.setattr(turns, "STEADY", 1)
    monkeypatch.setattr(turns, "ONE_BUSY_CORE", (0.15, 1.1))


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
