"""Asks the search for a flags study's next flag sets."""

import shlex

from perfloom.commands import identity, local_cpu
from perfloom.config.model import Plan
from perfloom.config.search import FlagChoices
from perfloom.config.studies import FlagsStudy
from perfloom.errors import UserError
from perfloom.records import digest
from perfloom.search.flags.probe import PROBE_VERSION, CompilerFlags, probe_flags
from perfloom.search.flags.propose import FlagTrial, propose_flags
from perfloom.search.flags.space import FlagSpace
from perfloom.study import rows, standings
from perfloom.study.bench import Bench
from perfloom.study.rows import Row


def flag_sets(bench: Bench, study: FlagsStudy, history: list[Row], count: int) -> list[str]:
    plan, baseline = bench.plan, rows.baseline_of(history)
    in_turns, trials, unranked = standings.took_turns(history), [], set()
    for own in rows.by_point(history).values():
        flags = str(own[0].parameters["flags"])
        costs = standings.costs(own, plan.objectives, baseline, in_turns)
        if costs or not in_turns or any(row.status != "ok" for row in own):
            trials.append(FlagTrial(flags, costs, own[0].build.binary or None))
        else:
            # It works, but took no turns, and its whole runs are no match for those.
            unranked.add(flags)
    space = (compiler_flags(bench), choices_of(plan, study), study.baseline, plan.objectives)
    way = (plan.seed, study.search.strategy, baseline[0].build.own_flags)
    sets = propose_flags(*space, trials, count + len(unranked), *way)
    return [flags for flags in sets if flags not in unranked][:count]


def is_in_space(bench: Bench, study: FlagsStudy, flags: str) -> bool:
    choices = choices_of(bench.plan, study)
    space = FlagSpace(compiler_flags(bench), choices, study.baseline, bench.plan.objectives)
    changes = space.changes(flags)
    return space.text(changes) == flags and space.flags.issuperset(changes)


def choices_of(plan: Plan, study: FlagsStudy) -> FlagChoices:
    # "Native" is the machine that builds.
    foreign = ["*=native"] if plan.target.ssh or plan.target.emulator else []
    return study.space.model_copy(update={"exclude": [*study.space.exclude, *foreign]})


def compiler_flags(bench: Bench) -> CompilerFlags:
    compiler, language = bench.prepared.compiler, bench.prepared.language
    if language == "cuda" or bench.plan.toolchain.is_nvcc:
        raise UserError("nvcc's flags are not searched. List `candidates`, with `rounds: 0`.")
    fixed = bench.plan.toolchain.flags
    key = digest(PROBE_VERSION, compiler, identity(compiler), language, fixed, local_cpu())
    found = bench.store.get("compilers", key, CompilerFlags)
    if found is None:
        found = probe_flags(shlex.split(compiler), language, fixed, bench.jobs)
        bench.store.put("compilers", key, found)
    return found
