"""What the runner writes: a timing for each start of a program, and a trace for each run."""

import signal
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

_FAULTS = {str(-signal.Signals[f"SIG{name}"]) for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT")}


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


@dataclass(frozen=True)
class Trace:
    # None if the run ended the process that timed it.
    whole: Timing | None
    times: list[Timing]
    # The checksums of the compared files, and why any of them could not be read.
    sums: str
    missing: str
    # The bytes left on the disk, if its file system tells.
    free: int | None
    stderr: str
    # A line for each file that was sketched or written.
    files: str = ""
    notes: tuple[str, ...] = ()

    @property
    def outcome(self) -> tuple[object, ...]:
        """Equal for runs that ended alike."""
        ended = self.whole and self.whole.status, statuses_of(self.times)
        return *ended, self.sums, self.missing, self.files


def read_traces(text: str) -> list[Trace]:
    found: list[defaultdict[str, list[str]]] = []
    for line in text.split("\n"):
        name, _, rest = line.partition(" ")
        if name == "trace":
            found.append(defaultdict(list))
        elif found:
            found[-1][name].append(rest)
    texts = [defaultdict(str, {k: "\n".join(v) for k, v in each.items()}) for each in found]
    return [
        Trace(
            next(iter(read_timings(each["whole"])), None),
            _counted(read_timings(each["times"]), each["served"].partition("#")[0]),
            each["sum"].strip(),
            each["missing"].strip(),
            int(each["free"]) if each["free"] else None,
            each["stderr"].strip(),
            each["file"],
            tuple(each["served"].split("\n# ")[1:]),
        )
        for each in texts
    ]


def _counted(starts: list[Timing], served: str) -> list[Timing]:
    """Of a server that came through its load, only the load counts, and a crash as it ends."""
    crashes = [each for each in starts if each.status in _FAULTS]
    return [*read_timings(served), *crashes] if served else starts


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
