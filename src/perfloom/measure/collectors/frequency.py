"""Runs a point at the CPU frequency that its `frequency` parameter gives, in GHz."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from perfloom.config.counters import reserved_mistake
from perfloom.core.errors import MissingTool, UserError
from perfloom.core.records import Value
from perfloom.measure.collectors import TOOLS
from perfloom.measure.collectors.launch import Launcher, Layout
from perfloom.measure.collectors.ranks import Start
from perfloom.measure.collectors.sysfs import cpu_list, read_sysfs
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Instrument

_POLICIES = "devices/system/cpu/cpufreq"
_SCRIPT = {"perfloom-frequency": TOOLS / "frequency.sh"}


@dataclass(frozen=True)
class Policy:
    """CPUs that share a clock. Frequencies are in kHz."""

    name: str
    lowest: int
    highest: int
    # Empty where the driver takes anything in the range.
    steps: list[int]


def kilohertz_of(gigahertz: Value) -> int:
    if mistake := reserved_mistake("frequency", gigahertz):
        raise UserError(mistake)
    return round(float(gigahertz) * 1e6)


def settable_policies(machine: Machine, launcher: Launcher) -> list[Policy]:
    """Those of the CPUs in use. Slurm sets the frequency itself, so there we need none."""
    if launcher.kind == "srun":
        return []
    wanted = ("related_cpus", "cpuinfo_m??_freq", "scaling_m??_freq", "scaling_available_freq*")
    files = read_sysfs(machine, *(f"{_POLICIES}/policy*/{name}" for name in wanted))
    policies = []
    for path, related in files.items():
        folder, _, name = path.rpartition("/")
        if name != "related_cpus" or not set(cpu_list(related.text)) & set(launcher.cpus):
            continue
        if not all(files[f"{folder}/scaling_{end}_freq"].writable for end in ("min", "max")):
            raise MissingTool(
                f"this user may not set the CPU frequency of {machine.name}. Run `sudo chown $USER "
                f"/sys/{_POLICIES}/policy*/scaling_m??_freq` there, or leave `frequency` out."
            )
        lowest, highest = (
            int(files[f"{folder}/cpuinfo_{end}_freq"].text) for end in ("min", "max")
        )
        steps = files.get(f"{folder}/scaling_available_frequencies")
        listed = sorted(map(int, steps.text.split())) if steps else []
        policies.append(Policy(folder.rpartition("/")[2], lowest, highest, listed))
    if not policies:
        raise MissingTool(
            f"the CPU frequency of {machine.name} cannot be set: it has no cpufreq driver, as is "
            "usual in a virtual machine. Leave `frequency` out of the space."
        )
    return policies


def at_frequency(
    instrument: Instrument, kilohertz: int, policies: Sequence[Policy], layout: Layout
) -> Instrument:
    if not policies:
        variables = {"SLURM_CPU_FREQ_REQ": str(kilohertz)}
        return replace(instrument, variables={**instrument.variables, **variables})
    if layout.nodes > 1:
        raise UserError("`frequency` on several nodes needs Slurm, with `srun` as the launcher.")
    for policy in policies:
        if kilohertz not in (policy.steps or range(policy.lowest, policy.highest + 1)):
            offered = ", ".join(f"{step / 1e6:g}" for step in policy.steps)
            offered = offered or f"{policy.lowest / 1e6:g} to {policy.highest / 1e6:g}"
            raise UserError(
                f"`frequency`: {policy.name} of the CPU offers {offered} GHz, and not "
                f"{kilohertz / 1e6:g}. The target's `cores` can choose one kind of core."
            )
    variables = {
        "PERFLOOM_KILOHERTZ": str(kilohertz),
        "PERFLOOM_POLICIES": " ".join(policy.name for policy in policies),
    }
    return replace(
        instrument,
        outer=("perfloom-frequency", *instrument.outer),
        variables={**instrument.variables, **variables},
        tools={**instrument.tools, **_SCRIPT},
    )


def frequency_notes(starts: Sequence[Start], kilohertz: int) -> list[str]:
    """Slurm and some drivers ignore a request without a word."""
    seen = statistics.median(each.kilohertz for each in starts)
    if abs(seen / kilohertz - 1) < 0.1:
        return []
    found = "another" if seen else "none"
    return [
        f"A frequency of {kilohertz / 1e6:g} GHz was asked for, and the CPU reported {found} as "
        "the program ended. The request may have been ignored: do not rely on these rows."
    ]
