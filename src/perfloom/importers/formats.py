"""Telling which tool wrote a file, by what only that tool writes."""

import re
from pathlib import Path

from perfloom.config.imports import Format
from perfloom.core.errors import UserError
from perfloom.importers import google_benchmark, hyperfine, likwid, reframe
from perfloom.importers.run_names import files_in
from perfloom.importers.source import is_json, read_text, unwrapped
from perfloom.importers.tool_tables import find_header

# A program's own output may stand before the tool's.
_HEAD = 4_000_000
# Keys, and not a parse, so that a file that was cut off is still known. The first that fits wins.
_KEYS: list[tuple[Format, list[str]]] = [
    ("perf", ["counter-value", "event"]),
    ("kernel_tuner", ["tune_params_keys"]),
    ("t4", ["results", "configuration", "invalidity"]),
    ("reframe", ["session_info", "runs"]),
    ("pytest_benchmark", ["machine_info", "benchmarks"]),
    ("google_benchmark", ["benchmarks", "context|real_time"]),
    ("hyperfine", ["results", "command", "times|time_wall_clock"]),
    ("papi", ["threads", "regions"]),
]
_LINES: list[tuple[Format, re.Pattern[str]]] = [
    ("likwid", likwid.TITLE),
    ("reframe", reframe.LOG_HEADER),
    ("reframe", re.compile(r"\|ref=\S+ \(l=")),
    ("perf", re.compile(r'Performance counter stats for|"counter-value" *:')),
    ("mlups", re.compile(r"\) ?: ?~? ?\S{1,20} ?MLUPS", re.I)),
    ("ck", re.compile(r"View\s+[0-9a-f]{16}\b")),
    ("mummi", re.compile(r"application_name\W.{0,2000}nruntime", re.I)),
]
# A count, its unit, its event, for how long it ran, and the percentage that this was.
_PERF_CSV = re.compile(
    r"(?:\d|counted>|supported>)([,;\t|])(?:msec|ns|Joules|MiB)?\1[A-Za-z][^\n]{0,200}?\1\d+\1"
    r"\d+[.,]\d\d(?:\1|$)"
)
_COLUMNS: list[tuple[Format, list[str]]] = [
    ("hyperfine", hyperfine.COLUMNS),
    ("hyperfine", hyperfine.METRIC_COLUMNS),
    ("google_benchmark", google_benchmark.COLUMNS),
    ("nsight", ["Kernel Name", "Process ID"]),
    ("nsight", ["Kernel Name", "Metric Name", "Metric Unit"]),
]


def detect(path: Path, encoding: str = "utf-8") -> Format | None:
    """For a folder, the format of its first file."""
    if path.is_dir():
        if any(path.rglob("ckp-*.json")):
            return "ck"
        if any(path.rglob("rank_[0-9]*")):
            return "papi"
        found = detect(files_in(path)[0], encoding)
        return found if found in ("perf", "likwid", "reframe") else None
    if not (text := read_text(path, encoding)).strip():
        raise UserError(f"{path} is empty.")
    return detect_text(text, path.name)


def detect_text(text: str, name: str = "") -> Format | None:
    if is_json(document := unwrapped(text)):
        for format, keys in _KEYS:
            if all(re.search(rf'"({key})"\s*:', document) for key in keys):
                return format
    if is_json(text):
        return None
    head = text[:_HEAD]
    for format, columns in _COLUMNS:
        if find_header(head, columns):
            return format
    for format, pattern in _LINES:
        if pattern.search(head):
            return format
    lines = [line for line in head.split("\n", 200)[:200] if line.strip() and line[0] != "#"]
    # A table of one's own has a header, which perf's CSV has not.
    if lines and (
        _PERF_CSV.search(lines[0]) or (head.count("# started on ") and _PERF_CSV.search(head))
    ):
        return "perf"
    return "csv" if re.search(r"(?i)\.[ct]sv(\.gz)?$", name) or _is_table(lines) else None


def _is_table(lines: list[str]) -> bool:
    """Whether a header stands over rows of as many cells, with numbers among them."""
    return len(lines) > 1 and any(
        lines[0].count(separator)
        and all(line.count(separator) == lines[0].count(separator) for line in lines)
        and any(re.fullmatch(r" *-?[\d.,]+ *", cell) for cell in lines[-1].split(separator))
        for separator in ",;\t|"
    )
