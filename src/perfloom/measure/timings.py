"""The lines that the runner writes: one for each start of a program."""

import signal
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Timing:
    """A line that the runner wrote."""

    start: float
    end: float
    cpu: float
    memory: float
    status: str


def read_timings(text: str) -> list[Timing]:
    rows = (line.split() for line in text.strip().splitlines())
    return [Timing(float(a), float(b), float(c), float(d), status) for a, b, c, d, status in rows]


def usage_of(timings: list[Timing]) -> dict[str, float]:
    """A command may start the program several times, in turn or at once."""
    time = covered = 0.0
    for timing in sorted(timings, key=lambda each: each.start):
        time += max(0, timing.end - max(timing.start, covered))
        covered = max(covered, timing.end)
    return {
        "time": round(time, 9),
        "cpu_time": sum(timing.cpu for timing in timings),
        "max_rss": max(timing.memory for timing in timings),
    }


def statuses_of(timings: list[Timing]) -> str:
    """In the order of the starts, unless some overlap, which leaves that order to chance."""
    ordered = sorted(timings, key=lambda each: each.start)
    statuses = [each.status for each in ordered if each.status != str(-signal.SIGPIPE)]
    overlap = any(later.start < earlier.end for earlier, later in pairwise(ordered))
    return ", ".join(sorted(statuses) if overlap else statuses)
