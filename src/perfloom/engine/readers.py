"""Two readers of a step's events, its log and progress.json, and the reader of that log."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from perfloom.core.events import Event, Reader, read_by
from perfloom.store.paths import PROGRESS, Paths
from perfloom.system.files import write_json

_CAVEAT = "Unconfirmed: the best of many noisy samples looks better than it is."


@contextmanager
def reading(results: Paths, study: str, fresh: bool, reader: Reader | None) -> Iterator[None]:
    """`reader` gets the events too, and `fresh` begins a new log."""
    (path := results.events(study)).parent.mkdir(parents=True, exist_ok=True)

    def log(event: Event) -> None:
        fields = {name: value for name, value in vars(event).items() if value}
        print(json.dumps({"time": round(time.time(), 3), **fields}), file=file)

    def progress(event: Event) -> None:
        if event.kind == "leader" and event.best:
            content = {"round": event.round, "note": _CAVEAT, "best": event.best}
            write_json(results.study(study) / PROGRESS, content)

    with (
        path.open("w" if fresh else "a", buffering=1) as file,
        read_by(log, progress, *filter(None, [reader])),
    ):
        try:
            yield
        except Exception:
            # It is not merely unfinished: the error says what must change.
            (results.study(study) / PROGRESS).unlink(missing_ok=True)
            raise


class Follower:
    """Reads the events that other processes add to the logs, here or on a cluster's nodes."""

    def __init__(self, since: float) -> None:
        self._since = since
        # By study: its log's first line, which tells a new log, and how much of it has been read.
        self._read: dict[str, tuple[bytes, int]] = {}

    def news(self, results: Paths, study: str) -> Iterator[Event]:
        if not (path := results.events(study)).exists():
            return
        with path.open("rb") as file:
            first = file.readline()
            known, offset = self._read.get(study, (first, 0))
            offset = file.seek(offset if first == known else 0)
            whole, end, _ = file.read().rpartition(b"\n")
        self._read[study] = first, offset + len(whole + end)
        for line in whole.splitlines():
            try:
                fields = json.loads(line)
            except ValueError:
                continue  # A kill cut it short.
            if fields.pop("time") >= self._since:
                yield Event(**fields)
