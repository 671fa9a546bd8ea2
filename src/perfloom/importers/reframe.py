"""The `reframe` format: a run report, a performance log, or a folder of either.

The default objective is the variable that most tests have, with one best point for each test and
size.

Give the file of `--report-file`, a performance log, or the whole `perflogs` folder. Only the report
says why a test failed.

- A test's parameters, system and environment are the point's, and its repeats are samples.
- Each performance variable is a metric. If its unit does not say which way is better, a threshold
  on one side only does.
- A test that only missed its reference keeps its values, with a warning. One that failed its sanity
  check is `wrong_output`, and one that did not run is left out.
"""

import csv
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Objective, Status, Value
from perfloom.importers.direction import maximizes
from perfloom.importers.names import settings
from perfloom.importers.rows import Imported, Row, described, merged, parameters_of, tabulate
from perfloom.importers.run_names import files_in
from perfloom.importers.source import (
    Unreadable,
    expecting,
    is_json,
    numbered_lines,
    parse_json,
    read_each,
    read_text,
    reading,
    unwrapped,
)

LOG_HEADER = re.compile(r'(?mi)^(?:.*[|,;\t] *)?"?job_completion_time"? *[|,;\t].*')
# Before version 4, a log had no header, and a line for each variable.
LOG_LINE = re.compile(
    r"\|(?P<name>[^|=]+)=(?P<value>[^|]*)\|ref=\S+ \(l=(?P<lower>\S+), u=(?P<upper>\S+)\)"
    r"\|(?P<unit>[^|\n]*)(?:\|(?P<result>\w+))?"
)
_PLACE = re.compile(
    r"(?P<name>.+?)(?: /\w{8})? (?:@|on )(?P<system>[^\s+]+)(?:\+| using )(?P<environ>\S+)"
)
_OWN = ["test", "system", "environ", "machine"]
_NOT_RUN = ("skip", "skipped", "abort", "aborted", "fail_deps")


@dataclass(frozen=True)
class _Variable:
    name: str
    value: float | None
    unit: str
    # How far below and above the reference a value may be.
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class _Case:
    # What ReFrame says of one run of a test, by its own keys.
    about: dict[str, Any]
    variables: list[_Variable]


def read_reframe(path: Path, spec: ImportStudy) -> Imported:
    cases: list[_Case] = []
    # `latest.json` is a link to one of the reports beside it.
    for file in {file.resolve(): file for file in files_in(path)}.values():
        text = read_text(file, spec.encoding)
        with reading(file):
            cases += _from_report(text) if is_json(unwrapped(text)) else _from_log(text)
    ran = [case for case in cases if case.about.get("result") not in _NOT_RUN]
    variables = [each for case in ran for each in case.variables if each.value is not None]
    units = defaultdict(set)
    for each in variables:
        units[each.name].add(each.unit)
    # Two tests may give one name to different things.
    names = {
        (name, unit): name if len(units[name]) == 1 else f"{name} [{unit}]"
        for name in units
        for unit in units[name]
    }
    rows = [_row(case, names) for case in ran]
    missed = Counter(
        str(row.columns["test"])
        for case, row in zip(ran, rows, strict=True)
        if row.status == "ok" and case.about.get("result") in ("fail", "failure")
    )
    warnings = [
        f"{test} missed its reference in {count:,} of its runs. Their values still count."
        for test, count in missed.items()
    ]
    if len(ran) < len(cases):
        warnings.append(f"{len(cases) - len(ran):,} test cases did not run, and are left out.")
    directions = {names[each.name, each.unit]: _maximizes(each) for each in variables}
    rows = merged(rows)
    # The first objective ranks, so it is the one that the most points have.
    spread = Counter(metric for row in rows for metric in row.samples)
    objectives = [
        Objective(metric=metric, maximize=more)
        for metric, _ in spread.most_common()
        if (more := directions[metric]) is not None
    ]
    if objectives and not (spec.minimize or spec.maximize):
        warnings += _unranked(rows, objectives[0].metric)
    return Imported(
        *tabulate(rows),
        parameters_of(rows, "machine"),
        objectives=objectives,
        problem=["test"],
        is_suite=True,
        units={metric: unit for (_, unit), metric in names.items()},
        warnings=warnings,
        machines=[{"name": n} for n in dict.fromkeys(str(r.columns["machine"]) for r in rows) if n],
    )


def _unranked(rows: list[Row], lead: str) -> list[str]:
    others = {m: None for row in rows if lead not in row.samples for m in row.samples}
    warning = (
        f"Only the tests that have {lead} are ranked. To rank others, name one of "
        f"{', '.join(list(others)[:8])} in `minimize` or `maximize`."
    )
    return [warning] * bool(others)


def _maximizes(variable: _Variable) -> bool | None:
    if (by_unit := maximizes(variable.name, variable.unit)) is not None:
        return by_unit
    # A test that can fail on one side only says which side is worse.
    return None if (variable.lower is None) == (variable.upper is None) else variable.upper is None


def _figure(value: object) -> float | None:
    if str(value).lower() in ("none", "null", "", "<undefined>"):
        return None
    number = float(str(value))
    return number if math.isfinite(number) else None


def _variable(name: str, value: object, unit: object, lower: object, upper: object) -> _Variable:
    unit = "" if str(unit).lower() in ("none", "null") else str(unit)
    return _Variable(name, _figure(value), unit, _figure(lower), _figure(upper))


def _from_report(text: str) -> list[_Case]:
    document = parse_json(text)
    with expecting("a run report of ReFrame"):
        # `--describe-stored-sessions` gives a list of reports.
        reports = document if isinstance(document, list) else [document]
        entries = [case for each in reports for run in each["runs"] for case in run["testcases"]]
    return read_each(_reported, entries, "ReFrame", "test case")


def _reported(entry: dict[str, Any]) -> _Case:
    variables = [
        _variable(key.split(":", 2)[-1], value, unit, lower, upper)
        for key, (value, _, lower, upper, unit, *_) in (entry.get("perfvalues") or {}).items()
    ] or [
        _variable(*(v[key] for key in ("name", "value", "unit", "thres_lower", "thres_upper")))
        for v in entry.get("perfvars") or []
    ]
    return _Case(entry | {"name": entry.get("display_name") or entry["name"]}, variables)


def _from_log(text: str) -> Iterator[_Case]:
    names: list[str] = []
    separator, is_log = "|", False
    for number, line in numbered_lines(text):
        if LOG_HEADER.fullmatch(line):
            separator, is_log = max("|,;\t", key=line.count), True
            names = _cells(line, separator)
            continue
        if line.startswith("#") or not line.strip(f"{separator} "):
            continue
        with expecting("a line of ReFrame's performance log", number):
            if old := LOG_LINE.search(line):
                is_log, before = True, line[: old.start()].split("|")
                name = next((cell for cell in before if _PLACE.fullmatch(cell)), before[-1])
                variable = _variable(*old.group("name", "value", "unit", "lower", "upper"))
                yield _Case({"name": name, "result": old["result"]}, [variable])
            elif names:
                if len(cells := _cells(line, separator)) != len(names):
                    raise ValueError(f"it has {len(cells)} cells, and the header {len(names)}")
                yield _logged(dict(zip(names, cells, strict=True)))
            elif is_log:
                raise Unreadable("the line is not whole. Mend or delete it.", number)
    if not is_log:
        raise Unreadable("neither a report nor a log of ReFrame. Check the study's `format`.")


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _logged(cells: dict[str, str]) -> _Case:
    about = {name.lower(): cell for name, cell in cells.items()}
    variables = []
    for name in cells:
        if (stem := name.lower().removesuffix("_value")) != name.lower():
            limits = (
                about.get(f"{stem}_{e}_thres", about.get(f"{stem}_{e}")) for e in ("lower", "upper")
            )
            own = about.get(f"{stem}_var", name[: len(stem)])
            variables.append(_variable(own, cells[name], about.get(f"{stem}_unit"), *limits))
    return _Case(
        about | {"name": about.get("display_name") or about.get("info") or about["name"]}, variables
    )


def _columns(about: dict[str, Any]) -> dict[str, Value]:
    if place := _PLACE.fullmatch(str(about["name"])):
        about = about | place.groupdict()
    test, *parts = str(about["name"]).split(" %")
    given = {key: value for key, _, value in (part.partition("=") for part in parts)}
    # The parameters that `--repeat` adds only number the runs.
    given = {key: value for key, value in given.items() if not key.endswith("repeat_no")}
    system = str(about.get("system") or "")
    if about.get("partition") and ":" not in system:
        system += f":{about['partition']}"
    where = {"system": system, "environ": about.get("environ") or about.get("environment")}
    nodes = about.get("job_nodelist") or about.get("nodelist") or system
    machine = ",".join(map(str, nodes)) if isinstance(nodes, list) else str(nodes)
    return {"test": test, **settings(given, _OWN), **described(where), "machine": machine}


def _row(case: _Case, names: dict[tuple[str, str], str]) -> Row:
    about, columns = case.about, _columns(case.about)
    samples = {names[v.name, v.unit]: [v.value] for v in case.variables if v.value is not None}
    phase = str(about.get("fail_phase") or "")
    failed = about.get("result") in ("fail", "failure", "xfail")
    # A test that only missed its reference has measured soundly.
    if not failed or (samples and phase in ("performance", "", "null", "None")):
        return Row(columns, samples)
    reason = str(about.get("fail_reason") or "ReFrame says that it failed, and has no value for it")
    status: Status = "crashed"
    if phase.startswith("compile"):
        status = "build_failed"
    elif re.search(r"(?i)timed out|time ?limit", reason):
        status = "timeout"
    elif phase == "sanity" and str(about.get("job_exitcode") or 0) in ("0", "null", "None"):
        status = "wrong_output"
    return Row(columns, {}, status, reason)
