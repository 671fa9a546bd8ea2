"""A study as tables: the form in which measured and imported data reach analysis."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from perfloom.core.records import StudyInfo
from perfloom.store import paths
from perfloom.system.files import replacing, write_text

KEYS = ["point", "dataset"]
POINT_COLUMNS = ["point", "dataset", "status", "reason", "origin", "round"]
SAMPLE_COLUMNS = [
    "point",
    "dataset",
    "round",
    "phase",
    "block",
    "machine",
    "metric",
    "value",
    "origin",
]


@dataclass(frozen=True)
class StudyData:
    info: StudyInfo
    # One row for each point and dataset ("" if there is none): POINT_COLUMNS, the parameters, and
    # any descriptive columns, such as `binary`, a hash that is equal for equal machine code.
    points: pd.DataFrame
    # One row for each sample and metric: SAMPLE_COLUMNS. Samples with the same non-empty `block`
    # were taken in one pass on one machine, and can be compared in pairs.
    samples: pd.DataFrame


def point_rows(points: pd.DataFrame, samples: pd.DataFrame) -> np.ndarray:
    """The position of each sample's point, or -1. A join on text takes several times the memory."""
    key = np.zeros(len(points) + len(samples), dtype="int64")
    for name in KEYS:
        codes, values = pd.concat([points[name], samples[name]]).factorize(use_na_sentinel=False)
        key = key * len(values) + codes
    return pd.Index(key[: len(points)]).get_indexer(pd.Index(key[len(points) :]))


def write_parquet(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as temporary:
        table.to_parquet(temporary, index=False)


def write_study(folder: Path, data: StudyData) -> None:
    write_parquet(folder / paths.RAW_POINTS, data.points)
    write_parquet(folder / paths.RAW_SAMPLES, data.samples)
    write_text(folder / paths.INFO, data.info.model_dump_json(indent=2) + "\n")


def read_info(folder: Path) -> StudyInfo:
    return StudyInfo.model_validate_json((folder / paths.INFO).read_bytes())


def read_study(folder: Path) -> StudyData:
    return StudyData(
        read_info(folder),
        pd.read_parquet(folder / paths.RAW_POINTS),
        pd.read_parquet(folder / paths.RAW_SAMPLES),
    )
