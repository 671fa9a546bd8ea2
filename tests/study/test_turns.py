import json
from pathlib import Path

import pandas as pd
import pytest

from perfloom.analysis.models.table import gather
from perfloom.core.records import TURN_RATIO
from perfloom.store.tables import read_study
from perfloom.study import turn_taking as turns
from perfloom.study.rows import flag_set
from perfloom.study.standings import took_turns

pytestmark = pytest.mark.usefixtures("any_machine")

# The toy counts its own CPU time, so these ratios hold under any load.
BASELINE = "-O1 -DBUSY -DMILLISECONDS=60"
TWICE_AS_FAST = "-O1 -DBUSY -DMILLISECONDS=30"


def config(program, **keys):
    study = {"kind": "flags", "program": "toy", "baseline": BASELINE} | keys
    return {"programs": {"toy": program}, "studies": {"s": study}}


def ratios(taken):
    return {
        (row.parameters["flags"], row.dataset): [each.metrics[TURN_RATIO] for each in row.samples]
        for row in taken
    }


@pytest.mark.slow
def test_a_search_ranks_reduces_and_weighs_in_turns_and_confirms_on_whole_runs(
    run_study, toy, logged
):
    faster = f"{BASELINE} -DVARIANT=1 -UMILLISECONDS"
    keys = {"candidates": [faster], "space": {"exclude": "*", "add": ["-DLEAN"]}, "confirm": 8}
    raw = config(toy, search={"rounds": 1, "points": 1}, finalists=1, **keys)
    folder = run_study(raw)
    best = json.loads((folder / "best.json").read_text())
    assert best["verdict"] == "better"
    (effect,) = (each for each in best["effects"] if each["flag"] == "-UMILLISECONDS")
    assert effect["in_turns"]
    assert effect["gain"] == pytest.approx(60 / 21, rel=0.1)
    points = pd.read_parquet(folder / "points.parquet").set_index("flags")
    assert points.turn_gain[faster] == pytest.approx(60 / 21, rel=0.1)
    assert TURN_RATIO not in points
    samples = pd.read_parquet(folder / "raw/samples.parquet")
    assert set(samples.query("metric == @TURN_RATIO").phase) == {"search", "effect"}
    assert set(samples.query("metric == 'time'").phase) == {"search", "confirm", "noise", "effect"}
    modelled = gather([read_study(folder)]).rows.set_index("flags").time
    assert (modelled[faster], modelled[BASELINE]) == (
        pytest.approx(1 / points.turn_gain[faster], rel=1e-3),
        1,
    )

    logged()
    assert json.loads((run_study(raw) / "best.json").read_text()) == best
    assert logged() == []


@pytest.mark.slow
def test_the_two_are_alive_at_once_on_one_core_in_folders_of_their_own(begin, toy, tmp_path):
    log = tmp_path / "seats.log"
    for name in "ab":
        (tmp_path / name).write_text(name)
    run = f"echo begin $PWD $(nproc) >>{log}; $PROGRAM; cat $DATASET; echo end >>{log}"
    program = toy | {"run": run, "datasets": {"a": "a", "b": "b"}}
    trials, searched = begin(config(program), TWICE_AS_FAST, f"{BASELINE} -DUNUSED")
    log.write_text("")
    half = [pytest.approx(0.5, rel=0.1)] * 2
    taken = turns.rank(trials, searched)
    assert ratios(taken) == {(TWICE_AS_FAST, "a"): half, (TWICE_AS_FAST, "b"): half}
    first, second, *ends = (line.split() for line in log.read_text().splitlines()[:4])
    assert (first[0], second[0], ends) == ("begin", "begin", [["end"], ["end"]])
    assert first[1] != second[1]
    assert first[2] == second[2] == "1"
    assert turns.rank(trials, [*searched, *taken]) == []


@pytest.mark.parametrize(
    ("program", "study", "why"),
    [
        ({}, {"minimize": ["time", "max_rss"]}, "only for `time`"),
        ({"metrics": {"time": r"(\d+)"}}, {}, "only for `time`"),
        ({}, {"baseline": "-O1 -DMILLISECONDS=60"}, "waits"),
        ({"run": "mkdir $HOME/lock; $PROGRAM; rmdir $HOME/lock"}, {}, "do not run at once"),
        (
            {"run": "echo $$ >$HOME/own; $PROGRAM; grep -cx $$ $HOME/own || :"},
            {},
            "do not run at once",
        ),
    ],
)
@pytest.mark.slow
def test_a_study_that_turns_would_mislead_takes_none(
    begin, toy, tmp_path, monkeypatch, program, study, why
):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert why in turns.obstacle(*begin(config(toy | program, **study)))


def test_runs_that_are_steady_short_or_large_take_no_turns(begin, toy, monkeypatch):
    trials, searched = begin(config(toy))
    assert turns.obstacle(trials, searched) == ""
    for name, value, why in (
        ("STEADY", 100, "steady"),
        ("SHARE_OF_MEMORY", 1e-9, "memory"),
        ("SHORTEST_RUN", 100, "takes under"),
    ):
        monkeypatch.setattr(turns, name, value)
        assert why in turns.obstacle(trials, searched)


def test_a_point_whose_cpu_time_is_not_its_time_keeps_its_whole_runs(begin, toy):
    assert turns.rank(*begin(config(toy), "-O1 -DMILLISECONDS=100")) == []


@pytest.mark.parametrize(
    ("fault", "status"), [("WRONG", "wrong_output"), ("CRASH", "crashed"), ("HANG", "timeout")]
)
@pytest.mark.slow
def test_a_failure_in_turns_is_judged_by_a_whole_run(begin, toy, logged, fault, status):
    trials, (baseline,) = begin(config(toy | {"timeout": 1}))
    points = [flag_set(f"{BASELINE} -D{fault}", "reduced")]
    reference, failed = turns.compare(trials, baseline, points, "test", 2, True)
    assert (reference.status, failed.status) == ("ok", status)
    assert all("time" in sample.metrics for sample in reference.samples)
    children = [line.split()[-1] for line in logged() if "child" in line]
    assert len(children) == 2 * (fault == "HANG")
    assert not any(Path(f"/proc/{child}").exists() for child in children)


@pytest.mark.slow
def test_a_variant_that_waits_is_compared_on_whole_runs(begin, toy):
    trials, (baseline,) = begin(config(toy))
    taken = turns.compare(trials, baseline, [flag_set("-O1", "without")], "test", 2, True)
    assert not took_turns(taken)
    assert [len(row.samples) for row in taken] == [2, 2]


def search(program, *candidates, **keys):
    nothing_new = {"search": {"rounds": 1, "points": 1}, "space": {"exclude": "*", "add": "-DLEAN"}}
    return config(program, candidates=list(candidates), confirm=8, **nothing_new | keys)


def turns_note(folder):
    return json.loads((folder / "study.json").read_text())["details"]["turns"]


@pytest.mark.slow
def test_turns_can_be_switched_off(run_study, toy):
    folder = run_study(search(toy, turns=False, reduce=False))
    assert turns_note(folder) == "not taken, as `turns` is false"
    assert "turn_gain" not in pd.read_parquet(folder / "points.parquet")


@pytest.mark.slow
def test_a_point_that_waits_meets_the_others_on_whole_runs_and_the_study_says_so(run_study, toy):
    waits = "-O1 -DMILLISECONDS=45"
    folder = run_study(search(toy, TWICE_AS_FAST, waits, finalists=1, reduce=False))
    assert "run-off" in json.loads((folder / "study.json").read_text())["details"]["without_turns"]
    samples = pd.read_parquet(folder / "raw/samples.parquet").query("round == 2")
    assert TURN_RATIO not in set(samples.metric)
