import pytest

from perfloom.core.errors import UserError

LAUNCH = ["ID", "Process ID", "Process Name", "Host Name", "Kernel Name", "Context", "Stream"]
LAUNCH += ["Block Size", "Grid Size", "Device", "CC"]
PRINTED = "==PROF== Connected to process 7 (app)\nsum is 3, as expected\n"


def quoted(*rows):
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


def launch(number, kernel="add(float *, int)", block=128):
    shape = [f"({block}, 1, 1)", f"({1024 // block}, 1, 1)"]
    return [number, 7, "app", "node1", kernel, 1, 7, *shape, 0, "8.6"]


def raw(units, *launches):
    names = ["device__attribute_display_name", "dram__bytes_read.sum", "gpu__time_duration.sum"]
    return PRINTED + quoted(LAUNCH + names, [""] * 12 + units, *launches)


def details(*rows):
    names = ["Section Name", "Metric Name", "Metric Unit", "Metric Value", "Rule Name"]
    return PRINTED + quoted(LAUNCH + names, *rows)


@pytest.mark.parametrize(
    ("units", "size", "time"),
    [
        (["Mbyte", "us"], "1.234567", "2.5"),
        (["Kbyte", "usecond"], "1,234.567", "2.50"),
        (["byte", "nsecond"], "1,234,567", "2,500"),
        (["byte", "ns"], "1.234.567", "2.500"),
        (["Kbyte", "ms"], "1.234,567", "0,0025"),
    ],
)
@pytest.mark.parametrize("format", [None, "nsight", "csv"])
def test_the_row_of_units_scales_every_launch(load_text, values, format, units, size, time):
    launches = [[*launch(n, block=b), "A100", size, time] for n, b in enumerate([128, 256, 128])]
    data = load_text(format, raw(units, *launches))
    assert values(data, "time") == [pytest.approx([2.5e-6] * n) for n in (2, 1)]
    assert values(data, "dram__bytes_read.sum")[1] == pytest.approx([1234567])
    assert (list(data.points["block"]), data.info.per) == (["128×1×1", "256×1×1"], [])
    assert data.info.units["dram__bytes_read.sum"] == "bytes"
    assert data.info.machines == [{"name": "node1", "gpu": "A100", "compute_capability": "8.6"}]


def test_files_that_were_joined_keep_their_own_units(load_text, values):
    first = raw(["byte", "us"], [*launch(0), "A100", "8", "900.5"])
    second = raw(["byte", "ms"], [*launch(0), "A100", "8", "1.5"])
    assert values(load_text(None, first + second), "time") == [pytest.approx([900.5e-6, 1.5e-3])]


def test_the_details_page_has_a_unit_on_each_row_and_advice_between(load_text, values):
    text = details(
        [*launch(0), "Speed", "Memory Throughput", "%", "90.25"],
        [*launch(0), "Speed", "Duration", "ms", "1.5"],
        [*launch(0), "Speed", "", "", "", "SOLBottleneck"],
        [*launch(0), "Memory", "Memory Throughput", "Gbyte/s", "375.5"],
        [*launch(1), "Speed", "Duration", "us", "990"],
        [*launch(2, "scale"), "Speed", "Duration", "us", "4"],
        [*launch(3, "lost"), "Speed", "Duration", "", "nan"],
    )
    data = load_text(None, text + "==ERROR== LaunchFailed\n")
    assert values(data, "time") == [pytest.approx([1.5e-3, 990e-6]), pytest.approx([4e-6]), []]
    assert values(data, "Memory Throughput [%]")[0] == [90.25]
    assert values(data, "Memory Throughput [bytes/s]")[0] == [375.5e9]
    assert (list(data.points["status"]), data.info.per) == (["ok", "ok", "crashed"], ["kernel"])
    assert data.info.warnings == ["Nsight Compute reported: LaunchFailed"]


def test_a_few_columns_that_were_saved_without_quotes_are_read(load_text, values):
    text = "Kernel Name,Metric Name,Metric Unit,Metric Value\n"
    text += "add,gpu__time_duration.sum,us,2\nadd,gpu__time_duration.sum,us,4\n"
    assert values(load_text(None, text), "time") == [pytest.approx([2e-6, 4e-6])]


def test_a_launch_that_was_cut_off_is_refused_with_its_line(load_text):
    with pytest.raises(UserError, match=r"line 5: .*cells are missing"):
        load_text(None, raw(["byte", "us"], [*launch(0), "A100"]))


def test_a_number_with_the_other_decimal_mark_is_refused_by_name(load_text):
    launches = [[*launch(n), "A100", "8", time] for n, time in enumerate(["2,5", "2.5", "3.5"])]
    with pytest.raises(UserError, match=r'results\.txt: .*"2,5" is not a number'):
        load_text(None, raw(["byte", "us"], *launches))
