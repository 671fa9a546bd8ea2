"""Ratios between two runs of the same points, and whether any is a regression."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from perfloom.analysis import drift, phrases, statistics
from perfloom.analysis.costs import costs_of, pool_repeats
from perfloom.analysis.ranking import given
from perfloom.analysis.summary import KEYS, fair_samples, read_summary, usable
from perfloom.analysis.verdicts import verdict_of
from perfloom.core.answers import CHANGES
from perfloom.core.errors import UserError
from perfloom.core.records import Objective, digest
from perfloom.store import paths
from perfloom.store.paths import Paths
from perfloom.store.tables import StudyData, read_info, read_study

REGRESSIONS = ("now_fails", "worse")
COLUMNS = ["study", "metric", "point", "setting", "dataset", "origin", "a", "b"]
COLUMNS += ["ratio", "ratio_low", "ratio_high", "verdict"]
WINNERS = "winners"


@dataclass(frozen=True)
class Comparison:
    # COLUMNS, the regressions first. A ratio is B ÷ A.
    table: pd.DataFrame
    warnings: list[str]

    @property
    def regressed(self) -> bool:
        return bool(self.table["verdict"].isin(REGRESSIONS).any())


def compare(a: Path, b: Path, threshold: float, objectives: list[Objective]) -> Comparison:
    """`threshold` is the fraction by which B may be worse. No `objectives` means each study's."""
    pairs, warnings = _pair_folders(a, b)
    estimates, failures = [], []
    for first, second in pairs:
        old, new = _load(first), _load(second)
        if reason := old.info.skipped or new.info.skipped:
            warnings.append(f"{old.info.name} was skipped, and is not compared: {reason}")
            continue
        old, new = _with_winners(first, old, second, _as_the_same(old, new, warnings))
        for objective in objectives or old.info.objectives or [Objective(metric="time")]:
            estimates.append(_estimate(old, new, objective, warnings))
        failures.append(_new_failures(old, new))
    found = [each for each in estimates if len(each)]
    parts = [_judge(pd.concat(found, ignore_index=True), threshold, warnings)] if found else []
    parts += [each for each in failures if len(each)]
    if not parts:
        raise UserError(" ".join([f"{a} and {b} have nothing to compare.", *warnings]))
    table = pd.concat(parts, ignore_index=True).reindex(columns=COLUMNS)
    table = table.sort_values("verdict", key=lambda v: v.map(CHANGES.index), kind="stable")
    return Comparison(table.reset_index(drop=True), list(dict.fromkeys(warnings)))


def _pair_folders(a: Path, b: Path) -> tuple[list[tuple[Path, Path]], list[str]]:
    if (a / paths.INFO).is_file() and (b / paths.INFO).is_file():
        return [(a, b)], []
    names = [{*Paths(root).studies(paths.INFO)} for root in (a, b)]
    for root, found in zip((a, b), names, strict=True):
        if not found:
            raise UserError(
                f"{root} holds no finished studies. Give two results folders, or two folders of "
                "the form results/studies/NAME."
            )
    # An import is named after its file, so two of them seldom share a name.
    only = [
        Paths(root).study(name)
        for root, (name, *more) in zip((a, b), names, strict=True)
        if not more
    ]
    if len(only) == 2 and all(read_info(folder).origin == "imported" for folder in only):
        return [(only[0], only[1])], []
    warnings = [
        f"Only one side has the study {name}. To compare studies of different names, give their "
        "own folders."
        for name in sorted(names[0] ^ names[1])
    ]
    shared = sorted(names[0] & names[1])
    return [(Paths(a).study(name), Paths(b).study(name)) for name in shared], warnings


def _load(folder: Path) -> StudyData:
    try:
        data = pool_repeats(usable(read_study(folder)))
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} cannot be read ({error}). Run its study again.") from None
    settings = phrases.records(data.points[data.info.parameters])
    described = (phrases.settings(given(each, data)) for each in settings)
    # Blocks of two runs may share a name, but never a moment.
    samples = fair_samples(data).assign(block="")
    points = data.points.assign(setting=list(described), work=_work(folder, data))
    return StudyData(data.info, points, samples)


def _work(folder: Path, data: StudyData) -> pd.Series:
    """Equal for points that run the same code in the same way. Missing where that is not known."""
    binaries = data.points.reindex(columns=["binary"])["binary"].astype("str")
    if not (folder / paths.PLAN).exists():
        return binaries
    plan, prepared = (
        json.loads((folder / name).read_bytes()) for name in (paths.PLAN, paths.PREPARED)
    )
    way = [
        plan["program"].get("run"),
        plan["program"].get("defaults"),
        plan["study"].get("parameters"),
    ]
    inputs = data.points["dataset"].map(lambda name: digest(way, prepared["datasets"].get(name)))
    return binaries + inputs


def _as_the_same(old: StudyData, new: StudyData, warnings: list[str]) -> StudyData:
    """Two imports of one point each can only mean each other, such as `./old` and `./new`."""
    if any(data.info.origin != "imported" or len(data.points) != 1 for data in (old, new)):
        return new
    (a,), (b,) = (phrases.records(data.points) for data in (old, new))
    if a["setting"] != b["setting"]:
        warnings.append(f"A is {a['setting']}, and B is {b['setting']}.")
    point = a["point"]
    return replace(
        new, points=new.points.assign(point=point), samples=new.samples.assign(point=point)
    )


def _with_winners(a: Path, old: StudyData, b: Path, new: StudyData) -> list[StudyData]:
    """Adds a point that stands for each side's winning flags, where they are not the same."""
    winners = [read_summary(folder).answer.point for folder in (a, b)]
    if None in winners or winners[0] == winners[1]:
        return [old, new]
    sides = []
    for data, winner in zip((old, new), winners, strict=True):
        point = data.points[data.points["point"] == winner].assign(setting="each side's winner")
        samples = data.samples[data.samples["point"] == winner]
        points = pd.concat([data.points, point.assign(point=WINNERS)], ignore_index=True)
        samples = pd.concat([data.samples, samples.assign(point=WINNERS)], ignore_index=True)
        sides.append(replace(data, points=points, samples=samples))
    return sides


def _estimate(
    old: StudyData, new: StudyData, objective: Objective, warnings: list[str]
) -> pd.DataFrame:
    """B's log cost less A's, for each point that both have and for their mean."""
    name, metric = old.info.name, objective.metric
    costs = [costs_of(data, objective) for data in (old, new)]
    first, second = (statistics.trimmed_means(cost.samples, KEYS) for cost in costs)
    shared = first.index.intersection(second.index)
    problem = ""
    if shared.empty:
        problem = "no point has it on both sides; points match by their parameters and dataset"
    elif costs[0].origin != costs[1].origin:
        problem = f"A's values are {costs[0].origin} and B's are {costs[1].origin}"
    elif not all(cost.ratios for cost in costs):
        problem = "it is zero or negative at some points, so it has no ratio"
    if problem:
        warnings.append(f"{metric} of {name} is not compared: {problem}.")
        return pd.DataFrame()

    first, second = (statistics.borrow_noise(side).loc[shared] for side in (first, second))
    rows = statistics.subtract(second, first).assign(a=first["centre"], b=second["centre"])
    if costs[0].exact:
        rows = rows.assign(variance=0.0, df=1.0)
    elif _processors(old) != _processors(new):
        warnings.append(f"{name} ran on different processors, so its ratios compare those too.")
    unit = phrases.unit_of(old.info, metric)
    drifts = not costs[0].exact and drift.can_drift(metric, unit, rows["variance"])
    both = old.points[[*KEYS, "setting", "work"]].merge(new.points[[*KEYS, "work"]], on=KEYS)
    rows = rows.reset_index().merge(both.assign(unchanged=both["work_x"] == both["work_y"]))
    points = rows[rows["point"] != WINNERS]
    if len(points) > 1:
        mean = statistics.average(points.assign(setting="geometric mean"), ["setting"])
        mean = mean.assign(a=points["a"].mean(), b=points["b"].mean(), point="", dataset="")
        mean = mean.assign(unchanged=bool(points["unchanged"].all()))
        rows = pd.concat([mean.reset_index(), rows], ignore_index=True)
    return rows.assign(
        a=costs[0].in_units(rows["a"]),
        b=costs[0].in_units(rows["b"]),
        study=name,
        metric=metric,
        maximize=objective.maximize,
        origin=costs[0].origin,
        drifts=drifts,
    )


def _processors(data: StudyData) -> set[object]:
    return {machine.get("cpu") for machine in data.info.machines}


def _judge(estimates: pd.DataFrame, threshold: float, warnings: list[str]) -> pd.DataFrame:
    # Exact values cannot raise a false alarm, so only the others are corrected for.
    rows = statistics.with_intervals(estimates, int((estimates["variance"] > 0).sum()))
    rows["verdict"] = [verdict_of(a, b, threshold) for a, b in rows[["low", "high"]].to_numpy()]
    for _, timed in rows[rows["drifts"]].groupby(["study", "metric"]):
        rows.loc[timed.index, "verdict"], why = drift.held(timed, threshold)
        warnings += [why] * bool(why)
    if untested := int(rows["low"].isna().sum()):
        warnings.append(
            f"{phrases.count(untested, 'ratio')} rest on single samples, and can show no "
            "regression. Raise `samples`, or for an import, the tool's repetitions."
        )
    sign = np.where(rows["maximize"], -1, 1)
    ends = np.exp(rows[["low", "high"]].mul(sign, axis=0).clip(-700, 700).to_numpy())
    return rows.assign(
        ratio=np.exp(rows["centre"] * sign),
        ratio_low=ends.min(axis=1),
        ratio_high=ends.max(axis=1),
    )


def _new_failures(old: StudyData, new: StudyData) -> pd.DataFrame:
    sound = old.points.loc[old.points["status"] == "ok", [*KEYS, "setting"]]
    failed = sound.merge(new.points.loc[new.points["status"] != "ok", [*KEYS, "status"]])
    return failed.rename(columns={"status": "metric"}).assign(
        study=old.info.name, verdict="now_fails"
    )
