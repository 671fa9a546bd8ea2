"""The `google_benchmark` format: Google Benchmark's JSON or CSV.

The default objective is `time`, with one best point for each benchmark and size.

Give the file of `--benchmark_out`, or what `--benchmark_format=csv` printed.

- Each of `--benchmark_repetitions` is a sample. Rows such as `_mean`, `_stddev`, `_BigO` and `_RMS`
  are no points. If the file has nothing else for a benchmark, its median is the only sample.
- `BM_Copy/64/tile:8/threads:2` becomes the parameters `benchmark`, `arg1`, `tile` and `threads`. An
  argument without a name is taken for a size.
- `time` and `cpu_time` are for one iteration, in seconds. Rates and your own counters keep their
  names.
- With several threads, `time` is the wall time over the iterations of all threads, so the best
  throughput ranks first. Since 1.9 the library reports the time of each thread, which is therefore
  divided by their number. A CSV has no version, so there each number of threads is ranked by
  itself.
- A benchmark that reports an error is a `crashed` point. One that was skipped is left out, with a
  warning.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any, cast

from perfloom.config.imports import ImportStudy
from perfloom.core.details import Details
from perfloom.core.records import Value
from perfloom.importers.cells import as_number, decimal_mark, is_number
from perfloom.importers.names import settings
from perfloom.importers.roles import defines_problem
from perfloom.importers.rows import Imported, Row, described, merged, parameters_of, tabulate
from perfloom.importers.source import (
    expecting,
    finite,
    is_figure,
    is_json,
    parse_json,
    seconds,
    unwrapped,
)
from perfloom.importers.tool_tables import records

COLUMNS = ["real_time", "name", "iterations", "cpu_time", "time_unit"]
_WHAT = "the output of Google Benchmark"
_TEXT = ["name", "time_unit", "label", "error_occurred", "error_message"]
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_NOT_METRICS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index"),
    *("threads", "real_time", "cpu_time"),
}
# What stands above a CSV, and so between two that were joined.
_CONTEXT = r"\d{4}-\d\d-\d\d[T ]|Running |Run on |CPU Caches|\s*L\d |Load Average|\*\*\*WARNING"
_ARGUMENT = re.compile(r"(?:([^:<>]+):(?!:))?(-?\d+(?:\.\d+)?[kMG]?)|([\w ]+):([^:<>]+)")
_OPTIONS = ("min_time", "min_warmup_time", "iterations")

# A row of the file, and where it stands.
Run = tuple[str, dict[str, Any]]


def read_google_benchmark(text: str, spec: ImportStudy) -> Imported:
    context, runs = _from_json(text) if is_json(unwrapped(text)) else _from_csv(text, spec.decimal)
    host = str(context.get("host_name") or "")
    divides = _divides_by_threads(context, is_json(unwrapped(text)))
    kept, summarised = _without_aggregates(runs)
    rows, skipped = [], dict[str, None]()
    for place, run in kept:
        with expecting("a result of Google Benchmark", place):
            if run.get("skipped"):
                skipped[run["name"]] = None
            else:
                rows.append(_row(run, host, divides is False))
    warnings = []
    if summarised:
        warnings.append(
            f"The file has only aggregates for {summarised:,} of its benchmarks, so the median is "
            "the only sample of each. Run without --benchmark_report_aggregates_only for intervals."
        )
    if skipped:
        warnings.append(f"These were skipped, and are left out: {', '.join(skipped)}.")
    if context.get("cpu_scaling_enabled"):
        warnings.append("The CPU's frequency was free to change during the run, which adds noise.")
    rows = merged(rows)
    parameters = parameters_of(rows, "name", "machine")
    # An argument without a name is nearly always a size.
    problem = [p for p in parameters if defines_problem(p) or re.fullmatch(r"arg\d+", p)]
    if divides is None and len({row.columns["threads"] for row in rows}) > 1:
        problem.append("threads")
        warnings.append(
            "The file does not say which version wrote it, and since 1.9 the times of several "
            "threads mean something else. So each number of threads is ranked by itself."
        )
    machine = {"name": host, "cpus": context.get("num_cpus"), "mhz": context.get("mhz_per_cpu")}
    return Imported(
        *tabulate(rows),
        parameters,
        problem=problem,
        is_suite=True,
        units=dict(_RATES),
        warnings=warnings,
        program=PureWindowsPath(str(context.get("executable", ""))).name,
        machines=[found] if (found := described(machine)) else [],
        details=cast(
            Details, described({key: context.get(key) for key in ("date", "library_build_type")})
        ),
    )


def _divides_by_threads(context: Mapping[str, Any], is_json: bool) -> bool | None:
    """Before 1.9 it did that to the real time. Its JSON has had the version since 1.8.4."""
    if "library_version" not in context:
        return True if is_json else None
    version = [*map(int, re.findall(r"\d+", str(context["library_version"]))[:2])]
    # A build from a tarball may call itself v0.0.0.
    return version < [1, 9] if any(version) else None


def _from_json(text: str) -> tuple[dict[str, Any], list[Run]]:
    document = parse_json(text)
    with expecting(_WHAT):
        results = enumerate(document["benchmarks"], 1)
        runs = [(f"result {number}", {**run, "name": str(run["name"])}) for number, run in results]
        return dict(document.get("context", {})), runs


def _from_csv(text: str, mark: str | None) -> tuple[dict[str, Any], list[Run]]:
    rows = list(records(text, _WHAT, COLUMNS, [*_TEXT, *_RATES], _CONTEXT))
    cells = [(line, cell) for line, row in rows for name, cell in row.items() if name not in _TEXT]
    mark = mark or decimal_mark(cells)
    runs = []
    for line, row in rows:
        with expecting("a result of Google Benchmark", line):
            run: dict[str, Any] = {
                name: as_number(cell, mark) if name not in _TEXT and is_number(cell) else cell
                for name, cell in row.items()
                if cell
            }
        failed = row.get("error_occurred", "").lower() == "true"
        run |= {"name": row.get("name", ""), "error_occurred": failed}
        run["skipped"] = not failed and "error_message" in run and "real_time" not in run
        runs.append((f"line {line}", run))
    context: dict[str, Any] = {"cpu_scaling_enabled": "CPU scaling is enabled" in text}
    if match := re.search(r"(?m)^Running ([^,;\n]+)", text):
        context["executable"] = match[1]
    if match := re.search(r"Run on \((\d+) X ([\d.]+) MHz", text):
        context |= settings({"num_cpus": match[1], "mhz_per_cpu": match[2]})
    return context, runs


def aggregates(iterations: Mapping[str, object]) -> dict[str, str]:
    """The benchmark that each aggregate row is of, where only names and iterations tell.

    A benchmark may itself be named `BM_mean`. Aggregates come together, and all have the number of
    repetitions for their iterations.
    """
    repeated = {
        base: count
        for name, count in iterations.items()
        if (base := name.removesuffix("_mean")) != name
        and iterations.get(f"{base}_stddev", "absent") in (count, 0)
    }
    found = {}
    for name, count in iterations.items():
        if name.endswith(("_BigO", "_RMS")) and not count:
            found[name] = name.rpartition("_")[0]
        for match in re.finditer("_", name):
            if (base := name[: match.start()]) in repeated and count in (repeated[base], 0):
                found[name] = base
    return found


def _without_aggregates(runs: list[Run]) -> tuple[list[Run], int]:
    """The single runs, with the median of each benchmark that has none, and the number of those."""
    by_name = aggregates({run["name"]: run.get("iterations") for _, run in runs})
    single, summaries = [], defaultdict[str, dict[str, Run]](dict)
    for place, run in runs:
        name, kind = run["name"], run.get("run_type")
        if kind == "iteration" or (kind != "aggregate" and name not in by_name):
            single.append((place, run))
        else:
            base = str(run.get("run_name") or by_name.get(name, name))
            stand_in = run | {"name": base, "iterations": None}
            summaries[base][name.removeprefix(base)] = place, stand_in
    measured = {run["name"] for _, run in single}
    stand_ins = [
        centre
        for base, found in summaries.items()
        if base not in measured and (centre := found.get("_median") or found.get("_mean"))
    ]
    return single + stand_ins, len(stand_ins)


def _parameters(name: str) -> dict[str, Value]:
    """`BM_Copy/64/tile:8/threads:2` as a benchmark and its arguments."""
    family, *parts = name.split("/")
    arguments, unnamed = {}, 0
    for part in parts:
        match = _ARGUMENT.fullmatch(part)
        key = match and (match[1] or match[3])
        if not match or key in _OPTIONS or key in arguments:
            family += f"/{part}"
        elif key != "repeats":
            unnamed += not key
            arguments[key or f"arg{unnamed}"] = match[2] or match[4]
    own = settings(arguments, ["benchmark", "name", "label"])
    return {"benchmark": family, **own, "threads": own.get("threads", 1)}


def _row(run: dict[str, Any], host: str, is_for_each_thread: bool) -> Row:
    columns = _parameters(run["name"]) | {"name": run["name"], "machine": host}
    if run.get("error_occurred"):
        return Row(columns, {}, "crashed", str(run.get("error_message") or "it reported an error"))
    clocks = {"time": "real_time", "cpu_time": "cpu_time"}
    samples = {ours: [seconds(run[name], run["time_unit"])] for ours, name in clocks.items()}
    if is_for_each_thread:
        samples["time"][0] /= finite(run.get("threads", columns["threads"]))
    for name, value in run.items():
        if name not in _NOT_METRICS and is_figure(value):
            samples["time_imported" if name == "time" else name] = [value]
    return Row(columns, samples, notes=described({"label": run.get("label")}))
