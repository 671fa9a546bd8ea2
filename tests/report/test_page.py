import pandas as pd
import pytest

from perfloom.config.imports import ImportStudy
from perfloom.core.records import TURN_RATIO, Objective
from perfloom.importers.read import read_import
from perfloom.report import models, sections
from perfloom.report.page import write_report
from perfloom.report.studies import study_section
from perfloom.store.answers import read_answer

from ..analysis.studies import SIZE, TIME, flags_study, loose, study

TILES = {"a": {"tile": 1, "mode": "x"}, "b": {"tile": 2, "mode": None}, "c": {"tile": None}}
SHAPE = {"parameters": ["tile", "mode"]}
PAIR = {name: {"variant": name} for name in "ab"}
BENCH = {"kind": "bench", "parameters": ["variant"]}
BENCH["details"] = {"threshold": 0, "variants": {"a": {}, "b": {}}}
AWKWARD = {
    "a bench of sizes": study(
        PAIR, loose({"a": 5, "b": 6}, "code_size"), objectives=[SIZE], **BENCH
    ),
    "a bench of one pair": study(PAIR, loose({"a": 1, "b": 2}, block="1"), **BENCH),
    "a bench without ratios": study(PAIR, loose({"a": 0, "b": 1}, block="1"), **BENCH),
    "a bench whose only rival fails": study(
        PAIR | {"b": {"variant": "b", "status": "crashed"}}, loose({"a": 1}), **BENCH
    ),
    "all failed": study({"a": {"status": "crashed", "reason": "SIGSEGV"}}),
    "only the baseline": flags_study({}, loose({"base": [1, 2]}), objectives=[TIME, SIZE]),
    "no parameters": study({"a": {}, "b": {}}, loose({"a": 1, "b": 2}), origin="imported"),
    "unknown settings": study(TILES, loose({"a": 1, "b": 2, "c": 3}), per=["mode"], **SHAPE),
    "zero and negative": study(TILES, loose({"a": [0, 0], "b": [-1, 1]}), per=["tile"], **SHAPE),
    "a gain of zero": flags_study({"a": "-O2"}, loose({"base": [1, 1], "a": [0, 0]})),
    "a failed baseline": flags_study(
        {"base": {"flags": "-O3", "status": "crashed"}, "a": "-O2"}, loose({"a": [1, 2]})
    ),
    "flags that maximise": flags_study(
        {"a": "-O2"},
        loose({"base": [1, 1.1], "a": [2, 2.1]}, "rate", phase="confirm", block=list("1212")),
        objectives=[Objective(metric="rate", maximize=True)],
    ),
    "imported flags with a clear winner": flags_study(
        {"a": {"flags": None}}, loose({"base": [2, 2.1] * 3, "a": [1, 1.1] * 3}), origin="imported"
    ),
    "an objective that the baseline lacks": flags_study(
        {"a": "-O2"},
        loose({"base": [1, 2], "a": [1, 2]}),
        loose({"a": 5}, "code_size"),
        objectives=[TIME, SIZE],
    ),
    "counters of zero": study(
        TILES,
        loose({"a": 0, "b": 0}, "instructions"),
        kind="counters",
        counters=["instructions"],
        objectives=[],
        **SHAPE,
    ),
    "no samples": study(TILES, kind="counters", **SHAPE),
    "no objective": study(TILES, loose({"a": 1}, "watts"), objectives=[], **SHAPE),
    "columns with our names": study(
        {"a": {"samples": 7, "gain": "x"}, "b": {"samples": 9, "gain": "y"}},
        loose({"a": 1, "b": 2}),
        parameters=["samples", "gain"],
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.slow
def test_an_awkward_study_still_has_its_answer_and_all_its_points(tmp_path, report, case):
    assert 'id="study-demo"' in report(tmp_path, [AWKWARD[case]]).read_text()
    section = study_section(tmp_path / "studies" / "demo")
    assert section.answers[0]
    assert len(section.body.folded[-1].content["rows"]) == len(AWKWARD[case].points)


@pytest.mark.parametrize(
    ("spans", "words"),
    [
        ([(1, 1), (2, 2), (3, 3)], "Every fold gives this order."),
        ([(1, 1), (2, 3), (2, 3)], "x0 is first in every fold, and the order of the rest varies."),
        ([(1, 3), (1, 2), (2, 3)], "not stable: from fold to fold, x0 ranks anywhere from 1 to 3."),
    ],
)
def test_a_ranking_is_called_stable_only_as_far_as_the_folds_agree(spans, words):
    rows = [{"feature": f"x{n}", "rank_best": a, "rank_worst": b} for n, (a, b) in enumerate(spans)]
    assert models.stability(rows).endswith(words)


def test_a_bench_of_a_rate_in_turns_draws_its_ratios_the_right_way_up(section):
    rate = Objective(metric="rate", maximize=True)
    samples = [loose({"a": 1, "b": 2}, "rate"), loose({"b": [2, 2.02, 1.98]}, TURN_RATIO)]
    body = section(study(PAIR, *samples, objectives=[rate], **BENCH)).body
    assert body.opening.action.startswith("Prefer “b”") and "took turns" in body.opening.certainty
    assert body.charts[0].caption.startswith("Right of the dashed line is better")
    assert body.charts[1].traces[1]["y"] == pytest.approx([2, 2.02, 1.98])


@pytest.mark.slow
def test_a_config_with_a_bench_study_gets_its_report(run_study, toy):
    variants = {"usual": {}, "lean": {"flags": "-DLEAN"}}
    spec = {"kind": "bench", "program": "p", "variants": variants, "minimize": "code_size"}
    config = {"programs": {"p": toy}, "studies": {"s": spec}}
    folder = run_study(config)
    write_report(folder.parents[1], ["s"], [], config)
    body = study_section(folder).body
    ((_, verdict, ratio, size, reference),) = body.tables[0].content["rows"]
    assert (verdict, ratio) == ("better", pytest.approx(size / reference, rel=1e-5))
    assert body.opening.certainty.startswith("Exact")


def test_a_counters_chart_names_a_parameter_that_changes_along_with_its_axis(section):
    points = {"a": {"ranks": 1, "threads": 2}, "b": {"ranks": 2, "threads": 1}}
    shape = {"kind": "counters", "parameters": ["ranks", "threads"], "objectives": []}
    (chart,) = section(study(points, loose({"a": 1, "b": 2}), **shape)).body.charts
    assert "Along with ranks, threads changes too." in chart.caption


@pytest.mark.parametrize(
    ("flags", "recipe", "copied"),
    [
        ("as-built -flto", {}, ["-flto"]),
        ("as-built", {"toolchain": "gcc", "profile": False, "bolt": True}, []),
    ],
)
def test_what_is_copied_leaves_out_the_word_for_the_projects_own_flags(
    section, flags, recipe, copied
):
    base = recipe | {"flags": "as-built", "role": "baseline", "bolt": False}
    points = {"base": base, "a": {"flags": flags, "bolt": False} | recipe}
    shape = {"parameters": ["flags", *recipe], "details": {"as_built": "-O2", "toolchain": "gcc"}}
    sizes = loose({"base": 9, "a": 8}, "code_size")
    shown = section(flags_study(points, sizes, objectives=[SIZE], **shape))
    opening = shown.body.opening
    assert list(opening.snippets.values()) == copied
    assert "as-built" not in str(shown)


@pytest.mark.parametrize(
    ("lever", "words", "said"),
    [
        ({"prelink": True}, {"prelink": "prelinking"}, "prelinking"),
        ({"allocator": "mimalloc"}, {"allocator": ""}, "mimalloc"),
        ({"prelink": True}, {}, "prelink"),
    ],
)
def test_a_new_lever_shows_in_the_answer_and_the_report(section, tmp_path, lever, words, said):
    plain = {"toolchain": "gcc", "flags": "-Os"} | dict.fromkeys(lever)
    points = {"base": plain | {"role": "baseline"}, "a": plain | lever}
    shape = {"parameters": [*plain], "details": {"toolchain": "gcc", "lever_words": words}}
    sizes = loose({"base": 9, "a": 8}, "code_size")
    shown = section(flags_study(points, sizes, objectives=[SIZE], **shape))
    assert shown.answers[1] == f"The recipe: gcc, `-Os`, with {said}"
    assert shown.body.opening.snippets == {}
    assert list(shown.body.charts[0].traces[0]["hovertext"]) == [f"gcc, -Os\n+ {said}"]
    assert "lever words" not in shown.facts
    recipe = read_answer(tmp_path / "studies" / "demo").as_json()["recipe"]
    usual = {"profile": False, "bolt": False, "allocator": None, "cpu": "as-built", "needs": []}
    assert recipe == plain | usual | lever


def test_a_file_of_another_program_called_flow_json_is_passed_over(tmp_path, report):
    folder = tmp_path / "studies" / "demo" / "files" / "a"
    folder.mkdir(parents=True)
    (folder / "flow.json").write_text("[1, 2]")
    assert "Flow at" not in report(tmp_path, [study({"a": {}}, loose({"a": 1}))]).read_text()


@pytest.mark.parametrize("most", [1000, 5000])
def test_only_the_large_table_is_cut_to_fit_the_page(monkeypatch, most):
    monkeypatch.setattr(sections, "MOST_ROWS", most)
    monkeypatch.setattr(sections, "ROOM_FOR_TABLES", 1000)
    both = [sections.tables("", "", "", pd.DataFrame({"x": [100] * n}))[0] for n in (5000, 10)]
    sections.fit_tables([sections.Section("", "", "", "", "", [], [], sections.Body(tables=both))])
    assert [(len(t.content["rows"]), t.left_out) for t in both] == [(190, 4810), (10, 0)]


def test_the_published_p100_sweep_lies_under_its_rooflines(tmp_path, report, reference_data):
    path = reference_data / "published" / "lbm-p100.txt"
    spec = ImportStudy(kind="import", format="mlups", path=str(path), bandwidth=732)
    report(tmp_path, [read_import("p100", spec)])
    section = study_section(tmp_path / "studies" / "p100")
    assert "6,910 MLUPS" in section.answers[0] and "68%" in section.answers[0]
    roofs = [trace["y"][0] for trace in section.body.charts[0].traces if trace["mode"] == "lines"]
    assert roofs == pytest.approx([732_000 / 144, 732_000 / 72], rel=1e-3)
