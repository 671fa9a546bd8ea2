"""The runs of a counters study: one for time and energy, and one for each group of events."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from perfloom.config.event_names import CYCLES, NATIVE, SOFTWARE
from perfloom.measure.collectors import ranks
from perfloom.measure.collectors.collector import Collector, Tally
from perfloom.measure.collectors.frequency import frequency_notes
from perfloom.measure.collectors.launch import Layout
from perfloom.measure.collectors.papi import read_regions
from perfloom.measure.samples import Instrument, Reading

# The ends of the names of an event's other metrics.
PER_CYCLE, IMBALANCE, COVERAGE = "_per_cycle", "_imbalance", "_coverage"
# Stands between a region and its metric.
IN_REGION = "@"
# Valgrind takes tens of times as long, and runs one thread at a time.
_SIMULATION_SLOWDOWN = 100
_NO_FILE = {
    "papi": "the program is linked statically or ends with _exit, which the perf collector allows",
    "regions": "the program entered no region of PAPI's high-level API",
}

# One process's tallies, by region and event.
Tallies = Mapping[str, Mapping[str, Tally]]


def timing(
    meter: Instrument, layout: Layout, pinned: bool, kilohertz: int = 0, places: bool = False
) -> Instrument:
    """`meter` measures energy, or is a plain instrument. `places` also notes the placement."""

    def read(folder: Path) -> Reading:
        starts = ranks.read_starts(folder, layout)
        if problem := ranks.layout_problem(starts, layout):
            return Reading(notes=[problem])
        usage = ranks.usage(starts, pinned)
        energy = meter.read(folder) if meter.read else Reading()
        notes = [*usage.notes, *energy.notes, *[ranks.placement(starts, layout)] * places]
        notes += frequency_notes(starts, kilohertz) if kilohertz else []
        return Reading(usage.metrics | energy.metrics, notes)

    return replace(meter, read=read)


def counting(collector: Collector, events: list[str], layout: Layout, regions: bool) -> Instrument:
    mode = "regions" if regions else collector.name
    simulates = bool(collector.options)

    def processes(stem: Path) -> Iterator[Tallies]:
        if regions:
            yield from filter(None, [read_regions(stem, events)])
        for path in sorted(stem.parent.glob(f"{stem.name}.*{collector.name}")):
            tallies = collector.parse(path.read_text(errors="replace"), events)
            yield {"": dict(zip(events, tallies, strict=True))}

    return Instrument(
        name=f"{mode} {' '.join(events)}",
        inner=("perfloom-count", mode),
        variables=collector.variables(events),
        tools=collector.tools,
        read=partial(_read_counts, processes, layout, _NO_FILE.get(mode, f"{mode} wrote nothing")),
        timed=False,
        origin="simulated" if simulates else None,
        exact=simulates,
        slowdown=_SIMULATION_SLOWDOWN * layout.threads if simulates else 2,
    )


def _read_counts(
    processes: Callable[[Path], Iterator[Tallies]], layout: Layout, silence: str, folder: Path
) -> Reading:
    starts = ranks.read_starts(folder, layout)
    if problem := ranks.layout_problem(starts, layout):
        return Reading(notes=[problem])
    regions: dict[str, dict[str, list[tuple[str, Tally]]]] = defaultdict(lambda: defaultdict(list))
    for start in starts:
        if not (found := list(processes(start.stem))):
            return Reading(notes=[f"The events are empty: {silence}."])
        for region, tallies in (item for process in found for item in process.items()):
            for event, tally in tallies.items():
                regions[region][event].append((start.rank, tally))
    everyone = list(dict.fromkeys(start.rank for start in starts))
    metrics: dict[str, float] = {}
    notes = []
    for region, events in regions.items():
        reading = combine(events, everyone)
        prefix = f"{region}{IN_REGION}" if region else ""
        # The program's time comes from the run without a collector.
        metrics |= {prefix + k: v for k, v in reading.metrics.items() if region or not _is_time(k)}
        notes += reading.notes
    return Reading(metrics, list(dict.fromkeys(notes)))


def _is_time(metric: str) -> bool:
    return metric in ("time", f"time{IMBALANCE}")


def combine(events: Mapping[str, Sequence[tuple[str, Tally]]], everyone: Sequence[str]) -> Reading:
    """Totals over ranks, and their rates by the cycles of the same run."""
    metrics: dict[str, float] = {}
    notes = []
    for event, tallies in events.items():
        name = event.removeprefix(NATIVE)
        if failed := next((tally for _, tally in tallies if tally.value is None), None):
            notes.append(f"{name} is empty: {failed.reason}.")
            continue
        by_rank = dict.fromkeys(everyone, 0.0)
        for rank, tally in tallies:
            by_rank[rank] += tally.value or 0
        values = list(by_rank.values())
        metrics[name] = max(values) if event == "time" else sum(values)
        if len(values) > 1:
            metrics[name + IMBALANCE] = ranks.imbalance(values)
        if event != "time" and event not in SOFTWARE:
            metrics[name + COVERAGE] = min(tally.coverage for _, tally in tallies)
    if cycles := metrics.get(CYCLES):
        names = (event.removeprefix(NATIVE) for event in events if event not in (CYCLES, "time"))
        metrics |= {name + PER_CYCLE: metrics[name] / cycles for name in names if name in metrics}
    return Reading(metrics, notes)
