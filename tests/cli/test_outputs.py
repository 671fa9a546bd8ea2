"""What --json and --csv may replace."""

import json
from pathlib import Path

import pytest

TABLE = "size,time\n1,2.0\n1,2.1\n2,3.0\n2,3.1\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yml", "studies: {}"), ("a.json", '{\n  "studies": {}\n}'), ("main.c", "int x;")],
)
@pytest.mark.parametrize("words", [["run"], ["bench", "touch ran", "true"], ["show"]])
def test_json_refuses_a_file_of_the_users_before_any_work(cli, words, name, text):
    Path(name).write_text(text)
    done = cli(*words, "--json", name)
    assert done.exit_code == 2 and name in done.stderr
    assert [path.read_text() for path in Path().iterdir()] == [text]


def test_an_empty_file_and_an_earlier_answer_are_replaced_but_no_input(cli):
    Path("t.csv").write_text(TABLE)
    Path("out").touch()
    assert cli("import", "t.csv", "--json", "t.csv").exit_code == 2
    assert cli("import", "t.csv", "--json", "out").exit_code == 0
    assert cli("compare", "results", "results", "--csv", "t.csv").exit_code == 2
    for _ in range(2):
        done = cli("compare", "results", "results", "--json", "out", "--csv", "rows.csv")
        assert done.exit_code == 0
    assert json.loads(Path("out").read_text())["comparisons"]
    assert Path("t.csv").read_text() == TABLE


def test_a_failing_commands_token_stays_out_of_a_pull_request(cli, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "tiger-lily-42")
    command = 'printf "no:\\n%s" "$API_TOKEN" >&2; false'
    done = cli("bench", "true", command, "--markdown", "--json", "out")
    assert done.exit_code == 1
    assert "tiger-lily" not in done.stdout + Path("out").read_text()
