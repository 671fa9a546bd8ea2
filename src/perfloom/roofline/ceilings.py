"""Measures a target's ceilings, as samples of a bundled program. So the store has them but once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from perfloom.config.load import bundled_programs
from perfloom.config.machines import TOOLCHAINS
from perfloom.config.model import Plan
from perfloom.config.studies import SweepStudy
from perfloom.core.errors import UserError
from perfloom.core.records import Notes
from perfloom.measure.samples import Instrument
from perfloom.roofline.workload import work_of
from perfloom.study.preparation import prepare
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace

# Noise only ever lowers a ceiling, so the best of these runs counts.
_RUNS = 2


def note_ceilings(workspace: Workspace, measured: Sequence[Row], notes: Notes) -> None:
    """By the number of threads, for each that a point has used. A failure costs only the limits."""
    plan, counts = workspace.plan, set()
    if not plan.program.roofline or plan.target.emulator:
        return
    for row in measured:
        # The table's warnings say why a point has no work.
        with suppress(UserError):
            counts |= {work_of(plan, row).threads} if row.status == "ok" else set()
    try:
        notes.details["ceilings"] = _measure(plan, sorted(counts), workspace.jobs) if counts else {}
    except UserError as error:
        notes.warnings.append(f"There is no roofline, as the ceilings were not measured: {error}")


def _measure(plan: Plan, counts: list[int], jobs: int) -> dict[str, dict[str, float]]:
    name = "ceilings_cuda" if plan.needs_gpu else "ceilings_cpu"
    program = bundled_programs()[name]
    # Another compiler than the study's would need its own flags for the target.
    fits = plan.toolchain.compiles_cuda == plan.needs_gpu
    own = Plan(
        **plan.model_dump(include={"name", "seed", "results"}),
        study=SweepStudy(kind="sweep", program=name, series=plan.study.series),
        program=program,
        toolchain=plan.toolchain if fits else TOOLCHAINS[program.toolchain],
        target=plan.target,
    )
    workspace = Workspace(own, prepare(own), jobs)
    with workspace.connect() as sampler:
        ways, group = (lambda point: [Instrument()]), (lambda point, dataset: str(point))
        trials = Trials(workspace, sampler, ways, group, Notes(), workspace.datasets)
        schedule = replace(trials.schedule("measuring the ceilings", _RUNS), warm_up=False)
        rows = trials.run([Proposal(parameters={"threads": n}) for n in counts], schedule)
    if failed := next((row for row in rows if row.status != "ok"), None):
        raise UserError(failed.reason)
    return {
        str(row.parameters["threads"]): {
            metric: max(sample.metrics[metric] for sample in row.samples)
            for metric in program.metrics
            if metric in row.samples[0].metrics
        }
        for row in rows
    }
