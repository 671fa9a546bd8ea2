"""Counts events with the PAPI library: over a whole process, or in a program's own regions."""

import os
from collections.abc import Sequence
from pathlib import Path

from perfloom.config.event_names import GENERIC, NATIVE, SOFTWARE
from perfloom.core.errors import MissingTool
from perfloom.importers.papi import parse_papi, totals
from perfloom.importers.source import read_text
from perfloom.measure.collectors import TOOLS
from perfloom.measure.collectors.collector import IN_KERNEL, Collector, Tally
from perfloom.measure.machines import Machine

_NANOSECONDS = ("task-clock", "cpu-clock")
# In papi.c's format, the reason for a name that PAPI rejects.
_UNKNOWN_NAME = "unknown name"


def papi(machine: Machine) -> Collector:
    words = ["-shared", "-fPIC", "-pthread", "-lpapi", "-ldl"]
    # The variable that PAPI's own documents and most sites' modules use.
    if root := os.environ.get("PAPI_DIR"):
        words += [f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib"]
    try:
        library = machine.compile([TOOLS / "papi.c"], *words)
    except MissingTool:
        raise MissingTool(
            "PAPI's header or library is not found (Debian: libpapi-dev; elsewhere set PAPI_DIR)"
        ) from None
    listing = "papi_native_avail | sed -n 's/^| \\([A-Za-z][^ ]*\\).*/\\1/p'"
    return Collector("papi", spell, parse, listing, helpers={"perfloom-papi.so": library})


def spell(event: str) -> str | None:
    if event in SOFTWARE or event in GENERIC:
        return f"perf::{event.upper()}{':u=1:k=1' if event in IN_KERNEL else ''}"
    return None if "/" in event else event.removeprefix(NATIVE)


def parse(text: str, events: Sequence[str]) -> list[Tally]:
    rows = [line.split("\t") for line in text.splitlines()]
    if [row[0] for row in rows] != [spell(event) for event in events]:
        return [Tally(reason=" ".join(text.split())[:200] or "PAPI wrote nothing")] * len(events)
    return [
        Tally(reason=rest[0], is_unknown=rest[0] == _UNKNOWN_NAME)
        if count == "-"
        else Tally(int(count) / (1e9 if event in _NANOSECONDS else 1), natives=frozenset(rest))
        for event, (_, count, *rest) in zip(events, rows, strict=True)
    ]


def read_regions(stem: Path, events: Sequence[str]) -> dict[str, dict[str, Tally]]:
    """One process's tallies and `time` by region. Under "" are its outermost regions together."""
    files = sorted(Path(f"{stem}.regions").rglob("*.json"))
    ranks = [parse_papi(read_text(path), path) for path in files]
    names = dict.fromkeys(call.region for rank in ranks for call in rank.calls)
    regions = {}
    for name in ("", *names) if names else ():
        found = totals(ranks, name or None)
        regions[name] = {"time": Tally(found.seconds)} | {
            event: Tally(found.counts.get(str(spell(event))), "PAPI left it out of its report")
            for event in events
        }
    return regions
