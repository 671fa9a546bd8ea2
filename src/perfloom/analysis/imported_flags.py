"""The answer of an imported flags study, which has no fresh samples to confirm a winner."""

import numpy as np

from perfloom.analysis import gains, phrases
from perfloom.analysis.costs import Costs, costs_of, pool_repeats
from perfloom.analysis.flags import (
    dataset_gains,
    flag_sets,
    rank_finalists,
    regression_warnings,
    won_by,
)
from perfloom.analysis.gains import GAIN
from perfloom.analysis.headline import describe_gain
from perfloom.analysis.ranking import ENOUGH_SAMPLES, best_by_group
from perfloom.analysis.sweeps import describe_groups
from perfloom.core.answers import Answer, Group, Verdict
from perfloom.store.tables import StudyData


def imported_flags_answer(rows: StudyData) -> Answer:
    data = pool_repeats(rows)
    lead = costs_of(data, data.info.objectives[0])
    groups = best_by_group(data)
    noise, twins = _equal_code_gap(rows)
    baseline = data.info.baseline
    if len(groups) == 1 and lead.ratios and baseline in set(lead.samples["point"]):
        best = _against_baseline(data, lead, str(baseline), noise or 1)
    else:
        best = _without_baseline(data, groups)
    warnings = regression_warnings(best.datasets)
    if noise is not None and noise > 1:
        warnings.append(
            f"Points {twins[0]} and {twins[1]} are the same machine code, yet their "
            f"{lead.objective.metric} differs by up to {noise - 1:.0%}. Take gains up to that "
            "size for noise, or measure them again in a flags study."
        )
    front = [point for group in groups for point in group.front]
    return best.but(noise=noise, equal_code=twins, groups=groups, front=front, warnings=warnings)


def _equal_code_gap(data: StudyData) -> tuple[float | None, list[str]]:
    """The largest ratio between rows with the same machine code, and those two rows.

    Rows are compared by their medians, and by their best samples, which is what CK publishes.
    """
    costs = costs_of(data, data.info.objectives[0])
    if "binary" not in data.points or not costs.ratios:
        return None, []
    by_row = costs.samples.groupby(["point", "dataset"])["value"].agg(["median", "min"])
    figures = by_row.melt(var_name="statistic", ignore_index=False).reset_index()
    same = list(dict.fromkeys(["binary", "dataset", *data.info.per]))
    rows = data.points[["point", *same]].merge(figures).set_index("point")
    same.append("statistic")
    twins = rows[(rows["binary"] != "") & rows.duplicated(same, keep=False)].groupby(same)["value"]
    gaps = twins.max() - twins.min()
    if gaps.empty:
        return None, []
    widest = twins.get_group(gaps.idxmax()).sort_values()
    return float(np.exp(gaps.max())), [widest.index[0], widest.index[-1]]


def _against_baseline(data: StudyData, lead: Costs, baseline: str, noise: float) -> Answer:
    sets = flag_sets(data)
    each = gains.by_dataset(lead, baseline)
    # Every point had its chance to look best, so every one counts as a finalist.
    finalists = rank_finalists(each, sets)
    ahead = finalists[finalists["gain"] > 1]
    better = ahead[(ahead["gain_low"] > 1) & (ahead["gain"] > noise)]
    open_cases = finalists[~(finalists["gain_high"] < 1)]
    few = better.empty and not lead.exact and (open_cases["samples"].head(1) < ENOUGH_SAMPLES).any()
    best = won_by(ahead if few else better, baseline, finalists, sets)
    point = str(best.point)
    best = best.but(datasets=dataset_gains(each, point))
    if not few:
        return best.but(answer=describe_gain(data.info, lead, best))
    seeming = f"{best.flags or f'{point} (flags unknown)'} looks best in {lead.objective.metric}"
    if point != baseline and best.gain and best.baseline:
        seeming += f", {phrases.ratio(best.gain)} over {best.baseline.flags or 'the baseline'}"
    text = f"too few samples to tell the points apart; {seeming}"
    return best.but(verdict="too_few_samples", answer=text)


def _without_baseline(data: StudyData, groups: list[Group]) -> Answer:
    """`better` then means better than every other point, and there is no gain to state."""
    verdicts = {group.verdict for group in groups}
    verdict: Verdict = "better" if verdicts <= {"clear"} else "no_gain"
    only = groups[0] if len(groups) == 1 else None
    return Answer(
        verdict="too_few_samples" if "too_few_samples" in verdicts else verdict,
        answer=describe_groups(data, groups) if groups else "no point has every dataset",
    ).but(
        point=only and only.point,
        flags=only and only.parameters.get("flags"),
        **dict.fromkeys(GAIN),
    )
