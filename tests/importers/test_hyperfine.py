import json
import subprocess

import pytest

from perfloom.core.errors import UserError


@pytest.fixture
def hyperfine(tmp_path):
    def hyperfine(*words):
        files = tmp_path / "out.json", tmp_path / "out.csv"
        exports = ["--export-json", files[0], "--export-csv", files[1]]
        subprocess.run(
            ["hyperfine", "-N", "-r3", *exports, *words], check=True, capture_output=True
        )
        return files

    return hyperfine


@pytest.mark.needs("hyperfine")
def test_a_scan_keeps_every_run_and_its_commands_are_rivals(hyperfine, load, values):
    as_json, as_csv = hyperfine("-L", "n", "1,100", "seq 1 {n}", "seq -s, {n}")
    results = json.loads(as_json.read_text())["results"]
    data, summary = load(None, as_json), load(None, as_csv)
    expected = [[command, n] for n in (1, 100) for command in ("seq 1 {n}", "seq -s, {n}")]
    for each in (data, summary):
        assert each.points[each.info.parameters].to_numpy().tolist() == expected
        assert (each.info.details["format"], each.info.per) == ("hyperfine", ["n"])
    assert values(data, "time") == [result["times"] for result in results]
    assert values(summary, "time") == [[pytest.approx(result["median"])] for result in results]
    assert "--export-json" in summary.info.warnings[0]


@pytest.mark.needs("hyperfine")
def test_a_command_that_failed_has_no_time(hyperfine, load, values):
    data = load("hyperfine", hyperfine("-i", "-n", "sound", "true", "-n", "broken", "false")[0])
    assert data.points[["command", "status", "reason"]].to_numpy().tolist() == [
        ["sound", "ok", ""],
        ["broken", "crashed", "exit status 1 in 3 of 3 runs"],
    ]
    assert list(map(len, values(data, "time"))) == [3, 0]


def test_memory_that_an_earlier_command_used_is_not_a_later_ones(load_text, values):
    peaks = {"large": 900, "small": 900, "larger": 950}
    results = [{"command": c, "times": [1], "memory_usage_byte": [p]} for c, p in peaks.items()]
    data = load_text(None, json.dumps({"results": results}))
    assert values(data, "max_rss") == [[900], [], [950]]
    assert "Measure it alone" in data.info.warnings[0]


def test_a_record_for_each_run_gives_a_sample_of_each_quantity(load_text, values):
    runs = [
        {"time_wall_clock": {"value": time, "unit": "second"}, "exit_code": 0}
        | {"memory_peak_resident": {"value": 4096, "unit": "byte"}}
        for time in (0.5, 0.6)
    ]
    data = load_text(None, json.dumps({"results": [{"command": "a", "measurements": runs}]}))
    assert (values(data, "time"), values(data, "max_rss")) == ([[0.5, 0.6]], [[4096, 4096]])


SAVED = (
    "Timings\r\n\r\nCommand;Mean;Stddev;Median;User;System;Min;Max;parameter_n\r\n"
    "seq 1000;0,6;0,1;0,5;0,1;0;0,4;0,9;1.000\r\nseq 2000;1,6;0,1;1,5;0,1;0;1,4;1,9;2.000\r\n"
)


def test_a_csv_that_a_spreadsheet_saved_is_read_alike(load_text, values):
    data = load_text(None, SAVED)
    assert data.points[["command", "n"]].to_numpy().tolist() == [
        ["seq {n}", 1000],
        ["seq {n}", 2000],
    ]
    assert values(data, "time") == [[0.5], [1.5]]
    with pytest.raises(UserError, match=r"line 6: .*total of the rows above"):
        load_text(None, SAVED + "Total;2,2;0,2;2;0,2;0;1,8;2,8;3.000\r\n")


@pytest.mark.parametrize(
    ("primary", "objective"),
    [("time_wall_clock", "time"), ("memory_peak_resident", "max_rss"), ("instructions",) * 2],
)
def test_the_primary_metric_is_the_objective(load_text, primary, objective):
    run = {name: {"value": 2} for name in ("time_wall_clock", primary)}
    document = {"primary_metric": primary, "results": [{"command": "a", "measurements": [run]}]}
    assert [e.metric for e in load_text(None, json.dumps(document)).info.objectives] == [objective]
