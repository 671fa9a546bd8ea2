"""Counts events with `perf stat`."""

from collections.abc import Sequence
from pathlib import Path

from perfloom.config.event_names import GENERIC, NATIVE, PRESETS
from perfloom.core.errors import UserError
from perfloom.importers.perf import parse_perf
from perfloom.importers.presets import PERF_EVENTS
from perfloom.measure.collectors.collector import IN_KERNEL, Collector, Tally, locate
from perfloom.measure.machines import Machine

_FORBIDDEN = "this user may not count it; `sudo sysctl kernel.perf_event_paranoid=2` allows that"


def perf(machine: Machine) -> Collector:
    return Collector("perf", spell, parse, "perf list --raw-dump", path=locate(machine, "perf"))


def spell(event: str) -> str | None:
    if event in PERF_EVENTS or event in GENERIC:
        # User space only, as PAPI and cachegrind count, and as any user may.
        return f"{PERF_EVENTS.get(event, event)}:u"
    if event in PRESETS or "::" in event:
        return None
    return f"{event}:k" if event in IN_KERNEL else event.removeprefix(NATIVE)


def parse(text: str, events: Sequence[str]) -> list[Tally]:
    try:
        counts = parse_perf(text, Path("perf"), one_task=True)[0]
    except UserError:
        return [_complaint(text)] * len(events)
    # By position, as perf rewrites names: it adds modifiers, and core types.
    if len(counts) != len(events):
        return [Tally(reason="perf reported other events than it was asked for")] * len(events)
    return [Tally(count.value, count.reason, count.coverage) for count in counts.values()]


def _complaint(text: str) -> Tally:
    if "perf_event_paranoid" in text:
        return Tally(reason=_FORBIDDEN)
    if "syntax error" in text or "for a list of valid events" in text:
        return Tally(reason="unknown name", is_unknown=True)
    return Tally(reason=" ".join(text.split())[:200] or "perf wrote nothing")
