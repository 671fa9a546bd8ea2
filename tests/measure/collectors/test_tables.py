import json

import pandas as pd
import pytest

from perfloom.config.imports import ImportStudy
from perfloom.importers.read import read_import
from perfloom.measure.collectors.derived import with_derived
from perfloom.store.tables import SAMPLE_COLUMNS


def imported(done):
    data = read_import("back", ImportStudy(kind="import", format="mummi", path=str(done.mummi)))
    values = data.samples.pivot(index="point", columns="metric", values="value")
    return data.points.join(values, on="point")


@pytest.mark.needs("mpirun")
@pytest.mark.slow
def test_the_training_set_imports_back_with_rates_and_the_runtime(study, pmu, sysfs):
    sensors = {"sys": {"file": str(sysfs("meter", watts=50) / "watts")}}
    space = {"size": 100, "ranks": [1, 2]}
    keys = {"events": ["PAPI_TOT_INS", "PAPI_L1_DCM"], "target": {"sensors": sensors}}
    done = study(script="true", space=space, oversubscribe=True, **keys)
    ours, back = done.points.sort_values("ranks"), imported(done).sort_values("num_mpi")
    assert list(ours["PAPI_TOT_INS"]) == [1500, 6000]
    assert ours["PAPI_TOT_INS_imbalance"].iloc[1] == 0.5
    assert list(back["runtime"]) == pytest.approx(list(ours["time"]))
    assert list(back["scaling_factor"]) == [500, 1000]
    wanted = {"PAPI_TOT_CYC": 1, "PAPI_TOT_INS": 3, "PAPI_L1_DCM": 0.04, "power_sys": 50}
    assert back.iloc[1][[*wanted, "size"]].tolist() == pytest.approx([*wanted.values(), 100])
    assert "PAPI_L2_TCM" not in back


def test_the_training_set_has_mummis_columns_even_without_counters(study, reference_data):
    done = study(script="true", space={"mode": "a\tb"}, events=[])
    published = (reference_data / "published" / "mummi-gtc.txt").read_text()
    header = next(line for line in published.splitlines() if "application_name" in line)
    assert done.mummi.read_text().splitlines()[0].split("\t") == header.split()[1:]
    assert list(imported(done)["runtime"]) == pytest.approx([done.row["time"]])


def test_extra_p_gets_numbers_as_parameters_and_the_rest_as_call_paths(study, pmu):
    space = {"size": [1, 2], "mode": ["a", "b"], "fixed": 7}
    done = study(script="[ $mode$size != b2 ]", space=space, events="PAPI_TOT_INS", samples=2)
    lines = [json.loads(line) for line in (done.folder / "extra-p.jsonl").read_text().splitlines()]
    counts = [line for line in lines if line["metric"] == "PAPI_TOT_INS"]
    assert sorted((line["callpath"], *line["params"].items()) for line in counts) == [
        *[("mine->mode=a", ("size", 1))] * 2,
        *[("mine->mode=a", ("size", 2))] * 2,
    ]
    assert "extra-p.jsonl leaves out" in (done.folder / "best.json").read_text()
    assert {line["value"] for line in counts} == {1500}


def test_efficiency_compares_with_the_fewest_cpus_on_the_same_problem():
    times = {
        (10, 2, 1): 8,
        (10, 2, 2): 5,
        (10, 8, 1): 4,
        (20, 4, 1): 6,
        (20, 4, 2): 3,
        (30, 2, 1): 1,
    }
    points = pd.DataFrame(list(times), columns=["size", "ranks", "threads"])
    points = points.assign(point=list("abcdef"), dataset="")
    samples = points.assign(metric="time", value=list(times.values()), origin="measured")
    table = with_derived(
        samples.reindex(columns=SAMPLE_COLUMNS), points, ["size", "ranks", "threads"]
    )
    efficiency = table[table["metric"] == "parallel_efficiency"].set_index("point")["value"]
    assert efficiency.to_dict() == {"a": 1, "b": 0.8, "c": 0.5, "d": 1, "e": 1}


def test_a_study_whose_points_all_fail_still_has_its_tables(study):
    done = study(script="exit 1", space={"threads": 1}, events=[])
    assert done.row["status"] == "crashed"
    assert len(done.mummi.read_text().splitlines()) == 1
