"""Does a config's steps one after another in this process, where Snakemake has a job for each."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perfloom.config.model import Config
from perfloom.core.events import Reader
from perfloom.engine import ownership
from perfloom.engine.preflight import checked_config
from perfloom.engine.snakemake.memory import forget
from perfloom.engine.steps import perform, steps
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
    with running(config):
        for step in steps(config):
            perform(config, raw, step, cores, reader_for(step.name))
            if step == until:
                break
    return config


@contextmanager
def running(config: Config) -> Iterator[None]:
    with ownership.taken(config):
        # Snakemake's record of which config these results are from is about to be wrong.
        forget()
        yield
