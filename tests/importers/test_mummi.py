import pytest

from perfloom.core.errors import UserError

HEADER = (
    "Train|application_name|system_name|processors|num_mpi|num_omppn|input|frequency|"
    "executable_name|scenario|frequency|papi_tot_cyc|papi_l1_tcm|papi_l1_stm|papi_l2_tcm|nruntime|"
    "power_sys|power_mem|num_mpi|num_omppn|scaling_factor"
)
ROWS = [
    "|cg|Lab Cluster 2|16|4|4|grid n=100.0|2.0|cg.x|"
    "empirical|2.0|1|0.25|0.0|0.0|5e-10|90.5|0.0|4|4|2e10",
    "|cg|Lab Cluster 2|32|8|4|grid n=200.0|2.0|cg.x|"
    "empirical|2.0|1|0.5|0.125|0.0|5e-10|95|0.0|8|4|4e10",
]


def page(rows=ROWS, separator="\t", total=2):
    lines = ["Create Training Set", "", HEADER, *rows, f"Showing 1 to 2 of {total} entries", "Next"]
    return "\n".join(lines).replace("|", separator)


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";"])
def test_every_separator_gives_the_same_study(load_text, values, separator):
    data = load_text("mummi", page(separator=separator))
    assert data.points["system_name"].tolist() == ["Lab Cluster 2"] * 2
    assert data.points[["processors", "num_mpi", "grid n"]].to_numpy().tolist() == [
        [16, 4, 100],
        [32, 8, 200],
    ]
    assert values(data, "runtime") == [[10], [20]]
    assert values(data, "PAPI_L1_STM") == [[0], [0.125]]
    assert data.info.counters == ["PAPI_TOT_CYC", "PAPI_L1_TCM", "PAPI_L1_STM"]
    assert values(data, "PAPI_L2_TCM") == values(data, "power_mem") == [[], []]
    assert not data.info.warnings


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize(
    "damaged",
    [ROWS[1][:60], ROWS[1][:-5], ROWS[1].replace("95", "9S"), ROWS[1].replace("0|8|4", "0|9|4")],
)
def test_a_damaged_row_is_an_error_with_its_line(load_text, separator, damaged):
    with pytest.raises(UserError, match="line 5"):
        load_text("mummi", page([ROWS[0], damaged], separator))


def test_a_setting_that_no_row_has_is_no_parameter(load_text):
    data = load_text("mummi", page([row.replace("|2.0|", "||") for row in ROWS]))
    assert data.info.parameters == ["processors", "num_mpi", "num_omppn", "grid n"]


def test_a_page_that_shows_only_some_rows_says_so(load_text):
    assert "2 of its 40 rows" in load_text("mummi", page(total=40)).info.warnings[0]


def test_gtc_has_its_published_figures(load, bundled, values):
    data = load("mummi", bundled / "mummi-gtc.txt")
    assert [round(value, 3) for (value,) in values(data, "runtime")] == [182.467, 306.489]
    assert values(data, "power_cpu") == [[33.964952], [30.795817]]
    assert values(data, "PAPI_HW_INT") == [[6.601817e-10], [1.147006e-10]]
    assert not data.info.warnings


def test_nekbone_lacks_28_counters_and_its_labels_are_doubted(load, bundled):
    data = load("mummi", bundled / "mummi-nekbone.txt")
    assert (len(data.info.counters), len(data.info.details["not_measured"])) == (16, 28)
    assert "rankings by counter name cannot be trusted" in data.info.warnings[0]
    assert sorted(set(data.points["num_mpi"])) == [64, 128, 256, 512, 1024]
