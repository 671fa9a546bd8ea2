"""The first lines of a flags study's answer: what is how much better than what, and its recipe."""

from perfloom.analysis import phrases, recipes
from perfloom.analysis.costs import Costs, costs_of
from perfloom.core.answers import Answer, Gain
from perfloom.core.records import EXACT_METRICS, TURN_METRICS, StudyInfo, flags_in_words
from perfloom.store.tables import StudyData

_MOST_INPUTS = 3


def describe_gain(info: StudyInfo, lead: Costs, best: Answer) -> str:
    assert best.baseline
    is_fleet, metric = "programs" in info.details, lead.objective.metric
    name = "The flag set" if is_fleet else info.program or "The best build"
    baseline = f"the {best.baseline.flags} build" if best.baseline.flags else "the baseline"
    if best.as_built is not None:
        baseline = flags_in_words(best.baseline.flags or "").replace("your flags", "your build")
    if best.verdict not in ("better", "likely"):
        return _without_a_winner(lead, best, baseline)
    if sizes := _sizes(lead, str(best.point), best.baseline.point):
        share = phrases.percent(100 * abs(1 - sizes[0] / sizes[1]))
        claim = f"{name} is {share} {'smaller' if sizes[0] < sizes[1] else 'larger'} than "
        claim += f"{baseline} in {phrases.metric(metric)}: {_in_bytes(sizes)}."
    elif best.in_turns:
        claim = (
            f"{name} is likely {_times(best.in_turns, 'cpu_time', baseline)}, but that is not "
            f"confirmed. Runs of each alone were too noisy, and gave {phrases.gain(best)}."
        )
    else:
        claim = f"{name} is {_times(best, metric, baseline)}{_inputs(best, is_fleet)}."
    flags = best.flags or f"that of the point {best.point}"
    recipe = recipes.spelled(info, best.recipe, best.as_built) if best.recipe else flags
    return f"{claim}\nThe recipe: {recipe}"


def _times(found: Gain, metric: str, baseline: str) -> str:
    """As in "1.30× as fast as your build (1.28 to 1.31)"."""
    gain, low, high = found.gain or 1, found.gain_low, found.gain_high
    is_coarse = min(abs(gain - 1), abs((low or gain) - 1)) >= 0.025 and gain - (low or 0) >= 0.005
    digits = 2 if is_coarse else 3
    span = f" ({low:.{digits}f} to {high:.{digits}f})" if low and high and low != high else ""
    quality = "as fast" if metric in TURN_METRICS else "as good"
    where = "" if metric == "time" else f" in {phrases.metric(metric)}"
    return f"{gain:.{digits}f}× {quality}{baseline and f' as {baseline}'}{where}{span}"


def _inputs(best: Answer, is_fleet: bool) -> str:
    names = [each.dataset for each in best.datasets if each.dataset]
    if is_fleet or len(names) > _MOST_INPUTS:
        return f", as the geometric mean of {len(names)} {'programs' if is_fleet else 'inputs'}"
    return f", {'as the geometric mean ' * bool(names[1:])}on {phrases.joined(names)}" * bool(names)


def _without_a_winner(lead: Costs, best: Answer, baseline: str) -> str:
    assert best.baseline
    metric = lead.objective.metric
    better = "faster than" if metric == "time" else f"better in {phrases.metric(metric)} than"
    is_open = best.verdict == "unclear"
    text = f"{'It is unclear whether any' if is_open else 'No'} build is {better} {baseline}."
    for each in best.finalists[:1]:
        sizes = _sizes(lead, each.point, best.baseline.point)
        figures = f"has {_in_bytes(sizes)}" if sizes else f"is {_times(each, metric, '')}"
        text += f" The finalist, point {each.point}, {figures}"
        # An interval above 1 would read as a gain, if nothing said why it is none.
        text += ", too near the noise between two copies of one binary" * ((each.gain_low or 0) > 1)
        text += "."
    return text


def _sizes(costs: Costs, *points: str) -> list[float]:
    """In bytes. It is empty unless the objective is a size, and each of the points has one."""
    each = costs.samples[costs.samples["point"] == points[0]]
    # The programs of a fleet have a size each.
    if costs.objective.metric not in EXACT_METRICS or each["value"].nunique() > 1:
        return []
    sizes = costs.in_units(costs.samples.groupby("point")["value"].median()).reindex(points)
    return sizes.tolist() if (sizes > 0).all() else []


def _in_bytes(sizes: list[float]) -> str:
    return f"{sizes[0]:,.0f} against {sizes[1]:,.0f} bytes"


def other_size(data: StudyData, best: Answer, baseline: str) -> list[str]:
    """What the winner costs or saves in a size that is a further objective."""
    for goal in data.info.objectives[1:] if best.point != baseline else []:
        if sizes := _sizes(costs_of(data, goal), str(best.point), baseline):
            share, name = phrases.ratio(sizes[0] / sizes[1]), phrases.metric(goal.metric)
            return [f"Its {name} is {share} the baseline's: {_in_bytes(sizes)}."]
    return []
