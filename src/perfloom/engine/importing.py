"""Adds one import to a results folder, beside the studies that are there already."""

from pathlib import Path
from typing import Any

from perfloom.analysis.aggregate import aggregate
from perfloom.core.errors import UserError
from perfloom.engine.driver import running
from perfloom.engine.preflight import checked_config
from perfloom.engine.steps import perform
from perfloom.report.page import write_report
from perfloom.store import paths
from perfloom.store.tables import read_info
from perfloom.study.loop import Step
from perfloom.system.commands import busy_machine


def add_import(raw: dict[str, Any]) -> str | None:
    """`raw` is a config of one import. Returns the source of the import that it replaced."""
    config = checked_config(raw)
    (name,) = config.studies
    results = config.paths
    with running(config):
        replaced = _earlier_source(config.folder(name))
        perform(config, raw, Step("import_study", name), 1)
        studies = results.studies(paths.ANSWER)
        with busy_machine():
            aggregate(map(config.folder, studies), results.measurements)
            write_report(results.root, studies, results.models(paths.MODEL), raw)
    return replaced


def _earlier_source(folder: Path) -> str | None:
    info = read_info(folder) if (folder / paths.INFO).exists() else None
    if (info and info.origin != "imported") or (folder / paths.PROGRESS).exists():
        raise UserError(f"{folder} is a study that perfloom measured. Give another with --name.")
    return info.details.get("source") if info else None
