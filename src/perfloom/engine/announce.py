"""The start and the end of a run: one run a folder, and the answers or the errors."""

import json
import os
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from perfloom.config.model import Config
from perfloom.core.answers import read_answer
from perfloom.core.errors import UserError
from perfloom.engine import ownership
from perfloom.engine.outcome import gather
from perfloom.engine.snakemake.jobs import exit_with

# "PID:FILE" of the `perfloom run` that prints in the workflow's place.
LISTENER = "PERFLOOM_LISTENER"


class Messenger:
    """How the workflow speaks: to its listener if it has one, or else to the terminal."""

    def __init__(self) -> None:
        # Taken away, as a cluster's jobs read the workflow again.
        pid, _, self._file = os.environ.pop(LISTENER, "").partition(":")
        if pid:
            exit_with(int(pid))

    def tell(self, **facts: object) -> None:
        if self._file:
            with Path(self._file).open("a") as file:
                print(json.dumps(facts), file=file)

    def describe(self, config: Config) -> None:
        studies = dict.fromkeys(config.studies, 0.0) | {
            n: p.budget for n, p in config.plans.items()
        }
        self.tell(
            results=str(Path(config.results).absolute()), studies=studies, models=[*config.models]
        )

    def answers(self, config: Config, since: float = 0) -> None:
        if not self._file:
            found = gather(Path(config.results), config.studies, config.models, since)
            print(f"\n{found.text()}", flush=True)

    def error(self, message: str) -> None:
        self.tell(error=message)
        print(message, file=sys.stderr, flush=True)


def start(config: Config, with_logs: bool = False) -> FileLock:
    """The lock lasts while the caller keeps it, and ends with the process, however that ends."""
    results = Path(config.results)
    ownership.check(config, with_logs)
    results.mkdir(parents=True, exist_ok=True)
    lock = FileLock(results / ownership.LOCK, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another run is using {results.absolute()}. Wait for it, or set `results` to "
            "another folder."
        ) from None
    ownership.settle(config)
    for log in ownership.job_logs(config) if with_logs else ():
        if log.exists() and log.stat().st_size:
            log.unlink()
    return lock


def failed(config: Config) -> list[str]:
    """The measured studies in which no point gave a result."""
    done = (name for name in config.plans if (config.folder(name) / "best.json").exists())
    return [name for name in done if read_answer(config.folder(name)).verdict == "failed"]


def errors(config: Config) -> str:
    """Repeats the jobs' messages, which Snakemake's own have pushed off the screen."""
    logs = sorted(filter(Path.exists, ownership.job_logs(config)))
    return "\n" + "".join(log.read_text(encoding="utf-8") for log in logs)
