"""What an answer says of a recipe: each lever's share, and the best that are easier to ship."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from perfloom.analysis import gains, phrases, statistics
from perfloom.analysis.costs import Costs
from perfloom.config.model import AS_BUILT
from perfloom.core.answers import LEVER_WORDS, Alternative, Answer, Lever, Recipe
from perfloom.core.records import StudyInfo, setting
from perfloom.store.tables import StudyData

MOST_HELD_OUT = 3


def recipe_at(data: StudyData, point: str, needs: Sequence[str] = ()) -> Recipe:
    points = data.points
    row, baseline = (
        phrases.records(points[chosen].head(1))[0]
        for chosen in (points["point"] == point, points["role"] == "baseline")
    )
    plain = {"toolchain": data.info.details["toolchain"], **dict.fromkeys(LEVER_WORDS, False)}
    given = {name: row[name] for name in data.info.parameters}
    own, theirs = ((each["flags"] or "").split() for each in (row, baseline))
    added = (word for word in own if word not in theirs)
    cpus = [found[2] for word in added if (found := re.fullmatch(r"-m(arch|cpu)=(.+)", word))]
    more = {"allocator": row.get("allocator") or None, "cpu": [AS_BUILT, *cpus][-1]}
    return Recipe.model_validate(plain | given | more | {"needs": [*needs]})


def used_levers(info: StudyInfo, point: Mapping[str, Any]) -> list[str]:
    """In words."""
    words = LEVER_WORDS | info.details.get("lever_words", {})
    tuned = info.details.get("tuned", [])
    levers = [name for name in info.parameters if name not in ("toolchain", "flags", *tuned)]
    used = [words.get(n, n) if point[n] is True else str(point[n]) for n in levers if point[n]]
    return used + [setting(name, point[name]) for name in tuned]


def shares(data: StudyData, lead: Costs, best: Answer) -> dict[str, Any]:
    """From fresh comparisons of the winner with each step towards it."""
    steps = data.info.details.get("ladder")
    if not steps or steps[-1][1] != best.point or "toolchain" not in data.info.details:
        return {}
    ahead = gains.over_winner(data, lead, steps[-1][1])
    ahead.loc[best.point] = pd.Series({"centre": 0.0, "variance": 0.0, "df": 1.0, "n": 1})

    def between(earlier: list[str], later: list[str]) -> list[dict[str, Any]]:
        first, second = (ahead.reindex(each).reset_index(drop=True) for each in (later, earlier))
        return phrases.records(gains.as_gains(statistics.subtract(first, second))[gains.GAIN])

    labels, points = ([step[index] for step in steps] for index in (0, 1))
    total = -ahead["centre"].get(points[0], math.nan)
    levers = [
        Lever(
            lever=label,
            share=math.log(row["gain"]) / total if row["gain"] and total > 0 else None,
            **row,
        )
        for label, row in zip(labels[1:], between(points[:-1], points[1:]), strict=True)
    ]
    others = data.info.details.get("without", {})
    over_baseline = between(points[:1] * len(others), list(others.values()))
    alternatives = [
        Alternative(without=name, point=point, recipe=recipe_at(data, point), **row)
        for (name, point), row in zip(others.items(), over_baseline, strict=True)
    ]
    return {"levers": levers, "alternatives": alternatives}


def spelled(info: StudyInfo, recipe: Recipe, own_flags: str | None = None) -> str:
    """As in "clang, your flags (-O2), then `-O3 -flto`, with a profile"."""
    words, extras = recipe.flags.split(), used_levers(info, dict(recipe))
    added = " ".join(word for word in words if word != AS_BUILT)
    parts = [recipe.toolchain] * ("toolchain" in info.parameters)
    if AS_BUILT in words:
        parts.append("your flags" + f" ({own_flags})" * bool(own_flags))
    parts += [f"{'then ' * (AS_BUILT in words)}`{added}`"] * bool(added)
    return ", ".join([*parts, *[f"with {phrases.joined(extras)}"] * bool(extras)])


def on_other_inputs(best: Answer) -> Iterator[str]:
    kinds = {"the search never saw": best.hold_out, "the profile is from": best.trained_on}
    for what, inputs in kinds.items():
        each = [f"{phrases.gain(e)} on {e.dataset}" for e in inputs if e.gain]
        more = f"; and {len(each) - MOST_HELD_OUT} more" if len(each) > MOST_HELD_OUT else ""
        if each:
            yield f"On input that {what}: {'; '.join(each[:MOST_HELD_OUT])}{more}."


def shares_in_words(best: Answer) -> str:
    levers = [each for each in best.levers if each.share is not None]
    if len(levers) < 2:
        return ""
    if are_parts(levers):
        parts = ", ".join(f"{each.lever} {each.share:.0%}" for each in levers)
        return f"Estimated shares of the gain: {parts}."
    return f"Estimated steps: {', '.join(f'{e.lever} {e.gain:.3f}×' for e in levers)}."


def left_out(best: Answer, other: Alternative) -> str:
    """What the winner has and this recipe lacks, of the things that make it harder to ship."""
    assert best.recipe
    own, theirs = dict(best.recipe), dict(other.recipe)
    lacking = [words for name, words in LEVER_WORDS.items() if own[name] and not theirs[name]]
    return phrases.joined(["the CPU's flag"] * (own["cpu"] != theirs["cpu"]) + lacking)


def easier_to_ship(best: Answer) -> list[Alternative]:
    others = {each.point: each for each in reversed(best.alternatives) if (each.gain or 0) > 1}
    return [each for each in reversed(others.values()) if left_out(best, each)]


def describe(best: Answer) -> Iterator[str]:
    yield from filter(None, [shares_in_words(best)])
    parts = [f"about {e.gain:.2f}× without {left_out(best, e)}" for e in easier_to_ship(best)]
    if parts:
        yield f"Easier to ship: {', '.join(parts)}."


def are_parts(levers: list[Lever]) -> bool:
    """Where one lever loses, the others' shares add up to more than the whole."""
    return all(0 <= round(each.share or 0, 2) <= 1 for each in levers)
