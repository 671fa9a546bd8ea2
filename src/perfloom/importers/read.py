"""Every format: its reader comes first, then the config's choices, then the tables.

- Each row of the source is a row of `points.csv`. A failed one has a `status` and a `reason`. Rows
  with equal parameters are ranked together, as samples of one point.
- A row that cannot be read is an error with its file and line. In a JSON file whose syntax is
  sound, the error names the file, and for T4 the result's number.
- Nothing is evaluated as code, and no sample is made up. With one sample a point, the verdict is
  `too_few_samples`.
- Rows that differ only in `flags` make a flags study. Its baseline is `-O3`, or else the first of
  `-O2`, `-Os`, `-O1` and `-O0` that the file has.
- Text is UTF-8 unless `encoding` says otherwise. A file whose name ends in `.gz` is decompressed.
- A file may be 256 MiB, and 512 MiB once decompressed. A table may have 10,000 columns.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd

from perfloom.config.imports import Format, ImportStudy
from perfloom.core.errors import UserError, about
from perfloom.core.records import UNITS, Objective, StudyInfo, Value
from perfloom.importers.ck import read_ck
from perfloom.importers.counter_runs import read_papi_runs, read_perf_runs
from perfloom.importers.csv_study import read_csv_study
from perfloom.importers.formats import detect, detect_text
from perfloom.importers.google_benchmark import read_google_benchmark
from perfloom.importers.hyperfine import read_hyperfine
from perfloom.importers.kernel_tuner import read_kernel_tuner
from perfloom.importers.likwid import read_likwid
from perfloom.importers.mlups import read_mlups
from perfloom.importers.mummi import read_mummi
from perfloom.importers.names import resolve
from perfloom.importers.nsight import read_nsight
from perfloom.importers.pytest_benchmark import read_pytest_benchmark
from perfloom.importers.reframe import read_reframe
from perfloom.importers.roles import defines_problem
from perfloom.importers.rows import Imported
from perfloom.importers.source import is_json, read_text, reading
from perfloom.importers.t4 import read_t4
from perfloom.store.tables import POINT_COLUMNS, SAMPLE_COLUMNS, StudyData

# The formats that are one file, whose readers are given its text.
_OF_TEXT: dict[Format, Callable[[str, ImportStudy], Imported]] = {
    "csv": read_csv_study,
    "hyperfine": read_hyperfine,
    "google_benchmark": read_google_benchmark,
    "pytest_benchmark": read_pytest_benchmark,
    "nsight": read_nsight,
    "mummi": read_mummi,
    "mlups": read_mlups,
    "kernel_tuner": read_kernel_tuner,
    "t4": read_t4,
}
_OF_PATH: dict[Format, Callable[[Path, ImportStudy], Imported]] = {
    "likwid": read_likwid,
    "reframe": read_reframe,
    "ck": read_ck,
    "perf": read_perf_runs,
    "papi": read_papi_runs,
}
_USUAL_BASELINES = ["-O3", "-O2", "-Os", "-O1", "-O0"]


def read_import(name: str, spec: ImportStudy) -> StudyData:
    path = Path(spec.path).expanduser()
    if spec.optional and not path.exists():
        info = StudyInfo(
            name=name, kind="sweep", origin="imported", skipped=f"{path} does not exist."
        )
        samples = pd.DataFrame(columns=SAMPLE_COLUMNS)
        return StudyData(info, pd.DataFrame(columns=POINT_COLUMNS), samples)
    with about(f"studies.{name}"):
        format, warnings = _format(path, spec)
        spec = spec.model_copy(update={"format": format})
        found = _read(path, spec, format)
        found = replace(found, warnings=warnings + found.warnings)
        return _assemble(name, spec, _select(found, spec))


def _format(path: Path, spec: ImportStudy) -> tuple[Format, list[str]]:
    """The format to read the file in, and what to say about that."""
    if spec.format is None:
        if not (found := detect(path, spec.encoding)):
            raise UserError(
                f"nothing in {path} tells which tool wrote it. Set `format` to one of "
                f"{', '.join(get_args(Format))}."
            )
        if mistakes := spec.foreign_keys(found):
            raise UserError(" ".join(mistakes))
        return found, []
    if spec.format != "csv":
        return spec.format, []
    # Nearly any text can be read as a table, so the reader cannot be left to refuse it.
    text = read_text(path, spec.encoding)
    found = detect_text(text)
    if is_json(text) and found:
        raise _is_another(path, found)
    if is_json(text):
        raise UserError(
            f"{path} is JSON, not a table, and of no tool that perfloom knows. Save its results "
            "as CSV, with a row for each run."
        )
    if found not in ("hyperfine", "google_benchmark", "nsight", "likwid"):
        return "csv", []
    # A config that names columns means those of the file.
    keys = spec.model_fields_set - {"kind", "format", "path", "optional", "encoding", "credit"}
    if keys or found == "hyperfine":
        return "csv", [
            f"{path.name} is read as a plain table. `format: {found}` knows its columns."
        ]
    return found, [f"{path.name} is no plain table, and is read in the format {found}."]


def _read(path: Path, spec: ImportStudy, format: Format) -> Imported:
    try:
        if format in _OF_PATH:
            return _OF_PATH[format](path, spec)
        with reading(path):
            return _OF_TEXT[format](read_text(path, spec.encoding), spec)
    except UserError:
        found = None
        with suppress(UserError):
            found = detect(path, spec.encoding)
        if found and found not in (format, "csv"):
            raise _is_another(path, found) from None
        raise


def _is_another(path: Path, found: Format) -> UserError:
    return UserError(f"{path} is in the format {found}. Set `format` to {found}, or leave it out.")


def _assemble(name: str, spec: ImportStudy, found: Imported) -> StudyData:
    points = found.points.assign(origin="imported", round=0)
    points["dataset"] = points["dataset"].fillna("").astype("str") if "dataset" in points else ""
    # A suite's parameters are its author's, so only their names tell which of them are sizes.
    sizes = filter(defines_problem, found.parameters if found.is_suite else [])
    problem = dict.fromkeys([*found.problem, *sizes])
    varying = [c for c in problem if c in points and points[c].nunique(dropna=False) > 1]
    per = varying
    if spec.per is not None:
        known = dict.fromkeys([*found.parameters, *found.problem, "dataset"])
        per = [resolve(column, known, "per", "parameter") for column in spec.per]
    parameters = [c for c in dict.fromkeys(found.parameters + varying + per) if c != "dataset"]
    metrics = list(found.samples["metric"].unique())
    objectives = [
        Objective(metric=resolve(metric, metrics, key, "metric"), maximize=key == "maximize")
        for key, goals in {"minimize": spec.minimize, "maximize": spec.maximize}.items()
        for metric in goals
    ] or [objective for objective in found.objectives if objective.metric in metrics]

    warnings = list(found.warnings)
    if metrics and not objectives and not found.counters:
        warnings.append(
            f"Is more or less of {', '.join(metrics[:8])} better? Nothing is ranked until "
            "`maximize` or `minimize` names the result."
        )
    for column in parameters:
        points[column] = _whole_where_possible(points[column])
    points["point"] = _identify(points, parameters, found.is_suite)
    samples = _label(found.samples, points)

    has_value = points["point"].isin(samples["point"])
    lacking = points["status"].eq("ok") & ~has_value
    usable = points.assign(status=points["status"].mask(lacking, "missing"))
    usable.loc[lacking, "reason"] = "the file has no result for it"
    baseline = _find_baseline(usable, parameters, spec.baseline)
    kind: Literal["flags", "sweep", "counters"] = "counters" if found.counters else "sweep"
    changing = [c for c in parameters if c == "flags" or points[c].nunique(dropna=False) > 1]
    if changing == ["flags"] and objectives and not per:
        baseline = baseline or _usual_baseline(usable)
        if baseline:
            kind, parameters = "flags", ["flags"]
        else:
            warnings.append(
                "No row has a plain level such as -O3 for its flags, so no gain is given. Name "
                "the row to compare with in `baseline`."
            )
    source = {"format": spec.format, "source": Path(spec.path).name, "credit": spec.credit}
    info = StudyInfo(
        name=name,
        kind=kind,
        origin="imported",
        program=found.program or _only_value(points, "program"),
        parameters=parameters,
        objectives=objectives,
        per=per,
        baseline=baseline,
        counters=[metric for metric in found.counters if metric in metrics],
        units={m: unit for m in metrics + parameters if (unit := (UNITS | found.units).get(m))},
        warnings=warnings,
        machines=found.machines,
        details=found.details | {key: value for key, value in source.items() if value},
    )
    order = list(dict.fromkeys([*POINT_COLUMNS, *parameters, *points.columns]))
    points = points[order].drop(
        columns=[] if "machine" in parameters else "machine", errors="ignore"
    )
    return StudyData(info, points.reset_index(drop=True), samples)


def _only_value(points: pd.DataFrame, column: str) -> str:
    values = points[column].dropna().unique() if column in points else []
    return str(values[0]) if len(values) == 1 else ""


def _matches(points: pd.DataFrame, wanted: Mapping[str, list[Value]], key: str) -> pd.Series:
    keep = pd.Series(True, index=points.index)
    for name, values in wanted.items():
        column = points[resolve(name, points.columns, key, "column")]
        words = [" ".join(str(value).split()) for value in values]
        keep &= column.astype(object).isin([*values, *words])
        if not keep.any():
            present = ", ".join(map(str, column.dropna().unique()[:8]))
            raise UserError(
                f'`{key}`: no row is left with "{name}" equal to {" or ".join(words)}. Its values '
                f"include: {present}."
            )
    return keep


def _select(found: Imported, spec: ImportStudy) -> Imported:
    if found.points.empty:
        raise UserError(f"{spec.path} holds no results.")
    points = found.points[_matches(found.points, spec.select, "select")]
    samples = found.samples[found.samples["row"].isin(points.index)]
    return replace(found, points=points, samples=samples)


def _whole_where_possible(column: pd.Series) -> pd.Series:
    """`32.0` is the same setting as `32`."""
    is_whole = column.dtype == float and (column.mod(1).eq(0) & column.abs().lt(2**53)).all()
    return column.astype("int64") if is_whole else column


def _identify(points: pd.DataFrame, parameters: list[str], is_suite: bool) -> pd.Series:
    """Each row's id: that of its parameters, and for a repeat, of its number among them too."""
    repeat = points.groupby(["dataset", *parameters], dropna=False).cumcount()
    columns = {name: points[name] for name in parameters}
    columns["#"] = repeat.astype(object).where(repeat > 0, columns.get("#"))
    # `point_id` of each row, whose JSON is put together from that of each distinct value.
    members = []
    for name, column in sorted(columns.items()):
        codes, values = column.factorize()
        # In a suite, the other benchmarks decide whether a column holds 64, 64.0 or "64".
        plain = [str(v).removesuffix(".0") if is_suite else v for v in values.tolist()]
        texts = [f"{json.dumps(name)}:{json.dumps(value)}" for value in plain]
        members.append(np.array([*texts, ""], dtype=object)[codes])
    written = ("[{" + ",".join(filter(None, row)) + "}]" for row in zip(*members, strict=True))
    ids = ["p" + hashlib.sha256(text.encode()).hexdigest()[:11] for text in written]
    return pd.Series(ids, points.index, dtype="str")


def _label(samples: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    keys = points.reindex(columns=["point", "dataset", "machine", "round", "origin"])
    keys["machine"] = keys["machine"].astype("str").fillna("")
    return (
        samples.join(keys, on="row")
        .assign(phase="search", block="")[SAMPLE_COLUMNS]
        .reset_index(drop=True)
    )


def _find_baseline(
    points: pd.DataFrame, parameters: list[str], baseline: str | dict[str, Value] | None
) -> str | None:
    if baseline is None:
        return None
    wanted = {"flags": baseline} if isinstance(baseline, str) else baseline
    rows = points[_matches(points, {name: [value] for name, value in wanted.items()}, "baseline")]
    sound = rows[rows["status"] == "ok"]
    if sound.empty:
        raise UserError(f"`baseline`: that row failed ({rows['reason'].iloc[0]}). Choose another.")
    if open_columns := [name for name in parameters if sound[name].nunique() > 1]:
        raise UserError(
            f"`baseline`: {len(sound)} rows match. Give it, or `select`, a value for "
            f"{', '.join(open_columns)} too."
        )
    return str(sound["point"].iloc[0])


def _usual_baseline(points: pd.DataFrame) -> str | None:
    sound = points[points["status"] == "ok"].drop_duplicates("flags")
    by_flags = dict(zip(sound["flags"], sound["point"], strict=True))
    return next((by_flags[level] for level in _USUAL_BASELINES if level in by_flags), None)
