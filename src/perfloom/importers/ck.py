"""The `ck` format: Collective Knowledge's experiment entries, or a result page saved as text.

The default objective is `time`, then `binary_size`, with one best point for each program, command,
dataset, compiler and CPU.

CK times a loop of `calibration` runs. `time`, `energy_a15` and `energy_a7` are for one run, and
`fastest_total` is the figure that CK's page shows. `spread` is (slowest − fastest) ÷ fastest.

- `time`. An entry's folder: Every sample. A saved page: The fastest sample only.
- `flags`. An entry's folder: Always known. A saved page: Empty where the page hid a long string.
- Equal machine code. An entry's folder: Known from CK's hash. The gap between such rows is reported
  as noise. A saved page: Unknown.
- Also. An entry's folder: `binary_size`, `object_size`, `compile_time`. A saved page:
  `binary_size`, `object_size`.

A repository with several programs, datasets, compilers or CPUs has a best point for each. To get
one's gain over the baseline, pick it, as in `select: {program: zlib, command: decode, compiler: gcc
7.1.0}`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perfloom.config.imports import ImportStudy
from perfloom.core.errors import UserError
from perfloom.core.records import Objective, Status, Value
from perfloom.importers.ck_page import read_page
from perfloom.importers.rows import Imported, Row, tabulate
from perfloom.importers.source import expecting, finite, read_json, read_text, reading

_POINT_FILE = re.compile(r"ckp-(\w+)\.(flat|\d+)\.json")
_PROBLEM = ["program", "command", "dataset_uoa", "dataset_file", "compiler", "cpu"]
_RUN, _COMPILE = "characteristics#run#", "characteristics#compile#"

# Every value that CK recorded under a key such as `characteristics#run#repeat`.
Recorded = dict[str, list[Any]]


def read_ck(path: Path, spec: ImportStudy) -> Imported:
    if path.is_dir():
        rows, warnings = list(_read_entries(path, spec.encoding)), list[str]()
    else:
        with reading(path):
            rows, warnings = read_page(read_text(path, spec.encoding))
    points, samples = tabulate(rows)
    cpus = points["cpu"].dropna().unique()
    return Imported(
        points.assign(machine=points["cpu"]),
        samples,
        ["flags"],
        objectives=[Objective(metric="time"), Objective(metric="binary_size")],
        problem=_PROBLEM,
        units={"object_size": "bytes", "energy_a15": "J", "energy_a7": "J"},
        warnings=warnings,
        machines=[{"name": cpu, "cpu": cpu} for cpu in cpus],
    )


def _read_entries(folder: Path, encoding: str) -> Iterator[Row]:
    entries: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file in sorted(folder.rglob("ckp-*.json")):
        if match := _POINT_FILE.fullmatch(file.name):
            entries[file.parent][match[1]].append(file)
    if not entries:
        raise UserError(
            f"{folder} holds no CK points (ckp-*.flat.json or ckp-*.0001.json). Give the folder "
            "of an experiment entry, or of a repository."
        )
    for entry, points in entries.items():
        meta_file = entry / ".cm" / "meta.json"
        with reading(meta_file), expecting("the description of a CK entry"):
            description = read_json(meta_file, encoding) if meta_file.exists() else {}
            meta = dict(description.get("meta", {}))
        for uid, files in points.items():
            with reading(files[-1]), expecting("a CK point"):
                yield _row(_recorded(files, encoding), meta, entry.resolve().name, uid)


def _recorded(files: list[Path], encoding: str) -> Recorded:
    recorded: Recorded = defaultdict(list)
    if files[-1].name.endswith(".flat.json"):
        for key, value in read_json(files[-1], encoding).items():
            name, _, statistic = key.removeprefix("##").rpartition("#")
            if statistic == "all" and value:
                recorded[name] = list(value)
            elif statistic == "min" and value is not None:
                recorded.setdefault(name, [value])
        return recorded
    for file in files:
        raw = read_json(file, encoding)
        parts = [{"characteristics": item} for item in raw["characteristics_list"]]
        for part in [*parts, {key: raw.get(key, {}) for key in ["choices", "features"]}]:
            for name, value in _flatten(part):
                recorded[name].append(value)
    return recorded


def _flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}#")
        else:
            yield prefix + key, value


def _row(recorded: Recorded, meta: dict[str, Any], entry: str, uid: str) -> Row:
    def text(key: str, meta_key: str = "") -> str | None:
        found = [*recorded[key], meta.get(meta_key)]
        return next((str(value).strip() for value in found if value), None)

    def numbers(key: str) -> list[float]:
        return [finite(value) for value in recorded[key] if value is not None]

    repeats = [repeat for repeat in numbers(_RUN + "repeat") if repeat > 0]

    def for_one_run(totals: list[float]) -> list[float]:
        if len(set(repeats)) > 1:
            return [total / n for total, n in zip(totals, repeats, strict=True)] if totals else []
        return [total / max(repeats, default=1) for total in totals]

    totals = numbers(_RUN + "execution_time_kernel_0")
    # CK has already divided `execution_time` by the repeats.
    divided = numbers(_RUN + "execution_time")
    times = for_one_run(totals) if totals and (repeats or not divided) else divided
    status, reason = _outcome(recorded, timed=bool(times))
    samples = {
        "binary_size": numbers(_COMPILE + "binary_size")[:1],
        "object_size": numbers(_COMPILE + "obj_size")[:1],
        "compile_time": numbers(_COMPILE + "compilation_time"),
        "time": times,
    } | {
        f"energy_{cores}": for_one_run(numbers(f"{_RUN}run_time_state#energy_{cores}_mem_gpu"))
        for cores in ["a15", "a7"]
    }
    flags = recorded[_COMPILE + "joined_compiler_flags"]
    family = (text("choices#compiler_description_uoa") or "").split("-")[0]
    version = text("features#compiler_version#str")
    compiler = f"{family} {version}".strip() if version else text("", "compiler")
    columns: dict[str, Value | None] = {
        "flags": " ".join(flags[0].split()) if flags else None,
        # Without a name, points of different entries may be of different programs.
        "program": text("choices#data_uoa", "program_uoa") or entry,
        "command": text("choices#cmd_key", "cmd_key"),
        "dataset_uoa": text("choices#dataset_uoa", "dataset_uoa"),
        "dataset_file": text("choices#dataset_file", "dataset_file"),
        "compiler": compiler,
        "cpu": text("features#platform#cpu#name", "cpu_name"),
        "binary": text(_COMPILE + "md5_sum"),
        "entry": entry,
        "uid": uid,
        "calibration": int(repeats[0]) if repeats else None,
        "fastest_total": min(totals) if totals else None,
        "spread": max(times) / min(times) - 1 if min(times, default=0) > 0 else None,
    }
    return Row(columns, samples if status == "ok" else {}, status, reason)


def _outcome(recorded: Recorded, timed: bool) -> tuple[Status, str]:
    stages = [_COMPILE, _RUN, "pipeline_state#"]
    reason = next((str(why) for at in stages for why in recorded[at + "fail_reason"] if why), "")
    if "no" in recorded[_COMPILE + "compilation_success"]:
        return "build_failed", reason or "CK could not compile it"
    if "yes" in recorded[_RUN + "output_check_failed"]:
        return "wrong_output", reason or "it failed CK's check of the output"
    if "no" in recorded[_RUN + "run_success"] or "yes" in recorded["pipeline_state#fail"]:
        status: Status = "timeout" if re.search("timed? ?out", reason.lower()) else "crashed"
        return status, reason or "CK could not run it"
    return ("ok", "") if timed else ("crashed", reason or "CK recorded no time")
