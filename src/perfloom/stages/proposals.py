"""Chooses a round's points, and builds them."""

import shlex
from collections.abc import Sequence

from perfloom.builds.recipes import recipe_of
from perfloom.commands import busy_machine, identity, local_cpu
from perfloom.config.model import Plan
from perfloom.config.search import FlagChoices
from perfloom.config.studies import FlagsStudy, SweepStudy
from perfloom.errors import UserError
from perfloom.records import Value, digest
from perfloom.search.flags.probe import PROBE_VERSION, CompilerFlags, probe_flags
from perfloom.search.flags.propose import FlagTrial, propose_flags
from perfloom.search.flags.space import choice_warnings
from perfloom.search.propose import Trial, propose
from perfloom.search.space import Space
from perfloom.stages import rows
from perfloom.stages.bench import Bench, Prepared
from perfloom.stages.rows import Proposal, Role, Round, Row, flag_set
from perfloom.stages.trials import build_points


def build_round(
    plan: Plan, number: int, prepared: str, earlier: Sequence[str], output: str, jobs: int
) -> None:
    """`earlier` are the rounds so far. The last may still be on a board, and only proposed."""
    setup = rows.read(prepared, Prepared)
    rounds = [rows.read(path, Round) for path in earlier]
    skipped = setup.skipped or next((each.skipped for each in rounds if each.skipped), None)
    if skipped:
        rows.write(output, Round(skipped=skipped))
        return
    with Bench(plan, setup, jobs) as bench:
        with busy_machine():
            proposals = _propose(bench, number, rounds) if number else _listed(bench)
        builds = build_points(bench, proposals)
        if not number and builds and all(build.error for build in builds):
            for proposal in proposals:
                bench.builder.forget_failure(recipe_of(bench.plan, proposal.parameters))
            raise UserError(f"no point builds:\n{builds[0].error}")
        warnings = []
        if number == 1 and isinstance(plan.study, FlagsStudy):
            warnings = choice_warnings(_compiler_flags(bench), plan.study.space)
    rows.write(output, Round(proposals=proposals, warnings=warnings))


def _listed(bench: Bench) -> list[Proposal]:
    study = bench.plan.study
    if isinstance(study, FlagsStudy):
        roles: dict[str, Role] = {study.baseline: "baseline"}
        for flags in study.candidates:
            roles.setdefault(flags, "listed")
        if study.learn_from:
            # Loads pandas, which no other round needs.
            from perfloom.stages.learning import learned_flags

            for flags in learned_flags(
                bench, study, _compiler_flags(bench), _choices(bench.plan, study)
            ):
                roles.setdefault(flags, "learned")
        return [flag_set(flags, role) for flags, role in roles.items()]
    if isinstance(study, SweepStudy) and study.search:
        return []
    return [Proposal(parameters=point) for point in Space(study.space, study.where).grid()]


def _propose(bench: Bench, number: int, rounds: list[Round]) -> list[Proposal]:
    plan, study = bench.plan, bench.plan.study
    assert isinstance(study, FlagsStudy | SweepStudy) and study.search
    measured = rows.by_point(rows.rows_of(rounds))
    pending = [proposal.parameters for proposal in rounds[-1].proposals]
    count = study.search.points + len(pending)
    points: list[dict[str, Value]]
    if isinstance(study, FlagsStudy):
        points = [{"flags": flags} for flags in _flag_sets(bench, study, measured, count)]
    else:
        trials = [
            Trial(own[0].parameters, rows.costs(own, plan.objectives)) for own in measured.values()
        ]
        space = Space(study.space, study.where)
        points = propose(space, trials, count, plan.seed, study.search.strategy, study.per)
    fresh = [point for point in points if point not in pending][: study.search.points]
    return [Proposal(parameters=point, role="proposed", round=number) for point in fresh]


def _flag_sets(
    bench: Bench, study: FlagsStudy, measured: dict[str, list[Row]], count: int
) -> list[str]:
    plan = bench.plan
    baseline = rows.baseline_of(row for own in measured.values() for row in own)
    trials = [
        FlagTrial(
            str(own[0].parameters["flags"]),
            rows.costs(own, plan.objectives, baseline),
            own[0].build.binary or None,
        )
        for own in measured.values()
    ]
    arguments = (_choices(plan, study), study.baseline, plan.objectives, trials, count, plan.seed)
    own_flags = baseline[0].build.own_flags
    return propose_flags(_compiler_flags(bench), *arguments, study.search.strategy, own_flags)


def _choices(plan: Plan, study: FlagsStudy) -> FlagChoices:
    # "Native" is the machine that builds.
    foreign = ["*=native"] if plan.target.ssh or plan.target.emulator else []
    return study.space.model_copy(update={"exclude": [*study.space.exclude, *foreign]})


def _compiler_flags(bench: Bench) -> CompilerFlags:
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
