"""What a winner may not change. The program prints its own cost, so that no timing decides."""

import json
from pathlib import Path

import pandas as pd
import pytest

from perfloom.core.errors import UserError
from perfloom.core.records import Build
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.measure.samples import Sample
from perfloom.study.rows import Row, flag_set
from perfloom.tune import flag_search
from perfloom.tune.guard import Guard
from perfloom.tune.order import Order

PROGRAM = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef B
#define B A
#endif
#ifdef FAT
char ballast[9000] = {1};
#endif
int main(int count, char **words) {
#ifdef HUNGRY
    volatile char *heap = memset(malloc(60 << 20), 1, 60 << 20);
#endif
#ifdef FAILS
    if (count > 1) return puts("the sum is off"), 1;
#endif
    printf("cost %d\\n", count > 1 || getchar() != 'b' ? A : B);
}"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/cost.c").write_text(PROGRAM)
    for name in "abc":
        Path(name).write_text(name)

    def make(*candidates, inputs="a", test=None, **keys):
        program = {"source": "src", "build": "$CC $CFLAGS cost.c -o program", "test": test}
        program |= {"run": "$PROGRAM <$DATASET", "metrics": {"cost": r"cost (\d+)"}}
        study = {"kind": "flags", "program": "p", "baseline": "-DA=100", "minimize": "cost"}
        study |= {"candidates": [*candidates], "confirm": 8, "finalists": 1}
        study |= {} if "budget" in keys else {"search": {"rounds": 0}}
        program["datasets"] = {name: name for name in inputs}
        return {"programs": {"p": program}, "studies": {"s": study | keys}}

    return make


def outcome(folder):
    table = pd.read_parquet(folder / "points.parquet").query("status == 'ruled_out'")
    return json.loads((folder / "best.json").read_text()), dict(table[["flags", "reason"]].values)


def workspace_of(raw):
    plan = checked_config(raw).plan("s")
    return study_of(plan, jobs=2).workspace


@pytest.mark.parametrize(
    ("fastest", "keys", "reason"),
    [
        ("-Wl,--build-id=none", {}, "program has lost the build id"),
        ("-Wl,-z,pack-relative-relocs", {}, "it needs glibc 2.36"),
        ("-DHUNGRY", {}, "`max_memory` allows 25% more"),
        ("-DB=103", {"inputs": "ab"}, "cost on b is 3.0% worse"),
        ("-DB=300", {"inputs": "ab", "hold_out": "b"}, "cost on b is 200.0% worse"),
        ("-DFAILS", {"test": "./program check"}, "the sum is off"),
        ("-DB=300", {"inputs": "ab", "hold_out": "b", "budget": 1}, "cost on b is 200.0% worse"),
    ],
)
def test_the_next_best_wins_where_the_best_breaks_the_contract(
    run_study, config, monkeypatch, fastest, keys, reason
):
    monkeypatch.setattr(Order, "_toolchains", [])
    answer, fallen = outcome(run_study(config(f"-DA=20 {fastest}", "-DA=80", **keys)))
    assert (answer["verdict"], answer["flags"]) == ("better", "-DA=80")
    assert reason in fallen[f"-DA=20 {fastest}"]
    assert any(reason in each and f"-DA=20 {fastest}" in each for each in answer["warnings"])


@pytest.mark.parametrize(
    ("fastest", "keys"),
    [
        ("-Wl,--build-id=none", {"space": {"unsafe": True}}),
        ("-DB=101", {"inputs": "ab"}),
        ("-DB=140", {"inputs": "ab", "hold_out": "b", "max_loss": "50%"}),
        ("-march=native", {}),
    ],
)
def test_what_the_config_asks_for_may_win(run_study, config, fastest, keys):
    answer, fallen = outcome(run_study(config(f"-DA=20 {fastest}", **keys)))
    assert (answer["flags"], fallen) == (f"-DA=20 {fastest}", {})
    assert ("It runs only on CPUs" in answer["answer"]) == ("march" in fastest)


def test_the_smallest_build_that_passes_the_tests_wins(run_study, config):
    sets = ["-DA=1 -Os -DLEAN", "-DA=1 -O0"]
    test = 'case "$CFLAGS" in *LEAN*) exit 1; esac'
    raw = config(*sets, test=test, minimize="code_size", baseline="-DA=1 -DHUNGRY -DFAT")
    answer, fallen = outcome(run_study(raw))
    assert (answer["flags"], [*fallen]) == (sets[1], sets[:1])


def test_a_library_that_the_program_never_loads_keeps_its_symbols_too(config):
    raw = config()
    Path("src/side.c").write_text("int offered(void) { return 1; }")
    raw["programs"]["p"]["build"] += "; $CC $CFLAGS -shared -fPIC side.c -o libside.so"
    workspace = workspace_of(raw)
    reason = Guard(workspace, workspace.plan.study).of_build(
        flag_set("-DA=1 -fvisibility=hidden", "listed")
    )
    assert reason.startswith("libside.so has lost the exported symbol offered")


def test_with_no_sound_candidate_the_baseline_stays(run_study, config):
    answer, fallen = outcome(run_study(config("-DA=20 -DFAILS", test="./program check")))
    assert (answer["verdict"], answer["flags"], len(fallen)) == ("no_gain", "-DA=100", 1)


def test_tests_that_fail_on_the_baseline_stop_the_study_before_any_other_build(run_study, config):
    raw = config("-DA=20", baseline="-DA=100 -DFAILS", test="./program check")
    with pytest.raises(UserError, match="the sum is off"):
        run_study(raw)
    assert len([*Path("results/store/builds").glob("*/*.json")]) <= 1


@pytest.mark.parametrize(
    ("baseline", "own", "is_implausible"),
    [(1, 0.03, True), (1, 0.05, False), (0.01, 0.002, True), (0.02, 0.005, False)],
)
def test_an_implausible_gain_is_ruled_out(config, baseline, own, is_implausible):
    def row(flags, role, seconds):
        taken = [Sample(metrics={"time": seconds})]
        return Row(parameters={"flags": flags}, role=role, build=Build(), samples=taken)

    study, point = checked_config(config()).studies["s"], row("-O3", "listed", own)
    reason = Guard(None, study).of_runs(point, [row("-O0", "baseline", baseline), point])
    assert ("implausible" in reason) == is_implausible


def test_no_lever_or_search_asks_for_a_newer_cpu_unless_the_config_does(config):
    def flags(**keys):
        workspace = workspace_of(config(minimize="time", **keys))
        study, mixes = workspace.plan.study, Order(workspace, workspace.plan.study)
        history = [Row(parameters={"flags": study.baseline}, role="baseline", build=Build())]
        points = flag_search.flag_sets(workspace, study, history, 30, history[0])
        words = " ".join(
            p["flags"]
            for p in ([e.parameters for e in mixes.every()] if study.has_recipes else points)
        )
        return {word for word in words.split() if word.startswith(("-march", "-mcpu", "-mtune"))}

    for way in ({"toolchain": ["gcc"]}, {"search": {"rounds": 1}}):
        assert flags(**way) == set()
        assert flags(**way, cpu="Native") == {"-march=native"}
        assert flags(**way, cpu="x86-64-v3") == {"-march=x86-64-v3"}
    workspace = workspace_of(config())
    assert "`cpu` allows" in Guard(workspace, workspace.plan.study).of_build(
        flag_set("-march=native", "proposed")
    )


@pytest.mark.needs("arm-linux-gnueabihf-gcc", "qemu-arm")
def test_an_arm_core_is_asked_for_with_mcpu_and_never_as_native(config):
    raw = config(toolchain=["arm"], target="qemu", cpu="cortex-a7", minimize="time")
    raw["toolchains"] = {"arm": {"cc": "arm-linux-gnueabihf-gcc"}}
    raw["targets"] = {"qemu": {"emulator": "qemu-arm -L /usr/arm-linux-gnueabihf"}}
    workspace = workspace_of(raw)
    assert (
        "-mcpu=cortex-a7" in Order(workspace, workspace.plan.study).opening()[0].parameters["flags"]
    )
    raw["studies"]["s"]["cpu"] = "native"
    with pytest.raises(UserError, match="needs an emulator with"):
        checked_config(raw)


def test_an_unknown_cpu_is_refused(run_study, config):
    with pytest.raises(UserError, match='knows no CPU named "zen9"'):
        run_study(config(cpu="zen9"))


@pytest.mark.slow
def test_the_answer_says_what_the_native_cpu_would_add(run_study, config):
    raw = config(toolchain=["gcc"], space={"exclude": "-flto"})
    cost = 'case "$CFLAGS" in *native*) a=20;; *-O3*) a=50;; *) a=100;; esac'
    raw["programs"]["p"]["build"] = f"{cost}; $CC $CFLAGS -DA=$a cost.c -o program"
    raw["studies"]["s"]["baseline"] = "-O1"
    folder = run_study(raw)
    answer, _ = outcome(folder)
    assert (answer["gain"], answer["native"]["gain"]) == pytest.approx((2, 2.5))
    assert "With --cpu native the gain would be about 5.00×." in answer["answer"]
    assert "native" not in (folder / "points.csv").read_text()


@pytest.mark.parametrize(
    ("keys", "training", "measured", "checked"),
    [
        ({"inputs": "a", "train": True}, "a", "a", ""),
        ({"inputs": "ab", "train": True}, "a", "b", "a"),
        ({"inputs": "abc", "train": [*"abc"]}, "ab", "c", "ab"),
        ({"inputs": "ab", "train": [*"ab"], "datasets": "a"}, "b", "a", ""),
        ({"inputs": "abc", "train": "a"}, "a", "bc", ""),
        ({"inputs": "abc", "train": True, "hold_out": "c"}, "ab", "ab", "c"),
    ],
)
def test_a_profile_is_judged_on_an_input_that_it_is_not_from(
    config, keys, training, measured, checked
):
    plan = checked_config(config(**keys)).plan("s")
    assert ["".join(each) for each in (plan.training, plan.datasets, plan.checked)] == [
        training,
        measured,
        checked,
    ]
