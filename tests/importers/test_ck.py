import json
import shutil

import pytest

from perfloom.core.errors import UserError

ROW = (
    "1 linux-64 linux-64 Acme Core 2 Duo 2 gcc version 9.1.0 20190503 sort run small data 4 "
    "{time} 8.0 None 1000 900 1200.0 None None {rest} View View View 0123456789abcdef"
)


def write_point(entry, uid, flags, *, program="sort", run=(), compile=()):
    """A point in CK's flat form."""
    characteristics = {
        "compile": {"joined_compiler_flags": [flags], "binary_size": [900], **dict(compile)},
        "run": {"execution_time_kernel_0": [2.0, 3.0], "repeat": [4, 4], **dict(run)},
    }
    flat = {
        f"##characteristics#{stage}#{key}#all": value
        for stage, found in characteristics.items()
        for key, value in found.items()
    }
    flat |= {"##choices#data_uoa#min": program} if program else {}
    entry.mkdir(parents=True, exist_ok=True)
    (entry / f"ckp-{uid}.flat.json").write_text(json.dumps(flat))


def test_an_entry_gives_every_sample_for_one_run(load, tmp_path, values):
    energy = {"run_time_state#energy_a15_mem_gpu": [8, 12]}
    write_point(tmp_path, "a1", "-O3", run=energy, compile={"md5_sum": ["beef"]})
    data = load("ck", tmp_path)
    assert (values(data, "time"), values(data, "energy_a15")) == ([[0.5, 0.75]], [[2, 3]])
    assert (data.info.kind, data.info.program, data.points["binary"][0]) == (
        "flags",
        "sort",
        "beef",
    )


def test_failed_points_are_rows_with_their_cause(load, tmp_path, values):
    write_point(tmp_path, "a1", "-O1", compile={"compilation_success": ["no"]})
    write_point(tmp_path, "a2", "-O2", run={"output_check_failed": ["no", "yes"]})
    write_point(tmp_path, "a3", "-O3", run={"run_success": ["no"], "fail_reason": ["timed out"]})
    write_point(tmp_path, "a4", "-Os", run={"execution_time_kernel_0": []})
    data = load("ck", tmp_path)
    assert data.points["status"].tolist() == ["build_failed", "wrong_output", "timeout", "crashed"]
    assert values(data, "time") == [[]] * 4


def test_a_repository_never_compares_different_programs(load, tmp_path):
    for entry, program in [("one", "sort"), ("two", "grep"), ("unnamed", None)]:
        write_point(tmp_path / "experiment" / entry, "a1", "-O3", program=program)
    data = load("ck", tmp_path)
    assert (data.info.kind, data.info.per) == ("sweep", ["program"])
    assert data.points["program"].tolist() == ["sort", "grep", "unnamed"]
    assert load("ck", tmp_path, select={"program": "grep"}).info.kind == "flags"


def test_a_damaged_point_is_named(load, tmp_path):
    write_point(tmp_path, "a1", "-O3", run={"execution_time_kernel_0": ["fast"]})
    with pytest.raises(UserError, match=r"ckp-a1\.flat\.json: .*fast"):
        load("ck", tmp_path)


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_a_page_gives_the_fastest_run_and_nothing_made_up(load_text, values, gap):
    row = ROW.format(time="2.0 ± 50.0% (2)", rest="None -O2 --param max-unroll=4")
    data = load_text("ck", f"Some page\n\n{row.replace(' ', gap)}\nFiles:\n")
    point = data.points.iloc[0]
    assert (point["flags"], point["spread"]) == ("-O2 --param max-unroll=4", 0.5)
    assert (point["cpu"], point["compiler"]) == ("Acme Core 2 Duo", "gcc version 9.1.0 20190503")
    found = [values(data, name) for name in ["time", "energy_a15", "energy_a7", "binary_size"]]
    assert found == [[[0.5]], [[2]], [[]], [[900]]]


@pytest.mark.parametrize(
    ("time", "rest", "reason"),
    [("None", "None -O3", "the page gives no time"), ("2.0", "bad output -O3", "bad output")],
)
def test_a_failed_row_of_a_page_keeps_its_flags(load_text, time, rest, reason):
    point = load_text("ck", ROW.format(time=time, rest=rest)).points.iloc[0]
    assert (point["status"], point["reason"], point["flags"]) == ("crashed", reason, "-O3")


@pytest.mark.parametrize(
    ("old", "new"), [(" 900", ""), ("2.0", "2.O"), (" 0123456789abcdef", ""), (" 900", " 900 7")]
)
def test_a_damaged_row_of_a_page_is_an_error_with_its_line(load_text, old, new):
    row = ROW.format(time="2.0 ± 50.0% (2)", rest="None -O3")
    with pytest.raises(UserError, match="line 2"):
        load_text("ck", f"{row}\n{row.replace(old, new)}")


def test_flags_that_the_page_hides_are_unknown(load, bundled):
    points = load("ck", bundled / "ck-ccrypt.txt").points
    assert [index + 1 for index in points.index[points["flags"].isna()]] == [4, 11, 15]


@pytest.mark.parametrize(
    ("page", "entry"),
    [("ccrypt", "ccrypt-encrypt-gcc7-cbest"), ("zlib", "zlib-decode-clang381-main")],
)
def test_the_pages_agree_with_their_raw_entries(load, reference_data, values, page, entry):
    shown = load("ck", reference_data / "published" / f"ck-{page}.txt")
    raw = load("ck", reference_data / "ck" / f"rpi3-{entry}")
    for column in ["uid", "program", "command", "dataset_uoa", "calibration", "fastest_total"]:
        assert shown.points[column].tolist() == raw.points[column].tolist()
    assert shown.points["flags"].fillna(raw.points["flags"]).equals(raw.points["flags"])
    assert shown.points["spread"].tolist() == raw.points["spread"].round(3).tolist()
    assert values(shown, "time") == [[min(times)] for times in values(raw, "time")]
    for metric in ["binary_size", "object_size"]:
        assert values(shown, metric) == values(raw, metric)


def test_the_raw_files_alone_give_what_the_flat_ones_do(load, reference_data, tmp_path, values):
    entry = reference_data / "ck" / "rpi3-ccrypt-encrypt-gcc7-cbest"
    shutil.copytree(entry, tmp_path / entry.name, ignore=shutil.ignore_patterns("*flat.json"))
    flat, raw = load("ck", entry), load("ck", tmp_path)
    assert flat.points.equals(raw.points)
    assert flat.samples.equals(raw.samples)
    assert len(values(raw, "time")[5]) == 4
    assert raw.points["binary"][4] == raw.points["binary"][9]
