"""Asks the search for a flags study's next flag sets."""

import shlex

from perfloom.config.model import Plan
from perfloom.config.search import FlagChoices
from perfloom.config.studies import FlagsStudy
from perfloom.core.errors import UserError
from perfloom.core.records import Point, digest, is_noisy
from perfloom.search.flags.prior import Lesson
from perfloom.search.flags.probe import PROBE_VERSION, CompilerFlags, probe_flags
from perfloom.search.flags.propose import FlagTrial, propose_flags
from perfloom.search.flags.space import MAX_CHANGES, MAX_CHANGES_TO_TRIM, FlagSpace, goal_of
from perfloom.search.flags.words import builds_on, knob, matches, split_flags, with_one_level
from perfloom.study import rows, standings
from perfloom.study.rows import Row
from perfloom.study.workspace import Workspace
from perfloom.system.commands import identity, local_cpu
from perfloom.tune.levers import cpu

# On a budget, a set is the best mixture of levers and so few flags that reducing it takes little.
CHANGES_ON_A_BUDGET = 3


def flag_sets(
    workspace: Workspace, study: FlagsStudy, history: list[Row], count: int, base: Row
) -> list[Point]:
    """Points that add flags to `base`, which is the baseline unless the study has recipes."""
    plan, baseline, start = workspace.plan, rows.baseline_of(history), str(base.parameters["flags"])
    in_turns, trials, unranked = standings.took_turns(history), [], set()
    whole, leader = rows.by_point(standings.complete(history)), list[Row]()
    for point, own in rows.by_point(history).items():
        flags = str(own[0].parameters["flags"])
        if own[0].levers != base.levers or (study.has_recipes and not builds_on(flags, start)):
            unranked |= {flags} if own[0].levers == base.levers else set()
            continue
        costs = standings.costs(own, plan.objectives, baseline, in_turns)
        if costs and point not in whole:
            leader = leader or whole[standings.ranking(history, plan.objectives, False)[0][1].point]
            guess = standings.guessed_cost(own, leader, plan.objectives[0], baseline)
            trials.append(FlagTrial(flags, (guess,) if guess else None, None))
        elif costs or not in_turns or any(row.status != "ok" for row in own):
            trials.append(FlagTrial(flags, costs, own[0].build.binary or None))
        else:
            # It works, but took no turns, and its whole runs are no match for those.
            unranked.add(flags)
    toolchain = base.parameters.get("toolchain")
    choices, known = choices_of(workspace, study, toolchain), compiler_flags(workspace, toolchain)
    if base.role == "lever":
        # Its flags hold the pins already.
        pinned = [knob(flag) for flag in split_flags(" ".join(choices.pin))]
        choices = choices.model_copy(update={"pin": [], "exclude": [*choices.exclude, *pinned]})
    if study.has_recipes and is_noisy(plan.objectives):
        # The levers have settled it.
        choices = choices.model_copy(update={"exclude": [*choices.exclude, "-flto"]})
    most = most_changes(plan, study)
    lessons = _lessons(plan) if study.search.prior else None
    way = (plan.seed, study.search.strategy, baseline[0].build.own_flags, most, lessons)
    sets = propose_flags(
        known, choices, start, plan.objectives, trials, count + len(unranked), *way
    )
    fresh = [flags for flags in sets if flags not in unranked][:count]
    return [{"flags": flags, **base.levers} for flags in fresh]


def most_changes(plan: Plan, study: FlagsStudy) -> int:
    if is_noisy(plan.objectives):
        return CHANGES_ON_A_BUDGET if plan.budget else MAX_CHANGES
    # Without the prior, the further flags would be blind guesses.
    is_informed = study.search.prior and study.search.strategy == "model"
    can_trim = len(plan.objectives) == 1 and not plan.budget
    return MAX_CHANGES_TO_TRIM if is_informed and can_trim else MAX_CHANGES


def _lessons(plan: Plan) -> list[Lesson]:
    if not plan.teachers:
        return []
    # Loads pandas, which a search does without.
    from perfloom.tune.teachers import lessons_of

    return lessons_of(plan.teachers, goal_of(plan.objectives[0]))


def is_in_space(workspace: Workspace, study: FlagsStudy, flags: str) -> bool:
    space = FlagSpace(
        compiler_flags(workspace), study.space, study.baseline, workspace.plan.objectives
    )
    changes = space.changes(flags)
    return space.text(changes) == with_one_level(flags) and space.flags.issuperset(changes)


def choices_of(workspace: Workspace, study: FlagsStudy, toolchain: object = None) -> FlagChoices:
    """The study's own, with its `cpu` as the only one on offer."""
    space, flag = study.space, cpu.flag_for(workspace.tools(toolchain), study)
    is_excluded = any(matches(flag, pattern) for pattern in space.exclude)
    is_open = flag and not (is_excluded or study.has_recipes)
    changes = {
        "exclude": [*space.exclude, *cpu.PATTERNS],
        "add": space.add + [flag] * bool(is_open),
    }
    return space.model_copy(update=changes)


def compiler_flags(workspace: Workspace, name: object = None) -> CompilerFlags:
    """Of the toolchain of this name, or else the study's first."""
    tools, language = workspace.tools(name), workspace.prepared.language
    if language == "cuda" or not tools.has_searchable_flags:
        raise UserError("nvcc's flags are not searched. List `candidates`, with `rounds: 0`.")
    compiler, fixed = tools.command, tools.config.flags
    key = digest(PROBE_VERSION, compiler, identity(compiler), language, fixed, local_cpu())
    found = workspace.store.get("compilers", key, CompilerFlags)
    if found is None:
        found = probe_flags(shlex.split(compiler), language, fixed, workspace.jobs)
        workspace.store.put("compilers", key, found)
    return found
