"""Adds one import to a results folder, beside the studies that are there already."""

from pathlib import Path
from typing import Any

from perfloom.analysis.aggregate import aggregate
from perfloom.core.errors import UserError
from perfloom.engine import announce, outcome, run
from perfloom.engine.preflight import checked_config
from perfloom.engine.snakemake.wiring import forget
from perfloom.report.page import write_report
from perfloom.store.tables import read_info
from perfloom.study.loop import Step
from perfloom.system.commands import busy_machine


def add_import(raw: dict[str, Any]) -> str | None:
    """`raw` is a config of one import. Returns the source of the import that it replaced."""
    config = checked_config(raw)
    (name,) = config.studies
    results, lock = Path(config.results), announce.start(config)
    try:
        replaced = _earlier_source(config.folder(name))
        # Snakemake's record of which config these results are from is about to be wrong.
        forget()
        run.perform(config, raw, Step("import_study", name), 1)
        studies, models = outcome.finished(results)
        with busy_machine():
            aggregate(map(config.folder, studies), results / run.output(Step("aggregate")))
            write_report(results, studies, models, raw)
    finally:
        lock.release()
    return replaced


def _earlier_source(folder: Path) -> str | None:
    info = read_info(folder) if (folder / "study.json").exists() else None
    if (info and info.origin != "imported") or (folder / "progress.json").exists():
        raise UserError(f"{folder} is a study that perfloom measured. Give another with --name.")
    return info.details.get("source") if info else None
