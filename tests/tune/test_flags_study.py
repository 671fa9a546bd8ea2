import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from perfloom.core.errors import UserError
from perfloom.core.estimator import Ratio
from perfloom.engine.reproduction import reproduce
from perfloom.study import folder as folder_module
from perfloom.study.loop import Study
from perfloom.tune import explanation, flag_search, reduction
from perfloom.tune.teachers import speedups


def flags(program, *candidates, **keys):
    study = {"kind": "flags", "program": "toy", "baseline": "-O1", "confirm": 8}
    study |= {"candidates": list(candidates), "search": {"rounds": 0}}
    return {"programs": {"toy": program}, "studies": {"s": study | keys}}


def best(folder):
    return json.loads((folder / "best.json").read_text())


def points(folder):
    return pd.read_parquet(folder / "points.parquet").set_index("flags")


@pytest.mark.slow
def test_a_real_gain_is_confirmed_on_fresh_samples(run_study, toy):
    config = flags(toy, "-O1 -DMILLISECONDS=21", baseline="-O1 -DMILLISECONDS=120", confirm=12)
    folder = run_study(config)
    answer = best(folder)
    assert (answer["verdict"], answer["flags"]) == ("better", "-O1 -DMILLISECONDS=21")
    assert 1 < answer["gain_low"] <= answer["gain"] <= answer["gain_high"]
    samples = pd.read_parquet(folder / "raw/samples.parquet").query("metric == 'time'")
    blocks = samples.groupby("phase")["block"].agg(set)
    assert len(blocks["confirm"]) == 12
    assert blocks["noise"] == blocks["confirm"]
    assert not blocks["confirm"] & blocks["search"]


@pytest.mark.slow
def test_each_kind_of_failure_is_a_row_and_never_the_winner(run_study, toy, logged):
    faults = {"WRONG": "wrong_output", "CRASH": "crashed", "BROKEN": "build_failed"}
    faults["HANG"] = "timeout"
    folder = run_study(flags(toy | {"timeout": 2}, *(f"-O1 -D{fault}" for fault in faults)))
    table = points(folder)
    assert {fault: table.status[f"-O1 -D{fault}"] for fault in faults} == faults
    assert "this build is broken" in table.reason["-O1 -DBROKEN"]
    assert "Segmentation fault" in table.reason["-O1 -DCRASH"]
    assert table.time.drop("-O1").isna().all()
    assert (best(folder)["verdict"], best(folder)["flags"]) == ("no_gain", "-O1")
    # This child ignored SIGTERM and left the process group.
    (child,) = (line.split()[-1] for line in logged() if "child" in line)
    assert not Path(f"/proc/{child}").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("BROKEN", r"(?s)baseline does not build.*this build is broken"),
        ("CRASH", "baseline does not run.*Segmentation"),
    ],
)
def test_a_faulty_baseline_stops_the_study(run_study, toy, fault, message):
    with pytest.raises(UserError, match=message):
        run_study(flags(toy, "-O2", baseline=f"-O1 -D{fault}"))


def test_a_baseline_that_failed_is_tried_again_once_the_machine_is_mended(run_study, toy, tmp_path):
    header, licence = tmp_path / "library.h", tmp_path / "licence"
    program = toy | {"run": f"cat '{licence}'; $PROGRAM"}
    config = flags(program, baseline=f"-O1 -include {header}", minimize="code_size")
    for missing, message in ((header, "does not build"), (licence, "does not run")):
        with pytest.raises(UserError, match=message):
            run_study(config)
        missing.touch()
    assert best(run_study(config))["verdict"] == "no_gain"


def test_equal_binaries_are_measured_once(run_study, toy, logged):
    same = [f"-O1 -DVARIANT=1 {extra}" for extra in ("", "-DUNUSED", "-g")]
    table = points(run_study(flags(toy, *same, minimize="code_size")))
    assert table.binary.nunique() == 2
    once = logged().count("1 -")
    run_study(flags(toy, same[0], minimize="code_size", series="again"))
    assert logged().count("1 -") == once


def test_a_build_that_ignores_the_flags_is_warned_of(run_study, toy):
    folder = run_study(
        flags(toy | {"build": "$CC toy.c -o program", "wrapper": False}, "-O2", "-Os")
    )
    assert best(folder)["verdict"] == "no_gain"
    assert any("CFLAGS" in warning for warning in best(folder)["warnings"])


@pytest.mark.slow
def test_a_new_candidate_costs_no_search_samples_of_the_old_ones(run_study, toy, logged):
    slow = "-O1 -DVARIANT=1 -DMILLISECONDS=200"
    run_study(flags(toy, slow, "-O1 -DVARIANT=2", finalists=1, reduce=False))
    before = pd.read_parquet("results/studies/s/raw/samples.parquet")
    logged("builds.log")
    folder = run_study(flags(toy, slow, "-O1 -DVARIANT=2", "-O1 -DWRONG", finalists=1))
    assert len(logged("builds.log")) == 1
    after = pd.read_parquet(folder / "raw/samples.parquet")
    own = f"point == '{points(folder).point[slow]}' and metric == 'time'"
    assert list(after.query(own).value) == list(before.query(own).value)


@pytest.mark.slow
def test_the_winner_and_the_failures_are_reduced_to_the_flags_that_matter(run_study, toy, tmp_path):
    crash = 'case "$CFLAGS" in *-DUP*-DDOWN*) echo internal compiler error; exit 4;; esac'
    program = toy | {"build": f"{crash}; {toy['build']}"}
    noise = "-DUNUSED -DVARIANT=3 -fno-ipa-pta"
    candidates = [f"-O1 {noise} -DLEAN -DOTHER", f"-O1 -DLEFT {noise} -DRIGHT -DOTHER"]
    candidates.append(f"-O1 -DOTHER -DUP {noise} -DDOWN")
    search = {"rounds": 1, "points": 1, "strategy": "random"}
    keys = {"minimize": "code_size", "search": search, "finalists": 1, "space": {"exclude": "*"}}
    reduced = run_study(flags(program, *candidates, **keys))
    answer = best(reduced)
    assert answer["flags"] == "-O1 -DLEAN"
    (effect,) = answer["effects"]
    assert (effect["flag"], effect["gain"]) == ("-DLEAN", pytest.approx(answer["gain"]))
    failure = points(reduced).query("role == 'failure'")
    assert failure.status.to_dict() == {
        "-O1 -DLEFT -DRIGHT": "wrong_output",
        "-O1 -DUP -DDOWN": "build_failed",
    }

    subprocess.run([reduced / "winner/build.sh"], cwd=tmp_path / "toy", check=True)
    assert (tmp_path / "toy/program").read_bytes() == (reduced / "winner/program").read_bytes()


@pytest.mark.slow
def test_a_point_is_reproduced_from_nothing(run_study, toy, logged, tmp_path):
    folder = run_study(flags(toy, "-O1 -DLEAN", minimize="code_size"))
    logged(), logged("builds.log")
    findings = reproduce(folder, best(folder)["point"], 3)
    assert [finding.what for finding in findings] == ["status", "binary", "gain", "code_size"]
    assert all(finding.agrees for finding in findings)
    assert len(logged("builds.log")) == 2
    assert logged()

    table = pd.read_parquet(folder / "points.parquet")
    table[["code_size", "code_size_low", "code_size_high"]] += 1
    table.to_parquet(folder / "points.parquet")
    assert reproduce(folder, best(folder)["point"], 3)[-1].agrees is False
    with pytest.raises(UserError, match="no point"):
        reproduce(folder, "p0", 3)


@pytest.mark.slow
def test_each_dataset_has_its_own_gain_and_a_regression_is_shown(run_study, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/cost.c").write_text(
        '#include <stdio.h>\nint main(void) { printf("cost %d\\n", getchar() == 65 ? A : B); }'
    )
    for name in "AB":
        (tmp_path / name).write_text(name)
    program = {"source": "src", "build": "$CC $CFLAGS cost.c -o program"}
    program |= {"run": "$PROGRAM <$DATASET", "datasets": {"a": "A", "b": "B"}}
    program["metrics"] = {"cost": r"cost (\d+)"}
    config = flags(program, "-DA=25 -DB=125", baseline="-DA=100 -DB=100", minimize="cost")
    config["studies"]["s"]["max_loss"] = 30
    answer = best(run_study(config))
    assert answer["gain"] == pytest.approx((4 * 0.8) ** 0.5)
    each = {row["dataset"]: (row["gain"], row["regression"]) for row in answer["datasets"]}
    assert each == {"a": (pytest.approx(4), False), "b": (pytest.approx(0.8), True)}


@pytest.mark.slow
def test_flag_sets_are_learned_from_a_table_and_from_a_study(run_study, toy, tmp_path):
    lean = "-O2 -fdata-sections -Wl,--gc-sections"
    (tmp_path / "speedups.csv").write_text(
        f"Workload;Flags;Speedup\nx;{lean} -ffast-math -fno-such-flag;1.5\nx;-O2;1.1\ny;-O2;1.0\n"
    )
    config = flags(toy, minimize="code_size", learn_from="speedups.csv", learn_sets=1)
    assert points(run_study(config)).role.to_dict() == {"-O1": "baseline", lean: "learned"}
    config["studies"]["next"] = config["studies"]["s"] | {"learn_from": "s"}
    assert best(run_study(config, "next"))["flags"] == lean


@pytest.mark.slow
def test_the_same_seed_gives_the_same_candidates_and_binaries_in_another_folder(
    run_study, toy, tmp_path, monkeypatch
):
    (tmp_path / "toy/where.c").write_text("const char *where = __FILE__ __TIME__;")
    program = toy | {"source": str(tmp_path / "toy")}
    program["build"] = '$CC $CFLAGS -g toy.c "$PWD/where.c" -o program'
    search = {"strategy": "random", "rounds": 2, "points": 2}
    config = flags(program, minimize="code_size", search=search, reduce=False)
    first = run_study(config)
    (tmp_path / "other folder").mkdir()
    monkeypatch.chdir(tmp_path / "other folder")
    second = run_study(config)
    assert len(points(first)) == 5
    assert points(first).binary.to_dict() == points(second).binary.to_dict()
    assert (first / "winner/program").read_bytes() == (second / "winner/program").read_bytes()
    assert set(points(run_study(config | {"seed": 2})).index) != set(points(first).index)


def test_a_long_set_is_trimmed_to_the_eleven_flags_that_take_off_most(run_study, tmp_path):
    (tmp_path / "src").mkdir()
    lumps = (f"#ifndef NO{n}\nconst char a{n}[{64 * n}] = {{1}};\n#endif\n" for n in range(1, 15))
    (tmp_path / "src/lumps.c").write_text("".join(lumps) + "int main(void) {}")
    program = {"source": "src", "build": "$CC $CFLAGS lumps.c -o program"}
    added = [f"-DNO{n}" for n in range(1, 15)]
    keys = {"space": {"exclude": "*", "add": added}, "search": {"rounds": 1, "points": 2}}
    whole = best(run_study(flags(program, minimize="code_size", reduce=False, **keys)))
    trimmed = best(run_study(flags(program, minimize="code_size", **keys)))
    assert set(whole["flags"].split()) == {"-O1", *added}
    assert set(trimmed["flags"].split()) == {"-O1", *added[3:]}
    assert whole["gain"] > trimmed["gain"] > 1


def test_stripping_counts_when_the_files_size_is_the_objective(run_study, toy):
    search = {"rounds": 1, "points": 1}
    config = flags(toy, "-O1 -s -DUNUSED", minimize="binary_size", search=search)
    config["studies"]["s"]["space"] = {"exclude": "*"}
    assert best(run_study(config))["flags"] == "-O1 -s"


def test_an_objective_that_is_zero_gives_a_message(run_study, toy):
    program = toy | {"metrics": {"answer": r"^4(\d)"}, "check": "exit"}
    program["run"] = "$PROGRAM | tr 1 0"
    with pytest.raises(UserError, match="no answer above zero"):
        run_study(flags(program, baseline="-DWRONG", minimize="answer"))
    warnings = best(
        run_study(flags(program, "-DWRONG", baseline="-DMILLISECONDS=0", minimize="answer"))
    )["warnings"]
    assert any("zero or negative" in warning for warning in warnings)


@pytest.fixture
def costly(tmp_path):
    """A program whose printed cost falls by 0.4% with each flag -DF0 to -DF9."""
    (tmp_path / "src").mkdir()
    steps = "".join(f"#ifdef F{index}\ncost *= 0.996;\n#endif\n" for index in range(10))
    (tmp_path / "src/cost.c").write_text(
        f'#include <stdio.h>\nint main(void) {{ double cost = 1;\n{steps}printf("%g\\n", cost); }}'
    )
    program = {"source": "src", "build": "$CC $CFLAGS cost.c -o program"}
    return program | {"metrics": {"cost": r"(\S+)"}}


@pytest.mark.slow
def test_small_losses_of_a_reduction_do_not_add_up(run_study, costly, monkeypatch):
    monkeypatch.setattr(reduction, "PASSES", 2)
    monkeypatch.setattr(explanation, "EFFECT_PASSES", 1)
    whole = "-O1 " + " ".join(f"-DF{index}" for index in range(6))
    keys = {"search": {"rounds": 1, "points": 1}, "space": {"exclude": "*"}, "finalists": 1}
    answer = best(run_study(flags(costly, whole, minimize="cost", **keys)))
    assert answer["gain"] == pytest.approx(0.996**-5, rel=1e-4)


def test_a_set_that_may_be_better_than_its_reduction_is_confirmed_too(begin, costly, monkeypatch):
    trials, (_, whole) = begin(flags(costly, minimize="cost"), "-O1 -DF0")
    assert len(reduction.shrink_finalist(trials, whole, ["-O1"], 0.9, False, False)) == 1
    monkeypatch.setattr(Ratio, "error", 0.01)
    reduced, kept = reduction.shrink_finalist(trials, whole, ["-O1"], 0.9, False, False)
    assert (reduced.parameters["flags"], kept) == ("-O1", whole)


def test_learning_trusts_a_confirmed_gain_over_any_figure_of_the_search(tmp_path):
    table = {"point": list("bwlo"), "flags": ["-O2", "-winner", "-lucky", "-other"], "dataset": ""}
    table |= {"role": ["baseline", "reduced", "proposed", "proposed"], "gain": [1, 1.1, 1.5, 1.4]}
    pd.DataFrame(table | {"turn_gain": [None, 1.3, 1.2, 1.02]}).to_parquet(
        tmp_path / "points.parquet"
    )
    finalist = {"point": "w", "flags": "-winner", "samples": 30}
    answer = {"verdict": "better", "objective": "time", "finalists": [finalist]}
    (tmp_path / "best.json").write_text(json.dumps(answer))
    info = {"name": "s", "kind": "flags", "origin": "measured"}
    (tmp_path / "study.json").write_text(json.dumps(info))
    learned = speedups(tmp_path).set_index("flags").speedup
    assert (learned["-winner"], learned["-other"]) == (1.1, 1.02)
    assert learned.idxmax() == "-winner"


@pytest.mark.slow
def test_a_finished_study_keeps_its_answer_when_the_method_changes(
    run_study, toy, logged, monkeypatch
):
    config = flags(toy, "-O1 -DLEAN", search={"rounds": 1, "points": 2}, minimize="code_size")
    config["studies"]["s"]["reduce"] = False
    before = best(run_study(config)), points(run_study(config))
    logged(), logged("builds.log")
    with monkeypatch.context() as later:
        later.setattr(Study, "_next_round", None)
        later.setattr(Study, "_measure", None)
        later.setattr(folder_module, "summarise", None)
        shutil.rmtree("results/studies")
        assert best(run_study(config)) == before[0]
    assert (logged(), logged("builds.log")) == ([], [])

    # Its rounds stay too, when more are asked for of a search that now proposes other points.
    config["studies"]["s"]["search"]["rounds"] = 2
    monkeypatch.setattr(flag_search, "propose_flags", lambda *_: ["-O1 -DPADDED=9"])
    assert set(points(run_study(config)).index) == {*before[1].index, "-O1 -DPADDED=9"}


@pytest.mark.slow
def test_a_run_that_hangs_is_ended_long_before_the_timeout(run_study, toy):
    table = points(run_study(flags(toy | {"timeout": 600}, "-O1 -DHANG", minimize="code_size")))
    assert table.status["-O1 -DHANG"] == "timeout"
    assert "many times the baseline's" in table.reason["-O1 -DHANG"]


@pytest.mark.slow
def test_the_answer_names_one_level_and_the_projects_own_flags(run_study, toy):
    keys = {"minimize": "code_size", "search": {"rounds": 1, "points": 1}, "finalists": 1}
    keys["space"] = {"exclude": "*", "add": "-Os"}
    answer = best(run_study(flags(toy, baseline="-O0", **keys)))
    assert answer["flags"] == answer["recipe"]["flags"] == "-Os"
    assert answer["effects"][0]["gain"] == pytest.approx(answer["gain"])
    own = toy | {"build": "gcc -O1 -g -fno-inline toy.c -o program"}
    answer = best(run_study(flags(own, "-DLEAN", baseline="as-built", minimize="code_size")))
    assert re.search(r"than your build .* bytes.\nThe recipe: .*`-DLEAN`", answer["answer"])


@pytest.mark.slow
def test_a_held_out_input_runs_only_for_the_winner_and_has_its_own_gain(
    run_study, toy, tmp_path, logged
):
    for name in "ab":
        (tmp_path / name).write_text(name)
    program = toy | {"run": "$PROGRAM $(cat $DATASET)", "datasets": {"a": "a", "b": "b"}}
    config = flags(program, "-DVARIANT=1", "-DVARIANT=2 -DMILLISECONDS=99", finalists=1)
    config["studies"]["s"] |= {"baseline": "-DMILLISECONDS=60", "hold_out": "b"}
    answer = best(run_study(config))
    ((name, gain),) = ((each["dataset"], each["gain"]) for each in answer["hold_out"])
    assert (name, gain > 1, [each["dataset"] for each in answer["datasets"]]) == ("b", True, ["a"])
    runs = logged()
    assert {run for run in runs if run.endswith("b")} == {"0 b", "1 b"}
    assert not any(run.startswith("2") for run in runs[runs.index("0 b") :])
    assert "On input that the search never saw" in answer["answer"]
    config["studies"]["s"] |= {"hold_out": [], "datasets": "a"}
    assert best(run_study(config))["answer"].splitlines()[0].endswith(", on a.")


@pytest.mark.slow
def test_a_flag_that_helps_only_where_the_code_happens_to_lie_is_dropped(begin, toy):
    lucky = 'case "$CFLAGS" in *patchable*) ;; *-DLUCKY*) CFLAGS="$CFLAGS -DLESS=2";; esac'
    real = 'case "$CFLAGS" in *-DREAL*) CFLAGS="$CFLAGS -DMORE=2";; esac'
    program = toy | {
        "build": f"{lucky}; {real}; echo 'int main() {{ usleep(80000 / LESS / MORE); }}' >u.c"
    }
    program["build"] += "; $CC -w -DLESS=1 -DMORE=1 $CFLAGS u.c -o program"
    trials, (_, whole) = begin(flags(program), "-O1 -DLUCKY -DREAL")
    reduced, *_ = reduction.shrink_finalist(trials, whole, ["-O1"], 0.25, False, False)
    assert reduced.parameters["flags"] == "-O1 -DREAL"
