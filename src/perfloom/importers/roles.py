"""Telling, from a CSV column's name and values, whether it was set, measured or counted."""

import re
from typing import Literal

import pandas as pd

from perfloom.core.records import UNITS, Objective
from perfloom.importers.direction import by_ratio, directed, is_time, maximizes

Role = Literal["parameter", "metric", "counter", "label"]

_TIMES = "time runtime walltime duration elapsed latency second sec ms ns"
_RATES = "speedup throughput mlups flop gflop tflop mflop gflops bandwidth fps score"
_PROBLEMS = "workload benchmark program application app problem input"
_WORDS: dict[Role, str] = {
    "label": "id uid index run rep repeat repetition replicate trial seed date timestamp note "
    "comment remark description hash",
    "parameter": "size block tile thread core rank proc processe processor node task worker freq "
    "frequency step iteration iter unroll width height depth length dim level factor batch mask",
    "metric": f"{_TIMES} {_RATES} power watt energy joule edp voltage volt current temperature "
    "temp utilisation utilization usage efficiency error accuracy rss sample mean median std "
    "stddev stdev min max low high",
    "counter": "papi event evt counter pmc cycle cyc instruction instr inst ins ipc cpi miss "
    "misse hit access accesse refill reference branch branche stall load store fault switche "
    "migration retired exception incr uop tlb llc mispred spec",
}
_ROLE_OF_WORD = {word: role for role, words in _WORDS.items() for word in words.split()}
_EVENT_CODE = re.compile(r"\b(0x[0-9a-f]+|r[0-9a-f]{2}\d[0-9a-f]*)\b", re.I)
_UNIT = re.compile(r"[\[(]([^\[\]()#]*[^\[\]()#\d][^\[\]()#]*)[\])]$|_(s|ms|us|ns)$")


def unit_in(name: str) -> str:
    """The unit in a name such as `Time[s]`, `Power (W)` or `time_ms`."""
    match = _UNIT.search(name[-40:])
    return (match[1] or match[2]) if match else ""


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()
    # In "time per step" the time is what the column holds.
    words = re.findall("[a-z]+", re.split(r"[ _]per[ _]|[\[(][^\d]", spaced)[0])
    return [word if word in _ROLE_OF_WORD else word.removesuffix("s") for word in words]


def _role_by_name(name: str) -> Role | None:
    if name.lower() in UNITS or name.lower() == "object_size":
        return "metric"
    if _EVENT_CODE.search(name) or name.lower().startswith("papi_"):
        return "counter"
    # The last word says what a column is: "time steps" are set, and a "step time" is measured.
    roles = [_ROLE_OF_WORD[word] for word in _words(name) if word in _ROLE_OF_WORD]
    role = roles[-1] if roles else None
    # "Steps per second" are measured, though steps are set.
    is_rate = by_ratio(name) is not None or (role is None and maximizes(name))
    return "metric" if is_rate and role != "counter" else role


def infer_roles(table: pd.DataFrame) -> dict[str, Role]:
    roles: dict[str, Role] = {}
    unnamed = []
    # Which rows the parameters found so far cannot tell apart.
    groups = pd.Series(0, index=table.index)
    named = {name: _role_by_name(name) for name in table.columns}
    results = [index for index, role in enumerate(named.values()) if role in ("metric", "counter")]
    for index, (name, by_name) in enumerate(named.items()):
        column, leads = table[name], index < min(results, default=0)
        if by_name == "label" and not (column.dtype == float and _has_fractions(column)):
            roles[name] = "label"
        elif not holds_numbers(column) or _is_setting(column, by_name, groups, leads):
            roles[name] = "parameter"
            groups = table.groupby([groups, column], dropna=False).ngroup()
        else:
            roles[name] = "counter" if by_name == "counter" else "metric"
            unnamed += [name] * (by_name is None)
    # Event names are too many to list, but events are written side by side.
    names = list(roles)
    counted = [index for index, name in enumerate(names) if roles[name] == "counter"]
    for name in set(names[counted[0] : counted[-1]] if counted else []).intersection(unnamed):
        roles[name] = "counter"
    return roles


def holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "if"


def _has_fractions(column: pd.Series) -> bool:
    return bool(column.dropna().mod(1).any())


def _is_setting(column: pd.Series, by_name: Role | None, groups: pd.Series, leads: bool) -> bool:
    """`leads` says that the column stands before all those that are named as results."""
    levels = column.nunique()
    if by_name in ("metric", "counter"):
        # A switch such as `use_branch`.
        return levels == 2 and len(column) > 3 and bool(column.isin([0, 1]).all())
    few = levels <= min(len(column) / 2, 64)
    if by_name == "parameter":
        return few or not _has_fractions(column) or (levels <= 32 and not groups.is_unique)
    # Settings come first in a table, until they tell its rows apart.
    if _has_fractions(column) or column.abs().max() >= 1e5:
        return few or (leads and levels <= 64 and not groups.is_unique)
    return few or leads or not groups.is_unique


def infer_objective(
    metrics: list[str], counters: list[str], units: dict[str, str]
) -> list[Objective]:
    """The first time, or else the first rate, or else the first other cost."""
    known = [
        goal
        for goal in directed(metrics, units)
        if not {"compile", "build"} & set(_words(goal.metric))
    ]
    # Counters are often sampled for a fixed `duration`, which is no result.
    if counters and len(metrics) > 1:
        known = [
            goal
            for goal in known
            if _words(goal.metric) in (["time"], ["runtime"])
            or (by_ratio(goal.metric) is not None and goal.metric not in counters)
        ]
    known.sort(key=lambda g: (not is_time(g.metric, units.get(g.metric, "")), not g.maximize))
    return known[:1]


def defines_problem(name: str) -> bool:
    """Whether rows that differ in this parameter did different work."""
    words = _words(name)
    return words in (["size"], ["n"]) or bool(set(words) & set(_PROBLEMS.split()))
