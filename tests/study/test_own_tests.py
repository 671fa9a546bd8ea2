from pathlib import Path

import pytest

from perfloom.core.errors import UserError
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.study.rows import flag_set

BASELINE, SMALL = flag_set("as-built", "baseline"), flag_set("as-built -Os", "listed")
# Fails where it is compiled for size.
CHECK = "int main(void) {\n#ifdef __OPTIMIZE_SIZE__\nreturn 1;\n#endif\nreturn 0; }\n"


@pytest.fixture
def bench(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("toy/check.c").write_text(CHECK)

    def make(**program):
        study = {"kind": "flags", "program": "p", "baseline": "as-built"}
        raw = {"programs": {"p": toy | program}, "studies": {"s": study}}
        plan = checked_config(raw).plan("s")
        return study_of(plan).workspace

    return make


def test_tests_run_beside_the_build_with_its_flags(bench):
    own = bench(test="test -x program; cc check.c -o check; ./check || { echo wrong; exit 1; }")
    assert [own.test(each).error for each in (BASELINE, SMALL)] == ["", "wrong"]


def test_one_build_serves_the_tests_and_the_runs_and_the_result_is_kept(bench, logged):
    tested = bench(test="true").test(BASELINE)
    again = bench(test="true")
    assert not again.build([BASELINE])[0].error
    assert again.test(BASELINE) == tested and tested.seconds > 0
    assert len(logged("builds.log")) == 1


def test_a_program_without_tests_passes_unbuilt(bench, logged):
    assert not bench().test(SMALL).error
    assert not logged("builds.log")


def test_a_baseline_that_fails_stops_the_study_and_is_tried_again(bench, tmp_path):
    own = bench(test=f"cat '{tmp_path}/needed'")
    with pytest.raises(UserError, match=r"fails its tests(.|\n)*needed: No such file"):
        own.test(BASELINE)
    (tmp_path / "needed").touch()
    assert not own.test(BASELINE).error


@pytest.mark.slow
def test_tests_that_ran_out_of_time_are_tried_again_with_more(bench, tmp_path):
    test = f"[ -e '{tmp_path}/quick' ] || sleep 60"
    assert "build_timeout" in bench(test=test, build_timeout=1).test(SMALL).error
    (tmp_path / "quick").touch()
    assert bench(test=test, build_timeout=1).test(SMALL).error
    assert not bench(test=test, build_timeout=60).test(SMALL).error
