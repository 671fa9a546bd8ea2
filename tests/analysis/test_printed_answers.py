import pytest

from perfloom.analysis.summary import summarise
from perfloom.core.records import Objective
from perfloom.engine.outcome import Answers, study_lines

from .studies import SIZE, loose, study

RATE = Objective(metric="mlups", maximize=True)


@pytest.mark.parametrize(
    ("program", "parameters", "share", "words"),
    [
        ("lbm_cuda", {}, 0.7, "70% of the memory bandwidth"),
        ("lbm_cuda", {}, 1.2, "1.20× the rate that memory could feed without caches"),
        # An earlier release's solver did not say how many steps share a pass.
        ("lbm_cpu", {"depth": 4.0}, 0.7, "0.70× the rate that memory could feed without caches"),
    ],
)
def test_a_share_of_the_bandwidth_is_given_only_where_it_is_known(
    program, parameters, share, words
):
    samples = [loose({"a": 900}, "mlups"), loose({"a": share}, "roofline_share")]
    info = {"program": program, "parameters": [*parameters], "machines": [{"cores": 8}]}
    data = study({"a": parameters}, *samples, objectives=[RATE], **info)
    assert words in summarise(data).answer.answer


def test_a_share_of_a_limit_is_not_read_as_a_share_of_an_error():
    samples = [loose({"a": 0.006}, "error"), loose({"a": 0.7}, "roofline_share")]
    info = {"program": "lbm_cuda", "objectives": [Objective(metric="error")]}
    answer = summarise(study({"a": {}}, *samples, **info)).answer.answer
    assert ", running at 70% of the memory bandwidth" in answer


@pytest.mark.parametrize("groups", [2, 4, 8, 9])
def test_a_sweep_prints_at_most_four_lines_and_no_group_twice(groups):
    points = {f"p{n}": {"size": n} for n in range(groups)}
    rates = loose({point: 100 + row["size"] for point, row in points.items()}, "mlups")
    data = study(points, rates, parameters=["size"], per=["size"], objectives=[RATE])
    headline, *more = study_lines(summarise(data).answer)
    assert f"size={groups - 1} " in headline
    assert [line.split(":")[0] for line in more] == {
        2: ["size=0"],
        4: ["size=0", "size=1", "size=2"],
        8: ["size=0", "size=1", "and 5 more groups, in the report"],
        9: [],
    }[groups]


def test_a_model_of_many_responses_prints_four_lines(tmp_path):
    model = {"answer": "\n".join("abcdef"), "warnings": []}
    printed = Answers(tmp_path, {}, {}, {"m": model}, None).text().splitlines()
    assert printed == ["model m: a", "    b", "    c", "    and 3 more responses, in the report"]


def test_a_bench_of_many_variants_prints_its_gravest_verdicts():
    sizes = {"old": 100, "a": 100, "b": 50, "c": 100, "d": 100, "e": 200}
    points = {name: {"variant": name} for name in sizes}
    info = {"kind": "bench", "parameters": ["variant"], "details": {"threshold": 5}}
    data = study(points, loose(sizes, "code_size"), objectives=[SIZE], **info)
    assert [line.split(",")[0] for line in study_lines(summarise(data).answer)] == [
        "e: worse",
        "b: better",
        "a: same within 5%",
        "and 2 more comparisons",
    ]
