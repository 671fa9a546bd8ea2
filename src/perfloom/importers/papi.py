"""The `papi` format: the folder that PAPI's high-level API wrote, or a folder of them.

The default objective is `time`, with one best point for each region.

The files of PAPI 6 and 7 give a row for each region. Counts are added over its calls, threads and
ranks, and `instant` events are averaged. `time` is that of the slowest thread; PAPI 6.0 records
none. A folder of runs takes its parameters from their paths, as for `perf`.

PAPI's own `cycles` field counts ticks of the wall clock, and is never taken for `PAPI_TOT_CYC`.
PAPI drops the events that it cannot count without a word. List those you asked for in `counters`,
and a warning names the ones that are missing.
"""

# Free of pandas: the collectors read their own runs with it.

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfloom.importers.source import expecting, finite, parse_json, reading

# `cycles` is the wall clock in ticks, whatever the CPU did: never PAPI_TOT_CYC.
_NOT_EVENTS = {"name", "parent_region_id", "region_count", "cycles", "real_time_nsec"}
_IN_NANOSECONDS = {"perf::TASK-CLOCK", "perf::CPU-CLOCK"}


@dataclass(frozen=True)
class Call:
    """One pass of one thread through a region. PAPI 6 adds up the passes itself."""

    region: str
    thread: str
    # The regions around it, whose counts include its own.
    inside: frozenset[str]
    passes: int
    # 0 where the file has no time, as in PAPI 6.0.
    seconds: float
    # By PAPI's event name. Times are in seconds.
    counts: dict[str, float]


@dataclass(frozen=True)
class Rank:
    cpu: str
    # Events that are levels, such as a temperature, and so are averaged and not added.
    levels: frozenset[str]
    calls: list[Call]


@dataclass(frozen=True)
class Totals:
    # The longest that any one thread spent there.
    seconds: float
    passes: int
    counts: dict[str, float]
    # Events that only some calls have, so that no total can be given.
    incomplete: list[str]


def parse_papi(text: str, path: Path) -> Rank:
    """`path` is only for messages."""
    with reading(path), expecting("the output of PAPI's high-level API"):
        document = parse_json(text)
        threads = document["threads"]
        if isinstance(threads, list):
            calls = list(_calls_of_version_6(document))
        else:
            calls = [call for item in threads.items() for call in _calls(*item)]
        definitions = document.get("event_definitions", {})
        levels = {name for name, about in definitions.items() if "instant" in str(about)}
        return Rank(str(document.get("cpu_info", "")), frozenset(levels), calls)


def totals(ranks: Sequence[Rank], region: str | None = None) -> Totals:
    """Over the calls, threads and ranks of a region, or else of all the outermost regions."""
    seconds: dict[tuple[int, str], float] = defaultdict(float)
    values = defaultdict(list)
    calls = []
    for index, rank in enumerate(ranks):
        for call in rank.calls:
            # A region that is entered again from within itself is counted once.
            if (call.region == region and region not in call.inside) or not (region or call.inside):
                calls.append(call)
                seconds[index, call.thread] += call.seconds
                for event, value in call.counts.items():
                    values[event].append(value)
    levels = {event for rank in ranks for event in rank.levels}
    counts = {
        event: sum(found) / (len(found) if event in levels else 1)
        for event, found in values.items()
        if len(found) == len(calls)
    }
    return Totals(
        max(seconds.values(), default=0.0),
        sum(call.passes for call in calls),
        counts,
        [event for event in values if event not in counts],
    )


def _calls(thread: str, content: dict[str, Any]) -> Iterator[Call]:
    # The regions around whatever starts in a call, by that call's id. Parents come first.
    around: dict[str, frozenset[str]] = {"-1": frozenset()}
    for identity, record in sorted(content["regions"].items(), key=lambda item: int(item[0])):
        name, inside = str(record["name"]), around[str(record.get("parent_region_id", -1))]
        around[identity] = inside if name in inside else inside | {name}
        seconds = _value(record["real_time_nsec"]) / 1e9
        yield Call(name, thread, inside, 1, seconds, _counts(record))


def _calls_of_version_6(document: dict[str, Any]) -> Iterator[Call]:
    for thread in document["threads"]:
        for name, record in (item for region in thread["regions"] for item in region.items()):
            # `cycles` is no substitute: on Arm it does not tick at the CPU's frequency.
            seconds = _value(record.get("real_time_nsec", 0)) / 1e9
            passes = int(record["region_count"])
            yield Call(name, str(thread["id"]), frozenset(), passes, seconds, _counts(record))


def _counts(record: dict[str, Any]) -> dict[str, float]:
    return {
        event: _value(value) / (1e9 if event in _IN_NANOSECONDS else 1)
        for event, value in record.items()
        if event not in _NOT_EVENTS
    }


def _value(value: Any) -> float:
    # PAPI_hl_read turns a number into an object, with the readings on the way beside the total.
    if isinstance(value, dict):
        value = value["total"] if "total" in value else value["region_value"]
    return finite(value)
