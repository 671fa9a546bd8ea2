import json
import os
import re
import shutil
import signal

import pandas as pd
import psutil
import pytest

import perfloom

TABLE = "results/studies/s/points.csv"


def sweep(toy, **keys):
    study = {"kind": "sweep", "program": "toy", "space": {"x": [1, 2, 3, 4]}, "samples": 2}
    return {"programs": {"toy": toy | {"run": "$PROGRAM $x"}}, "studies": {"s": study | keys}}


def jobs(done):
    return re.findall(r"(?m)^Job \d+: (.*)", done.stderr)


def test_a_run_ends_with_its_answers_and_later_runs_do_only_what_is_new(
    workflow, toy, logged, tmp_path
):
    config = sweep(toy, search={"strategy": "random", "rounds": 1, "points": 2})
    lines = workflow(config).stdout.strip().splitlines()
    answer = json.loads((tmp_path / "results/studies/s/best.json").read_text())["answer"]
    assert lines[0].startswith(f"s: {answer}")
    assert lines[-1] == f"Report: {tmp_path}/results/report.html"
    samples = pd.read_parquet(tmp_path / "results/measurements.parquet")
    assert len(samples.query("study == 's' and metric == 'time' and unit == 's'")) == 4
    first = set(logged())
    assert "Nothing to be done" in workflow(config).stderr

    config["studies"]["s"]["search"]["rounds"] = 2
    more = ["s: building round 2", "s: measuring round 2", "s: summarising"]
    assert jobs(workflow(config, TABLE)) == more
    assert set(logged()) == {f"0 {x}" for x in (1, 2, 3, 4)} - first

    # An older file does not show in Snakemake's own comparison of times.
    (tmp_path / "toy/toy.c").write_text("int main(void) {}")
    os.utime(tmp_path / "toy/toy.c", (0, 0))
    assert "s: preparing" in workflow(config, "--dry-run", TABLE).stdout


@pytest.mark.parametrize("kill", [os.killpg, os.kill])
def test_a_killed_run_resumes_and_a_second_run_is_refused(
    workflow, toy, tmp_path, wait_for, monkeypatch, kill
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.chdir(tmp_path)
    log, gate = tmp_path / "toy.log", tmp_path / "gate"
    config = sweep(toy, samples=3)
    # The eleventh run waits, which holds the first Snakemake still in its second pass.
    hold = (
        f"while [ $(wc -l <{log}) = 10 ] && [ ! -e {gate} ]; do echo $$ >{gate}.pid; sleep .1; done"
    )
    config["programs"]["toy"] |= {"run": f"{hold}; $PROGRAM $x", "timeout": 600}
    first = workflow(config, TABLE, wait=False)
    try:
        wait_for((tmp_path / "gate.pid").exists)
        if kill is os.killpg:
            second = workflow(config, TABLE, check=False)
            assert second.returncode and "Another run is using" in second.stderr
        else:
            with pytest.raises(perfloom.UserError, match="Another run is using"):
                perfloom.run(config)
        assert first.poll() is None
        progress = json.loads((tmp_path / "results/studies/s/progress.json").read_text())
        assert progress["best"][0]["time"] > 0
    finally:
        kill(first.pid, signal.SIGKILL)
        first.wait()
    wait_for(
        lambda: (
            not any(
                f"{gate}.pid" in " ".join(each.info["cmdline"] or ())
                for each in psutil.process_iter(["cmdline"])
            )
        )
    )
    gate.touch()
    assert list(scratch.glob("perfloom*"))
    workflow(config, TABLE)
    assert not list(scratch.glob("perfloom*"))
    assert list(pd.read_csv(tmp_path / TABLE).samples) == [3] * 4
    assert len(log.read_text().splitlines()) <= 4 + 12 + 1


def test_work_files_that_were_cut_short_or_a_lost_record_cost_no_build_or_run(
    workflow, toy, logged, tmp_path
):
    config = sweep(toy, samples=1)
    workflow(config, TABLE)
    table, files = (tmp_path / TABLE).read_text(), list(tmp_path.glob("results/work/**/*.json"))
    logged(), logged("builds.log")
    for number, file in enumerate(files):
        os.truncate(file, number % 2 * 9)
    assert "Traceback" not in workflow(config, TABLE).stderr
    assert files and all(json.loads(file.read_text()) for file in files)
    assert "Nothing to be done" in workflow(config, TABLE).stderr
    shutil.rmtree(tmp_path / ".snakemake")
    assert "s: preparing" in jobs(workflow(config, TABLE, ".snakemake/perfloom"))
    assert ((tmp_path / TABLE).read_text(), logged(), logged("builds.log")) == (table, [], [])


def test_a_bad_config_is_reported_before_any_job_and_without_a_traceback(workflow, toy, tmp_path):
    done = workflow(sweep(toy, sampels=1, where="x >"), check=False)
    assert done.returncode
    assert "studies.s.sampels: unknown key" in done.stderr
    assert "studies.s.where: " in done.stderr
    assert "Traceback" not in done.stderr + done.stdout
    assert not (tmp_path / "results").exists()


def test_a_jobs_error_is_repeated_at_the_end_without_a_traceback(workflow, toy):
    done = workflow(sweep(toy, flags="-DBROKEN"), check=False)
    assert done.returncode
    assert "studies.s: no point builds" in done.stderr.split("Exiting because")[-1]
    assert "Traceback" not in done.stderr + done.stdout


def test_a_sweep_whose_every_point_fails_fails_the_run_each_time(workflow, toy, tmp_path):
    for _ in range(2):
        done = workflow(sweep(toy, flags="-DCRASH"), TABLE, check=False)
        assert done.returncode == 1
        assert "s: no point gave a result" in done.stdout
        assert "Traceback" not in done.stderr
    assert set(pd.read_csv(tmp_path / TABLE).status) == {"crashed"}


def test_snakemake_and_python_give_the_same_table(workflow, run_study, toy):
    study = {"kind": "flags", "program": "toy", "baseline": "-Os", "minimize": "code_size"}
    study |= {"search": {"rounds": 1, "points": 6}, "finalists": 1}
    config = {"programs": {"toy": toy}, "studies": {"s": study}}
    # Without a brace, Snakemake gets the folder's own name and not a link's.
    awkward = "out $\\'\" *?[]()%#;&|é,:"
    workflow(config | {"results": awkward}, f"{awkward}/studies/s/points.csv")
    run_study(config | {"results": "python"})
    # A time is never the same twice.
    first, second = (
        pd.read_csv(f"{folder}/studies/s/points.csv").filter(regex="^(?!.*(time|max_rss))")
        for folder in (awkward, "python")
    )
    assert len(first) > 7
    pd.testing.assert_frame_equal(first, second)
