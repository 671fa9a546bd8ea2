"""A step as a Snakemake job: plain error messages, and an end when the run is gone."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from perfloom.config.load import load
from perfloom.core.errors import UserError, about
from perfloom.core.events import Reader
from perfloom.engine.snakemake import slurm
from perfloom.engine.steps import perform, subject
from perfloom.study.loop import Step
from perfloom.system.temporary import is_running

RUN_VARIABLE = "PERFLOOM_RUN"
# Python takes any value. This one tells that it is not the user's.
_SAFE_PATH, _OURS = "PYTHONSAFEPATH", "perfloom"


def shield_python_path() -> None:
    """A cluster's jobs start as `python -m snakemake`, which imports from the project's folder."""
    os.environ[_SAFE_PATH] = os.environ.get(_SAFE_PATH) or _OURS


def restore_python_path() -> None:
    """The user's own scripts must still find their neighbours."""
    if os.environ.get(_SAFE_PATH) == _OURS:
        del os.environ[_SAFE_PATH]


def step_of(rule: str, wildcards: Any) -> Step:
    number, _, part = wildcards.get("round", "0").partition(".")
    name = wildcards.get("study") or wildcards.get("model", "")
    return Step(rule, name, int(number), int(part) if part else None)


def job(
    written: object, step: Step, log: str, jobs: int, terminal: AbstractContextManager[Reader]
) -> None:
    """`written` is Snakemake's config. The run repeats the log when it fails."""
    host, _, pid = os.environ.get(RUN_VARIABLE, "").rpartition(":")
    if host == socket.gethostname():
        exit_with(int(pid))
    Path(log).write_text("")
    slurm.restore_allocation()
    restore_python_path()
    try:
        raw = json.loads(json.dumps(written, default=str))
        config, mistakes = load(raw)
        with about(subject(step)), terminal as reader:
            if mistakes:
                raise UserError(" ".join(mistakes))
            perform(config, raw, step, jobs, reader)
    except KeyboardInterrupt:
        os._exit(130)
    except (UserError, OSError) as error:
        message = f"{error}\n" if isinstance(error, UserError) else f"{subject(step)}: {error}\n"
        sys.stderr.write(message)
        try:
            Path(log).write_text(message, encoding="utf-8")
        finally:
            # Threads that still wait for a board must not hold the job up.
            os._exit(1)


def exit_with(pid: int) -> None:
    """After a kill of one process alone, those that it started would race the next run."""

    def watch() -> None:
        while is_running(pid):
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
