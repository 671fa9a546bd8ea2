import pytest

from perfloom.analysis.summary import summarise

from .studies import flags_study, loose


def imported(points, times, **info):
    return summarise(flags_study(points, loose(times), origin="imported", **info))


def test_two_scattered_samples_are_too_few_and_unknown_flags_stay_unknown():
    times = {"base": [7.5, 7.7], "a": [6.5, 7.6], "b": [6.7, 8.0]}
    best = imported({"a": None, "b": None}, times).answer.as_json()
    assert (best["verdict"], best["point"], best["flags"]) == ("too_few_samples", "a", None)
    assert best["groups"][0]["compared"] == 3


def test_three_tight_samples_can_show_a_large_gain():
    best = imported(
        {"a": "-O2"}, {"base": [38.3, 38.4, 38.5], "a": [12.9, 12.95, 13]}
    ).answer.as_json()
    assert best["verdict"] == "better"
    assert best["gain_low"] < 38.4 / 12.95 < best["gain_high"]


def test_the_gap_between_rows_of_equal_code_is_the_noise():
    points = {"a": "-fa", "b": {"flags": "-fb", "binary": "a"}}
    best = imported(points, {"base": [7.0] * 5, "a": [7.72] * 5, "b": [6.6] * 5}).answer.as_json()
    assert best["noise"] == pytest.approx(7.72 / 6.6)
    assert (best["verdict"], best["equal_code"]) == ("no_gain", ["b", "a"])
    assert "17%" in best["warnings"][0]


def test_repeated_rows_are_pooled_for_the_answer_and_kept_in_the_table():
    points = {"b2": "-O3", "b3": "-O3", "a1": "-O2", "a2": "-O2", "a3": "-O2"}
    times = {"base": 2, "b2": 2.01, "b3": 2.02, "a1": 1, "a2": 1.01, "a3": 1.02}
    summary = imported(points, times, baseline="b2")
    assert (summary.answer.as_json()["verdict"], summary.answer.as_json()["flags"]) == (
        "better",
        "-O2",
    )
    assert summary.points["time"].tolist() == list(times.values())


def test_without_a_baseline_there_is_a_best_point_and_no_gain_figure():
    best = imported(
        {"a": "-O2"}, {"base": [3, 3.01, 3.02], "a": [1, 1.01, 1.02]}, baseline=None
    ).answer.as_json()
    assert (best["verdict"], best["flags"], best["gain"]) == ("better", "-O2", None)


def test_rows_on_different_datasets_are_never_ranked_together():
    points = {"a": {"flags": "-O2", "dataset": "small"}}
    data = flags_study(
        points, loose({"base": 9}), loose({"a": 1}, dataset="small"), origin="imported"
    )
    assert [group["point"] for group in summarise(data).answer.as_json()["groups"]] == ["base", "a"]
