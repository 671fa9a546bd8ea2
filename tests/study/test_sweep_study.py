import json
import os
import shutil
import subprocess

import pandas as pd
import pytest

from perfloom.core.errors import MissingTool, UserError
from perfloom.engine.outcome import gather
from perfloom.engine.reproduction import reproduce
from perfloom.measure import passes
from perfloom.store.paths import Paths


def sweep(program, space=None, **keys):
    study = {"kind": "sweep", "program": "p", "space": space or {}, "samples": 1}
    return {"programs": {"p": program}, "studies": {"s": study | keys}}


def points(folder):
    return pd.read_parquet(folder / "points.parquet")


def best(folder):
    return json.loads((folder / "best.json").read_text())


SCORED = {"run": "echo score $x; sleep 0.02", "metrics": {"score": r"score (\S+)"}}


def test_each_group_gets_its_own_best_point(run_study):
    program = SCORED | {"run": "echo score $((size * 10 - (x - size) * (x - size)))"}
    config = sweep(program, {"size": [2, 3], "x": [1, 2, 3]}, maximize="score", per="size")
    table = points(folder := run_study(config)).set_index("point")
    winners = [table.loc[group["point"]] for group in best(folder)["groups"]]
    assert [(row["size"], row.x, row.score) for row in winners] == [(2, 2, 20), (3, 3, 30)]


@pytest.mark.slow
def test_a_new_value_runs_only_the_new_points(run_study, toy, logged):
    program = toy | {"run": "$PROGRAM $x"}
    run_study(sweep(program, {"x": [1, 2]}, samples=3))
    assert len(logged("builds.log")) == 1
    logged()
    table = points(run_study(sweep(program, {"x": [1, 5, 2]}, samples=3)))
    assert set(logged()) == {"0 5"}
    assert not logged("builds.log")
    assert list(table.samples) == [3, 3, 3]


@pytest.mark.slow
def test_a_changed_source_dataset_or_compiler_redoes_only_what_depends_on_it(
    run_study, toy, logged, tmp_path
):
    compiler = tmp_path / "my-cc"
    compiler.write_text('#!/bin/sh\nexec gcc "$@"\n')
    compiler.chmod(0o755)
    for name in "ab":
        (tmp_path / name).write_text(name)
    program = toy | {"run": "$PROGRAM $(cat $DATASET)", "datasets": {"a": "a", "b": "b"}}
    config = sweep(program, toolchain="mine") | {"toolchains": {"mine": {"cc": str(compiler)}}}

    def redone(path, addition):
        with path.open("a") as file:
            file.write(addition)
        run_study(config)
        return len(logged("builds.log")), {line.split()[1] for line in logged()}

    assert redone(tmp_path / "a", "") == (1, {"a", "b"})
    assert redone(tmp_path / "a", "2") == (0, {"a2"})
    assert redone(tmp_path / "toy/toy.c", "/* the same code */") == (1, set())
    assert redone(tmp_path / "toy/toy.c", "int more = 1;") == (1, {"a2", "b"})
    assert redone(compiler, "# another release") == (1, set())


@pytest.mark.slow
def test_build_parameters_get_their_own_builds_and_the_others_share_them(run_study, toy, logged):
    program = toy | {"run": "$PROGRAM $fast", "build_parameters": ["variant"]}
    program["build"] += " -DVARIANT=$variant"
    run_study(sweep(program, {"variant": [7, 8], "fast": [True, False]}))
    assert len(logged("builds.log")) == 2
    assert set(logged()) == {"7 1", "7 0", "8 1", "8 0"}


@pytest.mark.parametrize("strategy", ["random", "model"])
def test_a_budget_larger_than_the_space_tries_each_valid_point_once(run_study, strategy):
    search = {"strategy": strategy, "rounds": 4, "points": 3}
    config = sweep(SCORED, {"x": list(range(1, 101))}, where="x % 20 == 0", search=search)
    assert sorted(points(run_study(config)).x) == [20, 40, 60, 80, 100]


def test_a_space_of_a_trillion_points_is_searched(run_study):
    space = {name: list(range(1000)) for name in ("x", "y", "z", "w")}
    config = sweep(SCORED, space, search={"rounds": 2, "points": 3}, maximize="score")
    assert len(points(run_study(config))) == 6


def test_a_metric_that_is_missing_or_no_number_fails_its_point(run_study):
    config = sweep(SCORED, {"x": ["1.5D+01", "nan", "inf", "", "fast"]}, maximize="score")
    table = points(run_study(config)).set_index("x")
    assert table.score.dropna().to_dict() == {"1.5D+01": 15}
    assert set(table.status.drop("1.5D+01")) == {"wrong_output"}
    assert '"nan"' in table.reason["nan"]
    assert "matches the pattern" in table.reason[""]


def test_values_stay_text_and_an_unset_variable_is_an_error(run_study, tmp_path):
    value = f"a b'; touch {tmp_path}/hacked; $(touch {tmp_path}/hacked) \"\n*"
    program = {"run": f'printf %s "$x" >{tmp_path}/seen'}
    run_study(sweep(program, {"x": [value]}))
    assert (tmp_path / "seen").read_text() == value
    assert not (tmp_path / "hacked").exists()
    (reason,) = points(run_study(sweep({"run": "echo $misspelt"}))).reason
    assert "misspelt" in reason


@pytest.mark.parametrize(
    ("check", "run", "right", "wrong"),
    [
        ("stdout", "echo ${x%_*}; echo took $$", "a_1", "b_1"),
        ("exit", "echo $$; test ${x%_*} = a", "a_1", "b_1"),
        ({"files": ["out/f"]}, "echo $$; mkdir out; echo ${x%_*} >out/f", "a_1", "b_1"),
        ({"files": "f"}, "if [ $x != b ]; then touch f; fi", "a_1", "b"),
        ({"tolerance": 1e-3}, "printf 'sum %9s\\n' ${x#a}", "100.01", "100.2"),
        ({"tolerance": 1e-3}, "echo sum ${x#a}", "1.0e2", "nan"),
        ({"files": "f", "tolerance": 1e-3}, "echo $$; echo ${x#a} >f", "100.01", "100 0"),
        ({"command": 'grep -q "^a" "$OUTPUT"'}, "echo $x $$", "a_1", "b_1"),
    ],
)
@pytest.mark.slow
def test_every_form_of_check(run_study, check, run, right, wrong):
    program = {"run": run, "check": check}
    program["metrics"] = {"took": {"pattern": r"took (\d+)", "optional": True}}
    first = "a100" if "tolerance" in check else "a"
    table = points(run_study(sweep(program, {"x": [first, right, wrong]})))
    failure = "crashed" if check == "exit" else "wrong_output"
    assert list(table.status) == ["ok", "ok", failure]


@pytest.mark.slow
def test_only_the_program_is_timed_and_its_own_memory_is_reported(run_study, toy):
    program = toy | {"run": 'sleep 1; cd /; "$PROGRAM" | cat; $PROGRAM'}
    (row,) = points(run_study(sweep(program))).itertuples()
    assert 0.042 < row.time < 1
    assert row.cpu_time < row.time
    assert 100_000 < row.max_rss < 10_000_000


def test_a_crash_inside_a_pipeline_is_seen(run_study, toy):
    config = sweep(toy | {"run": "$PROGRAM | cat"}, flags="-DCRASH")
    assert list(points(run_study(config)).status) == ["crashed"]


@pytest.mark.slow
def test_a_timeout_is_tried_again_only_when_there_is_more_time(run_study):
    def status(timeout):
        return points(run_study(sweep({"run": "sleep 0.3", "timeout": timeout}))).status[0]

    assert [status(0.1), status(0.05), status(30)] == ["timeout", "timeout", "ok"]


def test_a_point_that_lacked_a_command_is_tried_again(run_study, tmp_path):
    config = sweep({"run": f"{tmp_path}/tool"})
    with pytest.raises(UserError, match="tool: not found"):
        run_study(config)
    (tmp_path / "tool").symlink_to(shutil.which("true"))
    assert list(points(run_study(config)).status) == ["ok"]


def test_one_point_that_lacks_a_command_is_tried_again_and_the_others_are_not(run_study, tmp_path):
    program = {"run": f"echo $x >>{tmp_path}/log; [ $x = 1 ] || {tmp_path}/tool"}
    assert list(points(run_study(sweep(program, {"x": [1, 2]}))).status) == ["ok", "crashed"]
    (tmp_path / "tool").symlink_to(shutil.which("true"))
    (tmp_path / "log").write_text("")
    assert list(points(run_study(sweep(program, {"x": [1, 2]}))).status) == ["ok", "ok"]
    assert set((tmp_path / "log").read_text().split()) == {"2"}


def test_a_point_that_is_clearly_behind_gets_fewer_samples(run_study):
    config = sweep(SCORED, {"x": [100, 99, 10]}, maximize="score", samples=None)
    assert list(points(run_study(config)).samples) == [5, 5, 3]


def test_the_users_files_are_never_written_to(run_study, toy, tmp_path):
    (tmp_path / "my data.txt").write_text("precious")
    program = toy | {"run": "grep precious $DATASET; echo spoilt >$DATASET; $PROGRAM"}
    config = sweep(program | {"datasets": {"d": "my data.txt"}}, samples=2)
    assert list(points(run_study(config)).status) == ["ok"]
    assert (tmp_path / "my data.txt").read_text() == "precious"
    assert [path.name for path in (tmp_path / "toy").iterdir()] == ["toy.c"]


@pytest.mark.slow
def test_a_built_program_a_script_and_a_generated_dataset_need_no_build(run_study, tmp_path):
    built = {"binary": shutil.which("wc"), "run": "echo score $($PROGRAM -l <$DATASET)"}
    built["datasets"] = {"lines": {"command": "seq 7"}}
    assert list(points(run_study(sweep(SCORED | built))).score) == [7]
    (tmp_path / "src").mkdir()
    (tmp_path / "src/bench.sh").write_text("echo score 3; echo picture >plot.txt")
    script = SCORED | {"source": "src", "run": "sh bench.sh", "keep": ["plot.txt", "absent"]}
    (row,) = points(folder := run_study(sweep(script))).itertuples()
    assert row.score == 3
    assert (folder / "files" / row.point / "plot.txt").read_text() == "picture\n"


def test_a_missing_tool_skips_an_optional_study_and_stops_another(run_study, toy):
    config = sweep(toy, toolchain="rare") | {"toolchains": {"rare": {"cc": "no-such-cc"}}}
    with pytest.raises(MissingTool, match="no-such-cc"):
        run_study(config)
    config["studies"]["s"]["optional"] = True
    assert best(run_study(config))["verdict"] == "skipped"
    assert "no-such-cc" in best(run_study(config))["answer"]


def test_a_sweep_in_which_nothing_builds_stops_with_the_compilers_message(run_study, toy):
    with pytest.raises(UserError, match="this build is broken"):
        run_study(sweep(toy, flags="-DBROKEN"))


@pytest.mark.slow
def test_a_full_disk_fails_the_job_and_is_no_points_result(run_study, toy, tmp_path):
    output = tmp_path / "output"
    output.symlink_to("/dev/full")
    writes = f"cat /etc/passwd >{output}"
    configs = [sweep({"run": writes}), sweep(toy | {"build": f"{writes}; {toy['build']}"})]
    for config in configs:
        with pytest.raises((UserError, OSError), match=r"is full|No space left"):
            run_study(config)
    output.unlink()
    assert [points(run_study(config)).status[0] for config in configs] == ["ok", "ok"]


@pytest.mark.own_tools
@pytest.mark.parametrize("shelf", ["samples", "builds", "trees", "tools", "decisions", "answers"])
@pytest.mark.slow
def test_a_damaged_store_entry_is_redone(run_study, toy, tmp_path, shelf):
    config = sweep(toy | {"metrics": {"answer": r"^(\d+)$"}})
    run_study(config)
    # What was decided would hide the damage to what it was decided from.
    for above in {"answers": [], "decisions": ["answers"]}.get(shelf, ["answers", "decisions"]):
        shutil.rmtree(tmp_path / "results/store" / above)
    damaged = [path for path in (tmp_path / "results/store" / shelf).rglob("*") if path.is_file()]
    assert damaged
    for path in damaged:
        content = path.read_bytes()
        path.write_bytes(content.replace(b"42.0", b"43.0") if b"42.0" in content else content[:-9])
    (row,) = points(run_study(config)).itertuples()
    assert (row.status, row.answer) == ("ok", 42)


def test_throttling_is_flagged_and_the_machines_state_recorded(run_study, tmp_path, monkeypatch):
    files = {
        "devices/system/cpu/cpu0/cpufreq/scaling_governor": "ondemand",
        "devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": "600000",
        "class/thermal/thermal_zone0/temp": "82500",
        "devices/platform/soc/soc:firmware/get_throttled": "50005",
    }
    for name, text in files.items():
        (tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sys" / name).write_text(text + "\n")
    monkeypatch.setenv("PERFLOOM_SYSFS", str(tmp_path / "sys"))
    folder = run_study(sweep({"run": "true"}))
    (machine,) = json.loads((folder / "study.json").read_text())["machines"]
    wanted = {"governor": "ondemand", "frequency_ghz_min": 0.6, "temperature_c_max": 82.5}
    assert machine.items() >= (wanted | {"throttled": True, "kernel": os.uname().release}).items()
    assert any("throttled" in warning for warning in best(folder)["warnings"])


def test_a_target_can_pin_its_runs(run_study):
    core = max(os.sched_getaffinity(0))
    program = {"run": "cat /proc/self/status", "metrics": {"on": r"Cpus_allowed_list:\s(.*)"}}
    config = sweep(program, target="one") | {"targets": {"one": {"cores": [core]}}}
    assert list(points(run_study(config)).on) == [core]


@pytest.mark.slow
def test_a_dataset_folder_is_followed_through_its_links(run_study, tmp_path):
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs/link").symlink_to("../real")
    config = sweep(SCORED | {"run": "cat $DATASET/link", "datasets": {"d": "inputs"}})
    for score in (1, 2):
        (tmp_path / "real").write_text(f"score {score}")
        assert list(points(run_study(config)).score) == [score]


def test_a_compiler_that_was_killed_gets_a_second_try(run_study, toy, tmp_path):
    once = f"if mkdir {tmp_path}/once; then kill -9 $$; fi"
    assert points(run_study(sweep(toy | {"build": f"{once}; {toy['build']}"}))).status[0] == "ok"


def test_a_wrong_point_on_a_random_dataset_is_reproduced_as_wrong(run_study):
    program = {"run": "cat $DATASET; echo $x", "check": "stdout"}
    program["datasets"] = {"d": {"command": "head -c 99 /dev/urandom"}}
    folder = run_study(sweep(program, {"x": [1, 2]}))
    status, _ = reproduce(folder, points(folder).point[1], 3)
    assert (status.fresh, status.agrees) == ("wrong_output", True)


def test_a_wrong_binary_name_is_answered_with_what_was_built(run_study, toy):
    with pytest.raises(UserError, match="New executables: program"):
        run_study(sweep(toy | {"binary": "programme"}))


@pytest.mark.slow
def test_a_parameter_that_nothing_uses_is_warned_of_and_wins_nothing(run_study, toy, tmp_path):
    # The score falls with every run, so that the same runs differ.
    count = f"echo >>{tmp_path}/count; echo score $((x * 1000 - $(wc -l <{tmp_path}/count)))"
    program = toy | SCORED | {"run": count, "build_parameters": "unread"}
    space = {"toolchain": ["gcc", "clang"], "x": [1, 2], "unread": [1, 2]}
    answer = best(run_study(sweep(program, space, minimize="score", samples=5)))
    assert (answer["verdict"], len(answer["groups"][0]["ties"])) == ("tied", 3)
    assert "with x=1;" in answer["answer"]
    unused = [warning.split('"')[1] for warning in answer["warnings"] if "neither" in warning]
    assert unused == ["toolchain", "unread"]


def test_a_parameter_that_is_read_from_the_environment_counts_as_used(run_study, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.c").write_text(
        '#include <stdlib.h>\nint main(void) { return !getenv("tile_size"); }'
    )
    (tmp_path / "src/go.sh").write_text("echo $depth")
    program = {"source": "src", "build": "$CC main.c -o program", "files": "go.sh"}
    space = {"tile_size": [1, 2], "depth": [1, 2], "OMP_SCHEDULE": ["static", "dynamic"]}
    answer = best(run_study(sweep(program | {"run": "$PROGRAM; sh go.sh"}, space)))
    assert not any("neither" in warning for warning in answer["warnings"])


@pytest.mark.slow
def test_other_programs_that_keep_the_cores_busy_are_warned_of(run_study):
    spin = ["sh", "-c", "while :; do :; done"]
    others = [subprocess.Popen(spin) for _ in range(os.cpu_count())]
    try:
        answer = best(run_study(sweep({"run": "sleep 0.1"}, samples=3)))
    finally:
        for process in others:
            process.kill()
            process.wait()
    assert any("Other programs kept" in warning for warning in answer["warnings"])


def test_a_sample_of_a_short_program_is_the_median_of_several_runs(
    run_study, tmp_path, monkeypatch
):
    monkeypatch.setattr("perfloom.measure.passes.MOST_REPEATS", 3)
    monkeypatch.setattr("perfloom.measure.passes.SHORTEST_SAMPLE", 100)
    count = f"echo >>{tmp_path}/count; echo score $(wc -l <{tmp_path}/count)"
    # The first run warms up.
    assert list(points(run_study(sweep(SCORED | {"run": count}))).score) == [3]


def test_a_costly_point_that_is_far_behind_gets_one_sample(run_study, monkeypatch):
    monkeypatch.setattr(passes, "COSTLY_SECONDS", 0)
    folder = run_study(sweep(SCORED, {"x": [1, 2, 1000]}, minimize="score", samples=None))
    assert points(folder).samples.tolist() == [5, 3, 1]
    assert [(each["verdict"], each["paired"]) for each in best(folder)["groups"]] == [
        ("clear", True)
    ]


def test_times_from_before_a_system_library_was_replaced_are_not_pooled(run_study, tmp_path):
    def install(value):
        command = ["gcc", "-shared", "-xc", "-", "-o", tmp_path / "libv.so"]
        subprocess.run(command, input=f"int v(void) {{ return {value}; }}", text=True, check=True)

    (tmp_path / "own").mkdir()
    (tmp_path / "own/main.c").write_text(
        'int v(); int main() { __builtin_printf("score %d", v()); }'
    )
    build = f"cc main.c -o program -L{tmp_path} -lv -Wl,-rpath,{tmp_path}"
    program = SCORED | {"source": "own", "build": build, "run": "$PROGRAM $x"}
    found = []
    for value, space in ((1, [1]), (2, [1]), (3, [1, 2])):
        install(value)
        found.append(points(run_study(sweep(program, {"x": space}))).score.tolist())
    assert found == [[1], [2], [3, 3]]


def test_a_study_that_ends_with_an_error_is_not_called_unfinished(run_study, tmp_path):
    # The second pass prints something else than the first.
    program = {"run": f"echo >>{tmp_path}/runs; echo $(($(wc -l <{tmp_path}/runs) / 3))"}
    with pytest.raises(UserError, match="differs between runs"):
        run_study(sweep(program | {"check": "stdout"}, samples=3))
    assert gather(Paths(), ["s"], []).unfinished == {}
