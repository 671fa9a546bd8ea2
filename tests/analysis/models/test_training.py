import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io

from perfloom.analysis.models.saved import FORMAT, load
from perfloom.core.errors import UserError

QUICK = {"families": ["scaling", "ridge"]}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "models" / "m"


@pytest.fixture
def sweep(study, scaling):
    return study(scaling, ["ranks", "size"])


def test_power_is_scored_ranked_and_explained_on_unseen_workloads(study, chip, trained, folder):
    data = study(chip, ["Workload", "Frequency"], counters=["loads", "branches"])
    summary = trained(data, predict="power", hold_out="workload")
    scores = pd.read_csv(folder / "scores.csv").set_index("family")
    assert scores.loc["auto", "mape"] < 1 and scores.loc["mean", "mape"] > 30
    assert list(scores.loc[["auto", "mean"], "verdict"]) == ["useful", "no_skill"]
    assert "on unseen Workload" in summary["answer"]
    assert json.loads((folder / "model.json").read_text()) == summary

    held_out = pd.read_csv(folder / "held_out.csv")
    missed = (held_out["predicted"] / held_out["measured"] - 1).abs().mean()
    assert 100 * missed == pytest.approx(scores.loc["auto", "mape"])
    ranking = pd.read_csv(folder / "ranking.csv").set_index("feature")
    assert list(ranking.loc["loads", ["rank", "direction", "stability"]]) == [1, "raises", 1]
    assert "loads × V²" in summary["responses"][0]["equations"]["physical"]

    saved = 20 * (1e-9 * chip["loads"] * chip["Voltage (V)"] ** 2).mean() / chip["Power (W)"].mean()
    changes = {row["counter"]: row["change"] for row in summary["what_if"]}
    assert changes == pytest.approx({"loads": -saved, "branches": 0}, abs=0.3)


def test_a_what_if_that_is_larger_than_its_cut_is_refused(study, trained):
    misses = np.linspace(0.1, 1, 20)
    frame = pd.DataFrame({"case": range(20), "misses": misses, "time": misses**4})
    data = study(frame, ["case"], counters=["misses"])
    [row] = trained(data, predict="time", features="misses", families="ridge")["what_if"]
    assert (row["change"], row["refused"]) == (None, "the model gives a change larger than the cut")


def test_the_what_if_moves_correlated_counters_and_derives_energy(study, trained):
    rng = np.random.default_rng(0)
    misses = rng.uniform(0.1, 1, 20)
    frame = pd.DataFrame({"case": range(20), "misses": misses, "stalls": 3 * misses})
    frame = frame.assign(time=10 * frame["stalls"], power=50 + 20 * misses)
    summary = trained(
        study(frame, ["case"], counters=["misses", "stalls"]),
        predict=["time", "power"],
        features=["misses", "stalls"],
        families="ridge",
    )
    change = {r["response"]: r["change"] for r in summary["what_if"] if r["counter"] == "misses"}
    assert change["time"] == pytest.approx(-20, abs=0.5)
    assert change["energy"] == pytest.approx(
        (100 + change["time"]) * (1 + change["power"] / 100) - 100
    )


def test_three_sizes_are_enough_to_hold_one_out(study, trained):
    frame = pd.DataFrame({"size": [100, 200, 400] * 2, "ranks": [1] * 3 + [2] * 3})
    time = frame["size"] / frame["ranks"] * np.random.default_rng(0).normal(1, 0.01, 6)
    summary = trained(
        study(frame.assign(time=time), ["size", "ranks"]), predict="time", hold_out="size"
    )
    assert summary["responses"][0]["mape"] < 5
    assert "only 3 held-out groups" in summary["warnings"][0]["message"]


def test_the_flag_that_matters_is_ranked_first(study, trained):
    rng = np.random.default_rng(0)
    on = rng.random((30, 8)) < 0.5
    flags = [" ".join(["-O3", *(f"-f{i}" for i in np.flatnonzero(row))]) for row in on]
    frame = pd.DataFrame({"flags": flags, "time": (1 - 0.2 * on[:, 3]) * rng.normal(1, 0.01, 30)})
    first = trained(study(frame, ["flags"], kind="flags"), predict="time")["ranking"][0]
    assert (first["feature"], first["kind"], first["direction"]) == ("-f3", "flag", "lowers")


def test_no_skill_gets_no_ranking_or_advice_and_clears_the_old(
    study, scaling, sweep, trained, folder
):
    assert trained(sweep, predict="time", **QUICK)["recommendations"]
    noise = scaling.assign(time=np.random.default_rng(0).normal(9, 1, 16))
    summary = trained(study(noise, ["ranks", "size"]), predict="time", **QUICK)
    assert "no skill" in summary["answer"]
    assert summary["ranking"] == summary["what_if"] == summary["recommendations"] == []
    assert sorted(path.name for path in folder.glob("*.csv")) == ["held_out.csv", "scores.csv"]


@pytest.mark.parametrize(
    ("rows", "config", "said"),
    [(2, {}, "2 distinct points"), (8, {"hold_out": "size"}, "all have the same size")],
)
def test_too_few_rows_are_said_plainly(study, scaling, trained, folder, rows, config, said):
    data = study(scaling[scaling["size"] == 100].head(rows), ["ranks", "size"])
    summary = trained(data, predict="time", **config)
    assert summary["status"] == "too_few_rows" and said in summary["answer"]
    assert pd.read_csv(folder / "scores.csv")["mape"].isna().all()


def test_a_skipped_study_gives_its_reason(study, scaling, trained, folder):
    summary = trained(study(scaling.head(0), [], skipped="there is no GPU"), predict="mlups")
    assert summary["status"] == "skipped" and "there is no GPU" in summary["answer"]
    assert pd.read_csv(folder / "scores.csv").empty


def test_simulated_counters_are_named_in_the_answer(study, scaling, trained):
    data = study(scaling.assign(misses=np.arange(16.0)), ["ranks", "size"], counters=["misses"])
    data.samples.loc[data.samples["metric"] == "misses", "origin"] = "simulated"
    summary = trained(data, predict="time", **QUICK)
    assert summary["origins"] == ["measured", "simulated"]
    assert "from simulated data" in summary["answer"]


def test_new_rows_get_intervals_that_widen_and_warn_outside_the_range(
    sweep, trained, tmp_path, folder
):
    (tmp_path / "new.csv").write_text("RANKS;Size;note\n5;100;=1+1\n64;200;far\n")
    trained(sweep, predict="time", new_rows=str(tmp_path / "new.csv"))
    found = pd.read_parquet(folder / "predictions.parquet")
    truth = found["size"] * (0.05 + 0.95 / found["ranks"])
    assert list(found["time_predicted"]) == pytest.approx(list(truth), rel=0.03)
    assert truth.between(found["time_low"], found["time_high"]).all()
    near, far = found["time_high"] / found["time_predicted"]
    assert near < 1.05 < 1.2 < far
    assert list(found["warning"]) == ["", "ranks 64 is outside the training range, 1 to 16"]
    assert pd.read_csv(folder / "predictions.csv")["note"][0] == "'=1+1"


@pytest.mark.parametrize(
    ("text", "said"),
    [("ranks,other\n5,1\n", 'need one column "size"'), ("ranks,size\nfew,1\n", 'holds "few"')],
)
def test_wrong_new_rows_are_refused_by_cause(sweep, trained, tmp_path, text, said):
    (tmp_path / "new.csv").write_text(text)
    with pytest.raises(UserError, match=said):
        trained(sweep, predict="time", new_rows=str(tmp_path / "new.csv"))


def test_unmeasured_points_keep_to_where_and_skip_failed_ones(study, scaling, trained, folder):
    details = {"space": {"ranks": [1, 16, 32], "size": [100, 200]}, "where": "ranks < size / 4"}
    frame = scaling.assign(status=["crashed"] + ["ok"] * 15)
    data = study(frame, ["ranks", "size"], details=details)
    summary = trained(data, predict="time", unmeasured=True, **QUICK)
    assert pd.read_csv(folder / "predictions.csv")[["ranks", "size"]].values.tolist() == [[32, 200]]
    assert [(r["group"], r["configuration"], r["basis"]) for r in summary["recommendations"]] == [
        ({"size": 200}, {"ranks": 32}, "predicted"),
        ({"size": 100}, {"ranks": 16}, "measured"),
    ]


def test_least_time_least_energy_and_least_time_under_a_cap(study, scaling, trained):
    data = study(scaling[scaling["size"] == 100], ["ranks", "size"])
    config = {"predict": ["time", "power"], "space": {"ranks": [5, 10]}, **QUICK}
    summary = trained(data, power_cap=125, **config)
    best = {row["goal"]: row["configuration"]["ranks"] for row in summary["recommendations"]}
    assert best == {"time": 16, "energy": 6, "time_under_cap": 10}
    assert "Raise `power_cap`" in trained(data, power_cap=5, **config)["warnings"][-1]["remedy"]


def test_a_power_cap_needs_a_power(sweep, trained):
    with pytest.raises(UserError, match="needs a time and a power in `predict`"):
        trained(sweep, predict="time", power_cap=100)


@pytest.mark.parametrize("family", ["trees", "boosting", "hybrid"])
@pytest.mark.slow
def test_a_saved_model_predicts_as_it_did(study, scaling, trained, folder, family):
    frame = pd.concat(
        [scaling.assign(fast=False), scaling.assign(fast=True, time=scaling.time / 2)]
    )
    data = study(frame, ["ranks", "size", "fast"])
    trained(data, predict="time", families=family, space={"ranks": 5})
    written = pd.read_csv(folder / "predictions.csv")
    model = load(folder)["time"]
    assert model.verdict == "useful"
    assert model.predict(written) == pytest.approx(written["time_predicted"].to_numpy())
    assert model.predict(written.astype({"fast": int})) == pytest.approx(model.predict(written))


@pytest.mark.parametrize(
    ("content", "version", "said"),
    [({}, FORMAT + 1, "Upgrade perfloom"), ({"f": json.dumps}, FORMAT, "holds json.dumps")],
)
def test_a_newer_or_foreign_model_is_refused(tmp_path, content, version, said):
    skops.io.dump(content, tmp_path / "model.skops")
    with pytest.raises(UserError, match="not a perfloom model"):
        load(tmp_path)
    with zipfile.ZipFile(tmp_path / "model.skops", "a") as archive:
        archive.writestr("perfloom.json", json.dumps({"format": version}))
    with pytest.raises(UserError, match=said):
        load(tmp_path)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_results(sweep, trained):
    config = {"predict": "time", "families": ["trees", "gaussian"]}
    assert trained(sweep, **config) == trained(sweep, **config)
