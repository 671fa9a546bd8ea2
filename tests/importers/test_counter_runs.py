import json

import pytest


def test_a_folder_of_perf_runs_takes_its_parameters_from_the_paths(load, tmp_path, values):
    for threads in [1, 2]:
        run = f"{threads}00,,instructions:u,9,25.00,,\n"
        run += f"{threads}000000000,ns,duration_time,9,100.00,,\n"
        (tmp_path / f"threads={threads}").mkdir()
        (tmp_path / f"threads={threads}" / "cg_grid_size=0.5.csv").write_text(run * threads)
    data = load("perf", tmp_path, counters=["instructions", "PAPI_L2_DCM"])
    assert data.points[data.info.parameters].to_numpy().tolist() == [[1, 0.5], [2, 0.5]]
    assert values(data, "time") == [[1], [2, 2]]
    assert values(data, "PAPI_TOT_INS_coverage") == [[0.25], [0.25, 0.25]]
    assert data.info.counters == ["PAPI_TOT_INS"]
    extrapolated, vanished = data.info.warnings
    assert "PAPI_TOT_INS (25%)" in extrapolated and vanished.startswith("PAPI_L2_DCM: asked for")


def test_papi_has_a_row_for_each_region_and_its_ticks_are_not_cycles(load, tmp_path, values):
    call = {"parent_region_id": "-1", "cycles": "7", "real_time_nsec": "2000000000", "N": "5"}
    regions = {"0": call | {"name": "setup"}, "1": call | {"name": "solve"}}
    for rank in range(2):
        file = tmp_path / f"rank_00000{rank}.json"
        file.write_text(json.dumps({"threads": {"0": {"regions": regions}}}))
    data = load("papi", tmp_path, counters="PAPI_TOT_CYC")
    assert data.points[["ranks", "region"]].to_numpy().tolist() == [[2, "setup"], [2, "solve"]]
    assert (values(data, "N"), values(data, "time")) == ([[10], [10]], [[2], [2]])
    assert data.info.counters == ["N"]
    assert data.info.warnings[0].startswith("PAPI_TOT_CYC: asked for")


TOOL_OUTPUT = {
    "perf-decimal-comma.csv": {"PAPI_TOT_CYC": 142304586},
    "perf-hybrid.csv": {"PAPI_TOT_CYC": 1.586733e9, "cpu_atom/cycles/_coverage": 0.01},
    "perf-hybrid.jsonl": {"PAPI_TOT_CYC": 18685492 + 255620352, "PAPI_TOT_CYC_coverage": 0.54},
    "perf-no-pmu.csv": {"time": 0.539877785, "cpu_time": 0.059546, "PAPI_TOT_CYC": None},
    "perf-no-pmu.jsonl": {"task-clock": 0.061976534, "cpu-migrations": 0, "PAPI_BR_INS": None},
    "perf-not-counted.jsonl": {"PAPI_BR_MSP": 6326},
    "papi-epyc": {"PAPI_L2_DCM": 37384545, "calls": 20, "PAPI_TOT_CYC": None},
    "papi-two-ranks": {"page-faults": 4098, "time": 0.096982345, "PAPI_TOT_CYC": None},
}


@pytest.mark.parametrize("name", TOOL_OUTPUT)
def test_real_output_is_read_right(load, reference_data, values, name):
    data = load(name[:4], reference_data / "tool-output" / name)
    for metric, expected in TOOL_OUTPUT[name].items():
        if expected is None:
            assert values(data, metric) == [[]]
            assert metric in " ".join(data.info.warnings)
        else:
            assert values(data, metric) == [[pytest.approx(expected)]]


def perf_text(command, seconds, clock="1.50 msec"):
    return (
        f" Performance counter stats for '{command}':\n\n   {clock} task-clock\n\n"
        f"   {seconds:.9f} seconds time elapsed\n\n"
    )


NAMES = {
    "underscores": (["kernel=mat_mul", "kernel=mat_add"], [["mat_add"], ["mat_mul"]]),
    "two keys": (["k=a_b_size=8", "k=a_c_size=8"], [["a_b", 8], ["a_c", 8]]),
    "an ending": (["n=8_tiled", "n=8_naive"], [[8, "naive"], [8, "tiled"]]),
    "a beginning": (["old-n=8", "new-n=8"], [[8, "new"], [8, "old"]]),
    "no keys": (["mul", "add"], [["add"], ["mul"]]),
    "repeats": (["k=mat_mul_run1", "k=mat_mul_run2"], [["mat_mul"], ["mat_mul"]]),
}


@pytest.mark.parametrize("format", ["perf", "papi"])
@pytest.mark.parametrize("case", NAMES)
def test_runs_share_a_point_only_if_their_names_differ_in_a_repeat(load, tmp_path, format, case):
    names, expected = NAMES[case]
    region = {"name": "all", "parent_region_id": "-1", "real_time_nsec": "5", "N": "5"}
    for name in names:
        if format == "perf":
            (tmp_path / f"{name}.csv").write_text("5,ns,duration_time,9,100.00,,\n")
        else:
            (tmp_path / name).mkdir()
            document = {"threads": {"0": {"regions": {"0": region}}}}
            (tmp_path / name / "rank_000000.json").write_text(json.dumps(document))
    data = load(None, tmp_path)
    own = [name for name in data.info.parameters if name not in ("ranks", "region")]
    assert data.points[own].to_numpy().tolist() == expected


def test_runs_of_different_commands_in_one_file_are_different_points(load_text, values):
    data = load_text(None, perf_text("./a", 1) + perf_text("./b 2", 9) + perf_text("./a", 2))
    assert (data.info.parameters, list(data.points["command"])) == (["command"], ["./a", "./b 2"])
    assert values(data, "time") == [[1, 2], [9]]


@pytest.mark.parametrize(
    "text",
    [
        "1500000,,task-clock,1500000,100.00,0.9,CPUs utilized\n",
        "1.50,msec,task-clock,1500000,100.00,0.9,CPUs utilized\n",
        "1.500000,,task-clock,1500000,100.00\n",
        '{"counter-value" : "1500000.000000", "unit" : "", "event" : "task-clock", '
        '"event-runtime" : 1500000, "pcnt-running" : 100.00}\n',
        perf_text("./a", 1, "1,500,000     "),
        perf_text("./a", 1),
    ],
)
def test_the_task_clock_is_in_seconds_with_a_unit_or_without(load_text, values, text):
    data = load_text(None, text)
    assert values(data, "task-clock") == [[pytest.approx(0.0015)]]
    assert data.info.units["task-clock"] == "s"
