"""Runs that tell where a program spends its time: perf's samples, or Valgrind's counts."""

import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from perfloom.core.errors import MissingTool
from perfloom.core.records import INSTRUCTIONS
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Instrument, Reading
from perfloom.system.commands import run_tool

# The last three keep it out of the home folder, and from waiting a second for a thread of its own.
_RECORD = "perf record -q -e cpu-clock -F 5000 -N -B --no-bpf-event"
_SAMPLING = f"""data=$PERFLOOM_OUT/$$.data
{_RECORD} ${{PERFLOOM_SERVER:+-p $PERFLOOM_SERVER}} -o "$data" -- "$@"; status=$?
perf script -i "$data" -F ip,sym,dso >"$data.txt" 2>/dev/null; rm -f "$data"; exit $status"""
_COUNTING = """exec valgrind -q --tool=cachegrind --cache-sim=no --trace-children=yes --vgdb=no \\
--log-file=/dev/null --cachegrind-out-file="$PERFLOOM_OUT/%p.txt" "$@" """
_SLOWDOWN = 50
_SAMPLE = re.compile(r"\s*[0-9a-f]+ (.*) \((.*)\)")
# What a compiler adds to the name of a part or a copy of a function.
_CLONE = re.compile(r"(\.(part|constprop|isra|cold|lto_priv|llvm)(\.\d+)?)+$| \[clone [^]]*]|@.*")


def profiler(machine: Machine) -> Instrument | None:
    """Its samples have a metric for each function."""
    program, probe = machine.plan.program, f"{_RECORD} -o {shlex.quote(machine.scratch)}/probe true"
    if machine.plan.target.emulator:
        return None
    if machine.retrying(lambda: machine.session.shell(probe))[0]:
        return by_instructions(machine) if program.starts_by_variable else None
    way, words = (
        Instrument("perf", read=_read_samples, timed=False, slowdown=4),
        ("sh", "-c", _SAMPLING, "sh"),
    )
    if program.serve:
        return replace(way, around_load=words)
    return replace(way, outer=words) if program.starts_by_variable else None


def by_instructions(machine: Machine, in_all: bool = False) -> Instrument | None:
    if not machine.has("valgrind"):
        return None
    return Instrument(
        INSTRUCTIONS if in_all else "valgrind",
        inner=("sh", "-c", _COUNTING, "sh"),
        read=_read_total if in_all else _read_counts,
        timed=False,
        origin="simulated",
        exact=True,
        slowdown=_SLOWDOWN,
    )


def instruction_counter(machine: Machine) -> Instrument:
    if found := by_instructions(machine, in_all=True):
        return found
    raise MissingTool(
        f"Valgrind counts the instructions, and is not on the PATH of {machine.name}."
    )


def _lines(folder: Path) -> Iterator[str]:
    for path in folder.glob("*.txt"):
        with path.open(errors="replace") as file:
            yield from file


def _read_samples(folder: Path) -> Reading:
    found = filter(None, map(_SAMPLE.match, _lines(folder)))
    return _reading(Counter(map(_function_of, found)))


def _function_of(sample: re.Match[str]) -> str:
    if sample[2].startswith("[kernel"):
        return "(the kernel)"
    return f"(unnamed code in {Path(sample[2]).name})" if sample[1] == "[unknown]" else sample[1]


def _read_counts(folder: Path) -> Reading:
    counts, name = Counter[str](), ""
    for line in _lines(folder):
        if line.startswith("fn="):
            name = line[3:].strip().replace("???", "(unnamed code)")
        elif line[:1].isdigit():
            counts[name] += int(line.split()[1])
    return _reading(counts)


def _read_total(folder: Path) -> Reading:
    totals = [int(line.split()[1]) for line in _lines(folder) if line.startswith("summary:")]
    return Reading({INSTRUCTIONS: sum(totals)} if totals else {})


def _reading(counts: Counter[str]) -> Reading:
    names = {name: name for name in counts}
    # Some builds of perf leave C++ names as they are.
    if (mangled := [name for name in counts if name.startswith("_Z")]) and shutil.which("c++filt"):
        names |= zip(mangled, run_tool(["c++filt", *mangled]).splitlines(), strict=False)
    merged = Counter[str]()
    for name, count in counts.items():
        merged[_CLONE.sub("", names[name])] += count
    return Reading({name: float(count) for name, count in merged.items()})
