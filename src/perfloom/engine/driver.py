"""Does a config's steps one after another in this process, where Snakemake has a job for each."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from perfloom.config.model import Config
from perfloom.core.errors import UserError
from perfloom.core.events import Reader
from perfloom.engine import announce, run
from perfloom.engine.preflight import checked_config
from perfloom.engine.snakemake.wiring import forget
from perfloom.study.loop import Step


def drive(
    written: Mapping[str, Any],
    files: Sequence[Path],
    cores: int,
    reader_for: Callable[[str], Reader | None],
    until: Step | None = None,
) -> Config:
    config = checked_config(written, files)
    raw = json.loads(json.dumps(written, default=str))
    lock = announce.start(config)
    try:
        # Snakemake's record of which config these results are from is about to be wrong.
        forget()
        for step in run.steps(config):
            try:
                run.perform(config, raw, step, cores, reader_for(step.name))
            except UserError as error:
                key = run.subject(step)
                raise type(error)(f"{key}: {str(error).removeprefix(f'{key}: ')}") from None
            if step == until:
                break
    finally:
        lock.release()
    return config
