"""The train stage: gives a model its studies, the user's new rows and the unmeasured points."""

import random
from pathlib import Path
from typing import Any

from perfloom.analysis.models.training import train
from perfloom.config.models import Model
from perfloom.core.records import Value
from perfloom.importers.delimited import read_table
from perfloom.search.space import MAX_GRID_POINTS, Space
from perfloom.store.owned import MODEL, Owned
from perfloom.store.paths import Paths
from perfloom.store.tables import read_study

_SAMPLED_POINTS = 20_000


def train_model(name: str, spec: Model, results: Path, seed: int) -> dict[str, Any]:
    """Writes `results/models/NAME`, and returns the content of its model.json."""
    studies = [read_study(Paths(results).study(study)) for study in dict.fromkeys(spec.study)]

    def list_space(values: dict[str, list[Value]], where: str | None) -> list[dict[str, Value]]:
        space = Space(values, where)
        if space.size <= MAX_GRID_POINTS:
            return space.grid()
        return [space.point(cell) for cell in space.sample(_SAMPLED_POINTS, random.Random(seed))]

    new_rows = None
    if spec.new_rows:
        text = [c for study in studies for c in study.points.select_dtypes(exclude="number")]
        new_rows = read_table(Path(spec.new_rows), text=[str(column) for column in text])
    with Owned(Paths(results).model(name), MODEL).draft() as draft:
        return train(name, spec, studies, draft, seed, new_rows, list_space)
