"""A flags study's part of the report: what to build with, how sure that is, and the evidence."""

from pathlib import Path

import pandas as pd

from perfloom.analysis import phrases
from perfloom.analysis.costs import is_exact
from perfloom.analysis.gains import GAIN, frame
from perfloom.analysis.recipes import easier_to_ship, left_out, spelled, used_levers
from perfloom.analysis.summary import Summary, usable
from perfloom.config.model import AS_BUILT
from perfloom.core.answers import Answer, DatasetGain
from perfloom.core.records import StudyInfo
from perfloom.report.flag_charts import flag_charts
from perfloom.report.flag_points import flag_points, point_figures
from perfloom.report.points import listed, measured_inputs, where_measured
from perfloom.report.sections import Body, Kind, Opening, Table, tables
from perfloom.report.winner import winner_facts
from perfloom.store.tables import StudyData, read_study


def flags_body(folder: Path, summary: Summary) -> Body:
    data, best = usable(read_study(folder)), summary.answer
    info, rows = data.info, point_figures(data, summary)
    action, snippets = _action(info, best)
    return Body(
        Opening(
            action,
            _certainty(info, best),
            _scope(data, best),
            snippets,
            winner_facts(data, summary),
        ),
        flag_charts(info, best, rows),
        [*_by_input(best, "programs" in info.details), *_alternatives(info, best)],
        [*_levers(best), *_failures(best), *flag_points(data, summary, rows)],
    )


def _action(info: StudyInfo, best: Answer) -> tuple[str, dict[str, str]]:
    if best.verdict == "too_few_samples":
        return "Change nothing yet. Measure the leading flag sets in a flags study.", {}
    if best.verdict in ("no_gain", "unclear"):
        own = best.as_built if best.as_built is not None else best.flags
        return "Keep the baseline: nothing was shown to beat it.", {"Baseline": own} if own else {}
    if not best.flags:
        return f"Look up the flags of the point {best.point}, which the import does not give.", {}
    # Only what can be pasted is offered for copying: flags, if they are all that it takes.
    flags = " ".join(word for word in best.flags.split(" ") if word != AS_BUILT)
    snippets, recipe = {"Flags": flags}, best.recipe
    if recipe and "toolchain" in info.parameters:
        is_plain = (
            not used_levers(info, dict(recipe)) and recipe.toolchain == info.details["toolchain"]
        )
        action, snippets = "Build with the recipe above.", snippets if is_plain else {}
    elif best.as_built is not None:
        action = "Add these flags after the project's own."
    else:
        return "Build with these flags, in place of the baseline's.", {"Flags": best.flags}
    if best.verdict == "likely":
        return "Change nothing yet. Run the study again with a larger budget.", snippets
    if "export" in info.details:
        action += " The export command writes what the project's own build needs for that."
        snippets["Export"] = info.details["export"]
    return action, snippets


def _certainty(info: StudyInfo, best: Answer) -> str:
    samples = min((each.samples for each in best.datasets or best.finalists), default=0)
    runs = phrases.count(samples, "sample" if info.origin == "imported" else "fresh run")
    if best.verdict == "too_few_samples":
        return f"Not sure: with {runs} a point, the order may be noise."
    if is_exact(str(best.objective), best.origin):
        return f"Exact: {best.objective} does not vary from run to run."
    if best.in_turns:
        return (
            f"Likely, but not confirmed. Taking turns with the baseline on one core, it was "
            f"{phrases.gain(best.in_turns)} as fast, but {runs} of each alone gave "
            f"{phrases.gain(best)}. A larger `budget` can settle it."
        )
    if best.verdict in ("no_gain", "unclear"):
        highs = [each.gain_high for each in best.finalists if each.gain_high]
        if not highs:
            return "No point came far enough to be measured against the baseline afresh."
        return (
            f"In {runs} each, no finalist cleared the noise. The intervals leave room for a ratio "
            f"of up to {max(highs):.3f}×."
        )
    text = f"Confirmed by {runs}: with 95% confidence the gain is "
    text += f"between {best.gain_low:.3f}× and {best.gain_high:.3f}×."
    if best.noise and best.noise_low:
        noise = phrases.ratio(best.noise, best.noise_low, best.noise_high)
        text += f" A copy of the baseline, measured the same way, came out at {noise}."
    return text


def _scope(data: StudyData, best: Answer) -> str:
    info, held_out = data.info, data.info.details.get("hold_out", [])
    if str(best.objective).endswith("_size"):
        return "Any input, as a size belongs to the build. It holds for this source and compiler."
    if programs := info.details.get("programs"):
        return f"{listed(programs)} on their inputs, {where_measured(info)}. Others may differ."
    text = f"The program on {measured_inputs(data)}, {where_measured(info)}."
    if "load_metrics" in info.details:
        text += " Its CPU time is that of all the server's processes, during the load alone."
    held = {
        "It also gains on": [each for each in best.hold_out if _standing(each) == "gain"],
        "It is unclear on": [each for each in best.hold_out if _standing(each) == "unclear"],
        "It loses on": [each for each in best.hold_out if each.regression],
    }
    for words, some in held.items():
        if some:
            text += (
                f" {words} {listed([each.dataset for each in some])}, which the search never saw."
            )
    if not best.hold_out:
        can_test = not held_out and info.origin != "imported"
        text += f" Other inputs may differ{': name one in `hold_out` to test that' * can_test}."
    return text


def _standing(row: DatasetGain) -> str:
    return "regression" if row.regression else "gain" if (row.gain_low or 0) > 1 else "unclear"


def _by_input(best: Answer, is_fleet: bool) -> list[Table]:
    uses = {"measured": best.datasets, "held out": best.hold_out, "trained on": best.trained_on}
    if sum(map(len, uses.values())) < 2:
        return []
    rows = pd.DataFrame(
        {"dataset": each.dataset, "use": use, **each.span}
        | {"verdict": _standing(each), "samples": each.samples}
        for use, some in uses.items()
        for each in some
    ).astype(dict.fromkeys(GAIN, float))
    if is_fleet:
        rows = rows.drop(columns="use").rename(columns={"dataset": "program"})
        caption = "Its ratio to the baseline; above 1 is better. The answer is the geometric mean."
        title = "The winner on each program"
        return tables(title, caption, best.origin, rows, {"gain": "ratio (×)"})
    caption = (
        "Its ratio to the baseline; above 1 is better. The answer is the geometric mean over the "
        "measured inputs. A held-out input was first run after the winner was chosen."
    )
    return tables("The winner on each input", caption, best.origin, rows, {"gain": "ratio (×)"})


def _alternatives(info: StudyInfo, best: Answer) -> list[Table]:
    rows = pd.DataFrame(
        {"without": left_out(best, each), **each.span}
        | {"recipe": spelled(info, each.recipe).replace("`", ""), "point": each.point}
        for each in easier_to_ship(best)
    )
    caption = (
        "The best that were tried without a part of the winner. None is confirmed. To ship one, "
        "add --point and its id to the export command."
    )
    headings = {"gain": "estimate (×)"}
    title = "Recipes that are easier to ship"
    return tables(title, caption, best.origin, rows, headings, {"gain": "estimate"})


def _levers(best: Answer) -> list[Table]:
    if len(best.levers) < 2:
        return []
    rows = frame(best.levers)
    rows = rows[["lever", *GAIN]].assign(share=(100 * rows["share"].astype(float)).round())
    caption = "What each adds to those above it, from a few fresh comparisons with the winner."
    headings = {"lever": "step", "gain": "estimate (×)", "share": "share (%)"}
    kinds: dict[str, Kind] = {"gain": "estimate", "share": "estimate"}
    return tables("Steps to the winner", caption, best.origin, rows, headings, kinds)


def _failures(best: Answer) -> list[Table]:
    caption = "Failing sets, reduced to the flags that cause the failure: ready for a bug report."
    return tables("Smallest failing flag sets", caption, "", frame(best.failures))
