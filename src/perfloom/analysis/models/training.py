"""Trains the models of one entry in the config, and writes their folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from threadpoolctl import threadpool_limits

from perfloom.analysis import phrases
from perfloom.analysis.models import advice, explaining, saved, wording
from perfloom.analysis.models.auto import Auto, obstacle
from perfloom.analysis.models.columns import find
from perfloom.analysis.models.problem import Problem, pose
from perfloom.analysis.models.results import (
    SCORE_COLUMNS,
    Results,
    held_out_rows,
    score_rows,
    write_tables,
)
from perfloom.analysis.models.table import Table, gather
from perfloom.analysis.models.wording import Caution
from perfloom.config.models import Model
from perfloom.store import paths
from perfloom.store.tables import StudyData
from perfloom.system.files import write_json

FEWEST_POINTS = 5


def train(
    name: str,
    spec: Model,
    studies: list[StudyData],
    folder: Path,
    seed: int,
    new_rows: pd.DataFrame | None = None,
    list_space: advice.ListSpace | None = None,
) -> dict[str, Any]:
    """Fills the empty `folder`, and returns the content of its model.json.

    `list_space` is needed for unmeasured points, and comes from a layer that this cannot import.
    """
    results = Results()
    usable = []
    for study in studies:
        if study.info.skipped or not (study.points["status"] == "ok").any():
            reason = study.info.skipped or "none of its points succeeded"
            message = f"The study {study.info.name} has no results: {reason.rstrip('.')}."
            results.cautions.append(Caution(message, "The model is trained once that study runs."))
        else:
            usable.append(study)
    if usable:
        # One thread keeps the results the same on any machine.
        with threadpool_limits(1), sklearn.config_context(skip_parameter_validation=True):
            _learn_all(results, gather(usable), spec, seed % 2**32, new_rows, list_space)
    lines = [response["answer"] for response in results.responses]
    lines += [row["text"] for row in results.recommendations if not row["group"]]
    summary = {
        "name": name,
        "studies": [study.info.name for study in studies],
        "status": "trained" if results.predictors else "too_few_rows" if usable else "skipped",
        "answer": "\n".join(lines) or f"Not trained. {results.cautions[0].message}",
        "warnings": [caution._asdict() for caution in dict.fromkeys(results.cautions)],
        "origins": sorted(results.origins),
        "hold_out": results.hold_out,
        "rows": max((response["rows"] for response in results.responses), default=0),
        "responses": results.responses,
        "scores": results.scores,
        "ranking": results.ranking,
        "what_if": results.what_if,
        "recommendations": results.recommendations,
        "predicted": wording.asked_for(results.predictions, results.predictors),
    }
    write_tables(folder, results)
    write_json(folder / paths.MODEL, summary)
    return summary


def _learn_all(
    results: Results,
    table: Table,
    spec: Model,
    seed: int,
    new_rows: pd.DataFrame | None,
    list_space: advice.ListSpace | None,
) -> None:
    responses = list(
        dict.fromkeys(find(name, table.rows.columns, "predict") for name in spec.predict)
    )
    # Whatever the config or the new rows can get wrong is tried before the slow part.
    problems = [pose(table, response, spec) for response in responses]
    advice.goals(table, responses, spec)
    wanted = [] if new_rows is None else [new_rows.assign(source="new_rows")]
    features = list(dict.fromkeys(f.name for p in problems for f in p.encoder.features))
    if list_space and features and (spec.unmeasured or spec.space):
        points = advice.unmeasured_points(table, features, spec, list_space)
        wanted.append(points.assign(source="unmeasured"))
    for problem in problems:
        for rows in wanted:
            problem.encoder.transform(rows)

    for problem in problems:
        _learn(results, table, problem, spec, seed)
    results.hold_out = problems[0].hold_out
    if wanted and results.predictors:
        parts = [
            advice.predict_rows(advice.our_names(r, table), results.predictors) for r in wanted
        ]
        results.predictions = pd.concat(parts, ignore_index=True)
        if strays := int((results.predictions["warning"] != "").sum()):
            message = f"{strays:,} of {len(results.predictions):,} predictions carry a warning."
            remedy = "Intervals hold only within the training range: measure near these rows."
            results.cautions.append(Caution(message, remedy))
    time, power, energy = (
        advice.response_of(table, responses, q) for q in ("time", "power", "energy")
    )
    if time and power and not energy:
        results.what_if += explaining.energy_what_if(results.what_if, time, power)
    results.recommendations, cautions = advice.recommend(
        table, responses, results.predictors, results.predictions, spec
    )
    results.cautions += cautions
    if any(row["kind"] == "counter" for row in results.ranking):
        results.cautions += [
            Caution(warning, "Read the ranking and the what-if with this in mind.")
            for info in table.infos
            for warning in info.details.get("doubts", [])
        ]


def _shortage(problem: Problem) -> Caution | None:
    points = len(np.unique(problem.points))
    if points < FEWEST_POINTS:
        return Caution(
            f"too few rows to train on: {phrases.count(points, 'distinct point')}, "
            f"and scoring a model takes {FEWEST_POINTS}.",
            "Measure more points, or list several studies in `study`.",
        )
    if len(np.unique(problem.groups)) < 2:
        return Caution(
            f"too few rows to train on: all have the same {' and '.join(problem.hold_out)}.",
            "Measure another value of it, or change `hold_out`.",
        )
    if not problem.encoder.names:
        return Caution(
            "too few rows to train on: no feature has a value that differs and recurs.",
            "Measure more points, or name columns in `features`.",
        )
    return None


def _learn(results: Results, table: Table, problem: Problem, spec: Model, seed: int) -> None:
    response, y = problem.response, problem.y
    origins = {o for c in (response, *problem.features) for o in table.origins_of(c)}
    results.origins |= origins
    about = {"name": response, "unit": table.unit(response), "rows": len(y)}
    if shortage := _shortage(problem):
        text = f"{response}: {shortage.message}"
        results.responses.append(about | {"verdict": "too_few_rows", "answer": text})
        results.cautions.append(Caution(text, shortage.remedy))
        empty = dict.fromkeys(SCORE_COLUMNS) | {"verdict": "too_few_rows", "chosen": False}
        results.scores += [empty | {"response": response, "family": f} for f in ("mean", "auto")]
        return
    for family in spec.families or []:
        if lacking := obstacle(family, problem.layout, y):
            message = f"The family {family} was not tried for {response}: it needs {lacking}."
            results.cautions.append(Caution(message, "Provide that, or remove it from `families`."))

    auto = Auto(problem.layout, seed, spec.families).fit(
        problem.x, y, problem.groups, problem.points
    )
    verdict = auto.verdicts_["auto"]
    ranking: list[dict[str, Any]] = []
    equations: dict[str, str] = {}
    if verdict == "useful":
        ranking = explaining.rank(problem, auto, seed)
        results.what_if += explaining.what_if(problem, auto, spec.what_if)
        equations, terms = explaining.equations(response, auto)
        results.terms += terms
    results.ranking += ranking
    results.cautions += wording.cautions(table, problem, auto)
    results.scores += score_rows(problem, auto)
    results.held_out.append(held_out_rows(table, problem, auto))
    results.predictors[response] = saved.Predictor(
        problem.encoder, auto.choice_, auto.width_, auto.growth_, table.unit(response), verdict
    )
    names: dict[int | None, str] = dict(enumerate(problem.layout.names))
    results.responses.append(
        about
        | {
            "verdict": verdict,
            "answer": wording.answer(problem, auto, ranking, origins),
            "family": auto.choice_.family,
            "weights": auto.choice_.weights,
            "mape": auto.errors_["auto"],
            "mape_low": auto.error_interval_[0],
            "mape_high": auto.error_interval_[1],
            "mean_mape": auto.errors_["mean"],
            "groups": len(np.unique(problem.groups)),
            "folds": len(auto.fold_choices_),
            "interval_factor": float(np.exp(auto.width_)) if auto.positive_ else None,
            "features": results.predictors[response].features,
            "left_out": problem.left_out,
            "frequency": names.get(problem.layout.frequency),
            "voltage": names.get(problem.layout.voltage),
            "equations": equations,
        }
    )
