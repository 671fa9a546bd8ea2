"""What the ranks of one run recorded about themselves: their times, and where they ran."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from perfloom.measure.collectors.launch import Layout
from perfloom.measure.samples import Reading

# A note that says where the ranks ran, and is no warning.
PLACEMENT = "placement: "


@dataclass(frozen=True)
class Start:
    """One start of the program. A `run` command may start each rank several times."""

    rank: str
    host: str
    start: float
    end: float
    cpu_time: float
    max_rss: float
    cpus: tuple[str, ...]
    kilohertz: float
    # What the collector wrote has this folder and this stem.
    stem: Path


def read_starts(folder: Path, layout: Layout) -> list[Start]:
    starts = []
    for path in sorted(folder.glob("*.rank")):
        fields = dict(line.partition(" ")[::2] for line in path.read_text().splitlines())
        # A launcher that we do not know tells no rank, and then each process is one.
        rank = "0" if layout.ranks == 1 else path.stem if fields["rank"] == "-1" else fields["rank"]
        start, end, cpu, memory, kilohertz = (
            float(fields[name]) for name in ("start", "end", "cpu_time", "max_rss", "kilohertz")
        )
        cpus, stem = tuple(fields["cpus"].split()), path.with_suffix("")
        starts.append(Start(rank, fields["host"], start, end, cpu, memory, cpus, kilohertz, stem))
    return starts


def layout_problem(starts: Sequence[Start], layout: Layout) -> str | None:
    ranks, hosts = len({each.rank for each in starts}), len({each.host for each in starts})
    if (ranks, hosts) == (layout.ranks, layout.nodes):
        return None
    return (
        f"{layout.ranks} ranks on {layout.nodes} nodes were asked for, and {ranks} on {hosts} "
        "reported. The program's `run` must use `$PROGRAM`, and a `launcher` must use `$ranks`."
    )


def imbalance(values: Sequence[float]) -> float:
    """How far the largest lies above the mean: 0.25 for 25%."""
    return max(values) * len(values) / sum(values) - 1 if sum(values) > 0 else 0.0


def usage(starts: Sequence[Start], pinned: bool) -> Reading:
    """A timer around the launcher would see its start-up, and miss the ranks on other nodes."""
    hosts: dict[str, list[Start]] = {}
    cpu_times: dict[str, float] = {}
    for each in starts:
        hosts.setdefault(each.host, []).append(each)
        cpu_times[each.rank] = cpu_times.get(each.rank, 0) + each.cpu_time
    metrics = {
        "time": max(_busy_seconds(local) for local in hosts.values()),
        "cpu_time": sum(cpu_times.values()),
        "max_rss": max(each.max_rss for each in starts),
    }
    if len(cpu_times) > 1:
        metrics["cpu_time_imbalance"] = imbalance(list(cpu_times.values()))
    users = Counter((each.host, cpu) for each in _by_rank(starts) for cpu in each.cpus)
    if pinned and max(users.values(), default=0) > 1:
        note = "Ranks share CPUs, as the launcher's binding left no room to pin them apart."
        return Reading(metrics, [note])
    return Reading(metrics)


def placement(starts: Sequence[Start], layout: Layout) -> str:
    """The CPUs that each rank of the first node could use, as in `0,1 | 2,3`."""
    ordered = _by_rank(starts)
    cpus = " | ".join(",".join(each.cpus) for each in ordered if each.host == ordered[0].host)
    return f"{PLACEMENT}{layout}: {cpus}"


def _by_rank(starts: Sequence[Start]) -> list[Start]:
    ordered = sorted(starts, key=lambda each: (len(each.rank), each.rank))
    return list({each.rank: each for each in ordered}.values())


def _busy_seconds(starts: Sequence[Start]) -> float:
    """The time in which any was running. Clocks of different nodes cannot be compared."""
    seconds = covered = 0.0
    for each in sorted(starts, key=lambda each: each.start):
        seconds += max(0, each.end - max(each.start, covered))
        covered = max(covered, each.end)
    return round(seconds, 9)
