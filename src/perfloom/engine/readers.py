"""The three readers of a step's events: the terminal, the log and progress.json."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

from tqdm import tqdm

from perfloom.events import Event, Reader, read_by
from perfloom.files import write_json

_CAVEAT = "Unconfirmed: the best of many noisy samples looks better than it is."


class Terminal:
    def __init__(self, study: str) -> None:
        self._study = study
        self._bar: tqdm[NoReturn] | None = None

    def __call__(self, event: Event) -> None:
        if event.kind == "began":
            self.close()
            # Short work stays silent, and a log file gets a line now and then, not an animation.
            interval, end = (0.5, "") if sys.stderr.isatty() else (15, "\n")
            self._bar = tqdm(
                desc=f"{self._study}: {event.text}",
                total=event.total,
                delay=min(interval * 4, 5),
                mininterval=interval,
                maxinterval=60,
                bar_format="{desc} {n}/{total} [{elapsed}<{remaining}]" + end,
            )
        elif event.kind in ("built", "sampled") and self._bar is not None:
            self._bar.update()
        elif event.kind in ("note", "warning"):
            tqdm.write(f"{self._study}: {event.text}", sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def reading(results: Path, study: str, fresh: bool, reader: Reader | None) -> Iterator[None]:
    """`reader` takes the terminal's place, and `fresh` begins a new log."""
    (path := results / "logs/studies" / study / "events.jsonl").parent.mkdir(
        parents=True, exist_ok=True
    )

    def log(event: Event) -> None:
        fields = {name: value for name, value in vars(event).items() if value}
        print(json.dumps({"time": round(time.time(), 3), **fields}), file=file)

    def progress(event: Event) -> None:
        if event.kind == "leader" and event.best:
            content = {"round": event.round, "note": _CAVEAT, "best": event.best}
            write_json(results / "studies" / study / "progress.json", content)

    with path.open("w" if fresh else "a", buffering=1) as file, ExitStack() as stack:
        stack.callback((terminal := Terminal(study)).close)
        with read_by(log, progress, reader or terminal):
            yield
