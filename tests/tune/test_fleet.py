import json
from pathlib import Path

import pandas as pd
import pytest

import perfloom
from perfloom.core.errors import UserError
from perfloom.engine.preflight import checked_config
from perfloom.engine.reproduction import reproduce


@pytest.fixture
def fleet(toy):
    """With -DLEAN `a` and `b` shrink and `c` grows. With -DSLIM all shrink a little."""
    source = Path("toy/toy.c").absolute()

    def make(**keys):
        extra = "#if defined LEAN && VARIANT == 3\nconst char lump[4500] = {1};\n#endif\n"
        extra += "#ifndef SLIM\nconst char fat[300] = {1};\n#endif\n"
        extra += "#if defined SPOILS && VARIANT == 2\n#define WRONG\n#endif\n"
        source.write_text(extra + source.read_text().removeprefix(extra))
        programs = {
            name: toy | {"build": f"{toy['build']} -DVARIANT={n}"}
            for n, name in enumerate("abc", 1)
        }
        study = {"kind": "flags", "program": [*programs], "baseline": "-O1"}
        study |= {"minimize": "code_size", "search": {"rounds": 0}}
        return {"programs": programs, "studies": {"s": study | keys}}

    return make


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def best(folder):
    return json.loads((folder / "best.json").read_text())


def test_the_best_mean_wins_unless_a_program_loses_too_much(run_study, fleet):
    candidates = ["-O1 -DLEAN", "-O1 -DSLIM"]
    answer = best(run_study(fleet(candidates=candidates, max_loss=50)))
    gains = {each["dataset"]: each["gain"] for each in answer["datasets"]}
    assert answer["flags"] == "-O1 -DLEAN" and gains["a"] > 1 > gains["c"]
    assert answer["gain"] == pytest.approx((gains["a"] * gains["b"] * gains["c"]) ** (1 / 3))
    assert "geometric mean of 3 programs" in answer["answer"] and "\na " in answer["answer"]
    assert best(run_study(fleet(candidates=candidates)))["flags"] == "-O1 -DSLIM"
    assert best(run_study(fleet(candidates=candidates, max_loss="1%")))["flags"] == "-O1 -DSLIM"
    none = best(run_study(fleet(candidates=candidates[:1], max_loss=0)))
    assert none["verdict"] == "no_gain" and "cannot win" in none["warnings"][0]


def test_a_set_that_breaks_one_program_never_wins(run_study, fleet):
    folder = run_study(fleet(candidates=["-O1 -DSLIM -DSPOILS"]))
    table = pd.read_parquet(folder / "points.parquet").query("role == 'listed'")
    assert table.set_index("dataset").status.to_dict() == {
        "a": "ok",
        "b": "wrong_output",
        "c": "ok",
    }
    assert best(folder)["verdict"] == "no_gain"


@pytest.mark.slow
def test_a_search_races_on_one_program_and_keeps_to_the_limit(fleet, cli):
    space = {"exclude": "*", "add": ["-DLEAN", "-DSLIM", "-DPADDED=500", "-DALSO_PADDED=700"]}
    config = fleet(space=space, max_loss=0, search={"rounds": 2, "points": 6})
    found = perfloom.run(config).studies["s"]
    assert found.answer.flags == "-O1 -DSLIM"
    tried = found.points.query("round > 0").groupby("point")["dataset"].size()
    assert set(tried) == {1, 3} and (tried == 1).sum() >= 4
    assert all((found.folder / "winner" / name / "program").exists() for name in "abc")
    assert "The winner on each program" in Path("results/report.html").read_text()
    for point in (found.answer.point, tried.idxmin()):
        assert all(each.agrees for each in reproduce(found.folder, point, 1))
    assert cli("export", "s", "--to", "make").stdout.count("/with ") == 3


@pytest.mark.slow
def test_a_program_counts_once_whatever_its_datasets(run_study, fleet):
    config = fleet(minimize="time", candidates="-O1 -DQUICK", confirm=8, program=["a", "b"])
    toy = config["programs"]["a"]
    slow = "#if VARIANT == 1 && !defined QUICK\n#define MILLISECONDS 100\n#endif\n"
    Path("toy/toy.c").write_text(slow + Path("toy/toy.c").read_text())
    toy["datasets"] = {name: {"command": f"echo {name}"} for name in "xyz"}
    answer = best(run_study(config))
    a, b = answer["datasets"]
    assert (a["dataset"], b["dataset"], answer["verdict"]) == ("a", "b", "better")
    assert answer["gain"] == pytest.approx((a["gain"] * b["gain"]) ** 0.5)


def test_an_error_names_its_program(run_study, fleet):
    config = fleet()
    config["programs"]["b"]["build"] += " -DBROKEN"
    with pytest.raises(UserError, match="b: the baseline does not build"):
        run_study(config)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"program": ["a", "d"]}, 'no program named "d"'),
        ({"program": []}, "studies.s.program"),
        ({"max_loss": -1}, "studies.s.max_loss"),
        ({"train": True}, "train: it is for a study of one program"),
        ({"toolchain": ["gcc", "clang"]}, "is for one toolchain"),
        ({"minimize": "sped"}, 'no metric named "sped"'),
    ],
)
def test_mistakes_are_named(fleet, keys, said):
    with pytest.raises(UserError, match=said):
        checked_config(fleet(**keys))


def test_a_list_of_one_program_is_that_program(fleet):
    assert checked_config(fleet(program=["a", "a"])).plan("s").study.program == "a"
