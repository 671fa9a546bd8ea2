import pytest

from perfloom.core.errors import UserError

RUN = """\
--------------------------------------------------------------------------------
CPU name:\tXeon Gold 6148
Iterations, 10
STRUCT,Info,3,,,
CPU name:,Xeon Gold 6148,,,,
CPU type:,Intel Skylake SP processor,,,,
CPU clock:,2.4 GHz,,,,
TABLE,Group 1 Raw,MEM,3,,
Event,Counter,HWThread 0,HWThread 1,,
INSTR_RETIRED_ANY,FIXC0,1000,3000,,
CAS_COUNT_RD,MBOX0C0,50,0,,
CAS_COUNT_RD,MBOX1C0,70,-,,
TABLE,Group 1 Raw STAT,MEM,1,,
Event,Counter,Sum,Min,Max,Avg
INSTR_RETIRED_ANY STAT,FIXC0,4000,1000,3000,2000
TABLE,Group 1 Metric,MEM,4,,
Metric,HWThread 0,HWThread 1,,,
Runtime (RDTSC) [s],1.5000,1.5000,,,
CPI,0.5000,0.7000,,,
Memory bandwidth [MBytes/s],9000.5000,0,,,
Operational intensity,0.2500,inf,,,
TABLE,Group 1 Metric STAT,MEM,1,,
Metric,Sum,Min,Max,Avg,
CPI STAT,1.2000,0.5000,0.7000,0.6000,
"""


def region(name, seconds):
    return (
        f"STRUCT,Info,3\nTABLE,Region {name},Group 1 Raw,L2,1\nRegion Info,Core 0,Core 1\n"
        f"RDTSC Runtime [s],0.000100,{seconds}\ncall count,5,5\n"
        "Event,Counter,Core 0,Core 1\nL1D_REPLACEMENT,PMC0,4,6\n"
    )


@pytest.mark.parametrize("text", [RUN, RUN.replace(",", ";").replace(".", ",")])
def test_threads_are_added_or_averaged_and_the_stat_tables_are_no_samples(load_text, text):
    data = load_text(None, text)
    assert dict(zip(data.samples["metric"], data.samples["value"], strict=True)) == {
        "time": 1.5,
        "INSTR_RETIRED_ANY": 4000,
        "CAS_COUNT_RD": 120,
        "CPI": 0.6,
        "Memory bandwidth [MBytes/s]": 9000.5,
    }
    assert data.points[["group", "threads"]].to_numpy().tolist() == [["MEM", 2]]
    assert data.info.counters == ["INSTR_RETIRED_ANY", "CAS_COUNT_RD"]
    assert data.info.machines[0]["cpu"] == "Xeon Gold 6148"
    assert "Operational intensity" in data.info.warnings[0]


def test_regions_are_problems_and_paths_are_parameters(load, tmp_path, values):
    for tile in (8, 16):
        text = region("setup", 0.25) + region("solve", tile) + region("solve", tile + 1)
        (tmp_path / f"tile={tile}.csv").write_text(text)
    data = load(None, tmp_path, select={"tile": 8})
    assert (list(data.points["region"]), data.info.per) == (["setup", "solve"], ["region"])
    assert (values(data, "time"), values(data, "call count")) == (
        [[0.25], [8, 9]],
        [[10], [10, 10]],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RUN[: RUN.index("CPI,")], "line 18: a table ends before its last row"),
        (RUN.replace("0.5000,0.7000,,,", "0.5000"), 'line 19: "CPI" has not one number for each'),
        (RUN.replace("TABLE,Group 1 Metric,MEM,4", "x"), "line 17: the TABLE line above"),
        ("| Event | Counter | HWThread 0 |\n", "Record with `likwid-perfctr -O`"),
    ],
)
def test_a_damaged_table_is_refused(load_text, text, message):
    with pytest.raises(UserError, match=message):
        load_text("likwid", text)


def test_a_number_with_the_other_decimal_mark_is_refused_by_name(load_text):
    with pytest.raises(UserError, match=r'results\.txt: .*"0,7000" is not a number'):
        load_text("likwid", RUN.replace(",", ";").replace("0.7000", "0,7000"))


@pytest.mark.parametrize(
    ("line", "total"),
    [
        ("MFLOP/s,100,300", 400),
        ("Packed MUOPS/s,1,2", 3),
        ("DP [MFLOP/s],1,2", 3),
        ("Uncore Clock [MHz],2400,0", 2400),
        ("Clock [MHz],2400,2000", 2200),
    ],
)
def test_rates_are_summed_and_a_sockets_clock_is_its_own(load_text, values, line, total):
    data = load_text("likwid", RUN.replace("CPI,0.5000,0.7000", line))
    assert values(data, line.partition(",")[0]) == [[total]]


def test_a_short_time_keeps_all_the_digits_that_the_file_has(load_text, values):
    raw = region("r", "0.000123").replace("L2,1", "Custom,2")
    raw += "Runtime (RDTSC) [s],TSC,1.000000e-04,1.234567e-04\n"
    assert values(load_text("likwid", raw), "time") == [[1.234567e-4]]
    rounded = load_text("likwid", RUN.replace("1.5000", "0.0003"))
    assert "rounded times" in rounded.info.warnings[0]
