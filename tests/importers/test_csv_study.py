import pytest

from perfloom.analysis.summary import summarise
from perfloom.core.errors import UserError
from perfloom.core.records import Objective

SWEEP = """\
Run,Size,time_steps,use_branch,variant,Step time [ms],L1 misses,Power (W),Notes
1,100,10,0,a,1.5,1000,20,first
2,100,10,1,b,2.5,2100,21,
3,200,10,0,a,3.5,3200,22,
4,200,10,1,b,4.5,4300,23,
"""


def test_columns_are_told_apart_by_name_and_values(load_text, values):
    data = load_text("csv", SWEEP)
    assert data.info.parameters == ["Size", "time_steps", "use_branch", "variant"]
    assert (data.info.kind, data.info.counters, data.info.per) == (
        "counters",
        ["L1 misses"],
        ["Size"],
    )
    assert data.info.units == {"Step time [ms]": "ms", "Power (W)": "W"}
    assert values(data, "Power (W)") == [[20], [21], [22], [23]]
    assert data.points["Run"].tolist() == [1, 2, 3, 4]


def test_the_config_overrules_the_inference_in_any_letter_case(load_text):
    keys = {"parameters": ["run", "SIZE"], "counters": [], "ignore": "time steps", "per": []}
    info = load_text("csv", SWEEP, maximize="power (w)", **keys).info
    assert (info.kind, info.parameters, info.per) == ("sweep", ["Run", "Size"], [])
    assert info.objectives == [Objective(metric="Power (W)", maximize=True)]


@pytest.mark.parametrize(
    ("result", "maximize"), [("time_ms", False), ("Elapsed", False), ("GFLOP/s", True)]
)
def test_the_objective_is_a_time_or_else_a_rate(load_text, result, maximize):
    info = load_text("csv", f"x,compile time,{result}\n1,9.5,1.5\n2,8.5,2.5\n").info
    assert info.objectives == [Objective(metric=result, maximize=maximize)]


@pytest.mark.parametrize("cell", ["", "n/a", "-"])
def test_a_row_without_a_result_has_failed_only_if_it_says_so(load_text, values, cell):
    data = load_text("csv", f"x,time\n1,{cell}\n2,Timeout\n3,FAILED\n4,0.5\n")
    assert data.points["status"].tolist() == ["ok", "timeout", "crashed", "ok"]
    assert "1 of the rows have no value of time" in data.info.warnings[0]
    assert summarise(data).answer.groups[0].parameters == {"x": 4}
    assert data.points["reason"].tolist()[2:] == ["the file says FAILED", ""]
    assert values(data, "time") == [[], [], [], [0.5]]


def test_a_status_column_is_obeyed_and_other_reserved_names_are_kept_aside(load_text, values):
    data = load_text("csv", "point,x,Status,time\na,1,wrong_output,0.1\nb,2,OK,0.5\n")
    assert data.points["status"].tolist() == ["wrong_output", "ok"]
    assert data.points["point_imported"].tolist() == ["a", "b"]
    assert (data.info.parameters, values(data, "time")) == (["x"], [[], [0.5]])


def test_values_that_differ_only_in_case_are_pointed_out(load_text):
    (warning,) = load_text("csv", "kernel,time\nfft,1.5\nFFT,2.5\n").info.warnings
    assert '"fft" and "FFT"' in warning


def test_the_decimal_mark_and_the_encoding_can_be_stated(load_text, values):
    data = load_text("csv", "größe;time\n1;1,234\n", decimal=",", encoding="utf-16")
    assert (data.info.parameters, values(data, "time")) == (["größe"], [[1.234]])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"minimize": "Powr"}, 'no column named "Powr"'),
        ({"minimize": "variant"}, 'line 2: "a" is not a number'),
        ({"ignore": ["Step time [ms]", "L1 misses", "Power (W)"]}, "holds measured numbers"),
    ],
)
def test_a_config_that_does_not_fit_the_table_is_explained(load_text, keys, message):
    with pytest.raises(UserError, match=f"studies.study: .*{message}"):
        load_text("csv", SWEEP, **keys)


def test_the_power_data_sets_offer_no_answer_as_a_feature(load, reference_data, values):
    powmon = load("csv", reference_data / "power" / "powmon-a15.csv")
    assert (len(powmon.points), len(powmon.info.counters)) == (2160, 60)
    assert values(powmon, "Power A15")[0] == [0.102533542857]
    armpm = load("csv", reference_data / "power" / "armpm-cbench.csv").info
    assert armpm.parameters == ["Benchmark", "CPU(4) Frequency(MHz)"]
    for name in powmon.info.parameters + powmon.info.counters + armpm.counters:
        assert not any(word in name for word in ["Power", "Current", "Voltage", "Temperature"])


def test_the_scaling_and_tuning_tables_need_no_options(load, reference_data):
    scaling = load("csv", reference_data / "scaling" / "pi3-sp.csv")
    assert scaling.info.parameters == ["#Procs", "Cores", "Freq"]
    assert (scaling.points["Freq"][0], scaling.info.units["Freq"]) == (1.2, "GHz")
    space = load("csv", reference_data / "spaces" / "convolution_A100.csv")
    assert len(space.info.parameters) == 7
    assert space.points["status"].value_counts().to_dict() == {"ok": 4362}
    assert len(space.samples) == 4201


@pytest.mark.parametrize(("header", "unit"), [("TIME", "s"), ("Energy", "J"), ("Time [ms]", "ms")])
def test_a_known_metric_has_its_unit_in_any_letter_case(load_text, header, unit):
    assert load_text("csv", f"x,{header}\n1,1.5\n2,2.5\n").info.units == {header: unit}
