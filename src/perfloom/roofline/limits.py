"""Adds to a study's tables which of the target's ceilings binds each point, and how near it is."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from perfloom.analysis import roofline
from perfloom.config.model import Plan
from perfloom.core.errors import UserError
from perfloom.roofline.workload import work_of
from perfloom.store.tables import KEYS, SAMPLE_COLUMNS, StudyData
from perfloom.study.rows import Row

_UNITS = {"operations_per_second": "GFLOP/s", "bytes_per_second": "GB/s"}


def with_limits(plan: Plan, measured: Sequence[Row], data: StudyData) -> StudyData:
    if (ceilings := data.info.details.get("ceilings")) is None:
        return data
    samples, names, problems = [], {}, []
    for row in (row for row in measured if row.status == "ok"):
        try:
            work = work_of(plan, row)
            if str(work.threads) not in ceilings:
                continue  # A warning says why a later round's are missing.
            limit = roofline.binding(work, ceilings[str(work.threads)])
        except UserError as error:
            problems.append(str(error))
            continue
        names[row.point, row.dataset] = limit.name
        figures = {
            "operations_per_second": work.operations / 1e9,
            "bytes_per_second": work.bytes / 1e9,
            "limit_share": limit.share,
            "limit_ceiling": limit.ceiling,
        }
        place = (row.point, row.dataset, row.round, "search", "", "")
        samples += [(*place, name, value, "measured") for name, value in figures.items() if value]
    if problems:
        count = f"{len(problems):,} point{'s have' if len(problems) > 1 else ' has'}"
        data.info.warnings.append(f"{count} no place on the roofline. {problems[0]}")
    if not samples:
        return data
    data.info.units |= _UNITS
    limits = [names.get(key) for key in data.points[KEYS].itertuples(index=False, name=None)]
    added = pd.DataFrame(samples, columns=SAMPLE_COLUMNS)
    return replace(
        data,
        points=data.points.assign(roofline_limit=pd.Series(limits, data.points.index, dtype="str")),
        samples=pd.concat([data.samples, added], ignore_index=True),
    )
