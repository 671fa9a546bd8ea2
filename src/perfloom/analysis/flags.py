"""The answer of a measured flags study: the winner, its gain, and what each flag is worth."""

from typing import Any

import pandas as pd

from perfloom.analysis import fleet, gains, pareto, phrases, recipes, shipping
from perfloom.analysis.costs import Costs, costs_of
from perfloom.analysis.gains import GAIN
from perfloom.analysis.headline import describe_gain, other_size
from perfloom.analysis.versus import relative_costs
from perfloom.core.answers import Answer, Checks, DatasetGain, Finalist, FlagSet, Gain
from perfloom.store.tables import StudyData

NO_GAIN: dict[str, Any] = dict.fromkeys(GAIN, 1.0)
MOST_LISTED = 10
# Two builds that share a core share its caches, so a smaller gain in turns may not be real.
TURN_BIAS = 1.01
# An unconfirmed finalist is `unclear` if its estimate is above the first gain, or its interval
# reaches above the second.
WORTH_SETTLING, TOO_WIDE = 1.01, 1.05


def flag_sets(data: StudyData) -> pd.DataFrame:
    """By point: `flags`, their `length`, `role`, `dropped`, `binary`, and any failure."""
    failures_first = data.points.sort_values("status", key=lambda s: s == "ok", kind="stable")
    sets = failures_first.drop_duplicates("point").set_index("point")
    columns = ["flags", "role", "dropped", "binary", "status", "reason"]
    sets = sets.reindex(columns=columns).astype("str").fillna({"dropped": "", "binary": ""})
    return sets.assign(length=[len(str(flags).split()) for flags in sets["flags"]])


def flags_answer(data: StudyData, lead: Costs, baseline: str) -> Answer:
    sets, details = flag_sets(data), data.info.details
    best = confirm(lead, baseline, sets, details.get("finalists"))
    best = _if_unclear(_if_likely(data, lead, best))
    told = ("as_built", "native", "stopped")
    best = best.but(**{key: value for key, value in details.items() if key in told})
    if "toolchain" in details:
        needs = details.get("needs", [])
        best = best.but(recipe=recipes.recipe_at(data, str(best.point), needs))
    if best.verdict in ("likely", "unclear"):
        best = best.but(settled_by=details.get("settled_by", {}))
    if best.point != baseline:
        best = best.but(**recipes.shares(data, lead, best), **_other_inputs(data, lead, best))
    if best.point != baseline and "compared" in details:
        found = {key: value for key, value in details.items() if key in Checks.model_fields}
        best = best.but(checks=Checks.model_validate(found | {"tests": details["tested"]}))
    is_fleet = "programs" in details
    lines = [
        describe_gain(data.info, lead, best),
        *(fleet.each_program(best) if is_fleet else other_size(data, best, baseline)),
        *recipes.on_other_inputs(best),
        *shipping.describe(data, best),
        *recipes.describe(best),
        *filter(None, [details.get("learned")]),
    ]
    losses = regression_warnings(best.datasets + best.hold_out + best.trained_on)
    failures = sets.loc[sets["role"] == "failure", ["flags", "status", "reason"]]
    return best.but(
        front=_front(data, sets, baseline),
        effects=_effects(data, lead, str(best.point), sets) if best.verdict == "better" else [],
        failures=phrases.records(failures.reset_index()),
        answer="\n".join(lines),
        warnings=_warnings(lead, best, sets)
        + (fleet.warnings(lead, best, baseline) if is_fleet else losses)
        + shipping.ruled_out(data)
        + _held_out_failures(data),
    )


def _other_inputs(data: StudyData, lead: Costs, best: Answer) -> dict[str, list[DatasetGain]]:
    assert best.baseline
    held, trained = lead.during("hold_out"), data.info.details.get("trained_on", [])
    if lead.exact or not len(held.samples):
        return {}
    found = dataset_gains(gains.by_dataset(held, best.baseline.point), str(best.point))
    return {
        "hold_out": [each for each in found if each.dataset not in trained],
        "trained_on": [each for each in found if each.dataset in trained],
    }


def confirm(
    lead: Costs, baseline: str, sets: pd.DataFrame, admitted: list[str] | None = None
) -> Answer:
    """The verdict on the finalists. With no gain, the baseline is the winner."""
    each = gains.by_dataset(lead.during("confirm"), baseline)
    each = each[~each["point"].isin(fleet.losing_too_much(lead, each))]
    if admitted is not None:
        each = each[each["point"].isin(admitted)]
    elif lead.exact:
        each = each[each["point"].isin(_exact_finalists(sets[sets.index.isin(each["point"])]))]
    finalists = rank_finalists(each, sets, lead.looks)
    copy = NO_GAIN if lead.exact else first_gain(gains.second_copy(lead, baseline))
    noise = {name.replace("gain", "noise"): value for name, value in copy.items()}
    better = finalists[beats_noise(finalists.assign(**noise))]
    best = won_by(better, baseline, finalists, sets)
    return best.but(**noise, datasets=dataset_gains(each, str(best.point), lead.looks))


def won_by(
    chosen: pd.DataFrame, baseline: str, finalists: pd.DataFrame, sets: pd.DataFrame
) -> Answer:
    """The first of the `chosen` finalists wins. If there is none, the baseline does."""
    points = [chosen.index[0] if len(chosen) else baseline, baseline]
    winner, reference = phrases.records(sets.loc[points, ["flags"]].reset_index())
    listed = phrases.records(finalists.head(MOST_LISTED).reset_index())
    return Answer(
        verdict="better" if len(chosen) else "no_gain",
        **winner,
        **(first_gain(chosen) if len(chosen) else NO_GAIN),
        baseline=FlagSet(**reference),
        finalists=[Finalist(**row) for row in listed],
    )


def _if_likely(data: StudyData, lead: Costs, best: Answer) -> Answer:
    """A budget may end before noisy whole runs can show a gain that fresh turns show plainly.

    The finalist is then the one to use, unless the whole runs speak against it.
    """
    steps, turns = data.info.details.get("ladder"), gains.in_turns(data, "effect")
    if best.verdict != "no_gain" or not (steps and best.finalists and len(turns)):
        return best
    finalist, behind = best.finalists[0], gains.overall(turns).reindex([steps[0][1]])
    seen = Gain(**first_gain(gains.as_gains(behind.assign(centre=-behind["centre"]), lead.looks)))
    least = seen.gain_low or 0
    if finalist.point != steps[-1][1] or not TURN_BIAS < least < (finalist.gain_high or 0):
        return best
    each = gains.by_dataset(lead.during("confirm"), steps[0][1])
    datasets = dataset_gains(each, finalist.point, lead.looks)
    chosen = {"point": finalist.point, "flags": finalist.flags, "datasets": datasets}
    return best.but(verdict="likely", in_turns=seen, **chosen, **finalist.span)


def _if_unclear(best: Answer) -> Answer:
    """Samples that leave room for a real gain do not show that there is none."""
    open_ones = (
        (each.gain or 0) > WORTH_SETTLING or each.gain_high > TOO_WIDE
        for each in best.finalists[:1]
        if each.gain_high and each.gain_high != each.gain_low
    )
    return best.but(verdict="unclear") if best.verdict == "no_gain" and any(open_ones) else best


def beats_noise(finalists: pd.DataFrame) -> pd.Series:
    """Whether each gain is certain, and larger than the one that the baseline has over itself."""
    noise = finalists[["noise", "noise_low", "noise_high"]].astype(float).fillna(1)
    bar = noise["noise"].clip(lower=1 / noise["noise"])
    # Where two copies of one binary really differ, the whole interval must clear that difference.
    floor = bar.where((noise["noise_low"] > 1) | (noise["noise_high"] < 1), 1)
    return (finalists["gain_low"] > floor) & (finalists["gain"] > bar)


def confirmed(best: Answer, table: pd.DataFrame, exact: bool) -> pd.Series:
    """By point, whether its `gain` in `table` was shown to be real. The winner's is the largest."""
    if best.verdict != "better" or not best.gain:
        return pd.Series(False, table.index)
    if exact:
        # An exact figure needs no confirming, but a longer set may have lost to a reduced one.
        return table["gain"].between(1 + 1e-9, best.gain * (1 + 1e-9))
    finalists = gains.frame(best.finalists).reindex(columns=["point", *GAIN]).set_index("point")
    noise = {"noise": best.noise, "noise_low": best.noise_low, "noise_high": best.noise_high}
    real = finalists.index[beats_noise(finalists.assign(**noise))]
    return pd.Series(table.index.isin([best.point, *real]), table.index)


def first_gain(table: pd.DataFrame) -> dict[str, Any]:
    return phrases.records(table[GAIN].head(1))[0] if len(table) else dict.fromkeys(GAIN)


def _exact_finalists(sets: pd.DataFrame) -> pd.Index:
    reduced = (sets["role"] == "reduced") & (sets["status"] == "ok")
    if reduced.any() and (sets["role"] == "lever").any():
        # Among recipes, only those that the search made up are reduced.
        reduced |= sets["role"].isin(["lever", "listed", "learned"])
    return sets.index[reduced if reduced.any() else sets["role"] != "without"]


def rank_finalists(each: pd.DataFrame, sets: pd.DataFrame, looks: int = 1) -> pd.DataFrame:
    """The largest gain first, then the fewest flags, with intervals that hold together."""
    estimates = gains.overall(each)
    table = gains.as_gains(estimates, len(estimates) * looks).join(sets[["flags", "length"]])
    return table.sort_values(["gain", "length"], ascending=[False, True]).drop(columns="length")


def dataset_gains(each: pd.DataFrame, point: str, looks: int = 1) -> list[DatasetGain]:
    own = each[each["point"] == point].set_index("dataset")
    table = gains.as_gains(own, len(own) * looks)
    table = table.assign(regression=table["gain_high"] < 1)
    return [DatasetGain(**row) for row in phrases.records(table.reset_index())]


def _effects(data: StudyData, lead: Costs, winner: str, sets: pd.DataFrame) -> list[dict[str, Any]]:
    """The winner's gain over itself without each flag. It is empty if that fails to build."""
    without = sets[sets["dropped"] != ""]
    turns, losses = gains.in_turns(data, "effect"), gains.over_winner(data, lead, winner)
    effects = gains.as_gains(losses.assign(centre=-losses["centre"]), len(without))[GAIN]
    table = without[["dropped", "status"]].rename(columns={"dropped": "flag"}).join(effects)
    table = table.assign(in_turns=len(turns) > 0).sort_values("gain", ascending=False)
    return phrases.records(table.reset_index())


def _front(data: StudyData, sets: pd.DataFrame, baseline: str) -> list[str]:
    if len(data.info.objectives) < 2:
        return []
    costs = [relative_costs(data, costs_of(data, goal), baseline) for goal in data.info.objectives]
    # Of the flag sets that make one binary, the shortest speaks for all.
    sets = sets[sets.index.isin(costs[0].index)].sort_values("length", kind="stable")
    distinct = sets.index[(sets["binary"] == "") | ~sets["binary"].duplicated()]
    return pareto.front([cost.reindex(distinct) for cost in costs])


def regression_warnings(datasets: list[DatasetGain]) -> list[str]:
    return [
        f"The winner is worse than the baseline on dataset {row.dataset}: {phrases.gain(row)}. "
        "A lower `max_loss` rules that out."
        for row in datasets
        if row.regression
    ]


def checked_inputs(data: StudyData) -> list[str]:
    """Those that only a winner ran on."""
    return [*data.info.details.get("hold_out", []), *data.info.details.get("trained_on", [])]


def _held_out_failures(data: StudyData) -> list[str]:
    points = data.points
    held = points[points["dataset"].isin(checked_inputs(data))]
    return [
        f"A finalist failed on the input {row['dataset']}, and was withdrawn: {row['reason']}"
        for row in phrases.records(held[held["status"] != "ok"])
    ]


def _warnings(lead: Costs, best: Answer, sets: pd.DataFrame) -> list[str]:
    warnings = []
    if not lead.exact and not lead.samples.duplicated(["point", "dataset"]).any():
        warnings.append(
            f"{lead.objective.metric} has one sample a point, which cannot show a gain. Put "
            "another objective first, and read this one from the Pareto front."
        )
    binaries = sets.loc[sets["binary"] != "", "binary"]
    if len(binaries) > 1 and binaries.nunique() == 1:
        warnings.append(
            f"All {len(binaries)} flag sets gave the same binary, so the build probably ignores "
            "$CFLAGS or overrides it with a later -O. Set the program's `wrapper: true`."
        )
    if best.noise and not (best.noise_low or 1) <= 1 <= (best.noise_high or 1):
        noise = phrases.ratio(best.noise, best.noise_low, best.noise_high)
        warnings.append(
            f"A second copy of the baseline differed from the first by {noise}, so smaller gains "
            "were not accepted. Close other programs on the machine, or use a longer input."
        )
    return warnings
