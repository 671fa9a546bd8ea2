"""A trained model as users hold it: predicting from a table, saving, and loading without pickle."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
import skops.io
from sklearn.base import BaseEstimator, RegressorMixin

from perfloom.analysis.models.auto import FAMILIES
from perfloom.analysis.models.choice import Choice
from perfloom.analysis.models.encoding import Encoder, Feature
from perfloom.analysis.models.fitting import Array, Layout
from perfloom.core.errors import UserError
from perfloom.store import paths
from perfloom.system.files import replacing

# Raise this whenever a saved class gains, loses or changes an attribute.
FORMAT = 1
_STAMP = "perfloom.json"


class Predictor(RegressorMixin, BaseEstimator):
    """Predicts one response from a data frame that has a column for each feature."""

    def __init__(
        self, encoder: Encoder, choice: Choice, width: float, growth: float, unit: str, verdict: str
    ) -> None:
        self.encoder = encoder
        self.choice = choice
        self.width = width
        self.growth = growth
        self.unit = unit
        self.verdict = verdict

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.encoder.features]

    def predict(self, rows: pd.DataFrame) -> Array:
        x = self.encoder.transform(rows)
        return self.choice.predict(x) if len(x) else np.empty(0)

    def intervals(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`predicted`, its 95% interval from `low` to `high`, and a `warning` or empty text."""
        predicted, warning = self.predict(rows), self.encoder.strays(rows)
        if self.choice.positive:
            # A sum of terms can fall below zero far from its data, and that is no prediction.
            predicted = np.where(predicted > 0, predicted, np.nan)
            doublings = self.choice.doublings(self.encoder.transform(rows))
            factor = np.exp(self.width + self.growth * doublings)
            low, high = predicted / factor, predicted * factor
        else:
            low, high = predicted - self.width, predicted + self.width
        if self.verdict == "no_skill":
            warning = ["the model has no skill, so this is the mean"] * len(rows)
        elif self.verdict != "useful":
            doubt = "too few groups to be sure of the model"
            warning = [f"{doubt}; {each}" if each else doubt for each in warning]
        columns = {"predicted": predicted, "low": low, "high": high, "warning": warning}
        return pd.DataFrame(columns, index=rows.index)


_TRUSTED = [
    *(f"{c.__module__}.{c.__name__}" for c in (Predictor, Encoder, Feature, Choice, Layout)),
    *(f"{c.__module__}.{c.__name__}" for c in FAMILIES.values()),
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
]


def save(folder: Path, predictors: dict[str, Predictor]) -> None:
    with replacing(folder / paths.SAVED_MODEL) as temporary:
        skops.io.dump(predictors, temporary, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        # Beside skops' own members, so that it is read before any object is built.
        with zipfile.ZipFile(temporary, "a") as archive:
            archive.writestr(_STAMP, json.dumps({"format": FORMAT, "sklearn": sklearn.__version__}))


def load(path: str | Path) -> dict[str, Predictor]:
    """The predictor of each response, from a model's folder or its `model.skops`."""
    file = Path(path) / paths.SAVED_MODEL if Path(path).is_dir() else Path(path)
    again = "Train the model again."
    try:
        with zipfile.ZipFile(file) as archive:
            version = int(json.loads(archive.read(_STAMP))["format"])
    except FileNotFoundError:
        raise UserError(f"{file} does not exist. A model with too few rows saves none.") from None
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise UserError(f"{file} is not a perfloom model, or is damaged. {again}") from None
    if version != FORMAT:
        remedy = "Upgrade perfloom, or train the model again." if version > FORMAT else again
        raise UserError(f"{file} has format {version}, and this perfloom reads {FORMAT}. {remedy}")
    if foreign := sorted(set(skops.io.get_untrusted_types(file=file)) - set(_TRUSTED)):
        raise UserError(f"{file} holds {foreign[0]}, which no perfloom model does. {again}")
    return skops.io.load(file, trusted=_TRUSTED)
