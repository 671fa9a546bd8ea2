import json

import pytest

from perfloom.core.errors import UserError
from perfloom.core.records import Objective

LOG = """\
result|job_completion_time|environ|job_nodelist|name|partition|triad_value|triad_unit|triad_ref|\
triad_lower_thres|triad_upper_thres|system
fail|2026-01-05T10:00:00|gnu|n1|Stream %threads=1|cpu|1000.5|MB/s|2000|-0.1|None|lab
pass|2026-01-05T10:00:01|gnu|n1|Stream %threads=4|cpu|4000.5|MB/s|2000|-0.1|None|lab
pass|2026-01-05T10:00:02|gnu|n1|Stream %threads=4|cpu|4100.5|MB/s|2000|-0.1|None|lab
"""
OLD_LOG = "".join(
    f"2021-01-05T10:00:00|reframe 3.4|{name} on lab:cpu using gnu|jobid=7|triad={value}|"
    "ref=2000 (l=-0.1, u=null)|MB/s\n"
    for name, value in [("Stream", 10.5), ("Stream", 11.5)]
)


def case(name, result="pass", triad=None, **more):
    values = {"lab:cpu:triad": [triad, 2000, -0.1, None, "MB/s", result]} if triad else {}
    where = {"system": "lab", "partition": "cpu", "environ": "gnu", "job_nodelist": ["n1"]}
    return (
        {"name": name, "display_name": name, "result": result, "perfvalues": values} | where | more
    )


def report(*cases):
    return json.dumps({"session_info": {"version": "4.7"}, "runs": [{"testcases": cases}]})


REPORT = report(
    case("Stream %threads=1", "fail", 1000.5, fail_phase="performance"),
    case("Stream %threads=4 %.repeat_no=0", triad=4000.5),
    case("Stream %threads=4 %.repeat_no=1", triad=4100.5),
)


@pytest.mark.parametrize("text", [REPORT, LOG, LOG.replace("|", ",")])
def test_a_report_and_a_log_give_the_same_points(load_text, values, text):
    data = load_text(None, text)
    assert data.points[data.info.parameters].to_numpy().tolist() == [
        ["Stream", threads, "lab:cpu", "gnu"] for threads in (1, 4)
    ]
    assert values(data, "triad") == [[1000.5], [4000.5, 4100.5]]
    assert data.info.objectives == [Objective(metric="triad", maximize=True)]
    assert (data.info.units["triad"], data.info.machines) == ("MB/s", [{"name": "n1"}])
    assert data.info.warnings[0].startswith("Stream missed its reference in 1 of")


def test_each_phase_that_fails_has_its_status(load_text):
    failures = {"compile_wait": "build error", "sanity": "no match", "run_wait": "job timed out"}
    cases = [case(at, "fail", fail_phase=at, fail_reason=why) for at, why in failures.items()]
    cases += [case("Died", "fail", fail_phase="sanity", job_exitcode=139), case("Later", "skip")]
    data = load_text(None, report(*cases))
    assert list(data.points["status"]) == ["build_failed", "wrong_output", "timeout", "crashed"]
    assert list(data.points["reason"][:3]) == list(failures.values())
    assert data.info.warnings == ["1 test cases did not run, and are left out."]


def test_version_3_is_read_too(load_text, values):
    assert values(load_text(None, OLD_LOG), "triad") == [[10.5, 11.5]]
    variable = {"name": "score", "value": 7, "unit": "", "thres_lower": None, "thres_upper": 0.1}
    old = {"name": "T", "result": "success", "system": "lab:cpu", "perfvars": [variable]}
    assert values(load_text(None, report(old)), "score") == [[7]]


def test_a_one_sided_threshold_gives_the_direction_of_an_unknown_unit(load_text):
    text = LOG.replace("triad", "fom").replace("MB/s", "zones")
    assert load_text(None, text).info.objectives == [Objective(metric="fom", maximize=True)]
    flipped = load_text(None, text.replace("-0.1|None", "None|0.1"))
    assert flipped.info.objectives == [Objective(metric="fom")]


def test_a_folder_is_read_whole_and_a_link_in_it_is_no_second_run(load, tmp_path, values):
    (tmp_path / "run-report-0.json").write_text(REPORT)
    (tmp_path / "latest.json").symlink_to("run-report-0.json")
    assert values(load(None, tmp_path), "triad") == [[1000.5], [4000.5, 4100.5]]


def test_a_line_that_was_cut_off_is_refused(load_text):
    with pytest.raises(UserError, match=r"line 4: .*7 cells, and the header 12"):
        load_text(None, LOG[: LOG.index("00.5|MB/s|2000|-0.1|None|lab\n", -40)])
