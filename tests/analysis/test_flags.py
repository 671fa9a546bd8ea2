import numpy as np
import pytest

from perfloom.analysis.summary import summarise
from perfloom.core.records import Objective

from .studies import SIZE, TIME, confirmation, flags_study, loose, passes


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_the_gain_comes_from_the_confirming_samples_alone(rng):
    lucky = passes(rng, {"base": 1, "a": 0.5}, 5)
    summary = summarise(flags_study({"a": "-O2"}, lucky, confirmation(rng, {"base": 1, "a": 0.8})))
    best = summary.answer.as_json()
    assert (best["verdict"], best["point"], best["flags"]) == ("better", "a", "-O2")
    assert best["gain_low"] < 1.25 < best["gain_high"] < 1.35
    assert best["noise"] == pytest.approx(1, abs=0.03)
    assert "-O2" in best["answer"]
    table = summary.points.set_index("point")
    assert table["samples"].tolist() == [20, 20]
    assert table.loc["a", "gain"] == pytest.approx(best["gain"])


def test_equal_candidates_on_a_slowing_machine_give_no_gain_and_the_baselines_flags(rng):
    samples = confirmation(rng, {"base": 1, "a": 1, "b": 1}, drift=1)
    best = summarise(flags_study({"a": "-O2", "b": "-Os"}, samples)).answer.as_json()
    assert (best["verdict"], best["point"], best["flags"]) == ("no_gain", "base", "-O3")
    assert best["gain"] == 1
    assert len(best["finalists"]) == 2


def test_without_finalists_there_is_no_gain(rng):
    best = summarise(
        flags_study({"a": "-O2"}, passes(rng, {"base": 1, "a": 0.5}, 3))
    ).answer.as_json()
    assert (best["verdict"], best["noise"]) == ("no_gain", None)


def test_a_gain_no_larger_than_that_of_the_baselines_own_copy_is_refused(rng):
    samples = confirmation(rng, {"base": 1, "a": 0.95}, noise=0.005, drift=0)
    samples.loc[samples["phase"] == "noise", "value"] *= 0.94
    best = summarise(flags_study({"a": "-O2"}, samples)).answer.as_json()
    assert (best["verdict"], best["point"]) == ("unclear", "base")
    assert "second copy" in best["warnings"][0]


def test_a_point_that_failed_on_one_dataset_never_wins(rng):
    samples = [confirmation(rng, {"base": 1, "a": 0.5}, dataset=name) for name in "xy"]
    data = flags_study({"a": "-O2"}, *samples, datasets="xy")
    data.points.loc[3, "status"] = "wrong_output"
    assert summarise(data).answer.as_json()["verdict"] == "no_gain"


def test_several_datasets_give_a_geometric_mean_and_show_a_regression(rng):
    x = confirmation(rng, {"base": 1, "a": 0.5}, dataset="x")
    y = confirmation(rng, {"base": 10, "a": 12.5}, dataset="y")
    best = summarise(flags_study({"a": "-O2"}, x, y, datasets="xy")).answer.as_json()
    assert best["gain_low"] < np.sqrt(2 * 0.8) < best["gain_high"]
    assert [row["regression"] for row in best["datasets"]] == [False, True]
    assert "dataset y" in best["warnings"][0]


def test_a_size_needs_no_confirming_and_the_fewest_flags_win_a_tie():
    sizes = loose({"base": 300, "long": 200, "short": 200}, "code_size")
    points = {"long": "-Os -fa -fb", "short": "-Os -fa"}
    best = summarise(flags_study(points, sizes, objectives=[SIZE])).answer.as_json()
    assert (best["verdict"], best["point"], best["noise"]) == ("better", "short", 1)
    assert best["gain_low"] == best["gain"] == best["gain_high"] == pytest.approx(1.5)


def test_a_reduced_set_wins_over_the_long_set_that_it_came_from():
    sizes = loose({"base": 3000, "long": 1999, "short": 2000, "less": 2400}, "code_size")
    points = {
        "long": "-Os -fa -fb",
        "short": {"flags": "-Os -fa", "role": "reduced"},
        "less": {"flags": "-Os", "role": "without", "dropped": "-fa"},
    }
    best = summarise(flags_study(points, sizes, objectives=[SIZE])).answer.as_json()
    assert best["point"] == "short"
    assert [(e["flag"], e["gain"]) for e in best["effects"]] == [("-fa", pytest.approx(1.2))]


def test_each_flag_has_its_effect_and_reduced_failures_are_listed(rng):
    points = {
        "a": "-fa -fb -fc",
        "no-a": {"flags": "-fb -fc", "role": "without", "dropped": "-fa"},
        "no-b": {"flags": "-fa -fc", "role": "without", "dropped": "-fb"},
        "no-c": {"flags": "-fa -fb", "role": "without", "dropped": "-fc", "status": "crashed"},
        "bug": {"flags": "-fz", "role": "failure", "status": "build_failed", "reason": "ICE"},
    }
    effect = passes(rng, {"a": 0.8, "no-a": 1, "no-b": 0.8}, 20, "effect")
    best = summarise(
        flags_study(points, confirmation(rng, {"base": 1, "a": 0.8}), effect)
    ).answer.as_json()
    a, b, c = best["effects"]
    assert a["flag"] == "-fa" and 1.1 < a["gain_low"] < 1.25 < a["gain_high"]
    assert b["gain_low"] < 1 < b["gain_high"]
    assert (c["gain"], c["status"]) == (None, "crashed")
    assert best["failures"] == [
        {"point": "bug", "flags": "-fz", "status": "build_failed", "reason": "ICE"}
    ]


def test_the_front_is_not_fooled_by_a_round_on_a_faster_machine(rng):
    early = passes(rng, {"base": 2, "fast": 1.4, "twin": 1.4, "small": 3}, 5, noise=0.005, drift=0)
    late = passes(rng, {"base": 1, "worse": 0.9}, 5, noise=0.005, drift=0)
    sizes = loose({"base": 100, "fast": 120, "twin": 120, "small": 50, "worse": 130}, "code_size")
    points = {"twin": {"flags": "-fa -fb", "binary": "fast"}, "fast": "-fa"}
    points |= {"small": "-Os", "worse": "-fc"}
    summary = summarise(flags_study(points, early, late, sizes, objectives=[TIME, SIZE]))
    assert summary.answer.as_json()["front"] == ["fast", "base", "small"]
    assert summary.points["pareto"].sum() == 3


def test_an_objective_that_is_sampled_once_shows_no_gain_and_says_why():
    samples = loose({"base": 2, "a": 1}, "compile_time")
    goal = Objective(metric="compile_time")
    best = summarise(flags_study({"a": "-O0"}, samples, objectives=[goal])).answer.as_json()
    assert best["verdict"] == "no_gain"
    assert "one sample a point" in best["warnings"][0]


def test_equal_binaries_everywhere_blame_the_build_command(rng):
    data = flags_study({"a": {"flags": "-O0", "binary": "base"}}, passes(rng, {"base": 1}, 3))
    assert "$CFLAGS" in summarise(data).answer.as_json()["warnings"][0]


@pytest.mark.parametrize(
    ("whole", "turns", "verdict"),
    [
        (0.99, 1.04, "likely"),
        (0.99, 1.005, "unclear"),
        (1.2, 1.04, "no_gain"),
        (0.8, 1.04, "better"),
    ],
)
def test_a_gain_that_only_turns_can_show_is_likely_and_no_more(rng, whole, turns, verdict):
    ratios = loose({"base": rng.normal(turns, 0.002, 12)}).assign(
        metric="turn_ratio", phase="effect"
    )
    runs = passes(rng, {"base": 1, "a": whole}, 12, "confirm")
    data = flags_study({"a": "-O2"}, runs, ratios)
    data.info.details = {"toolchain": "gcc", "looks": 3, "ladder": [["", "base"], ["all", "a"]]}
    answer = summarise(data).answer
    assert (answer.verdict, answer.point) == (
        verdict,
        "a" if verdict in ("likely", "better") else "base",
    )
    if verdict == "likely":
        assert answer.gain_low < 1 < answer.in_turns.gain_low
        assert "but that is not confirmed" in answer.answer


def test_a_size_is_given_in_bytes_beside_its_ratio(rng):
    def answer(sizes, *samples, objectives=(SIZE,)):
        sizes = loose(sizes, "code_size")
        data = flags_study({"a": "-Os"}, sizes, *samples, objectives=list(objectives))
        return summarise(data).answer.answer.splitlines()

    assert answer({"base": 5000, "a": 4000}) == [
        "The best build is 20% smaller than the -O3 build in code size: 4,000 against 5,000 bytes.",
        "The recipe: -Os",
    ]
    assert answer({"base": 4000, "a": 5000}) == [
        "No build is better in code size than the -O3 build. The finalist, point a, has 5,000 "
        "against 4,000 bytes."
    ]
    times = confirmation(rng, {"base": 1, "a": 0.8})
    assert answer({"base": 4000, "a": 5000}, times, objectives=[TIME, SIZE])[2:] == [
        "Its code size is 1.250× the baseline's: 5,000 against 4,000 bytes."
    ]


def test_only_a_gain_that_fresh_samples_showed_is_marked_as_confirmed(rng):
    search = passes(rng, {"base": 1, "a": 0.8, "b": 0.8, "lucky": 0.5}, 5)
    fresh = confirmation(rng, {"base": 1, "a": 0.8, "b": 1})
    data = flags_study({"a": "-O2", "b": "-O1", "lucky": "-Os"}, search, fresh)
    assert summarise(data).points.query("confirmed")["point"].tolist() == ["a"]


def test_an_interval_above_one_that_is_no_gain_says_why(rng):
    truth = {"base": 1, "copy": 0.9, "a": 0.92}
    samples = passes(rng, truth, 20, "confirm", noise=0.005, drift=0, outliers=0)
    samples.loc[samples["point"] == "copy", ["point", "phase"]] = ["base", "noise"]
    answer = summarise(flags_study({"a": "-O2"}, samples)).answer
    assert answer.verdict == "unclear" and answer.finalists[0].gain_low > 1
    assert "too near the noise between two copies of one binary.\n" in answer.answer


def test_a_wide_interval_is_unclear_and_says_what_would_settle_it(rng):
    runs = passes(rng, {"base": 1, "a": 0.92}, 8, "confirm", noise=0.15)
    data = flags_study({"a": "-O2"}, runs)
    data.info.details = {"settled_by": {"budget": 720}}
    answer = summarise(data).answer
    assert answer.finalists[0].gain_low < 1 < 1.05 < answer.finalists[0].gain_high
    assert (answer.verdict, answer.point) == ("unclear", "base")
    assert "no gain" not in answer.answer
    assert "A budget of 12 min should settle it" in answer.answer


@pytest.mark.parametrize(
    ("details", "said"),
    [
        ({"compared": []}, "Nothing shows that it is right"),
        ({"compared": [], "tested": True}, "It passes the tests. Its runs gave nothing else"),
        ({"compared": ["standard output", "a.txt"]}, "baseline's standard output and a.txt."),
        ({"left_out": ["run.log"]}, "own runs differ there: run.log."),
        ({"native": {"gain": 2, "gain_low": 1.9, "gain_high": 2.1}}, "would be about 2.5"),
        ({"native": {"gain": 1.02, "gain_low": 0.9, "gain_high": 1.1}}, "with no sure gain"),
        ({"native": {"changes_output": True}}, "With --cpu native its output would differ."),
    ],
)
def test_the_answer_claims_what_was_checked_and_no_more(rng, details, said):
    data = flags_study({"a": "-O2"}, confirmation(rng, {"base": 1, "a": 0.795}, noise=0.001))
    data.info.details = {"compared": ["standard output"], "left_out": [], "tested": False} | details
    assert said in summarise(data).answer.answer


def test_the_table_has_no_gain_without_an_interval_or_from_unpaired_runs(rng):
    searched = passes(rng, {"base": 1, "a": 0.8}, 4), passes(rng, {"base": 1, "b": 0.7}, 1)
    data = flags_study({"a": "-O1", "b": "-O2", "c": "-Os"}, *searched, loose({"c": [0.6, 0.7]}))
    table = summarise(data).points.set_index("point")
    assert table["gain"].notna().tolist() == table["gain_low"].notna().tolist() == [1, 1, 0, 0]
