"""Picks the first flag sets for a new program, from the speed-ups that other programs had."""

import json
import shlex

import pandas as pd

from perfloom.config.model import AS_BUILT
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Point, Value
from perfloom.search.flags import prior
from perfloom.search.flags.head_start import known_programs
from perfloom.search.flags.space import FlagSpace, permitted_flags
from perfloom.search.portfolio import usable_flags
from perfloom.search.suggestions import Suggestion, suggest_sets
from perfloom.study.rows import flag_set
from perfloom.study.workspace import Workspace
from perfloom.tune import teachers
from perfloom.tune.flag_search import choices_of, compiler_flags
from perfloom.tune.teachers import LEARNED, RECIPE


def learned_points(workspace: Workspace, study: FlagsStudy) -> tuple[list[Point], Suggestion]:
    """The best of the flag sets and recipes that this study has the means to build.

    With no teachers, they come from the programs that the prior was measured on.
    """
    plan, prepared = workspace.plan, workspace.prepared
    baseline = flag_set(study.baseline, "baseline")
    if plan.teachers:
        table = pd.concat(map(teachers.speedups, plan.teachers), ignore_index=True)
        features = teachers.features(plan.teachers)
    else:
        known, own_flags = compiler_flags(workspace), workspace.build([baseline])[0].own_flags
        space = FlagSpace(
            known, choices_of(workspace, study), study.baseline, plan.objectives, own_flags
        )
        table = pd.DataFrame(known_programs(space, known.family))
        table = table.reindex(columns=["workload", "family", "flags", "speedup", *RECIPE])
        table, features = table.astype(dict.fromkeys(RECIPE, object)), prior_features()
    table = table.fillna({"toolchain": prepared.toolchains[0], **dict.fromkeys(LEARNED, False)})
    if not study.has_recipes:
        table["toolchain"] = prepared.toolchains[0]
    table = table[table["toolchain"].isin(prepared.toolchains)]
    for name in LEARNED:
        is_usable = table["toolchain"].isin(prepared.levers.get(name, []))
        table = table[is_usable | ~table[name].astype(bool)]
    # The choice is among texts, so a recipe becomes one.
    recipes = [
        json.dumps([" ".join(str(flags).split()), toolchain, *map(bool, steps)])
        for flags, toolchain, *steps in table[["flags", "toolchain", *LEARNED]].to_numpy()
    ]
    own: dict[str, float] = {}
    if not plan.fleet and not features.empty:
        # A table's own features, such as MILEPOST's, are in its row for this program.
        own = workspace.features(baseline) | teachers.row_of(features, study.programs[0])
    found = suggest_sets(table.assign(flags=recipes), features, own, study.learn_sets, plan.seed)
    points = (_usable(workspace, study, *json.loads(each)) for each in found.sets)
    return [point for point in points if point], found


def prior_features() -> pd.DataFrame:
    return pd.read_csv(prior.FEATURES, index_col="workload")


def _usable(
    workspace: Workspace, study: FlagsStudy, flags: str, toolchain: str, *steps: bool
) -> Point | None:
    plan, language = workspace.plan, workspace.prepared.language
    known, choices = compiler_flags(workspace, toolchain), choices_of(workspace, study, toolchain)
    compiler = shlex.split(workspace.tools(toolchain).command)
    assert language != "cuda"
    flags = usable_flags(compiler, language, permitted_flags(known, choices, flags))
    # A learned set has not the baseline's defines, nor the pins, and may have no -O level.
    has_level = any(word.startswith("-O") for word in flags.split())
    kept = [word for word in study.baseline.split() if not (has_level and word.startswith("-O"))]
    extra = [word for word in (*kept, *study.space.pin) if word not in flags.split()]
    words = sorted([flags, *extra], key=lambda word: word != AS_BUILT)
    levers: dict[str, Value] = dict(zip(LEARNED, steps, strict=True))
    levers["toolchain"] = toolchain in plan.others and toolchain
    return {"flags": " ".join(words), **{k: v for k, v in levers.items() if v}} if flags else None
