"""Every sample of every study in one file, with its point's parameters, a batch at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from perfloom.analysis.phrases import unit_of
from perfloom.store import paths
from perfloom.store.tables import KEYS, point_rows, read_info
from perfloom.system.files import replacing

COLUMNS = "study point dataset round machine metric value unit status origin phase block"
NUMBERS = {"round": pa.int64(), "value": pa.float64()}
SCHEMA = pa.schema([(name, NUMBERS.get(name, pa.string())) for name in COLUMNS.split()])


def aggregate(folders: Iterable[Path], path: Path) -> None:
    parameters = {Path(folder): _parameters(Path(folder)) for folder in folders}
    added = _shared_fields(parameters.values())
    schema = pa.schema([*SCHEMA, *added])
    with replacing(path) as temporary, pq.ParquetWriter(temporary, schema) as writer:
        for folder, own in parameters.items():
            for rows in _batches(folder):
                texts = {name: "str" for name in SCHEMA.names if name not in NUMBERS}
                fixed = rows.reindex(columns=SCHEMA.names).astype(texts)
                columns = pa.Table.from_pandas(fixed, SCHEMA, preserve_index=False).columns
                places = pa.array(rows["place"], pa.int64())
                columns += [
                    own[field.name].cast(field.type, safe=False).take(places)
                    if field.name in own
                    else pa.nulls(len(rows), field.type)
                    for field in added
                ]
                writer.write_table(pa.table(columns, schema=schema))


def _parameters(folder: Path) -> dict[str, pa.ChunkedArray]:
    """A column for each parameter, with a row for each of the study's points."""
    points = pq.read_table(folder / paths.RAW_POINTS)
    return {
        f"{name}_parameter" if name in SCHEMA.names else name: points[name]
        for name in read_info(folder).parameters
        if name in points.column_names and name not in KEYS and len(points)
    }


def _shared_fields(studies: Iterable[dict[str, pa.ChunkedArray]]) -> list[pa.Field]:
    """A parameter that several studies have gets a type that holds the values of them all."""
    types: dict[str, set[pa.DataType]] = {}
    for columns in studies:
        for name, column in columns.items():
            known = types.setdefault(name, set())
            if column.null_count < len(column):
                known.add(column.type)
    fitting = [
        ({pa.int64()}, pa.int64()),
        ({pa.bool_()}, pa.bool_()),
        ({pa.int64(), pa.float64()}, pa.float64()),
    ]
    return [
        pa.field(name, next((one for some, one in fitting if own <= some), pa.string()))
        for name, own in types.items()
    ]


def _batches(folder: Path) -> Iterator[pd.DataFrame]:
    """`place` is the row of a sample's point."""
    info = read_info(folder)
    points = pd.read_parquet(folder / paths.RAW_POINTS)
    if points.empty:
        return
    points = points[[*KEYS, "round", "status", "origin"]].assign(place=range(len(points)))
    places = point_rows(points, pd.read_parquet(folder / paths.RAW_SAMPLES, columns=KEYS))
    for batch in pq.ParquetFile(folder / paths.RAW_SAMPLES).iter_batches():
        samples, own, places = batch.to_pandas(), places[: len(batch)], places[len(batch) :]
        known = points[["status", "place"]].reindex(own).set_axis(samples.index)
        units = {metric: unit_of(info, metric) for metric in samples["metric"].unique()}
        yield samples.join(known).assign(study=info.name, unit=samples["metric"].map(units))
    # A failed point may have no sample, and is a result all the same.
    yield points[points["status"] != "ok"].assign(study=info.name)
