import json
from pathlib import Path

import pytest

RATES = "threads,{}\n-,-\n1,1010\n1,990\n1,1000\n4,3600\n4,3650\n4,3580\n"
NOISE = [1, 1.002, 0.998, 1.001, 0.999, 1.003]


def hyperfine(name, **seconds):
    results = [{"command": c, "times": [s * n for n in NOISE]} for c, s in seconds.items()]
    Path(name).write_text(json.dumps({"results": results}))
    return name


def verdicts(result):
    return {row["setting"]: row["verdict"] for row in json.loads(result.stdout)["comparisons"]}


def test_a_file_gets_its_answer_and_a_report_with_no_config(cli):
    Path("runs.csv").write_text(RATES.format("ops/sec"))
    said = cli("import", "runs.csv").stdout
    assert said.startswith("runs: highest ops/sec: 3,600") and "with threads=4" in said
    assert "failed" not in said and "threads=4" in Path("results/report.html").read_text()
    Path("runs.csv").write_text(RATES.format("ns/op"))
    again = cli("import", "runs.csv", "--json")
    answer = json.loads(again.stdout)["studies"]["runs"]
    assert answer["answer"].startswith("lowest ns/op: 1,000")
    assert answer["groups"][0]["parameters"] == {"threads": 1}
    assert "replaces the import of runs.csv" in again.stderr


def test_it_asks_for_what_the_file_does_not_say(cli):
    Path("runs.txt").write_text(RATES.format("result").replace(",", " ").replace("0\n", "0.5\n"))
    unknown = cli("import", "runs.txt")
    assert unknown.exit_code == 2 and "Set --format to one of csv, hyperfine" in unknown.stderr
    assert not Path("results/report.html").exists()
    assert (
        "until --maximize or --minimize names" in cli("import", "runs.txt", "--format=csv").stdout
    )
    told = cli("import", "runs.txt", "--format=CSV", "--maximize=result")
    assert "highest result: 3,60" in told.stdout
    assert cli("import", "runs.txt", "--format=excel").stderr.startswith("--format")


def test_each_problem_gets_a_line_unless_one_winner_is_asked_for(cli):
    Path("t.csv").write_text("size,tile,time\n1,8,2\n1,16,1\n2,8,3\n2,16,4\n")
    assert "    size=2: lowest time: 3 s with tile=8" in cli("import", "t.csv").stdout
    assert "lowest time: 1 s with size=1, tile=16" in cli("import", "t.csv", "--per=").stdout


def test_a_time_of_zero_gives_no_negative_bound(cli):
    Path("t.csv").write_text("tile,time\n1,0\n1,0.5\n1,0.1\n2,3.5\n2,9.1\n")
    assert "lowest time: 0.1 s (0 to 0.857" in cli("import", "t.csv").stdout


def test_an_import_never_replaces_a_study_that_was_measured(cli):
    Path("results/studies/a").mkdir(parents=True)
    Path("results/studies/a/progress.json").write_text(json.dumps({"round": 0}, indent=2))
    assert "Give another with --name" in cli("import", hyperfine("a.json", x=1)).stderr


@pytest.mark.slow
def test_two_imports_show_a_regression_only_where_the_rest_held_still(cli):
    cli("import", hyperfine("old.json", a=1, b=2, c=3))
    cli("import", hyperfine("new.json", a=1.001, b=1.999, c=4.5))
    cli("import", hyperfine("busy.json", a=1.5, b=3, c=4.5))
    result = cli("compare", "results/studies/old", "results/studies/new", "--json")
    found = verdicts(result)
    assert (result.exit_code, found["command=c"], found["command=a"]) == (1, "worse", "same")
    result = cli("compare", "results/studies/old", "results/studies/busy")
    assert result.exit_code == 0 and "1.500×" in result.stdout and "held still" in result.stdout


@pytest.mark.slow
def test_two_imports_of_one_command_each_are_compared_whatever_their_names(cli):
    cli("import", hyperfine("old.json", old=2), "--results=a")
    cli("import", hyperfine("new.json", new=1), "--results=b")
    found = json.loads(cli("compare", "a", "b", "--json").stdout)
    assert [row["ratio"] for row in found["comparisons"]] == [pytest.approx(0.5)]
    assert found["warnings"][0] == "A is command=old, and B is command=new."
