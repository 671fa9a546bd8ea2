"""What the workflow tells of a run: to `perfloom run` if that listens, or else to the terminal."""

import json
import os
import sys
from pathlib import Path

from perfloom.config.model import Config
from perfloom.engine.outcome import gather
from perfloom.engine.snakemake.jobs import exit_with

# "PID:FILE" of the `perfloom run` that prints in the workflow's place.
LISTENER = "PERFLOOM_LISTENER"


class Messenger:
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
        budgets = {name: plan.budget for name, plan in config.plans.items()}
        studies = dict.fromkeys(config.studies, 0.0) | budgets
        results = str(config.paths.root.absolute())
        self.tell(results=results, studies=studies, models=[*config.models])

    def answers(self, config: Config, since: float = 0) -> None:
        if not self._file:
            found = gather(config.paths, config.studies, config.models, since)
            print(f"\n{found.text()}", flush=True)

    def error(self, message: str) -> None:
        self.tell(error=message)
        print(message, file=sys.stderr, flush=True)
