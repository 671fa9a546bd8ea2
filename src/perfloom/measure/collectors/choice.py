"""Chooses the collector that really counts on the target, and the events of each of its runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from perfloom.config.counters import CounterOptions
from perfloom.config.event_names import CYCLES, GENERIC, NATIVE, PRESETS, SOFTWARE
from perfloom.core.errors import MissingTool, UserError, suggest
from perfloom.importers.presets import our_name
from perfloom.measure.collectors.cachegrind import cachegrind
from perfloom.measure.collectors.collector import Collector, Tally, trial
from perfloom.measure.collectors.packing import Group, natives_of, pack
from perfloom.measure.collectors.papi import papi
from perfloom.measure.collectors.perf import perf
from perfloom.measure.collectors.sysfs import ask
from perfloom.measure.machines import Machine

_NO_PMU = "no hardware counter works here, as is usual in a virtual machine"
# How perf and PAPI say so.
_ABSENT = ("not supported", "Event does not exist", "Not supported by component")


@dataclass(frozen=True)
class Choice:
    collector: Collector | None
    why: str
    # The events of each run, cycles first where they count.
    groups: list[list[str]] = field(default_factory=list)
    # The reason for each event that will stay empty.
    missing: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """Each event tried on its own with one collector."""

    collector: Collector
    tallies: dict[str, Tally]
    cycles: Tally

    @property
    def working(self) -> list[str]:
        return [event for event, tally in self.tallies.items() if tally.value is not None]

    @property
    def hardware(self) -> list[str]:
        return [event for event in self.working if event not in SOFTWARE]


def choose(machine: Machine, options: CounterOptions) -> Choice:
    events = list(dict.fromkeys(map(our_name, options.events)))
    if not events:
        return Choice(None, "the study names no events")
    if machine.plan.target.emulator:
        why = "under an emulator, the events would be the emulator's"
        return Choice(None, why, missing=dict.fromkeys(events, why))
    makers: dict[str, Callable[[], Collector]] = {
        "perf": lambda: perf(machine),
        "papi": lambda: papi(machine),
        "cachegrind": lambda: cachegrind(machine, options.caches),
    }
    named = "papi" if options.regions else options.collector
    surveys: list[Survey] = []
    findings = []
    for name in makers if named == "auto" else [named]:
        # A later collector can add nothing, and a simulation never displaces real counts.
        if any(s.working == events or (name == "cachegrind" and s.hardware) for s in surveys):
            break
        try:
            surveys.append(_survey(machine, makers[name](), events))
            findings.append(_finding(surveys[-1]))
        except MissingTool as error:
            if named != "auto":
                raise MissingTool(f"the {name} collector cannot run: {error}.") from None
            findings.append(str(error))
    _refuse_unknown(machine, surveys, events, strict=named != "auto")
    why = "; ".join(findings)
    best = max(surveys, key=lambda s: (len(s.hardware), len(s.working)), default=None)
    if best is None or not best.working:
        return Choice(None, why, missing=dict.fromkeys(events, why))
    missing = {e: tally.reason for e, tally in best.tallies.items() if tally.value is None}
    return Choice(best.collector, why, _groups(machine, best, options.registers), missing)


def _survey(machine: Machine, collector: Collector, events: Sequence[str]) -> Survey:
    spelt = [event for event in dict.fromkeys([CYCLES, *events]) if collector.spell(event)]
    if collector.options:
        tried = trial(machine, collector, spelt) if spelt else {}
    else:
        tried = {event: trial(machine, collector, [event])[event] for event in spelt}
        # Some hypervisors let a counter be opened and then never move it.
        is_dead = tried[CYCLES].value == 0
        if is_dead or tried[CYCLES].reason in _ABSENT:
            for event, tally in tried.items():
                if event not in SOFTWARE and (tally.value == 0 or tally.reason in _ABSENT):
                    tried[event] = Tally(reason=_NO_PMU)
    unnamed = Tally(reason=f"{collector.name} has no such event")
    tallies = {event: tried.get(event, unnamed) for event in events}
    return Survey(collector, tallies, tried.get(CYCLES, unnamed))


def _finding(survey: Survey) -> str:
    verb = "simulates" if survey.collector.options else "counts"
    text = f"{survey.collector.name} {verb} {len(survey.working)} of {len(survey.tallies)} events"
    reasons = [tally.reason for tally in survey.tallies.values() if tally.value is None]
    is_blocked = reasons and not survey.hardware
    return f"{text} ({max(reasons, key=reasons.count)})" if is_blocked else text


def _refuse_unknown(
    machine: Machine, surveys: list[Survey], events: list[str], strict: bool
) -> None:
    """Without counters the tools know no native names, so then `auto` only leaves them empty."""
    if not (strict or any(survey.cycles.value for survey in surveys)):
        return
    for event in events:
        asked = [survey for survey in surveys if survey.collector.spell(event)]
        is_native = event not in (*PRESETS, *GENERIC, *SOFTWARE)
        if is_native and asked and all(s.tallies[event].is_unknown for s in asked):
            listings = (ask(machine, f"{s.collector.listing} 2>/dev/null")[1] for s in asked)
            known = {name for listing in listings for name in listing.split()}
            name = event.removeprefix(NATIVE)
            raise UserError(
                f'`events`: {machine.name} has no event named "{name}". '
                f"{suggest(name, known, 'events')}"
            )


def _groups(machine: Machine, survey: Survey, registers: int | None) -> list[list[str]]:
    if survey.collector.options:
        return [survey.working]
    cycles = [CYCLES] if survey.cycles.value else []
    own = survey.cycles.natives or frozenset(cycles)
    natives = {
        event: (survey.tallies[event].natives or frozenset({event})) - own
        for event in survey.hardware
        if event != CYCLES
    }

    def fits(group: Group) -> bool:
        if registers:
            return len(natives_of(group, natives)) + len(cycles) <= registers
        tallies = trial(machine, survey.collector, [*cycles, *sorted(group)])
        # PAPI accepts a set that the kernel then never has room for, and reads it as zeros.
        moved = all(tallies[event].value for event in cycles)
        return moved and all(t.value is not None and t.coverage > 0.99 for t in tallies.values())

    groups = [[*cycles, *group] for group in pack(natives, fits)]
    groups[0] += [event for event in survey.working if event in SOFTWARE]
    return groups
