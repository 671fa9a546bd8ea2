"""What perf, PAPI and cachegrind have in common, and a trial of events on the target."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from perfloom.core.errors import MissingTool
from perfloom.measure.collectors import TOOLS
from perfloom.measure.collectors.sysfs import ask
from perfloom.measure.machines import Machine

# The kernel counts these in its own code, so a count of user space alone is a false zero.
IN_KERNEL = ("context-switches", "cpu-migrations")


@dataclass(frozen=True)
class Tally:
    """One event in one process. Without a value, `reason` says why."""

    value: float | None = None
    reason: str = ""
    # The share of the run in which it had a register.
    coverage: float = 1
    # The native events that a preset is made of.
    natives: frozenset[str] = frozenset()
    # Whether the tool rejects the event's name.
    is_unknown: bool = False


@dataclass(frozen=True)
class Collector:
    # Also the suffix of the file that it writes for each process.
    name: str
    # The tool's word for an event, or None if it has none.
    spell: Callable[[str], str | None]
    # Reads a file's text, or else the tool's complaint, as tallies of the events in their order.
    parse: Callable[[str, Sequence[str]], list[Tally]]
    # Prints the names of the native events.
    listing: str = "true"
    # What the tool is given in place of the events.
    options: str | None = None
    helpers: Mapping[str, Path] = field(default_factory=dict)
    # The tool's whole path: mpirun changes the PATH, and the ranks must use the one we tried.
    path: str = ""

    @property
    def tools(self) -> dict[str, Path]:
        return {"perfloom-count": TOOLS / "count.sh", **self.helpers}

    def variables(self, events: Sequence[str]) -> dict[str, str]:
        words = self.options or " ".join(str(self.spell(event)) for event in events)
        return {"PERFLOOM_EVENTS": words, "PERFLOOM_COLLECTOR": self.path}


def locate(machine: Machine, tool: str) -> str:
    status, path = ask(machine, f"command -v {tool}")
    if status:
        raise MissingTool(f"{tool} is not on the PATH")
    return path


def trial(machine: Machine, collector: Collector, events: Sequence[str]) -> dict[str, Tally]:
    """Counts the events together in a command that does nothing."""
    files, cores = collector.tools, ",".join(map(str, machine.plan.target.cores))
    if cores:
        # Each kind of core of a hybrid CPU has its own events and its own number of registers.
        files["perfloom-pin"] = machine.compile([TOOLS / "pin.c"], static=bool(machine.host))
    tools = shlex.quote(machine.retrying(lambda: machine.put(files)))
    pin = f"{tools}/perfloom-pin {cores} " if cores else ""
    values = shlex.join(f"{name}={value}" for name, value in collector.variables(events).items())
    _, text = ask(
        machine,
        f"cd {shlex.quote(machine.scratch)}; rm -f trial.*\n"
        f'export PERFLOOM_TOOLS={tools} PERFLOOM_RANK_FILE="$PWD/trial" {values}\n'
        f"{pin}{tools}/perfloom-count {collector.name} true >trial.said 2>&1 "
        f"&& cat trial*.{collector.name} 2>/dev/null || cat trial.said",
    )
    return dict(zip(events, collector.parse(text, events), strict=True))
