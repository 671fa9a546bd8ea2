"""What the answer of a flags study says of its several programs, which stand in for datasets."""

import math

import pandas as pd

from perfloom.analysis import gains, phrases
from perfloom.analysis.costs import Costs
from perfloom.core.answers import Answer

_MOST_NAMED = 6


def losing_too_much(lead: Costs, each: pd.DataFrame) -> pd.Series:
    """The points that make a program worse than `max_loss` allows. `each` has their log gains."""
    return each.loc[each["centre"] < -lead.objective.most_lost, "point"].drop_duplicates()


def each_program(best: Answer) -> list[str]:
    """Of many, those that gain least."""
    shown = best.datasets
    if len(shown) > _MOST_NAMED:
        shown = sorted(shown, key=lambda each: each.gain or 0)[: _MOST_NAMED - 1]
    parts = [f"{each.dataset} {phrases.gain(each)}" for each in shown]
    if rest := len(best.datasets) - len(shown):
        parts.append(f"and {rest} that gain more, in the report")
    return [", ".join(parts)] if parts else []


def warnings(lead: Costs, best: Answer, baseline: str) -> list[str]:
    limit, floor = lead.objective.max_loss, math.exp(-lead.objective.most_lost)
    found = []
    for each in best.datasets:
        gain = phrases.gain(each)
        if limit is None and each.regression:
            found.append(
                f"The winner makes {each.dataset} worse: {gain}. A lower `max_loss` helps."
            )
        elif limit is not None and (each.gain_low or 1) < floor:
            found.append(
                f"{each.dataset} is within `max_loss` by its estimate, but not by its whole "
                f"interval: {gain}. A larger `confirm` narrows it."
            )
    confirmed = gains.by_dataset(lead.during("confirm"), baseline)
    if best.point == baseline and len(losing_too_much(lead, confirmed)):
        found.append(f"Some flag sets were ruled out for making a program over {limit:g}% worse.")
    return found
