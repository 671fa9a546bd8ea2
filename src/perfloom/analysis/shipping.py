"""What a maintainer must know of a winner besides its gain, as lines of the answer."""

from collections.abc import Iterator

from perfloom.analysis import phrases, recipes
from perfloom.config.model import AS_BUILT
from perfloom.core.answers import Answer, Checks
from perfloom.core.events import duration
from perfloom.core.records import flags_in_words
from perfloom.store.tables import StudyData

_STOPS = {
    "exhausted": "The search ended early, as nothing more was likely to pay.",
    "interrupted": "The search was interrupted. The same command goes on with it.",
}


def describe(data: StudyData, best: Answer) -> Iterator[str]:
    assert best.baseline
    has_winner = best.point != best.baseline.point
    if best.verdict in ("likely", "unclear"):
        yield _settling(best)
    if has_winner and (plain := data.info.details.get("unoptimised")):
        share = f"about {plain['gain']:.2f}×" if "gain" in plain else "most"
        yield f"Your build is not optimised. {plain['remedy']} alone gives {share} of that gain."
    if has_winner and best.checks:
        yield rightness(best.checks)
    if has_winner and best.recipe and best.recipe.profile and data.info.details.get("only_input"):
        yield "Its profile is from the one input that it was measured on, which flatters it."
    yield from filter(None, [cpus(best), needs(best)])
    if best.stopped:
        yield _STOPS[best.stopped]


def _settling(best: Answer) -> str:
    if seconds := best.settled_by.get("budget"):
        return f"A budget of {duration(seconds)} should settle it, and keeps the work done so far."
    if passes := best.settled_by.get("confirm"):
        return f"`confirm: {passes:.0f}` should settle it, and keeps the work done so far."
    return "No budget is likely to settle it. It takes a quieter machine, or a longer input."


def rightness(checks: Checks) -> str:
    same = f"It gives the baseline's {phrases.joined(checks.compared)}"
    if checks.compared:
        text = f"{same}, and passes the tests." if checks.tests else f"{same}."
    elif checks.tests:
        text = "It passes the tests. Its runs gave nothing else to compare."
    else:
        text = "Nothing shows that it is right: there was nothing to compare, and no test."
    if checks.compared and checks.largest_difference:
        text += (
            f" Its numbers differ by at most {checks.largest_difference:.2g}, where the tolerance "
            f"is {checks.tolerance:g}."
        )
    elif checks.compared and checks.largest_difference == 0:
        text += " Its numbers are equal to the last digit."
    if checks.left_out:
        varied = phrases.joined(checks.left_out)
        text += f" Not compared, as the baseline's own runs differ there: {varied}."
    return text


def needs(best: Answer) -> str:
    return (
        f"It needs {phrases.joined(best.recipe.needs)}."
        if best.recipe and best.recipe.needs
        else ""
    )


def cpus(best: Answer) -> str:
    has_winner = best.baseline is not None and best.point != best.baseline.point
    return " ".join(filter(None, [_cpus(best) * has_winner, _native(best)]))


def _cpus(best: Answer) -> str:
    if not best.recipe or best.recipe.cpu == AS_BUILT:
        return "It runs on every CPU that the baseline does." * (
            best.as_built is not None or bool(best.native or best.levers)
        )
    cpu = "the one that built it" if best.recipe.cpu == "native" else best.recipe.cpu
    return f"It runs only on CPUs that have all the instructions of {cpu}."


def _native(best: Answer) -> str:
    if not (native := best.native):
        return ""
    if native.changes_output:
        return "With --cpu native its output would differ."
    assert native.gain and best.gain
    if (native.gain_low or 0) <= 1:
        text = f"Adding --cpu native was tried too, with no sure gain: {phrases.gain(native)}."
        return text * (best.verdict in ("better", "likely"))
    return f"With --cpu native the gain would be about {best.gain * native.gain:.2f}×."


def ruled_out(data: StudyData) -> list[str]:
    """A warning, with the recipe and the reason of the first."""
    fallen = data.points[data.points["status"] == "ruled_out"].drop_duplicates("point")
    if fallen.empty:
        return []
    (first,) = phrases.records(fallen.head(1))
    recipe = ", ".join(
        [flags_in_words(first["flags"] or "no flags"), *recipes.used_levers(data.info, first)]
    )
    return [
        f"{phrases.count(len(fallen), 'build')} cannot win, such as {recipe}: {first['reason']}"
    ]
