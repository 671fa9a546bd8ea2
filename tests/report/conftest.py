import os
import shutil

import pytest
from selenium import webdriver

from perfloom.analysis.summary import summarise, write_summary
from perfloom.report.page import write_report
from perfloom.report.studies import study_section
from perfloom.store.tables import write_study

SWITCHES = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for switch in SWITCHES + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(switch)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Given a driver's path, selenium does not try to download one.
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def write_studies(results, studies):
    for data in studies:
        folder = results / "studies" / data.info.name
        write_study(folder, data)
        write_summary(folder, summarise(data))


@pytest.fixture
def section(tmp_path):
    """A study's section, without the page around it."""

    def make(data):
        write_studies(tmp_path, [data])
        return study_section(tmp_path / "studies" / data.info.name)

    return make


@pytest.fixture(scope="session")
def report():
    """Summarises the studies into `results`, and returns the path of their report."""

    def write(results, studies, models=(), config=None):
        write_studies(results, studies)
        write_report(results, [data.info.name for data in studies], models, config or {})
        return results / "report.html"

    return write
