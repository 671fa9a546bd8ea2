import numpy as np
import pandas as pd
import pytest

from perfloom.analysis.summary import summarise, write_summary
from perfloom.core.records import Objective
from perfloom.store.tables import write_study

from .studies import SIZE, flags_study, loose, passes, study


@pytest.fixture
def run(tmp_path, cli):
    """Compares two studies as two results folders: the exit status, the table and the output."""

    def run(a, b, *options, inside=""):
        for name, data in {"a": a, "b": b}.items():
            folder = tmp_path / name / "studies" / data.info.name
            write_study(folder, data)
            write_summary(folder, summarise(data))
        folders = [str(tmp_path / name / inside) for name in "ab"]
        done = cli("compare", *folders, "--csv", tmp_path / "out.csv", *options)
        table = pd.read_csv(tmp_path / "out.csv") if done.exit_code < 2 else None
        return done.exit_code, table, done.output

    return run


def sweep(seed, times, **info):
    samples = passes(np.random.default_rng(seed), times, 10, drift=0)
    return study({p: {"tile": p} for p in times}, samples, parameters=["tile"], **info)


def test_a_slower_point_is_a_regression_with_its_ratio(run):
    status, table, output = run(sweep(1, {"x": 1, "y": 1}), sweep(2, {"x": 1, "y": 1.3}))
    row = table.set_index("point").loc["y"]
    assert (status, row["verdict"]) == (1, "worse")
    assert row["ratio_low"] < 1.3 < row["ratio_high"]
    assert "tile=y" in output and "warning" not in output


def built(seed, times, binaries):
    data = sweep(seed, times)
    data.points["binary"] = [*binaries]
    return data


@pytest.mark.parametrize(
    ("times", "binaries", "verdicts"),
    [
        # Unchanged code, on a machine that became slower, faster, or slower for a while.
        ({"x": 1.3, "y": 1.3}, "ab", ["unclear", "unclear"]),
        ({"x": 0.7, "y": 0.7}, "ab", ["unclear", "unclear"]),
        ({"x": 1, "y": 1.3}, "ab", ["same", "unclear"]),
        # x is unchanged, and shows whether the machine held still.
        ({"x": 1, "y": 1.3}, "ac", ["same", "worse"]),
        ({"x": 1.3, "y": 1.7}, "ac", ["unclear", "unclear"]),
        ({"x": 0.7, "y": 1}, "ac", ["unclear", "unclear"]),
        # All changed, and all are slower.
        ({"x": 1.3, "y": 1.3}, "cd", ["unclear", "unclear"]),
    ],
)
def test_a_time_differs_only_beside_one_that_held_still(run, times, binaries, verdicts):
    status, table, output = run(built(1, {"x": 1, "y": 1}, "ab"), built(2, times, binaries))
    assert table.set_index("point").loc[["x", "y"], "verdict"].tolist() == verdicts
    assert status == ("worse" in verdicts)
    assert ("perfloom bench" in output) == ("unclear" in verdicts)


def test_samples_that_both_sides_took_from_one_store_are_no_control(run):
    a, b = built(1, {"x": 1, "y": 1}, "ab"), built(1, {"x": 1, "y": 1.3}, "ac")
    status, table, _ = run(a, b)
    assert (status, table.set_index("point").loc["y", "verdict"]) == (0, "unclear")


def test_memory_needs_no_control(run):
    a, b = sweep(1, {"x": 1}), sweep(2, {"x": 1.3})
    for data in (a, b):
        data.samples["metric"] = "max_rss"
    assert run(a, b, "--minimize", "max_rss")[0] == 1


def test_a_slowdown_under_the_threshold_passes(run):
    status, table, _ = run(sweep(1, {"x": 1}), sweep(2, {"x": 1.3}), "--threshold", "50%")
    assert (status, table["verdict"].tolist()) == (0, ["same"])


def test_hundreds_of_unchanged_points_raise_no_alarm_even_without_a_threshold(run):
    times = {f"p{i}": 1 for i in range(300)}
    status, table, _ = run(sweep(1, times), sweep(2, times), "--threshold", "0")
    assert (status, len(table)) == (0, 301)


def test_a_higher_rate_is_better(run):
    goal = {"objectives": [Objective(metric="time", maximize=True)]}
    a, b = sweep(1, {"x": 1, "y": 1}, **goal), sweep(2, {"x": 2, "y": 1}, **goal)
    status, table, _ = run(a, b, inside="studies/demo")
    row = table.set_index("point").loc["x"]
    assert (status, row["verdict"]) == (0, "better")
    assert row["ratio_low"] < 2 < row["ratio_high"]
    assert run(a, b, "--minimize", "time")[0] == 1


def test_a_point_that_now_fails_is_a_regression(run):
    status, table, _ = run(sweep(1, {"x": 1}), study({"x": {"status": "crashed"}}))
    assert (status, table.loc[0, "verdict"]) == (1, "now_fails")


def test_winners_with_different_flags_are_compared_and_sizes_are_exact(run):
    a = flags_study({"x": "-Os"}, loose({"base": 100, "x": 50}, "code_size"), objectives=[SIZE])
    b = flags_study({"y": "-Oz"}, loose({"base": 100, "y": 60}, "code_size"), objectives=[SIZE])
    status, table, _ = run(a, b)
    assert (status, table["point"].tolist()) == (1, ["winners", "base"])
    assert table["ratio_low"].tolist() == pytest.approx([1.2, 1])


def test_single_samples_show_nothing_and_say_so(run):
    status, table, output = run(
        study({"x": {}}, loose({"x": 1})), study({"x": {}}, loose({"x": 2}))
    )
    assert (status, table.loc[0, "verdict"]) == (0, "unclear")
    assert "single samples" in output


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (sweep(2, {"x": 1}, origin="emulated"), "B's are emulated"),
        (sweep(2, {"y": 1}), "no point has it on both sides"),
        (sweep(2, {"x": 1}, name="other"), "Only one side has the study"),
        (sweep(2, {"x": 1}, skipped="no GPU"), "no GPU"),
    ],
)
def test_nothing_to_compare_is_an_error_and_not_a_pass(run, other, cause):
    status, _, output = run(sweep(1, {"x": 1}), other)
    assert status == 2
    assert cause in output


def test_a_folder_without_results_is_named(cli):
    done = cli("compare", "nowhere", ".")
    assert done.exit_code == 2
    assert "nowhere holds no finished studies" in done.stderr
