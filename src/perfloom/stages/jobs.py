"""What surrounds every job: plain error messages, and an end when the run is gone."""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from perfloom.commands import busy_machine
from perfloom.errors import UserError

RUN_VARIABLE = "PERFLOOM_RUN"


@contextmanager
def job(log: str, key: str, measures: bool = False) -> Iterator[None]:
    """`key` is the config entry that an error is about. The run repeats the log when it fails.

    A job that builds or measures takes the machine's lock itself, step by step.
    """
    host, _, pid = os.environ.get(RUN_VARIABLE, "").rpartition(":")
    if host == socket.gethostname():
        threading.Thread(target=_exit_with, args=(int(pid),), daemon=True).start()
    Path(log).write_text("")
    try:
        with nullcontext() if measures else busy_machine():
            yield
    except (UserError, OSError) as error:
        message = f"{key}: {str(error).removeprefix(f'{key}: ')}\n"
        sys.stderr.write(message)
        try:
            Path(log).write_text(message, encoding="utf-8")
        finally:
            # Threads that still wait for a board must not hold the job up.
            os._exit(1)


def _exit_with(pid: int) -> None:
    """After a kill of Snakemake alone, its jobs would otherwise race those of the next run."""
    while Path(f"/proc/{pid}").exists():
        time.sleep(0.5)
    os._exit(1)
