import numpy as np
import pandas as pd
import pytest

from perfloom.analysis.models.columns import expand, find, quantity
from perfloom.analysis.models.problem import pose
from perfloom.analysis.models.table import gather
from perfloom.config.models import Model
from perfloom.core.errors import UserError


def posed(response, *studies, **config):
    return pose(gather(list(studies)), response, Model(study="s", predict=response, **config))


@pytest.fixture
def board(study, chip):
    return study(chip, ["Workload", "Frequency"], counters=["loads", "branches"])


@pytest.mark.parametrize(
    ("name", "unit", "expected"),
    [
        ("AvgPower[W]", "W", "power"),
        ("power_sys", "", "power"),
        ("CPU(4) Frequency(MHz)", "", "frequency"),
        ("run time", "", "time"),
        ("#Procs", "", "workers"),
        ("num_mpi", "", "workers"),
        ("block_size_x", "", ""),
        ("scaling_factor", "", "speed"),
        ("rail 3", "mA", "current"),
    ],
)
def test_a_column_is_known_by_its_name_or_unit(name, unit, expected):
    assert quantity(name, unit) == expected


def test_names_match_in_any_case_and_without_their_unit():
    known = ["Time[s]", "Energy[J]", "Energy[Wh]", "Event 0x1b", "Event 0x50"]
    assert find("time", known, "predict") == "Time[s]"
    assert expand("event_*", known, "features") == ["Event 0x1b", "Event 0x50"]
    with pytest.raises(UserError, match=r"could be Energy\[J\] or Energy\[Wh\]"):
        find("energy", known, "predict")
    with pytest.raises(UserError, match=r'predict: no column named "tme".*Time\[s\]'):
        find("tme", known, "predict")


def test_default_features_leave_out_the_current_and_find_the_clock(board):
    problem = posed("Power (W)", board, hold_out="workload")
    assert problem.features == ["Frequency", "loads", "branches", "Voltage (V)"]
    assert set(problem.left_out) == {"Workload", "Current (A)"}
    assert (problem.layout.frequency, problem.layout.voltage) == (0, 3)


def test_cycles_and_multiples_of_the_time_are_no_features_for_it(study, scaling):
    rng = np.random.default_rng(0)
    counted = {
        "PAPI_TOT_CYC": scaling["time"] * rng.uniform(1e9, 2e9, 16),
        "ticks": scaling["time"] * 100,
        "events a second": 5 / scaling["time"],
        "misses": rng.uniform(1, 2, 16),
    }
    frame = scaling.assign(**counted, nruntime=rng.uniform(1, 2, 16))
    problem = posed("time", study(frame, ["ranks", "size"], counters=list(counted)))
    assert problem.features == ["ranks", "size", "misses"]


def test_a_pattern_skips_what_gives_the_answer_away_but_a_name_is_obeyed(board):
    assert "Current (A)" not in posed("Power (W)", board, features="*e*t*").features
    assert list(posed("Power (W)", board, features="current").suspect) == ["Current (A)"]


def test_rows_with_equal_parameters_are_one_point(study, scaling):
    twice = pd.concat([scaling, scaling.assign(time=scaling["time"] * 1.01)])
    groups = posed("time", study(twice, ["ranks", "size"])).groups
    assert list(groups[:16]) == list(groups[16:]) == list(range(16))


def test_the_number_of_a_repeat_cannot_be_held_out(study, scaling):
    with pytest.raises(UserError, match="numbers the repeats"):
        posed("time", study(scaling.assign(run="a"), ["ranks", "size"]), hold_out="run")


def test_failed_points_are_left_out(study, scaling):
    data = study(scaling.assign(status=["wrong_output"] + ["ok"] * 15), ["ranks", "size"])
    assert list(posed("time", data).y) == list(scaling["time"][1:])


def test_flags_are_words_timed_against_the_baseline_of_their_pass(study):
    frame = pd.DataFrame(
        {
            "flags": ["-O3", "-O3 -flto", "-O3 -flto --param a=1", "-O3 --param  a=1 -fonce"],
            "binary": ["x", "y", "y", "z"],
            "time": [2.0, 1.0, 1.0, 3.0],
        }
    )
    data = study(frame, ["flags"], kind="flags", baseline="p0")
    passes = [
        data.samples.assign(block="quiet"),
        data.samples.assign(block="busy", value=data.samples["value"] * 5).iloc[:2],
        data.samples.assign(block="later", phase="confirm", value=1.0),
    ]
    problem = posed("time", type(data)(data.info, data.points, pd.concat(passes)))
    assert problem.layout.names == ("--param a=1", "-flto")
    assert list(problem.y) == [1, 0.5, 0.5, 1.5]
    assert list(problem.groups) == [0, 1, 1, 2]


def test_origins_are_not_mixed(study, scaling):
    real = study(scaling, ["ranks", "size"], name="board")
    emulated = study(scaling, ["ranks", "size"], name="qemu", origin="emulated")
    with pytest.raises(UserError, match="measured in board and emulated in qemu"):
        posed("time", real, emulated)


def test_too_many_columns_are_refused(study):
    frame = pd.DataFrame(
        {"name": [f"n{i}" for i in range(1001)] * 2, "a": range(2002), "time": 1.0}
    )
    with pytest.raises(UserError, match="past the limit"):
        posed("time", study(frame, ["name", "a"]))


def test_utilisations_explain_a_power_where_no_events_were_counted(study):
    busy = np.random.default_rng(1).uniform(size=(3, 30))
    columns = {"DRAM Utilization": busy[0], "fp32_util": busy[1], "Temperature": 40 + busy[2]}
    table = pd.DataFrame(columns | {"kernel": [*map(str, range(30))], "power": 60 + busy.sum(0)})
    table["time"] = 1 + busy[0] ** 2
    assert posed("power", study(table, ["kernel"])).features == ["DRAM Utilization", "fp32_util"]
    assert not posed("time", study(table, ["kernel"])).features
