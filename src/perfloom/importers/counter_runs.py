"""The `perf` and `papi` formats: a file or a folder of runs whose counters were read elsewhere."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from perfloom.config.imports import ImportStudy
from perfloom.core.errors import UserError
from perfloom.importers.names import free_name
from perfloom.importers.papi import parse_papi, totals
from perfloom.importers.perf import Count, parse_commands
from perfloom.importers.presets import our_name
from perfloom.importers.rows import Imported, Row, described, tabulate
from perfloom.importers.run_names import files_in, labels_of
from perfloom.importers.source import read_text

_RANK_FILE = re.compile(r"rank_\d+(\.json)?(\.gz)?")
_CLOCKS = ["task-clock", "cpu-clock"]
_LOW_COVERAGE = 0.5


def read_perf_runs(path: Path, spec: ImportStudy) -> Imported:
    files = files_in(path)
    labels, parameters = labels_of(files, path)
    rows, units, absent, coverage = [], {}, defaultdict(set), dict[str, float]()
    hybrid, column = False, free_name("command", labels[0])
    for file, label in zip(files, labels, strict=True):
        commands: dict[str, dict[str, list[float]]] = {}
        for command, run in parse_commands(read_text(file, spec.encoding), file):
            samples = commands.setdefault(command, defaultdict(list))
            for metric, count in _perf_metrics(run).items():
                if count.value is None:
                    absent[count.reason].add(metric)
                    continue
                samples[metric].append(count.value)
                units[metric] = count.unit
                for event, part in count.parts.items():
                    samples[f"{event}_coverage"].append(part.coverage)
                    hybrid |= len(count.parts) > 1
                if count.coverage < 1:
                    samples[f"{metric}_coverage"].append(count.coverage)
                    coverage[metric] = min(count.coverage, coverage.get(metric, 1))
        rows += [Row(label | described({column: c}), samples) for c, samples in commands.items()]
    # Runs of different commands are different points, whatever their files are called.
    settings = {tuple(row.columns[name] for name in parameters) for row in rows}
    if len({tuple(row.columns.values()) for row in rows}) > len(settings):
        parameters.append(column)
    warnings = [
        f"No value for {', '.join(sorted(names))}: {reason}."
        + " The machine, if virtual, may have no such counter." * (reason == "not supported")
        for reason, names in absent.items()
    ]
    doubts = []
    if low := [f"{m} ({share:.0%})" for m, share in coverage.items() if share < _LOW_COVERAGE]:
        doubts.append(
            f"These were counted for only part of the run, and perf extrapolated the rest: "
            f"{', '.join(low)}. Record fewer events at once."
        )
    if hybrid:
        doubts.append(
            "The CPU has several types of core. Each count covers them all, weighted by the time "
            "spent on each. Pin the program to one type for counts that can be compared."
        )
    # Times and energies would give a model its answer.
    counters = [m for m, unit in units.items() if m in _CLOCKS or not unit]
    known = [*units, *(name for names in absent.values() for name in names)]
    points, samples_table = tabulate(rows)
    return Imported(
        points,
        samples_table,
        parameters,
        counters=counters,
        units=units,
        warnings=warnings + doubts + _vanished(spec, known),
        details={"collector": "perf", "doubts": doubts},
    )


def _perf_metrics(run: dict[str, Count]) -> dict[str, Count]:
    metrics: dict[str, Count] = {}
    # Shorter names first, so that `cycles` takes the preset's name before `cycles:u` can.
    for event in sorted(run, key=lambda name: name.endswith(":u")):
        name = our_name(event)
        metrics[event if name in metrics else name] = run[event]
    if "duration_time" in metrics:
        metrics["time"] = metrics.pop("duration_time")
    user, system = metrics.get("user_time"), metrics.get("system_time")
    if user and system and user.value is not None and system.value is not None:
        metrics["cpu_time"] = Count(user.value + system.value, 1, "s")
    return metrics


def read_papi_runs(path: Path, spec: ImportStudy) -> Imported:
    runs = defaultdict(list)
    for file in files_in(path):
        if file == path or _RANK_FILE.fullmatch(file.name):
            runs[file.parent if path.is_dir() else file].append(file)
    if not runs:
        raise UserError(f"{path} holds no rank_*.json. Give the folder that PAPI wrote.")
    labels, parameters = labels_of(list(runs), path)
    rows, cpus, events, incomplete = [], dict[str, None](), dict[str, None](), set[str]()
    for files, label in zip(runs.values(), labels, strict=True):
        ranks = [parse_papi(read_text(file, spec.encoding), file) for file in files]
        cpus[ranks[0].cpu] = None
        for region in dict.fromkeys(call.region for rank in ranks for call in rank.calls):
            total = totals(ranks, region)
            counts = {our_name(event): [value] for event, value in total.counts.items()}
            events |= dict.fromkeys(counts)
            incomplete.update(map(our_name, total.incomplete))
            columns = {"ranks": len(ranks), **label, "region": region, "machine": ranks[0].cpu}
            time = {"time": [total.seconds]} if total.seconds else {}
            rows.append(Row(columns, time | {"calls": [total.passes]} | counts))
    warnings = _vanished(spec, [*events, *incomplete])
    if incomplete:
        warnings.append(f"No total for {', '.join(sorted(incomplete))}: some ranks lack them.")
    if "PAPI_TOT_CYC" not in events and not spec.counters:
        warnings.append(
            "PAPI_TOT_CYC was not counted: the `cycles` in PAPI's files are ticks of the wall "
            "clock. PAPI drops unsupported events silently; list those you asked for in "
            "`counters` to have them named."
        )
    points, samples = tabulate(rows)
    return Imported(
        points,
        samples,
        list(dict.fromkeys([*parameters, "ranks", "region"])),
        problem=["region"],
        counters=list(events),
        units=dict.fromkeys(_CLOCKS, "s"),
        warnings=warnings,
        machines=[{"name": cpu, "cpu": cpu} for cpu in cpus if cpu],
        details={"collector": "papi"},
    )


def _vanished(spec: ImportStudy, found: Iterable[str]) -> list[str]:
    known = {name.lower() for name in found}
    missing = [name for name in spec.counters or [] if our_name(name).lower() not in known]
    warning = f"{', '.join(missing)}: asked for, but not in the files. The CPU may not count them."
    return [warning] * bool(missing)
