"""Does a config's steps one after another in this process, where Snakemake has a job for each."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from perfloom.config.model import Config
from perfloom.core.events import Event, Reader
from perfloom.engine import ownership
from perfloom.engine.preflight import checked_config
from perfloom.engine.snakemake.memory import forget
from perfloom.engine.steps import hurry, perform, steps
from perfloom.study.loop import Step


def drive(
    written: Mapping[str, Any],
    files: Sequence[Path],
    cores: int,
    reader_for: Callable[[str], Reader | None],
    until: Step | None = None,
    hurries: bool = False,
) -> Config:
    """If it `hurries`, the first Ctrl-C in a search on a budget ends that with the best so far."""
    config = checked_config(written, files)
    raw = json.loads(json.dumps(written, default=str))
    with running(config):
        for step in steps(config):
            do = partial(perform, config, raw, step, cores, reader := reader_for(step.name))
            try:
                do()
            except KeyboardInterrupt:
                if not (hurries and hurry(config, step)):
                    raise
                if reader:
                    reader(Event("note", "Confirming the best so far. Ctrl-C again gives that up."))
                do()
            if step == until:
                break
    return config


@contextmanager
def running(config: Config) -> Iterator[None]:
    with ownership.taken(config):
        # Snakemake's record of which config these results are from is about to be wrong.
        forget()
        yield
