"""Measures a target's ceilings, as samples of a bundled program."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from perfloom.config.load import bundled_programs
from perfloom.config.machines import TOOLCHAINS
from perfloom.config.model import Plan
from perfloom.config.studies import SweepStudy
from perfloom.core.errors import UserError
from perfloom.core.records import Notes, digest
from perfloom.measure.samples import Instrument
from perfloom.roofline.workload import work_of
from perfloom.study.preparation import prepare
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace

# For each study. Noise only ever lowers a ceiling, so the best run of any study counts.
_RUNS = 2


class _Best(BaseModel):
    figures: dict[str, float] = {}


def note_ceilings(workspace: Workspace, measured: Sequence[Row], notes: Notes) -> None:
    """By the number of threads, for each that a point has used. A failure costs only the limits."""
    plan, counts = workspace.plan, set()
    if not plan.program.roofline or plan.target.emulator:
        return
    for row in measured:
        # The table's warnings say why a point has no work.
        with suppress(UserError):
            counts |= {work_of(plan, row).threads} if row.status == "ok" else set()
    # A study whose samples are all in the store finds these there too.
    first = min(row.round for row in measured)
    moment = digest(
        [each.metrics for row in measured if row.round == first for each in row.samples]
    )
    try:
        found = _measure(plan, sorted(counts), workspace.jobs, moment) if counts else {}
        notes.details["ceilings"] = found
    except UserError as error:
        notes.warnings.append(f"There is no roofline, as the ceilings were not measured: {error}")


def _measure(plan: Plan, counts: list[int], jobs: int, moment: str) -> dict[str, dict[str, float]]:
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
        schedule = replace(trials.schedule("measuring the ceilings", _RUNS, moment), warm_up=False)
        rows = trials.run([Proposal(parameters={"threads": n}) for n in counts], schedule)
        place = [sampler.machines[0].key, plan.target.cores, plan.study.series]
    if failed := next((row for row in rows if row.status != "ok"), None):
        raise UserError(failed.reason)
    found = {}
    for row in rows:
        key = digest(place, row.build.binary, row.parameters)
        best = workspace.store.get("ceilings", key, _Best) or _Best()
        runs = [best.figures, *(sample.metrics for sample in row.samples)]
        figures = {m: max(e.get(m, 0) for e in runs) for m in program.metrics if m in runs[-1]}
        workspace.store.put("ceilings", key, _Best(figures=figures))
        found[str(row.parameters["threads"])] = figures
    return found
