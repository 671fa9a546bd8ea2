import json
from dataclasses import replace

import jsonschema
import numpy as np
import pytest

from perfloom.core.errors import UserError
from perfloom.importers.t4 import write_t4
from perfloom.store.tables import StudyData


def result(block, invalidity="correct", **more):
    configuration = {"block": block, "fused": True}
    return {"configuration": configuration, "invalidity": invalidity, "correctness": 1} | more


RATE = {"name": "rate", "value": [5, 7], "unit": "GB/s"}
RESULTS = [
    result(1, times={"runtimes": [0.5, 1.5], "compilation_time": 2}, measurements=[RATE]),
    result(2, times={}, measurements=[{"name": "time", "value": 250, "unit": "ms"}]),
    *(result(3 + i, why) for i, why in enumerate(["compile", "runtime", "timeout", "correctness"])),
]
DOCUMENT = json.dumps({"metadata": {"timeunit": "seconds"}, "results": RESULTS})


def test_times_are_seconds_and_every_invalidity_has_a_status(load_text, values):
    data = load_text("t4", DOCUMENT)
    assert values(data, "time")[:3] == [[0.5, 1.5], [0.25], []]
    failures = ["build_failed", "crashed", "timeout", "wrong_output"]
    assert data.points["status"].tolist() == ["ok", "ok", *failures]
    assert data.info.units["rate"] == "GB/s"


def test_an_unreadable_result_is_named(load_text):
    with pytest.raises(UserError, match=r'result 4: .*"maybe"'):
        load_text("t4", DOCUMENT.replace('"runtime"', '"maybe"'))


def test_an_export_comes_back_as_it_was(load, load_text, tmp_path, values):
    data = load_text("t4", DOCUMENT, maximize="rate", per="block")
    write_t4(data, tmp_path / "t4.json")
    again = load("t4", tmp_path / "t4.json")
    assert again.points.equals(data.points)
    assert (again.info.objectives, again.info.per) == (data.info.objectives, ["block"])
    for metric in ["time", "rate", "compile_time"]:
        assert values(again, metric) == values(data, metric)


def test_emulated_results_say_so_when_they_come_back(load, load_text, tmp_path):
    data = load_text("t4", DOCUMENT)
    info = data.info.model_copy(update={"origin": "emulated"})
    write_t4(replace(data, info=info), tmp_path / "t4.json")
    assert "emulated" in load("t4", tmp_path / "t4.json").info.warnings[0]


def test_exports_are_valid_against_the_schema(load, load_text, bundled, reference_data, tmp_path):
    schema = json.loads((reference_data / "spaces" / "T4-results-schema.json").read_bytes())
    failing = load_text("t4", DOCUMENT)
    empty = StudyData(failing.info, failing.points[:0], failing.samples[:0])
    for data in [failing, empty, load("mlups", bundled / "lbm-p100.txt", bandwidth=732)]:
        write_t4(data, tmp_path / "t4.json")
        document = json.loads((tmp_path / "t4.json").read_bytes())
        jsonschema.validate(document, schema)
        assert len(document["results"]) == len(data.points)


def test_a_published_space_is_the_same_as_t4_and_as_a_cache(load, reference_data):
    t4 = load("t4", reference_data / "spaces" / "convolution_milo_A100_T4.json.gz")
    cache = load("kernel_tuner", reference_data / "spaces" / "convolution_milo_A100.json.gz")
    assert t4.points.drop(columns="reason").equals(cache.points.drop(columns="reason"))
    assert t4.points["status"].value_counts().tolist() == [4201, 155, 6]
    times = [data.samples.query("metric == 'time'")["value"] for data in (t4, cache)]
    assert np.array_equal(*times)
    assert times[0].iloc[0] == pytest.approx(3.976192e-3)


@pytest.mark.parametrize("unit", ["ms", "MS", "Milliseconds", "miliseconds"])
def test_a_unit_of_time_may_be_spelled_in_several_ways(load_text, values, unit):
    assert values(load_text("t4", DOCUMENT.replace("seconds", unit)), "time")[0] == [5e-4, 1.5e-3]


def test_a_parameter_may_be_named_machine(load_text):
    data = load_text("t4", DOCUMENT.replace('"block"', '"machine"'))
    assert data.info.parameters == ["machine", "fused"]
