import pandas as pd

from perfloom.analysis.aggregate import COLUMNS, aggregate
from perfloom.core.records import StudyInfo
from perfloom.store.tables import StudyData, write_study

from .studies import flags_study, loose, study


def test_every_sample_and_every_failure_is_a_row(tmp_path):
    points = {"a": {}, "b": {"status": "timeout"}}
    write_study(tmp_path / "one", study(points, loose({"a": [1, 2]}), name="one"))
    two = study({"a": {}}, loose({"a": 3}, "rate"), name="two", units={"rate": "GB/s"})
    write_study(tmp_path / "two", two)
    skipped = StudyInfo(name="three", kind="sweep", origin="measured", skipped="no GPU")
    write_study(tmp_path / "three", StudyData(skipped, pd.DataFrame(), pd.DataFrame()))

    aggregate([tmp_path / name for name in ("one", "two", "three")], tmp_path / "all.parquet")

    table = pd.read_parquet(tmp_path / "all.parquet")
    assert table[["study", "point", "status", "value", "unit"]].to_csv(index=False).split() == [
        "study,point,status,value,unit",
        "one,a,ok,1.0,s",
        "one,a,ok,2.0,s",
        "one,b,timeout,,",
        "two,a,ok,3.0,GB/s",
    ]


def test_no_studies_give_an_empty_table_with_its_columns(tmp_path):
    aggregate([], tmp_path / "all.parquet")
    assert {"machine", "origin", "phase", "block"} < set(pd.read_parquet(tmp_path / "all.parquet"))


def test_each_sample_and_failure_comes_with_its_parameters(tmp_path):
    tiles = {"a": {"size": 1, "tile": 8, "unit": "x"}, "b": {"size": 2, "tile": 16, "unit": "y"}}
    others = {"a": {"size": 0.5, "tile": "auto", "cse": True}}
    flags = {"bad": {"flags": "-Ofast", "status": "crashed"}}
    studies = [
        study(tiles, loose({"b": [1, 2], "a": 3}), name="one", parameters=list(tiles["a"])),
        study(others, loose({"a": 4}), name="two", parameters=list(others["a"])),
        flags_study(flags, loose({"base": 5}), name="three"),
    ]
    for data in studies:
        write_study(tmp_path / data.info.name, data)

    aggregate([tmp_path / data.info.name for data in studies], tmp_path / "all.parquet")

    table = pd.read_parquet(tmp_path / "all.parquet")
    assert list(table)[:12] == COLUMNS.split()
    assert table[["value", "unit", *list(table)[12:]]].to_csv(index=False).split() == [
        "value,unit,size,tile,unit_parameter,cse,flags",
        "1.0,s,2.0,16,y,,",
        "2.0,s,2.0,16,y,,",
        "3.0,s,1.0,8,x,,",
        "4.0,s,0.5,auto,,True,",
        "5.0,s,,,,,-O3",
        ",,,,,,-Ofast",
    ]
