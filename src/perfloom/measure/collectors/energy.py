"""Energy and mean power, from a target's sensors, Cray's pm_counters or RAPL."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from perfloom.config.counters import Sensor
from perfloom.core.errors import MissingTool
from perfloom.core.records import digest
from perfloom.measure.collectors import TOOLS
from perfloom.measure.collectors.sysfs import ask, read_sysfs
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Instrument, Reading

_CRAY = {"sys": "energy", "cpu": "cpu_energy", "mem": "memory_energy"}
_CRAY_TICK = 0.1
_RAPL_TICK = 0.001
# Above any zone's power, so that polling by it sees every wrap.
_MOST_WATTS = 4000
_FAULTS = {
    "unreadable": "its sensor gave no number during the run",
    "backwards": "its total went down. If it wraps around, set the sensor's `wraps_at`",
    "still": "its sensor did not move. It is off, or the run is too short",
    "low": "it is below the CPU's, which it should include",
}


@dataclass(frozen=True)
class Channel:
    """One number that the meter polls. Those of a name add up, as a node's sockets do."""

    name: str
    sensor: Sensor
    # Seconds between the updates that we see.
    tick: float


def energy_instrument(machine: Machine) -> Instrument:
    """Measures `energy` and `power` in any kind of study, or raises MissingTool with the remedy."""
    target = machine.plan.target
    if target.emulator:
        raise MissingTool("energy is not measured under an emulator: it would be the emulator's.")
    if target.sensors:
        channels = [_user_channel(machine, *named) for named in target.sensors.items()]
    else:
        channels = _builtin_channels(machine)
    meter = machine.compile([TOOLS / "meter.c"], "-pthread", static=bool(machine.host))
    return Instrument(
        # A sensor's name and scale apply after the run, yet samples that differ in them differ.
        name="energy " + digest([(each.name, each.sensor.model_dump()) for each in channels])[:12],
        outer=("perfloom-meter",),
        variables={f"PERFLOOM_SENSOR_{i}": _describe(c.sensor) for i, c in enumerate(channels)},
        tools={"perfloom-meter": meter},
        read=partial(read_energy, channels, not target.sensors),
    )


def _describe(sensor: Sensor) -> str:
    kind, source = ("file", sensor.file) if sensor.file else ("command", sensor.command)
    return f"{kind} {sensor.reads} {sensor.wraps_at or 0} {sensor.interval} {source}"


def _user_channel(machine: Machine, name: str, sensor: Sensor) -> Channel:
    reader = f"head -c 200 {shlex.quote(sensor.file)}" if sensor.file else str(sensor.command)
    limit = "timeout -s KILL 5" if machine.has("timeout") else ""
    trial = f"cd /; {limit} sh -c {shlex.quote(reader)}"
    status, text = ask(machine, f"{trial} 2>/dev/null")
    if status or not re.match(r"[-+]?\.?\d[\d.]*(?![\d.,])", text):
        _, said = ask(machine, trial)
        raise MissingTool(
            f'the sensor "{name}" gives no reading on {machine.name}: "{said[:200]}". Its text '
            "must come within 5 s and start with a number, with a decimal point if any."
        )
    return Channel(name, sensor, sensor.interval if sensor.reads == "watts" else 0)


def _builtin_channels(machine: Machine) -> list[Channel]:
    files = read_sysfs(machine, "cray/pm_counters/*energy")
    cray = [
        Channel(name, Sensor(file=entry.path, reads="joules", interval=1), _CRAY_TICK)
        for name, file in _CRAY.items()
        if (entry := files.get(f"cray/pm_counters/{file}")) and entry.text
    ]
    return cray or _rapl_channels(machine)


def _rapl_channels(machine: Machine) -> list[Channel]:
    folders = ("class/powercap/intel-rapl*:*", "class/powercap/intel-rapl*:*/intel-rapl*:*")
    wanted = ("name", "energy_uj", "max_energy_range_uj")
    files = read_sysfs(machine, *(f"{folder}/{file}" for folder in folders for file in wanted))
    zones = {PurePosixPath(path).parent.name: str(PurePosixPath(path).parent) for path in files}
    names = {zone: files[f"{folder}/name"].text for zone, folder in zones.items()}
    channels: dict[tuple[str, str], Channel] = {}
    folders_of: dict[tuple[str, str], str] = {}
    # intel-rapl-mmio shows a package a second time. `core` and `uncore` are parts of a package.
    for zone in sorted(zones, key=lambda zone: ("mmio" in zone, zone)):
        role = {"package": "cpu", "dram": "mem", "psys": "sys"}.get(names[zone].split("-")[0])
        package = "" if role == "sys" else names.get(":".join(zone.split(":")[:2]), "")
        counter = files.get(f"{zones[zone]}/energy_uj")
        if not (role and counter) or (role, package) in channels:
            continue
        if not counter.text:
            raise MissingTool(
                f"{counter.path} on {machine.name} is readable only by root. Its readings can give "
                "away secret keys, so have an administrator open it to a group of trusted users "
                "alone, as docs/counters.md shows, or give the target `sensors`."
            )
        limit = int(files[f"{zones[zone]}/max_energy_range_uj"].text)
        first = next((at for key, at in folders_of.items() if _is_sibling(key, role, package)), "")
        if first and _mirrors(machine, first, zones[zone], limit):
            continue
        folders_of[role, package] = zones[zone]
        interval = min(1, max(0.001, limit * 1e-6 / _MOST_WATTS))
        sensor = Sensor(
            file=counter.path, reads="joules", scale=1e-6, wraps_at=limit, interval=interval
        )
        channels[role, package] = Channel(role, sensor, _RAPL_TICK)
    if not channels:
        raise MissingTool(
            f"{machine.name} shows neither RAPL nor Cray's pm_counters, as is usual in a virtual "
            "machine. To measure energy with a meter, give the target `sensors`."
        )
    return list(channels.values())


def _is_sibling(known: tuple[str, str], role: str, package: str) -> bool:
    """The kernel names the dies of a package `package-0-die-0`, `package-0-die-1` and so on."""
    return known[0] == role and known[1].split("-die-")[0] == package.split("-die-")[0]


def _mirrors(machine: Machine, zone: str, other: str, limit: int) -> bool:
    """Intel's dies count on their own, while AMD's all show their package's one counter.

    Only the same counter reads between two readings of the first.
    """
    paths = [f"{folder}/energy_uj" for folder in (zone, other, zone)]
    before, between, after = (int(read_sysfs(machine, path)[path].text) for path in paths)
    return (between - before) % limit <= (after - before) % limit


def read_energy(channels: Sequence[Channel], builtin: bool, folder: Path) -> Reading:
    """Sums over nodes. A part that failed on any of them is left empty."""
    nodes: dict[str, list[list[list[str]]]] = {}
    for path in sorted(folder.glob("*.energy")):
        lines = [line.split() for line in path.read_text().splitlines()]
        nodes.setdefault(path.name.rpartition("@")[0], []).append(lines)
    if not nodes:
        return Reading(
            notes=["No energy: the run did not go through `$PROGRAM`, or was cut short."]
        )

    joules = dict.fromkeys((channel.name for channel in channels), 0.0)
    watts = dict(joules)
    faults: dict[str, str] = {}
    notes = []
    for starts in nodes.values():
        for channel, readings in zip(channels, zip(*starts, strict=True), strict=True):
            amount = sum(float(line[0]) for line in readings) * channel.sensor.scale
            seconds = sum(float(line[1]) for line in readings)
            if fault := next((line[3] for line in readings if line[3] != "ok"), None):
                faults[channel.name] = fault
            elif amount <= 0:
                faults.setdefault(channel.name, "still")
            else:
                joules[channel.name] += amount
                watts[channel.name] += amount / seconds
                if seconds < 10 * channel.tick:
                    notes.append(
                        f"energy_{channel.name} is rough: a run spans fewer than 10 readings, "
                        f"which come every {channel.tick:g} s. Use a longer run."
                    )
    if builtin and "sys" in joules and joules["sys"] < joules.get("cpu", 0):
        faults.setdefault("sys", "low")

    good = [name for name in joules if name not in faults]
    metrics = {f"energy_{name}": joules[name] for name in good}
    metrics |= {f"power_{name}": watts[name] for name in good}
    if parts := _whole(good, faults) if builtin else _flagged(channels, good):
        metrics["energy"] = sum(joules[name] for name in parts)
        metrics["power"] = sum(watts[name] for name in parts)
    notes += [f"energy_{name} is empty: {_FAULTS[fault]}." for name, fault in faults.items()]
    return Reading(metrics, list(dict.fromkeys(notes)))


def _whole(good: list[str], faults: dict[str, str]) -> list[str]:
    """The system's energy includes the CPU's and the memory's.

    Many machines list a part that never works, and their sum does without it.
    """
    if "sys" in good:
        return ["sys"]
    dead = set(faults.values()) <= {"still", "low"}
    return good if "cpu" in good and dead else []


def breadth(metrics: Mapping[str, float]) -> int:
    """How much of the machine a sample's `energy` covers. Sums of unlike breadth do not compare."""
    return 2 if "energy_sys" in metrics else int("energy_mem" in metrics)


def _flagged(channels: Sequence[Channel], good: list[str]) -> list[str]:
    parts = [channel.name for channel in channels if channel.sensor.total]
    return parts if set(parts) <= set(good) else []
