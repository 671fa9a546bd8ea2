"""What a machine is and what state it is in, read with nothing but its shell."""

import re
from collections.abc import Sequence

from perfloom.core.errors import MissingTool
from perfloom.core.records import Value, digest
from perfloom.measure.cpus import board_cpu
from perfloom.measure.session import Session
from perfloom.system.commands import cpu_name

# The fact that holds the version of a GPU driver too old to describe its GPUs.
OLD_DRIVER = "old_gpu_driver"
# The one that holds a compiler's name for a board's CPU.
NATIVE_CPU = "native_cpu"

_DESCRIBE = """
for tool in cat chmod grep mkdir mv rm tar uname; do
    command -v $tool >/dev/null || echo "lacks $tool"
done
echo "hostname=$(uname -n)"; echo "architecture=$(uname -m)"; echo "kernel=$(uname -r)"
echo "cores=$(grep -c ^processor /proc/cpuinfo)"
# A cluster may hide the other GPUs from nvidia-smi, which renumbers ours.
gpu() { nvidia-smi --query-gpu=name,compute_cap --format=csv,noheader -i "$1" 2>/dev/null; }
first=${CUDA_VISIBLE_DEVICES:-0}
echo "found_gpu $(gpu "${first%%,*}" | grep , || gpu 0)"
case $(nvidia-smi --query-gpu=compute_cap --format=csv 2>&1) in *"not a valid field"*)
    echo "old_gpu_driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader -i 0)";;
esac
cat /proc/cpuinfo
"""

# Builtins only, as this runs beside every sample. Each line is "name=value".
STATE = """
sys=${PERFLOOM_SYSFS:-/sys}; cpu=$sys/devices/system/cpu/cpu$core
show() { if { read -r value rest <"$2"; } 2>/dev/null; then echo "$1=$value"; fi; }
show load /proc/loadavg
line() { if { read -r value <"$2"; } 2>/dev/null; then echo "$1 $value"; fi; }
line ticks /proc/stat
line ours /proc/self/stat
show governor "$cpu/cpufreq/scaling_governor"
show frequency "$cpu/cpufreq/scaling_cur_freq"
show throttle_count "$cpu/thermal_throttle/core_throttle_count"
# A Raspberry Pi 5's bus has another name, and some of its kernels have only the alarm.
for bus in "$sys"/devices/platform/soc* "$sys"/devices/platform/axi*; do
    show firmware "$bus/${bus##*/}:firmware/get_throttled"
done
for alarm in "$sys"/class/hwmon/*/in0_lcrit_alarm; do
    if { read -r kind <"${alarm%/*}/name"; } 2>/dev/null && [ "$kind" = rpi_volt ]; then
        show firmware "$alarm"
    fi
done
for zone in "$sys"/class/thermal/thermal_zone*; do show temperature "$zone/temp"; done
for device in "$sys"/class/thermal/cooling_device*; do
    if { read -r kind <"$device/type"; } 2>/dev/null; then
        case $kind in *cpufreq*|Processor) show cooling "$device/cur_state";; esac
    fi
done
"""


def describe(session: Session, cores: Sequence[int] = ()) -> dict[str, Value]:
    _, text = session.shell(_DESCRIBE)
    if lacking := re.findall(r"(?m)^lacks (\w+)$", text):
        raise MissingTool(
            f"{session.host or 'this machine'} lacks {', '.join(lacking)}. "
            "Install the usual shell utilities there, or BusyBox."
        )
    facts: dict[str, Value] = dict(re.findall(r"(?m)^(\w+)=(.*)", text))
    facts |= {"cores": int(facts["cores"]), "cpu": cpu_name(text)}
    if session.host:
        facts[NATIVE_CPU] = board_cpu(text, str(facts["architecture"]), cores)
    if gpu := re.search(r"(?m)^found_gpu (.+), (\d+)\.(\d)$", text):
        facts |= {"gpu": gpu[1], "gpu_architecture": f"sm_{gpu[2]}{gpu[3]}"}
    return {"name": session.host or facts["hostname"], **facts}


def machine_key(address: list[str], facts: dict[str, Value]) -> str:
    """Leaves out a local machine's name, which changes with every container and cluster job."""
    return digest(address, [facts.get(name) for name in ("architecture", "cpu", "cores", "gpu")])


def read_state(before: str, after: str) -> dict[str, Value]:
    """The state around one run, from the output of STATE."""

    def values(name: str, text: str) -> list[str]:
        return re.findall(rf"(?m)^{name}=(\S+)", text)

    state: dict[str, Value] = {}
    if governor := values("governor", after):
        state["governor"] = governor[0]
    # Frequencies come in kHz and temperatures in thousandths of a degree.
    for name, scale in (("load", 1), ("frequency", 1e6), ("temperature", 1e3)):
        if numbers := [float(v) for v in values(name, after) if re.fullmatch(r"[\d.]+", v)]:
            state[name] = max(numbers) / scale
    if (others := _busy_with_others(before, after)) is not None:
        state["others"] = others
    state["throttled"] = (
        values("throttle_count", before) != values("throttle_count", after)
        or any(level != "0" for level in values("cooling", before + "\n" + after))
        # A Raspberry Pi's low four bits: under-voltage, capped, throttled, soft temperature limit.
        or any(int(bits, 16) & 0xF for bits in values("firmware", before + "\n" + after))
    )
    return state


def _busy_with_others(before: str, after: str) -> float | None:
    """The share of all cores' time that went to programs which the run's shell did not start."""
    readings = []
    for text in (before, after):
        ticks = re.search(r"(?m)^ticks cpu((?: +\d+){8})", text)
        ours = re.search(r"(?m)^ours .*\)(?: \S+){11}((?: \d+){4})", text)
        if not (ticks and ours):
            return None
        user, nice, system, *rest = map(int, ticks[1].split())
        busy = user + nice + system
        readings.append((busy - sum(map(int, ours[1].split())), busy + sum(rest)))
    others, elapsed = (second - first for first, second in zip(*readings, strict=True))
    return round(others / elapsed, 3) if elapsed > 0 else None
