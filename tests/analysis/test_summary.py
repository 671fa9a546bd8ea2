import numpy as np
import pandas as pd
import pytest

from perfloom.analysis.summary import read_summary, summarise, write_summary
from perfloom.core.records import Objective, StudyInfo
from perfloom.store.tables import StudyData

from .studies import SIZE, TIME, flags_study, loose, passes, study

TILES = {name: {"tile": tile} for name, tile in zip("abc", (8, 16, 32), strict=True)}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_each_group_has_its_best_point_and_ties(rng):
    truth = {"a1": 1, "b1": 1.001, "c1": 2, "a2": 9, "b2": 9, "c2": 4}
    points = {name: TILES[name[0]] | {"size": int(name[1])} for name in truth}
    samples = passes(rng, truth, 5, outliers=0)
    best = summarise(
        study(points, samples, parameters=["tile", "size"], per=["size"])
    ).answer.as_json()
    small, large = best["groups"]
    assert {small["point"], *small["ties"]} == {"a1", "b1"}
    assert (small["verdict"], large["verdict"]) == ("tied", "clear")
    assert (large["per"], large["parameters"], large["ties"]) == ({"size": 2}, {"tile": 32}, [])
    assert large["low"] < large["value"] < large["high"]
    assert best["warnings"] == []


def test_a_point_that_was_given_up_on_after_two_passes_is_behind_and_not_tied():
    samples = loose({"a": [1, 1.05, 0.98, 1.02, 1], "b": [1.4, 1.25]}, block=list("1234512"))
    assert summarise(study(TILES, samples)).answer.as_json()["verdict"] == "clear"


def test_zero_and_negative_values_can_be_maximised():
    samples = loose({"a": [-5.1, -5, -4.9], "b": [-0.1, 0, 0.1], "c": [-9.1, -9, -8.9]}, "score")
    goal = Objective(metric="score", maximize=True)
    [group] = summarise(study(TILES, samples, objectives=[goal])).answer.as_json()["groups"]
    assert (group["point"], group["value"], group["ties"]) == ("b", 0, [])
    assert group["low"] < 0 < group["high"]


def test_single_samples_are_said_to_be_too_few():
    summary = summarise(study(TILES, loose({"a": 1, "b": 2, "c": 3}), parameters=["tile"]))
    assert summary.answer.as_json()["verdict"] == "too_few_samples"
    assert "tile=8" in summary.answer.as_json()["answer"]
    assert summary.points["time_low"].isna().all()


def test_a_comparison_across_rounds_is_flagged(rng):
    data = study(TILES, passes(rng, {"a": 1, "b": 2}, 5), passes(rng, {"c": 3}, 5))
    assert "another time" in summarise(data).answer.as_json()["warnings"][0]


def test_several_objectives_give_a_front():
    times = loose({"a": [1, 1.01], "b": [2, 2.01], "c": [3, 3.01]})
    sizes = loose({"a": 30, "b": 40, "c": 10}, "code_size")
    summary = summarise(study(TILES, times, sizes, objectives=[TIME, SIZE]))
    assert summary.answer.as_json()["groups"][0]["front"] == ["a", "c"]
    assert summary.points["pareto"].tolist() == [True, False, True]


def test_a_point_in_cache_does_not_make_the_headline():
    rates = loose({"a": 900, "b": 500}, "mlups")
    marks = [loose({"a": 1, "b": 0}, "in_cache"), loose({"b": 0.7}, "roofline_share")]
    goal = Objective(metric="mlups", maximize=True)
    data = study(TILES, rates, *marks, parameters=["tile"], per=["tile"], objectives=[goal])
    best = summarise(data).answer.as_json()
    assert "tile=16 (the one group that outgrows the caches): 500 MLUPS, 70%" in best["answer"]
    assert (best["groups"][0]["roofline_share"], best["groups"][0]["in_cache"]) == (None, 1)


def test_origins_are_kept_apart_and_shown():
    counts = loose({"a": 5, "b": 6}, "PAPI_TOT_INS", origin="simulated")
    emulated = loose({"c": 0.1}, origin="emulated")
    summary = summarise(study(TILES, loose({"a": [1, 1.1], "b": [2, 2.1]}), counts, emulated))
    assert summary.answer.as_json()["groups"][0]["point"] == "a"
    assert "several origins" in summary.answer.as_json()["warnings"][0]
    assert summary.points.loc[0, "PAPI_TOT_INS_origin"] == "simulated"
    assert np.isnan(summary.points.loc[2, "PAPI_TOT_INS"])


def test_a_point_without_rivals_is_not_called_best():
    best = summarise(study({"a": {}}, loose({"a": 1}))).answer.as_json()
    assert (best["verdict"], best["answer"]) == ("alone", "time: 1 s")


def test_an_emulated_time_is_not_passed_off_as_a_boards():
    best = summarise(study(TILES, loose({"a": 1}), origin="emulated")).answer.as_json()
    assert best["answer"].splitlines()[0].endswith("[emulated]")
    assert "emulator" in best["warnings"][0]


def test_a_study_without_objectives_is_described_and_keeps_its_warnings():
    best = summarise(
        study(TILES, loose({"a": 1}), objectives=[], warnings=["No PMU."])
    ).answer.as_json()
    assert (best["verdict"], best["warnings"]) == ("unranked", ["No PMU."])
    assert best["answer"] == "3 points, 1 metric; measured time 1 s"


@pytest.mark.parametrize("origin", ["measured", "imported"])
def test_an_objective_without_samples_is_named(origin):
    best = summarise(
        flags_study({}, loose({"base": 1}), objectives=[SIZE], origin=origin)
    ).answer.as_json()
    assert "No point has a value of code_size" in best["warnings"][0]


@pytest.mark.parametrize("kind", ["flags", "sweep", "counters"])
def test_a_skipped_study_has_an_answer_and_files(tmp_path, kind):
    info = StudyInfo(
        name="s", kind=kind, origin="measured", objectives=[TIME, SIZE], skipped="no GPU"
    )
    write_summary(tmp_path, summarise(StudyData(info, pd.DataFrame(), pd.DataFrame())))
    assert read_summary(tmp_path).answer.as_json()["answer"] == "skipped: no GPU"
    assert "status" in pd.read_csv(tmp_path / "points.csv")


def test_a_study_where_everything_failed_says_why(tmp_path):
    summary = summarise(study({"a": {"status": "crashed", "reason": "SIGSEGV\nmore"}}))
    write_summary(tmp_path, summary)
    assert summary.answer.as_json()["verdict"] == "failed"
    assert "crashed (SIGSEGV)" in summary.answer.as_json()["answer"]


def test_only_the_csv_file_alters_text(tmp_path):
    write_summary(tmp_path, summarise(flags_study({}, loose({"base": [1, 2]}))))
    summary = read_summary(tmp_path)
    assert summary.points.loc[0, "flags"] == summary.answer.as_json()["flags"] == "-O3"
    assert pd.read_csv(tmp_path / "points.csv").loc[0, "flags"] == " -O3"
