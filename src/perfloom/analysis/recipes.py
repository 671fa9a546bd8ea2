"""What an answer says of a recipe: each lever's share, and the best that are easier to ship."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from perfloom.analysis import gains, phrases, statistics
from perfloom.analysis.costs import Costs
from perfloom.config.model import AS_BUILT
from perfloom.core.answers import LEVER_WORDS, WITHOUT_BOTH, Alternative, Answer, Lever, Recipe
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


def spelled(info: StudyInfo, recipe: Recipe, with_toolchain: bool = True) -> str:
    extras = used_levers(info, dict(recipe))
    text = f"{recipe.toolchain} {recipe.flags}".strip() if with_toolchain else recipe.flags
    return f"{text}, with {phrases.joined(extras)}" if extras else text


def on_other_inputs(best: Answer) -> Iterator[str]:
    for what, inputs in (("held-out", best.hold_out), ("training input", best.trained_on)):
        each = [f"{e.dataset}: {phrases.gain(e)}" for e in inputs if e.gain]
        more = f"; and {len(each) - MOST_HELD_OUT} more" if len(each) > MOST_HELD_OUT else ""
        if each:
            yield f"on the {what} {'; '.join(each[:MOST_HELD_OUT])}{more}"


def describe(best: Answer) -> Iterator[str]:
    levers = [each for each in best.levers if each.share is not None]
    if len(levers) > 1 and are_parts(levers):
        yield "estimated shares: " + ", ".join(f"{e.lever} {e.share:.0%}" for e in levers)
    elif len(levers) > 1:
        yield "estimated steps: " + ", ".join(f"{e.lever} {e.gain:.3f}×" for e in levers)
    shown, parts = {best.point}, []
    for other in best.alternatives:
        if other.point not in shown and other.gain:
            shown.add(other.point)
            # The part before it may be missing, and "both" would then refer to nothing.
            what = "the CPU's flag or a profile" if other.without == WITHOUT_BOTH else other.without
            parts.append(f"about {other.gain:.2f}× without {what}")
    if parts:
        yield f"easier to ship: {', '.join(parts)}"


def are_parts(levers: list[Lever]) -> bool:
    """Where one lever loses, the others' shares add up to more than the whole."""
    return all(0 <= round(each.share or 0, 2) <= 1 for each in levers)
