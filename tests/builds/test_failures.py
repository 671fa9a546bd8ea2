"""A failed build tells its cause, where its log is, and how to repeat it."""

import re
import subprocess
from pathlib import Path

import pytest

from perfloom.builds import failures
from perfloom.store.answers import read_answer

NOISE = "gcc -Werror -c a.c\na.c:1:1: warning: error: is only a word here\n"


@pytest.mark.parametrize(
    ("first", "after"),
    [
        ("a.c:3:5: error: 'x' undeclared", "b.c:1:1: error: another\nmake: *** [all] Error 1"),
        ("a.c:(.text+0x5): undefined reference to `f'", "collect2: error: ld returned 1"),
        ("/usr/bin/ld: cannot find -lz: No such file", "collect2: error: ld returned 1"),
        ("/bin/sh: 1: bison: not found", "make: *** [parse.c] Error 127"),
        ("configure: error: no libpng", "See config.log"),
        ("meson.build:3:0: ERROR: Dependency not found", "A full log can be found"),
        ("make: *** [all] Error 1", "make: Leaving directory"),
    ],
)
def test_the_cause_is_the_first_line_that_tells_of_an_error(first, after):
    assert failures.cause_in(f"{NOISE}{first}\n{after}\n") == first


def test_one_cause_is_one_kind_whichever_file_meets_it():
    kinds = [
        failures.kind_of(f"{at}: error: {what}")
        for at, what in (("a.c:1", "no x"), ("b.c:9", "no x"), ("a.c:1", "no y"))
    ]
    assert kinds[0] == kinds[1] != kinds[2]


def test_an_early_error_leads_and_the_script_repeats_it(sample, monkeypatch, tmp_path):
    monkeypatch.setenv("TOKEN", "made-up-secret")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    build = "cc main.c value.c -o app || { seq 900000; echo $TOKEN; false; }"
    project = sample({"value.c": "#ifdef __OPTIMIZE_SIZE__\n#error too small\n#endif"}, build=build)
    (built,) = project.builds("-Os")
    assert built.error.splitlines()[0] == "value.c:2:2: error: #error too small"
    log, repeat = re.findall(r": (.*)", failures.directions(built, project.builder().store))
    text = Path(log).read_text()
    assert "too small" in text and "\n900000\n$TOKEN" in text and len(text) < 4 * 2**20
    again = subprocess.run(repeat, shell=True, capture_output=True, text=True)
    assert again.returncode and "#error too small" in again.stderr


@pytest.mark.slow
@pytest.mark.needs("clang")
def test_a_setup_that_fails_costs_only_its_toolchain_and_is_told_once(run_study, toy):
    setup = "case $CC in *clang*) echo 'configure: error: GCC only'; echo more; exit 1;; esac"
    study = {"kind": "flags", "program": "p", "minimize": "code_size", "search": {"rounds": 0}}
    study |= {"toolchain": ["gcc", "clang"], "baseline": "as-built"}
    answer = read_answer(
        run_study({"programs": {"p": toy | {"setup": setup}}, "studies": {"s": study}})
    )
    (told,) = [each for each in answer.warnings if "GCC only" in each]
    first, log, repeat = told.splitlines()
    assert first.startswith("No recipe with clang works (clang, your flags + -Os")
    assert first.endswith("`setup` failed: configure: error: GCC only")
    assert (log[:8], repeat[:16], answer.verdict) == ("Its log:", "To repeat it: sh", "better")
