"""Runs configs and reads results from Python. docs/python.md says what is public."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from perfloom.cli.progress import Progress
from perfloom.config.load import read_file
from perfloom.core.answers import Answer
from perfloom.core.errors import UserError
from perfloom.core.events import Event
from perfloom.core.records import StudyInfo
from perfloom.engine import driver, outcome
from perfloom.store import paths
from perfloom.store.answers import read_answer
from perfloom.store.paths import Paths
from perfloom.store.tables import read_info

if TYPE_CHECKING:
    from perfloom.analysis.models.saved import Predictor


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    answer: Answer
    info: StudyInfo

    @cached_property
    def points(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / paths.POINTS)


@dataclass(frozen=True)
class ModelResult:
    folder: Path

    @cached_property
    def answer(self) -> str:
        return str(json.loads((self.folder / paths.MODEL).read_bytes())["answer"])

    @cached_property
    def predictors(self) -> dict[str, "Predictor"]:
        from perfloom.analysis.models import saved

        return saved.load(self.folder)

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A column for each response, with the index of `rows`."""
        columns = {name: predictor.predict(rows) for name, predictor in self.predictors.items()}
        return pd.DataFrame(columns, index=rows.index)


@dataclass(frozen=True)
class Results:
    folder: Path
    studies: dict[str, StudyResult]
    models: dict[str, ModelResult]

    @cached_property
    def measurements(self) -> pd.DataFrame:
        return pd.read_parquet(Paths(self.folder).measurements)


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    cores: int | None = None,
    on_event: Callable[[str, Event], None] | None = None,
) -> Results:
    """Does all that a config asks for in this process, and only what the store lacks."""
    files = [] if isinstance(config, Mapping) else [Path(config)]
    raw = config if isinstance(config, Mapping) else read_file(Path(config))
    cores = cores or len(os.sched_getaffinity(0))
    with Progress() as terminal:
        reader_for = (lambda name: partial(on_event, name)) if on_event else terminal.reader
        done = driver.drive(raw, files, cores, reader_for)
    return _results(Path(done.results), list(done.studies), list(done.models))


def load(folder: str | os.PathLike[str] = "results") -> Results:
    """Every finished study and model in a results folder."""
    return _results(Path(folder), *outcome.finished(Paths(Path(folder))))


def _results(folder: Path, studies: list[str], models: list[str]) -> Results:
    results = Paths(folder := folder.absolute())
    places = {name: results.study(name) for name in studies}
    try:
        found = {n: StudyResult(at, read_answer(at), read_info(at)) for n, at in places.items()}
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} cannot be read. Run its config again. {error}") from None
    return Results(folder, found, {name: ModelResult(results.model(name)) for name in models})
