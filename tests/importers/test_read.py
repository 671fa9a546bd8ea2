import pytest
from pydantic import ValidationError

from perfloom.config.imports import ImportStudy
from perfloom.core.errors import UserError
from perfloom.store.tables import SAMPLE_COLUMNS, read_study, write_study

FLAGS = "Flags,time\n-O2,2.5\n-O3,2.25\n-O3 -flto,1.5\n-Os,\n"


def flags_of_baseline(data):
    return data.points.set_index("point")["flags"][data.info.baseline]


def test_every_row_has_its_own_id_whatever_else_the_file_holds(load_text):
    first = load_text("csv", "size,time\n1,0.5\n2,0.7\n1,0.6\n").points["point"].tolist()
    second = load_text("csv", "size,time\n2.0,0.9\n1.0,0.1\n").points["point"].tolist()
    assert len(set(first)) == 3
    assert second == [first[1], first[0]]


def test_a_table_of_flags_is_a_flags_study_with_a_baseline(load_text):
    data = load_text("csv", FLAGS)
    assert (data.info.kind, flags_of_baseline(data)) == ("flags", "-O3")
    assert flags_of_baseline(load_text("csv", FLAGS, baseline="-O3  -flto")) == "-O3 -flto"


def test_flags_without_a_plain_level_have_no_gain_and_say_why(load_text):
    info = load_text("csv", "flags,time\n-O3 -flto,1.5\n").info
    assert (info.kind, info.baseline) == ("sweep", None)
    assert "`baseline`" in info.warnings[0]


def test_the_same_flags_on_several_datasets_are_one_point(load_text):
    data = load_text("csv", "flags,dataset,time\n-O3,a,1.5\n-O3,b,2.5\n")
    assert data.points["point"].nunique() == 1
    assert data.samples["dataset"].tolist() == ["a", "b"]


def test_select_keeps_the_matching_rows_and_their_samples(load_text):
    data = load_text("csv", FLAGS, select={"flags": ["-O2", "-O3"]})
    assert data.samples["value"].tolist() == [2.5, 2.25]
    assert len(data.points) == 2


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (FLAGS, {"baseline": "-O1"}, "`baseline`: .* include: -O2, -O3"),
        (FLAGS, {"baseline": "-Os"}, "that row failed"),
        (FLAGS, {"select": {"cpu": "a"}}, '`select`: no column named "cpu"'),
        ("x,y,time\n1,1,0.5\n1,2,0.6\n", {"baseline": {"x": 1}}, "a value for y"),
    ],
)
def test_a_choice_that_fits_no_single_row_is_explained(load_text, text, keys, message):
    with pytest.raises(UserError, match=message):
        load_text("csv", text, **keys)


def test_a_missing_file_is_an_error_unless_the_study_is_optional(load, tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        load("ck", tmp_path / "absent")
    assert "absent does not exist" in load("ck", tmp_path / "absent", optional=True).info.skipped


@pytest.mark.parametrize("format", ["ck", "mummi", "mlups", "kernel_tuner", "t4", "perf", "papi"])
@pytest.mark.parametrize("text", ["", "size,time\n1,2\n", "[1]", '{"cache": 1, "results": [1]}'])
def test_a_file_of_another_format_is_refused_by_name(load_text, format, text):
    with pytest.raises(UserError, match=r"results\.txt"):
        load_text(format, text)


@pytest.mark.parametrize(
    "keys", [{"bandwidth": 700}, {"encoding": "klingon"}, {"minimize": "a", "maximize": "a"}]
)
def test_keys_that_do_not_fit_together_are_refused_in_the_config(keys):
    with pytest.raises(ValidationError, match=next(iter(keys))):
        ImportStudy(kind="import", format="csv", path="a.csv", **keys)


@pytest.mark.parametrize(
    ("format", "name", "rows"),
    [
        ("ck", "ck-ccrypt.txt", 15),
        ("ck", "ck-zlib.txt", 4),
        ("mlups", "lbm-p100.txt", 156),
        ("mummi", "mummi-gtc.txt", 2),
        ("mummi", "mummi-nekbone.txt", 25),
    ],
)
class TestPublishedTables:
    def test_each_imports_whole_and_can_be_stored(
        self, load, bundled, tmp_path, format, name, rows
    ):
        write_study(tmp_path, load(format, bundled / name, credit="Somebody"))
        data = read_study(tmp_path)
        assert len(data.points) == data.samples["point"].nunique() == rows
        assert list(data.samples.columns) == SAMPLE_COLUMNS
        assert {*data.points["origin"], *data.samples["origin"]} == {"imported"}
        assert data.info.details["credit"] == "Somebody"

    def test_each_equals_its_page(self, load, bundled, reference_data, format, name, rows):
        ours, page = (load(format, f / name) for f in [bundled, reference_data / "published"])
        assert len(page.points) == rows
        assert ours.points.equals(page.points)
        assert ours.samples.equals(page.samples)
