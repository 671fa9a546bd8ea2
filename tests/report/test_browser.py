"""One report with every kind of section, in Chromium, offline."""

import csv
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from selenium.webdriver.support.ui import Select

from perfloom.analysis.models.training import train
from perfloom.analysis.spreadsheet import harmless
from perfloom.config.models import Model

from ..analysis.studies import study
from . import examples
from .examples import FORMULA, HOSTILE, TAG
from .reader import Reader

pytestmark = pytest.mark.needs("chromium", "chromedriver")


@pytest.fixture(scope="module")
def page(browser, report, tmp_path_factory):
    results, rng = tmp_path_factory.mktemp("results"), np.random.default_rng(1)
    kinds = [examples.tuned, examples.recipes, examples.swept, examples.counted, examples.modelled]
    studies = [make(rng) for make in kinds]
    spec = Model(study="modelled", predict="time", features=["misses", "loads"], families="ridge")
    train("fitted", spec, studies[-1:], results / "models" / "fitted", seed=1)
    studies += [examples.p100(), study({"a": {}}, name="gpu", skipped=HOSTILE)]
    studies += [examples.benched(rng), examples.bisected(rng), examples.bounded(rng)]
    examples.write_flow(results / "studies" / "swept" / "files" / "p0")
    return Reader(browser, report(results, studies, ["fitted"], {"studies": HOSTILE}))


def opening(page, section):
    names, texts = (page.texts(f"#{section} .opening {tag}") for tag in ("dt", "dd"))
    return {name: " ".join(text.split()) for name, text in zip(names, texts, strict=True)}


def test_every_chart_is_drawn_without_an_error_or_a_request(page):
    titles = " | ".join(page.texts("figure h3"))
    for title in [
        *("Finalists against", "time against code_size", "Effect of each flag", "by round"),
        *("step's share", "mlups by size measured", "mlups by size and tile", "Flow at"),
        *("Profiles at", "time by size", "predicted against", "what matters most", "what if"),
    ]:
        assert title in titles
    charts = len(page.texts("figure"))
    assert len(page.texts("figure:has(.point, .hm image, .js-line)")) == charts
    assert len(page.texts("figure:has(.xtitle)")) == charts
    assert page.browser.get_log("browser") == []
    assert page.run("return performance.getEntriesByType('resource').length") == 0


def test_a_study_opens_with_what_to_do_and_keeps_its_details_folded(page):
    for section in ["tuned", "recipes", "swept", "counted", "p100", "benched", "bisected"]:
        assert list(opening(page, f"study-{section}"))[-3:] == [
            "What to do",
            "How sure",
            "For which inputs",
        ]
    assert opening(page, "study-tuned")["How sure"].startswith("Confirmed by 20 fresh runs")
    assert "dataset text," in (inputs := opening(page, "study-recipes")["For which inputs"])
    assert "It loses on photos" in inputs
    order = page.run(
        "return ['.opening', 'figure', 'details'].map(s =>"
        " document.querySelector('#study-p100 ' + s).getBoundingClientRect().top)"
    )
    assert order == sorted(order)
    assert not page.find("#study-p100 details table").is_displayed()


def test_the_winner_is_marked_and_first_also_when_sorted_by_gain(page):
    table = page.table("study-tuned", "All points")
    assert page.rows(table)[0]["result"] == "winner"
    page.sort(table, "gain (×)")
    winner, *others = page.rows(table)
    assert (winner["result"], winner["point"]) == ("winner", "a")
    assert (
        f"{float(winner['gain (×)']):.2f}× as fast as the -O3 build"
        in page.texts("#study-tuned .headline")[0]
    )
    lucky = next(row for row in others if row["point"] == "lucky")
    assert (lucky["gain (×)"], float(lucky["estimate (×)"])) == ("", pytest.approx(1.54, abs=0.02))


def test_an_estimate_looks_different_from_a_gain(page):
    table = page.table("study-tuned", "All points")
    script = """const cell = arguments[0];
        return [getComputedStyle(cell).fontStyle, getComputedStyle(cell, '::before').content]"""
    assert page.run(script, page.find(f"{table} .estimate-cell span")) == ["italic", '"≈"']
    assert page.run(script, page.find(f"{table} .leading .number-cell span")) == ["normal", "none"]
    marks = {t["name"]: t for t in page.traces(page.chart("study-tuned", "Progress"))}
    assert (marks["estimate"]["marker"]["symbol"], marks["estimate"]["hovertext"]) == (
        "circle-open",
        ["-Os"],
    )
    assert marks["gain"]["marker"]["symbol"] == "circle"


def test_the_tables_times_agree_with_its_ratios_and_with_the_chart(page):
    rows = {row["point"]: row for row in page.rows(page.table("study-tuned", "All points"))}
    traces = page.traces(page.chart("study-tuned", "time against"))
    drawn = {x: y for trace in traces for x, y in zip(trace["x"], trace["y"], strict=True)}
    for row in (rows["a"], rows["lucky"]):
        time, ratio = float(row["time (s)"]), float(row["gain (×)"] or row["estimate (×)"])
        assert time * ratio == pytest.approx(float(rows["base"]["time (s)"]), rel=2e-3)
        size = int(row["code_size (bytes)"].replace(",", ""))
        assert drawn[size] == pytest.approx(time, rel=1e-3)


def test_failed_points_have_their_reasons_and_no_figures(page):
    failed = page.rows(page.table("study-tuned", "Failed points"))
    assert [(row["status"], row["reason"]) for row in failed] == [
        ("crashed", HOSTILE),
        ("wrong_output", FORMULA),
    ]
    rows = [row for row in page.rows(page.table("study-tuned", "All")) if row["status"] != "ok"]
    assert [row["gain (×)"] + row["estimate (×)"] + row["time (s)"] for row in rows] == ["", ""]
    assert "2 of 6 points failed" in " ".join(page.texts("#study-tuned .warning"))


def test_a_recipe_has_each_levers_share_and_its_export_command(page):
    chart = page.chart("study-recipes", "Each step")
    assert page.texts(f"{chart} .ytick text") == ["LTO ≈33%", "the profile ≈67%"]
    assert page.traces(chart)[0]["x"] == pytest.approx([33.3, 66.7], abs=0.5)
    winner = page.texts(f"{page.chart('study-recipes', 'Finalists')} .ytick tspan")
    assert winner == ["winner: gcc, -O3 -flto", "+ profile"]
    _, recipe, _, easier = page.texts("#study-recipes > .answer")
    assert recipe == "The recipe: gcc, -O3 -flto, with a profile"
    assert easier == "Easier to ship: about 1.10× without a profile."
    assert len(page.texts("#study-recipes .snippet")) == 1
    command = page.copied("#study-recipes .snippet:last-child button")
    assert command == "perfloom export results/studies/recipes --to cmake"


def test_a_winner_opens_with_what_a_maintainer_must_know(page):
    said = opening(page, "study-recipes")
    assert re.fullmatch(
        r"1\.3.* on text; 0\.8.* on photos, never seen by the search\.", said["Gain on each input"]
    )
    assert said["Tests"] == "It passes the project's tests."
    assert said["CPUs"] == "It runs on every CPU that the baseline does."
    assert said["Memory and size"].startswith("Peak memory 12.0 MB, against 10.0 MB (+20%).")
    assert said["To install"] == "It needs lld."
    assert said["Where the gain is from"].endswith("LTO 33%, the profile 67%.")
    assert next(iter(said)) == "Gain on each input"


def test_a_bisection_shows_the_commits_its_culprit_and_the_functions(page):
    measured, culprit, fails = page.traces(page.chart("study-bisected", "Along the commits"))
    assert (measured["x"], culprit["x"], fails["x"]) == ([0, 49, 50, 200], [50], [100])
    assert measured["error_y"]["visible"]
    assert page.rows(page.table("study-bisected", "Culprits"))[0]["subject"] == HOSTILE
    (row,) = page.rows(page.table("study-bisected", "Functions"))
    assert (row["function"], row["share of the change (%)"]) == (TAG, "96")
    assert page.copied("#study-bisected .snippet button") == "git log -p 4949494949..5050505050"


def test_each_ceiling_is_named_and_has_the_colour_of_its_points(page, tmp_path):
    chart = page.chart("study-bounded", "Roofline")
    traces = page.traces(chart)
    lines = {each["legendgroup"]: each for each in traces if each["name"]}
    assert len({each["line"]["color"] for each in lines.values()}) == len(lines) == 7
    marks = [each for each in traces if each["mode"] == "markers"]
    assert [(each["legendgroup"], each["marker"]["symbol"]) for each in marks] == [
        ("memory", ["diamond"]),
        ("single", ["circle"]),
    ]
    assert all(e["marker"]["color"] == lines[e["legendgroup"]]["line"]["color"] for e in marks)
    ticks = [float(each) for each in page.texts(f"{chart} .ytick text")]
    assert ticks == sorted(ticks)
    assert "L2 cache 160 GB/s" in page.saved(f"{chart} button", tmp_path).read_text()


def test_a_log_is_folded_beneath_its_error(page):
    assert page.find("#study-bisected .warning").text == "Warning. error: no such file\nMore"
    assert page.texts("#study-bisected .warning pre") == [HOSTILE]


def test_the_first_click_on_a_maximised_column_puts_the_best_first(page):
    table = page.table("study-swept", "All points")
    page.sort(table, "MLUPS")
    rates = [float(row["MLUPS"].replace(",", "")) for row in page.rows(table)]
    assert rates == sorted(rates, reverse=True)


def test_a_setting_as_the_headline_writes_it_finds_its_rows(page):
    table = page.table("study-swept", "All points")
    page.filter(table, "size=512, tile=32")
    assert [(row["size"], row["tile"]) for row in page.rows(table)] == [("512", "32")] * 2
    page.filter(table, "")
    assert "the highest of the 4 groups that outgrow" in page.texts("#study-swept .headline")[0]


def test_a_models_scores_are_in_words(page):
    rows = {row["family"]: row for row in page.rows(page.table("model-fitted", "Scores"))}
    assert (rows["auto"]["use"], rows["auto"]["verdict"]) == ("the model", "better than the mean")
    assert "no_skill" not in str(rows)


def test_a_bench_says_what_to_do_about_each_variant_the_gravest_first(page):
    said = opening(page, "study-benched")
    assert [line.split(":")[0] for line in page.texts("#study-benched .opening div")] == [
        "Mend “broken”",
        "Avoid “slow”",
        f"Prefer “{TAG}”",
        "Decide nothing yet about “jumpy”",
        "Judge “twin” on other grounds",
    ]
    assert "6 to 8 pairs of runs" in said["How sure"]
    assert page.texts("#study-benched .headline") == []
    assert page.rows(page.table("study-benched", "Failed"))[0]["reason"] == HOSTILE
    assert page.rows(page.table("study-benched", "Variants"))[0]["rev"] == "v1"


def test_a_benchs_tables_and_charts_have_the_same_ratios(page):
    truth = pytest.approx([1.2, 0.8, 1.05, 1], abs=0.06)
    broken, *rows = page.rows(page.table("study-benched", "Comparisons"))
    assert (broken["verdict"], broken["ratio (×)"]) == ("fails", "")
    assert [row["verdict"] for row in rows] == ["worse", "better", "unclear", "same"]
    assert (ratios := [float(row["ratio (×)"]) for row in rows]) == truth
    chart = page.chart("study-benched", "Variants against")
    assert page.traces(chart)[0]["x"] == pytest.approx(ratios, rel=1e-3)
    assert page.texts(f"{chart} .ytick text")[:2] == ["slow(worse)", f"{TAG}(better)"]
    _, *each = page.traces(page.chart("study-benched", "Each pair"))
    for key in ("color", "symbol"):
        assert [trace["marker"][key] for trace in each] == page.traces(chart)[0]["marker"][key]
    assert [np.median(trace["y"]) for trace in each] == truth
    points = {row["variant"]: row for row in page.rows(page.table("study-benched", "All"))}
    assert points["old"]["result"] == "reference"
    assert [points[row["variant"]]["ratio (×)"] for row in rows] == [r["ratio (×)"] for r in rows]


def test_a_table_sorts_by_number_both_ways_with_gaps_last(page):
    table = page.table("study-tuned", "All points")
    for expected in (["80", "900", "950", "1,000"], ["1,000", "950", "900", "80"]):
        page.sort(table, "code_size (bytes)")
        assert [row["code_size (bytes)"] for row in page.rows(table)] == [*expected, "", ""]


def test_a_long_table_is_extended_and_filtered(page):
    table = page.table("study-swept", "All points")
    page.click(f"{table} > .action")
    assert len(page.rows(table)) == 18
    page.filter(table, "single")
    assert len(page.rows(table)) == 9
    page.filter(table, "")


def test_a_number_as_it_is_shown_finds_its_row(page):
    table = page.table("study-swept", "All points")
    for row in page.rows(table)[:3]:
        for typed in (row["MLUPS"], row["MLUPS"].replace(",", "")):
            page.filter(table, typed)
            assert row in (found := page.rows(table)) and len(found) < 6
    page.filter(table, "")


def test_the_solvers_headline_claims_no_share_of_a_limit_that_was_not_measured(page):
    headline = page.texts("#study-swept .headline")[0]
    assert "2.60× the rate that memory could feed without caches" in headline
    assert "%" not in headline
    assert "roofline: the most that" in page.texts("#study-swept figcaption")[0]


def test_the_p100_sweep_leads_with_its_best_result_and_marks_it_among_the_values(page):
    headline = page.texts("#study-p100 .headline")[0]
    assert "size=4096, precision=single" in headline and "6,910 MLUPS" in headline
    chart = page.chart("study-p100", "mlups by size and block, precision=single")
    cells = [text for text in page.texts(f"{chart} .heatmap-label text") if text]
    assert [text for text in cells if "★" in text] == ["★6,910"]
    assert len(cells) == sum(z is not None for row in page.traces(chart)[0]["z"] for z in row)


def test_the_counters_chart_shows_the_event_that_grows_and_not_those_that_are_flat(page):
    chart = page.chart("study-counted", "What changes with size")
    assert page.texts(f"{chart} .ytick text") == ["PAPI_L1_DCML1 data misses"]
    assert page.texts(f"{chart} .bartext") == ["+200%"]
    assert "PAPI_LD_INS" in page.texts(f"{chart} figcaption")[0].partition("no change")[2]


def test_the_caption_on_stability_follows_from_the_ranks(page):
    rows = page.rows(page.table("model-fitted", "Ranking"))
    assert [(row["rank_best"], row["rank_worst"]) for row in rows] == [("1", "1"), ("2", "2")]
    caption = page.texts(f"{page.chart('model-fitted', 'time: what matters')} figcaption")[0]
    assert "Every fold gives this order" in caption


def test_a_what_if_is_a_plausible_range_or_a_refusal(page):
    given, refused = page.rows(page.table("model-fitted", "What-ifs"))
    # A fifth of the misses is 1.1 s of the mean 6.5 s.
    assert (given["counter"], float(given["change (%)"])) == ("misses", pytest.approx(-17, abs=1))
    assert (refused["counter"], refused["change (%)"]) == ("loads", "")
    assert "leaves the range" in refused["refused, as"]
    assert page.texts(f"{page.chart('model-fitted', 'time: what if')} .ytick") == ["−20% misses"]


def test_a_chart_is_saved_as_svg_with_its_title_and_its_text_as_text(page, tmp_path):
    file = page.saved(f"{page.chart('study-tuned', 'Effect')} button", tmp_path)
    assert file.name == "tuned-Effect-of-each-flag.svg"
    texts = ["".join(each.itertext()) for each in ElementTree.parse(file).iterfind(".//{*}text")]
    assert {"Effect of each flag measured", TAG} < set(texts)


def test_a_table_is_saved_as_csv_that_a_spreadsheet_takes_for_text(page, tmp_path):
    file = page.saved(f"{page.table('study-tuned', 'All points')} .controls button", tmp_path)
    with file.open(encoding="utf-8-sig", newline="") as text:
        rows = {row["point"]: row for row in csv.DictReader(text)}
    assert (rows["sum"]["reason"], rows["sum"]["flags"]) == (harmless(FORMULA), harmless("-Ofast"))
    assert rows["bug"]["reason"] == HOSTILE
    best = json.loads((page.path.parent / "studies/tuned/best.json").read_text())
    saved = [float(rows["a"][f"gain (×){end}"]) for end in ("", " low", " high")]
    assert saved == pytest.approx([best["gain"], best["gain_low"], best["gain_high"]], rel=1e-5)


def test_hostile_text_stays_text_in_the_page_and_the_charts(page):
    assert page.run("return window.broken") is None
    assert page.texts("main img, main a[href=x], svg a, svg [style*='font-weight:bold']") == []
    assert page.texts("#study-tuned .snippet code") == [f"-O2 -D{HOSTILE}"]
    assert HOSTILE in page.texts("#study-tuned td")
    assert TAG in page.texts("#study-tuned .ytick text")
    assert f"precision={TAG}" in page.texts("#study-swept .legendtext")


def test_answers_reasons_and_origins_are_shown(page):
    answers = page.texts("#answers .summary")
    assert len(answers) == 11
    assert f"skipped: {HOSTILE}" in answers[6]
    assert f"{TAG} (count) [simulated]" in page.texts("#study-counted th")


CUT_OR_OVERLAPPING = """
const faults = [];
for (const chart of document.querySelectorAll(".chart")) {
  const frame = chart.getBoundingClientRect();
  const selector = ".xtick text, .ytick text, .xtitle, .ytitle, .legendtext";
  const texts = [...chart.querySelectorAll(selector)];
  const boxes = texts.map((text) => text.getBoundingClientRect());
  boxes.forEach((a, i) => {
    const cut = a.left < frame.left - 1 || a.right > frame.right + 1 || a.bottom > frame.bottom + 1;
    const meets = (b) =>
      a.left < b.right && b.left < a.right && a.top < b.bottom - 2 && b.top < a.bottom - 2;
    if (cut || boxes.slice(0, i).some(meets))
      faults.push(`${chart.closest("figure").dataset.title}: ${texts[i].textContent}`);
  });
}
return faults;
"""


@pytest.fixture(scope="class")
def phone(page):
    page.open(375, "dark")
    yield page
    page.open()


class TestOnADarkPhone:
    def test_the_page_needs_no_sideways_scrolling_and_a_wide_table_says_that_it_does(self, phone):
        table = phone.table("study-tuned", "All points")
        assert phone.wait(phone.find(f"{table} .wide").is_displayed)
        assert phone.run("return document.documentElement.scrollWidth") <= 375

    def test_a_rows_command_is_in_sight_and_one_click_copies_it(self, phone):
        button = f"{phone.table('study-tuned', 'All points')} tbody button"
        assert phone.find(button).rect["x"] < 50
        assert phone.copied(button) == "again a"

    def test_no_text_of_a_chart_is_cut_off_or_overlaps_also_on_a_log_axis(self, phone):
        chart = phone.find(f"{phone.chart('study-counted', 'time by size')} .chart")
        layout = phone.run("return arguments[0].layout", chart)
        assert layout["xaxis"]["type"] == layout["yaxis"]["type"] == "log"
        assert phone.run(CUT_OR_OVERLAPPING) == []

    def test_the_page_and_its_charts_are_light_on_dark(self, phone):
        def brightness(selector, name):
            colour = phone.find(selector).value_of_css_property(name)
            return np.mean([float(part) for part in colour.strip("rgba()").split(",")[:3]])

        assert brightness("body", "background-color") < 50 < 200 < brightness("h2", "color")
        assert (
            brightness(".main-svg", "background-color") < 50 < 200 < brightness(".xtitle", "fill")
        )

    def test_the_menu_stays_in_sight_and_leads_to_a_section(self, phone):
        Select(phone.find("nav select")).select_by_value("study-p100")
        top = "return arguments[0].getBoundingClientRect().top"
        assert phone.run(top, phone.find("nav")) == 0
        assert 0 < phone.run(top, phone.find("#study-p100 h2")) < 100

    def test_the_menu_stays_on_the_last_section_once_that_is_chosen(self, phone):
        Select(phone.find("nav select")).select_by_value("provenance")
        phone.run("onscroll()")
        assert phone.find("nav select").get_property("value") == "provenance"

    def test_every_control_is_easy_to_tap(self, phone):
        script = """return [...document.querySelectorAll("button, input, select, summary")]
            .map(each => each.getBoundingClientRect().height).filter(Boolean)"""
        assert min(phone.run(script)) >= 44

    def test_the_new_pages_fit_and_can_be_read(self, phone):
        for section in ("recipes", "bisected", "bounded"):
            assert phone.find(f"#study-{section} .opening").rect["width"] <= 375
            assert phone.find(f"#study-{section} .main-svg").rect["width"] <= 375
