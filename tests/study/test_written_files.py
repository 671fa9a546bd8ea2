"""A build is judged by what its runs print and write, less what varies in the baseline's."""

import os
import shlex

import pytest

from perfloom.core import events
from perfloom.measure import habitat, layout, runs
from perfloom.measure.samples import Watch
from perfloom.study import coverage, turn_taking
from perfloom.study.rows import flag_set

NOW = "$(date +%s%N)"


@pytest.fixture
def judged(begin, tmp_path):
    """The trials, and why each build is wrong. A build is a shell script, the baseline's first."""

    def run(*scripts, **keys):
        (tmp_path / "source").mkdir(exist_ok=True)
        for number, script in enumerate(scripts):
            (tmp_path / f"source/-D{number}").write_text(f"echo >>{tmp_path}/runs\n{script}\n")
        program = {"source": "source", "build": "set -- $CFLAGS; cp ./$1 program"}
        program |= {"run": ". ./program"} | keys
        study = {"kind": "flags", "program": "p", "baseline": "-D0", "minimize": "binary_size"}
        others = (f"-D{number}" for number in range(1, len(scripts)))
        trials, rows = begin({"programs": {"p": program}, "studies": {"s": study}}, *others)
        return trials, [
            row.reason.partition("baseline.")[2].strip() or row.reason for row in rows[1:]
        ]

    return run


def told(trials):
    return trials.notes.details["compared"], trials.notes.details["left_out"]


def runs_so_far(tmp_path):
    return len((tmp_path / "runs").read_text())


def test_a_file_that_differs_or_is_missing_or_extra_is_a_wrong_output(judged):
    write = "mkdir -p 'a b'; echo {} >'a b/$x'".format
    trials, reasons = judged(write(1), write(1) + "; :", write(2), ":", write(1) + "; : >'\n'")
    assert reasons == [
        "",
        'Line 1 of a b/$x is "2", not "1".',
        "It does not write a b/$x.",
        "It also writes '\\n'.",
    ]
    assert told(trials) == (["a b/$x"], [])


@pytest.mark.parametrize("copied", [2**20, 0])
def test_a_dataset_may_be_changed_or_removed_and_that_is_compared(
    judged, tmp_path, monkeypatch, copied
):
    monkeypatch.setattr(layout, "COPIED_BYTES", copied)
    (tmp_path / "in.txt").write_text("abc\n")
    edit = "grep -q abc $DATASET; cp -p $DATASET was; printf {} 1<>$DATASET; touch -r was $DATASET"
    scripts = [edit.format(each) for each in ("x", "'x'", "y")]
    _, reasons = judged(*scripts, "cp $DATASET was; rm $DATASET", datasets={"d": "in.txt"})
    assert reasons == ["", 'Line 1 of in.txt is "ybc", not "xbc".', "It removes in.txt."]


def test_a_stale_copy_of_the_result_does_not_stand_in_for_it(judged, tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/out").write_text("1\n")
    _, reasons = judged("echo 1 >out", "echo  1 >out", ":", files="out")
    assert reasons == ["", "It does not write out."]


def test_what_varies_is_left_out_and_the_rest_of_its_line_is_not(judged):
    script = f"echo start; echo at {NOW}, sum {{}}; echo {NOW} >log.$$; pwd >place".format
    trials, reasons = judged(script(7), script("'7'"), script(8))
    assert reasons[0] == "" and reasons[1].startswith("Line 2 is")
    assert told(trials) == (
        ["standard output", "place"],
        ["part of line 2 of standard output", "log.*"],
    )


def test_a_file_with_a_varying_name_is_still_compared(judged):
    script = "echo {} >$(mktemp out.XXXXXX)".format
    _, reasons = judged(script(1), script("'1'"), script(2))
    assert reasons == ["", 'Line 1 of out.* is "2", not "1".']


def test_lines_that_come_and_go_leave_the_result_compared(judged, tmp_path):
    script = f"sed 's/^/working/' {tmp_path}/runs; echo sum {{}}; echo done".format
    _, reasons = judged(script(1), script("'1'"), script(2))
    assert reasons[0] == "" and '"sum 2", not "sum 1"' in reasons[1]


@pytest.mark.parametrize("filler", ["head -c 40 /dev/zero", "head -c 900000 /dev/zero", "seq 2e5"])
def test_a_varying_header_leaves_the_rest_of_a_file_compared_whatever_its_size(judged, filler):
    script = f"(echo {NOW}; {filler}; echo {{}}; {filler}) >out".format
    trials, reasons = judged(script(1), script("'1'"), script(2))
    assert reasons[0] == "" and "of out" in reasons[1]
    assert told(trials)[0] == ["out"]


def test_a_date_that_turns_later_condemns_no_build_and_a_rerun_costs_no_run(judged, tmp_path):
    (tmp_path / "day").write_text("Monday\n")
    show = f"cat {tmp_path}/day; echo {{}}".format
    scripts = show(1), f"echo Tuesday >{tmp_path}/day; {show(1)}", show(2)
    trials, reasons = judged(*scripts)
    assert reasons == ["", 'Line 2 is "2", not "1".']
    assert told(trials) == (["standard output"], ["line 1 of standard output"])
    before = runs_so_far(tmp_path)
    assert judged(*scripts)[1] == reasons and runs_so_far(tmp_path) == before


def test_a_shorter_duration_is_no_wrong_output_but_another_number_is(judged):
    script = "sleep {0}; echo took {0} s; echo orbit {1} s".format
    _, reasons = judged(script(0.1, 900), script(0.01, 900), script(0.1, 800))
    assert reasons == ["", 'Line 2 is "orbit 800 s", not "orbit 900 s".']


def test_a_file_that_run_names_outside_its_folder_is_compared_unless_it_is_a_log(judged, tmp_path):
    out, log = (shlex.quote(str(tmp_path / name)) for name in ("the out", "log"))
    trials, reasons = judged("echo 1", "echo  1", "echo 2", run=f"sh program >{out}; echo >>{log}")
    assert reasons == ["", f'Line 1 of {tmp_path}/the out is "2", not "1".']
    assert told(trials) == ([f"{tmp_path}/the out"], [f"{tmp_path}/log"])


def test_a_bare_tolerance_covers_written_files_and_stdout_means_only_that(judged):
    scripts = [f"echo {value} >out; (seq 2e5; echo {value}) >big" for value in (1.0, 1.0001, 1.1)]
    near, far = judged(*scripts, check={"tolerance": 1e-3})[1]
    assert near == "" and "of big" in far
    assert judged(*scripts, check="stdout")[1] == ["", ""]


def test_two_that_take_turns_may_differ_in_what_varies(judged):
    script = f"i=0; while [ $i != 9000 ]; do i=$((i+1)); done; echo {NOW} $PWD {{}} >out".format
    trials, _ = judged(script(1), script("'1'"), script(2))
    points = [flag_set(flags, "listed") for flags in ("-D1", "-D2")]
    rows = turn_taking._take(trials, flag_set("-D0", "baseline"), points, "test", 2)
    assert [row.status for row in rows] == ["ok", "wrong_output"]


@pytest.mark.parametrize(("script", "is_plain"), [("wc $DATASET", True), ("echo 1 >out", False)])
def test_samples_that_saw_no_files_count_only_where_none_are_written(
    judged, tmp_path, script, is_plain
):
    (tmp_path / "in.txt").write_text("abc\n")
    trials, _ = judged(script, datasets={"d": "in.txt"})
    (subject,) = trials.must_run(flag_set("-D0", "baseline"))
    trials.sampler.watches["d"] = Watch()
    assert (trials.must_run(flag_set("-D0", "baseline")) == [subject]) == is_plain


def test_a_dataset_keeps_its_name_and_its_neighbours_where_that_matters(judged, tmp_path):
    (tmp_path / "source/data").mkdir(parents=True)
    for name in ("a.txt", "a.txt.index"):
        (tmp_path / "source/data" / name).write_text("1\n")
    trials, _ = judged("cat $DATASET.index", files="data", datasets={"d": "source/data/a.txt"})
    assert told(trials) == (["standard output"], [])


def test_a_run_has_the_users_locale(judged, monkeypatch):
    for name in [each for each in os.environ if each.startswith("LC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LANG", "sv_SE.UTF-8")
    trials, _ = judged('[ "${LC_ALL:-$LC_COLLATE}" = sv_SE.UTF-8 ]')
    monkeypatch.setenv("LANG", "C.UTF-8")
    assert habitat.locale_of(trials.workspace.plan) == {}


@pytest.mark.parametrize(("keys", "count"), [({}, 1), ({"test": "true"}, 0)])
def test_with_nothing_to_compare_and_no_test_it_says_so_once(judged, monkeypatch, keys, count):
    said: list[events.Event] = []
    monkeypatch.setattr(coverage, "emit", said.append)
    trials, _ = judged(f"echo finished at {NOW}; : >empty", **keys)
    trials.establish(flag_set("-D0", "baseline"))
    assert told(trials) == ([], ["standard output"])
    assert ["--test" in each.text for each in said] == [True] * count


def test_gzips_time_stamp_is_left_out_and_its_content_is_not(judged, tmp_path):
    script = f"echo {{}} >a; touch -d @$(wc -l <{tmp_path}/runs) a; gzip a".format
    trials, reasons = judged(script(1), script("'1'"), script(2))
    assert reasons[0] == "" and "of a.gz" in reasons[1]
    assert told(trials) == (["a.gz"], ["1 byte of a.gz"])


def test_what_only_a_slowed_baseline_shows_to_vary_is_left_out(judged):
    wait = "trap 'pace=slow' CONT; for i in 1 2 3 4 5; do sleep 0.01; done"
    script = f"pace={{}}; {wait}; echo $pace; echo sum {{}}".format
    _, reasons = judged(script("usual", 1), script("fast", 1), script("fast", 2))
    assert reasons == ["", 'Line 2 is "sum 2", not "sum 1".']


def test_lines_in_any_order_are_compared_sorted(judged, tmp_path):
    order = f"[ $(wc -l <{tmp_path}/runs) = 1 ] || echo -r"
    script = f"(seq 5; echo {{}}) | sort $({order})"
    _, reasons = judged(*map(script.format, (7, "'7'", 8)))
    assert reasons[0] == "" and '"8", not "7"' in reasons[1]


def test_each_repeat_of_a_short_run_is_judged_by_its_own_files(judged, tmp_path):
    script = f"echo {NOW} {{}} >out".format
    trials, _ = judged(script(1), script(f"$(($(wc -l <{tmp_path}/runs) % 3))"))
    (run,) = trials.runs([flag_set("-D1", "listed")])
    samples = runs.run(trials.sampler.machines[0], run.ways[0], 3)
    statuses = [trials.judge(run.ways[0], each).status for each in samples]
    assert sorted(statuses) == ["ok", "wrong_output", "wrong_output"]


def test_a_time_stamp_in_seconds_does_not_pass_for_a_result(judged):
    trials, _ = judged("echo finished $(date) >run.log")
    assert told(trials) == ([], ["run.log"])
