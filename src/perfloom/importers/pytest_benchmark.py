"""The `pytest_benchmark` format: what `--benchmark-json` or `--benchmark-save` wrote.

The default objective is `time`, with one best point for each group and size.

Give the file of `--benchmark-json`. One from `--benchmark-save` has only medians, unless you add
`--benchmark-save-data`.

Each round is a sample, and a test's parameters are the point's. Different tests compete only if
they share a `group`. Numbers in `extra_info` become metrics.
"""

import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any, cast

from perfloom.config.imports import ImportStudy
from perfloom.core.details import Details
from perfloom.core.records import Value, digest
from perfloom.importers.names import free_name
from perfloom.importers.rows import Imported, Row, described, parameters_of, tabulate
from perfloom.importers.source import expecting, finite, is_figure, parse_json, read_each

_OWN = ["group", "test", "case", "name", "machine", "time"]
_LONGEST_VALUE = 60


def read_pytest_benchmark(text: str, spec: ImportStudy) -> Imported:
    document = parse_json(text)
    with expecting("the output of pytest-benchmark"):
        entries = list(document["benchmarks"])
        machine = _machine(document["machine_info"])
        commit = document.get("commit_info") or {}
        details = described({"date": document.get("datetime"), "commit": commit.get("id")})
    host = str(machine.get("name", ""))
    rows = read_each(lambda entry: _row(entry, host), entries, "pytest-benchmark")
    # Objects such as two lambdas are written alike, and only pytest's id tells them apart.
    counts = Counter(str(row.columns) for row in rows)
    rows = [
        replace(row, columns={**row.columns, "case": str(entry.get("param"))})
        if counts[str(row.columns)] > 1
        else row
        for row, entry in zip(rows, entries, strict=True)
    ]
    warning = (
        "The file has no single rounds, so each test's median is its only sample. Save with "
        "--benchmark-save-data, or use --benchmark-json, for intervals."
    )
    return Imported(
        *tabulate(rows),
        parameters_of(rows, "machine"),
        problem=["group"],
        is_suite=True,
        warnings=[warning] * any(e.get("stats") and not e["stats"].get("data") for e in entries),
        program=str(commit.get("project") or ""),
        machines=[machine] if machine else [],
        details=cast(Details, details),
    )


def _machine(info: dict[str, Any]) -> dict[str, Value]:
    cpu = info.get("cpu") or {}
    python = (info.get(f"python_{part}") for part in ("implementation", "version"))
    return described(
        {
            "name": info.get("node"),
            "cpu": cpu.get("brand_raw") or cpu.get("brand") or info.get("processor"),
            "cpus": cpu.get("count"),
            "architecture": info.get("machine"),
            "kernel": info.get("release"),
            "python": " ".join(filter(None, python)),
        }
    )


def _row(entry: dict[str, Any], host: str) -> Row:
    name = str(entry.get("fullname") or entry["name"])
    test = name.partition("[")[0]
    given = {free_name(k, _OWN): _value(v) for k, v in (entry.get("params") or {}).items()}
    # Tests are rivals only where their author put them in one group.
    columns = {"group": str(entry.get("group") or test), "test": test, **given, "machine": host}
    extra = entry.get("extra_info") or {}
    notes = {free_name(k, [*_OWN, *given]): _value(v) for k, v in extra.items() if not is_figure(v)}
    notes["name"] = str(entry["name"])
    if entry.get("has_error") or not (stats := entry["stats"]):
        return Row(columns, {}, "crashed", "the benchmarked function raised an error", notes)
    # A round's time is already that of one call.
    samples = {"time": [finite(time) for time in stats.get("data") or [stats["median"]]]}
    samples |= {free_name(k, _OWN): [value] for k, value in extra.items() if is_figure(value)}
    return Row(columns, samples, notes=notes)


def _value(value: Any) -> Value:
    """The same in every run, and short enough to stand in an answer."""
    if isinstance(value, bool) or is_figure(value):
        return value
    text = value if isinstance(value, str) else "None" if value is None else json.dumps(value)
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", text)
    if match := re.fullmatch(r"(?s)UNSERIALIZABLE\[(.*)\]", text):
        named = re.fullmatch(r"<(?:(?:built-in )?function|class) '?(.+?)'?>", match[1])
        text = (named or match)[1]
    return text if len(text) <= _LONGEST_VALUE else f"{text[:40]}… {digest(text)[:8]}"
