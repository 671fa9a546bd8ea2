import subprocess

import pandas as pd
import pytest

from perfloom.core.errors import UserError
from perfloom.engine.preflight import checked_config
from perfloom.engine.reproduction import reproduce
from perfloom.store.answers import read_answer


def config(program, variants, **keys):
    study = {"kind": "bench", "program": "toy", "variants": variants, **keys}
    return {"programs": {"toy": program}, "studies": {"s": study}}


def verdicts(folder):
    return {each.variant: each.verdict for each in read_answer(folder).comparisons}


def commit(folder, text):
    (folder / "size.h").write_text(text)
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *words.split()], cwd=folder.parent, check=True)


@pytest.mark.slow
def test_each_variant_gets_a_verdict_and_nothing_is_measured_twice(run_study, toy, logged):
    variants = {
        "usual": {"flags": "-DMILLISECONDS=30"},
        "slow": {"flags": "-DMILLISECONDS=120 -DVARIANT=1"},
        "fast": {"flags": "-DMILLISECONDS=5 -DVARIANT=2"},
        "twin": {"flags": "-DMILLISECONDS=30 -DUNUSED"},
        "broken": {"flags": "-DBROKEN"},
        "wrong": {"flags": "-DWRONG"},
    }
    raw = config(toy | {"check": "stdout"}, variants, budget="1m")
    folder = run_study(raw)
    assert verdicts(folder) == {
        "slow": "worse",
        "fast": "better",
        "twin": "same",
        "broken": "now_fails",
        "wrong": "now_fails",
    }
    points = pd.read_csv(folder / "points.csv").set_index("variant")
    assert points.loc["slow", "ratio_low"] > 1.05 and points.loc["twin", "ratio"] == 1
    assert read_answer(folder).verdict == "now_fails"
    runs = [line.split()[0] for line in logged() if line[0] in "12"]
    assert runs != sorted(runs) and runs != sorted(runs, reverse=True)
    run_study(raw)
    assert logged() == []


@pytest.mark.slow
def test_revisions_are_built_apart_and_the_working_tree_is_left_alone(run_study, toy, tmp_path):
    source = tmp_path / "repository" / "inner"
    source.parent.mkdir()
    (tmp_path / "toy").rename(source)
    commit(source, "#define PADDED 1000\n")
    commit(source, "#define PADDED 3000\n")
    (source / "size.h").write_text("#define LEAN\n")
    program = {"source": str(source), "build": "cc -include size.h toy.c -o program"}
    variants = {"old": {"rev": "HEAD~1"}, "new": {"rev": "HEAD"}, "edited": None}
    raw = config(program, variants, minimize="code_size", threshold=0)
    new, edited = read_answer(folder := run_study(raw)).comparisons
    assert (new.verdict, edited.verdict) == ("worse", "better")
    assert 1950 <= new.value - new.reference_value <= 2032
    assert f"{new.value:,.0f} bytes" in read_answer(folder).answer
    assert sorted(path.name for path in source.iterdir()) == ["size.h", "toy.c"]
    assert all(each.agrees for each in reproduce(folder, new.point, 3))

    commit(source, "#define PADDED 3000\n#define ALSO_PADDED 9000\n")
    assert read_answer(run_study(raw)).comparisons[0].reference_value == new.value


@pytest.mark.needs("clang")
@pytest.mark.slow
def test_a_variant_has_its_own_toolchain(run_study, toy):
    raw = config(toy, {"gcc": {}, "clang": {"toolchain": "clang"}}, minimize="code_size")
    details = pd.read_json(run_study(raw) / "study.json", typ="series")["details"]["variants"]
    assert "clang" in details["clang"]["compiler"] and "clang" not in details["gcc"]["compiler"]


@pytest.mark.slow
def test_at_the_end_of_its_budget_it_says_what_it_could_have_seen(run_study, toy, logged):
    variants = {"a": {"run": "$PROGRAM a"}, "b": {"run": "$PROGRAM b"}}
    answer = read_answer(run_study(config(toy, variants, budget=0.01, threshold=0, warm_up=2)))
    assert sorted(logged()) == ["0 a"] * 5 + ["0 b"] * 5
    (found,) = answer.comparisons
    assert found.pairs == 3
    assert found.detectable == pytest.approx(100 * (found.high / found.ratio - 1))

    longer = run_study(config(toy, variants, budget="20s", threshold=100, warm_up=2))
    assert verdicts(longer) == {"b": "same"}


@pytest.mark.slow
def test_turns_compare_cpu_time_unless_a_variant_waits(run_study, toy, any_machine):
    busy = {name: {"flags": f"-DBUSY -DMILLISECONDS={n}"} for name, n in (("a", 50), ("b", 55))}
    (found,) = read_answer(run_study(config(toy, busy, turns=True, threshold=1))).comparisons
    assert (found.verdict, found.in_turns) == ("worse", True)
    assert found.ratio == pytest.approx(1.1, abs=0.03)
    assert found.value / found.reference_value == pytest.approx(found.ratio)
    assert found.reference_value == pytest.approx(0.05, abs=0.01)

    waits = busy | {"b": {"flags": "-DMILLISECONDS=100"}}
    answer = read_answer(run_study(config(toy, waits, turns=True, samples=3)))
    assert not answer.comparisons[0].in_turns
    assert any("in place of turns" in each for each in answer.warnings)


@pytest.mark.parametrize(
    ("variants", "keys", "cause"),
    [
        ({"a": {}}, {}, "at least two"),
        ({"a": {}, "b": {"rev": 1.10}}, {}, "put it in quotes"),
        ({"a": {}, "b": {"flag": "-O2"}}, {}, "flags"),
        ({"a": {}, "b": {"rev": "HEAD"}}, {}, "must be in a git repository"),
        ({"a": {}, "b": {"flags": "-O2"}}, {}, "need a program with a `build`"),
        ({"a": {}, "b": {"toolchain": "gc"}}, {}, "gcc"),
        ({"a": {}, "b": {}}, {"minimize": ["time", "max_rss"]}, "one objective"),
    ],
)
def test_mistakes_are_named(variants, keys, cause):
    with pytest.raises(UserError, match=cause):
        checked_config(config({"run": "true"}, variants, **keys))
