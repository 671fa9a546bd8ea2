"""The `csv` format: a table with a row for each run, whose columns keep their names.

The default objective is the first time, or else the first rate, with one best point for each
workload, benchmark, program, input or size.

Columns keep their names, and the config may spell them in any letter case. A table of new rows for
a model is read in the same way.

- Commas, semicolons, tabs, bars or aligned spaces between cells: Detected.
- Titles above the header, empty rows, `#` comments, a repeated header, an unnamed column of row
  numbers: Left out.
- `1.5`, `1,5`, `1,234.5`, `1.234,5`, `1 234,5`: Numbers. If nothing in the file settles a cell such
  as `1,234`, the error asks for `decimal`.
- `Time[s]`, `Power (W)`, `time_ms`, a row of units under the header, `2.1GHz` in a cell: The
  column's unit. `800MHz` beside `1.2GHz` is converted to the commoner unit.
- An empty cell, `n/a`, `nan` or `-` among numbers: A missing value. A row without its objective has
  no rank.
- `FAILED` or `timeout` in the place of the objective: A failed point.
- Any other word among numbers, a row with too few or too many cells, a last row of totals: An error
  with the line.
- A column named `flags`, `dataset`, `status` or `reason`: Means what it does in perfloom's own
  tables.
- A column named `point`, `origin`, `round` or `samples`: Kept as `point_imported` and so on.

Each column takes one of four roles, by the last telling word of its name and by its values. So
`time steps` is a parameter and `step time` a metric.

- Parameter. Inferred for: Text, switches, names such as size, block, threads or frequency, and
  other columns that have few values or stand before the results. Set with: `parameters`.
- Counter. Inferred for: PAPI names, event codes, and names such as cycles, instructions or misses.
  Set with: `counters`.
- Metric. Inferred for: Other numbers, such as time, power, voltage and temperature. Set with:
  `minimize`, `maximize`.
- Label. Inferred for: Names such as id, run, date or note.

Parameters and counters are a model's default features. `study.json` shows what was inferred, and
`ignore` drops a column.
"""

from typing import get_args

import pandas as pd

from perfloom.config.imports import ImportStudy
from perfloom.core.records import UNITS, Status
from perfloom.importers import google_benchmark
from perfloom.importers.cells import parse_cells
from perfloom.importers.delimited import find_cells
from perfloom.importers.names import SET_ASIDE, free_name, resolve
from perfloom.importers.roles import (
    Role,
    defines_problem,
    holds_numbers,
    infer_objective,
    infer_roles,
    unit_in,
)
from perfloom.importers.rows import Imported, as_samples
from perfloom.importers.source import Unreadable, quote

# Columns that mean to perfloom what they say, in any letter case.
_SHARED = ["flags", "dataset", "status", "reason"]


def read_csv_study(text: str, spec: ImportStudy) -> Imported:
    cells, separator = find_cells(text)
    # It may be hundreds of megabytes, which the steps below need for themselves.
    del text
    if set(google_benchmark.COLUMNS) <= set(cells.columns):
        iterations = dict(zip(cells["name"], cells["iterations"], strict=True))
        cells = cells[~cells["name"].isin(google_benchmark.aggregates(iterations))]
    cells = cells.drop(columns=[resolve(c, cells.columns, "ignore", "column") for c in spec.ignore])
    cells = cells.rename(columns=_our_names(cells))
    named = {
        key: [resolve(name, cells.columns, key, "column") for name in getattr(spec, key) or []]
        for key in ["parameters", "counters", "minimize", "maximize", "per"]
    }
    own = cells.reindex(columns=["dataset", "status", "reason"], fill_value="")
    cells = cells.drop(columns=own.columns, errors="ignore")
    mixed = named["parameters"] + named["per"]
    parsed = parse_cells(cells, separator, decimal=spec.decimal, text=mixed)
    table = parsed.table.dropna(axis="columns", how="all")
    own = own.loc[table.index]
    roles = _roles(table, named, spec)

    def having(*wanted: Role) -> list[str]:
        return [name for name, role in roles.items() if role in wanted]

    metrics, counters = having("metric", "counter"), having("counter")
    if not metrics:
        raise Unreadable(
            f"none of the columns ({', '.join(map(quote, cells.columns[:8]))}) holds "
            "measured numbers. Name the result in `minimize` or `maximize`, or list the settings "
            "in `parameters`."
        )
    known = ((name, unit_in(name) or UNITS.get(name.lower())) for name in table.columns)
    units = {name: unit for name, unit in known if unit} | parsed.units
    objectives = infer_objective(metrics, counters, units)
    needed = named["minimize"] + named["maximize"] or [o.metric for o in objectives] or metrics
    unmeasured = table[needed].isna().all(axis="columns")
    outcomes = _outcomes(own, unmeasured, parsed.failures)
    warnings = _near_duplicates(table[having("parameter")])
    if len(missing := table.index[unmeasured & outcomes["status"].eq("ok")]):
        warnings.append(
            f"{len(missing):,} of the rows have no value of {' or '.join(needed[:3])}, and so no "
            f"rank. The first is in line {missing[0]}."
        )
    points = pd.concat([table[having("parameter", "label")], outcomes], axis="columns")
    said_ok = own["status"].str.lower().isin(["", "ok"])
    return Imported(
        points,
        as_samples(table.loc[said_ok, metrics]),
        having("parameter"),
        objectives=objectives,
        problem=list(filter(defines_problem, having("parameter"))),
        counters=counters,
        units=units,
        warnings=warnings,
    )


def _our_names(cells: pd.DataFrame) -> dict[str, str]:
    names = {}
    for name in cells.columns:
        is_foreign_status = (
            name.lower() == "status"
            and not cells[name].str.lower().isin([*get_args(Status), "failed", ""]).all()
        )
        if name.lower() not in _SHARED or is_foreign_status:
            names[name] = free_name(name)
        elif name.lower() not in cells:
            names[name] = name.lower()
    return names


def _roles(table: pd.DataFrame, named: dict[str, list[str]], spec: ImportStudy) -> dict[str, Role]:
    """The inferred roles, overruled by what the config says."""
    roles = infer_roles(table)
    for name, role in roles.items():
        if name.endswith(SET_ASIDE):
            roles[name] = "label"
        elif role == "parameter" and spec.parameters is not None:
            roles[name] = "metric" if holds_numbers(table[name]) else "label"
        elif role == "counter" and spec.counters is not None:
            roles[name] = "metric"
    stated: dict[str, Role] = {
        "minimize": "metric",
        "maximize": "metric",
        "counters": "counter",
        "parameters": "parameter",
        "per": "parameter",
    }
    for key, role in stated.items():
        for name in named[key]:
            if name in _SHARED and name not in table:
                continue
            if name not in table:
                raise Unreadable(f'the column "{name}", which `{key}` names, is empty.')
            if role != "parameter" and not holds_numbers(table[name]):
                words = table[name].dropna().astype("str")
                words = words[pd.to_numeric(words, errors="coerce").isna()]
                problem = f'{quote(words.iloc[0])} is not a number, but `{key}` names "{name}".'
                raise Unreadable(f"{problem} Mend or empty the cell.", int(words.index[0]))
            if (roles[name], role) != ("counter", "metric"):
                roles[name] = role
    return roles


def _near_duplicates(settings: pd.DataFrame) -> list[str]:
    warnings = []
    for name in settings.columns:
        values = settings[name].dropna().drop_duplicates().astype("str")
        plain = values.str.casefold().str.rstrip(".")
        if len(repeated := plain[plain.duplicated()]):
            first, second, *_ = map(quote, values[plain == repeated.iloc[0]])
            warnings.append(
                f'"{name}" has both {first} and {second}, which count as two values. If they are '
                "one, spell them alike."
            )
    return warnings


def _outcomes(own: pd.DataFrame, unmeasured: pd.Series, failures: dict[int, str]) -> pd.DataFrame:
    """Each row's dataset, status and reason. A word such as FAILED for its result is a failure."""
    status = own["status"].str.lower().replace({"": "ok", "failed": "crashed"})
    said = pd.Series(failures, dtype="str").reindex(own.index)
    lost = unmeasured & status.eq("ok") & said.notna()
    status = status.mask(lost, "crashed").mask(lost & said.str.contains("(?i)time"), "timeout")
    reason = ("the file says " + said).fillna("the file has no result for it")
    unexplained = status.ne("ok") & own["reason"].eq("")
    return own.assign(status=status, reason=own["reason"].mask(unexplained, reason))
