import os
import subprocess
import sys
from pathlib import Path

import pytest

from perfloom.report.page import write_report

from .reader import Reader


@pytest.mark.slow
@pytest.mark.needs("chromium", "chromedriver")
def test_a_command_that_is_copied_from_the_page_reproduces_its_row(browser, run_study, toy):
    flags = {"baseline": "-O1", "candidates": ["-O1 -DLEAN", "-O1 -DBROKEN"], "reduce": False}
    spec = {"kind": "flags", "program": "p", "minimize": "code_size", "search": {"rounds": 0}}
    config = {"results": "it's here", "programs": {"p": toy}, "studies": {"s": spec | flags}}
    results = run_study(config).parents[1]
    write_report(results, ["s"], [], config)
    page = Reader(browser, results / "report.html")
    table = page.table("study-s", "All points")
    size = page.rows(table)[0]["code_size (bytes)"]
    assert f"{size} against" in page.texts("#study-s .headline")[0]
    assert page.rows(page.table("study-s", "Failed"))[0]["status"] == "build_failed"

    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = page.copied(f"{table} tbody button")
    said = subprocess.check_output(command, shell=True, text=True, env=os.environ | {"PATH": path})
    size = size.replace(",", "")
    assert f"code_size: stored {size}, now {size}: agrees" in said
