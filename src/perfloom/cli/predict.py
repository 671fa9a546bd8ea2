"""`perfloom predict`: what a trained model expects of rows that were not measured."""

import json
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from perfloom.cli.common import Command, answer, json_option
from perfloom.cli.outputs import check_csv
from perfloom.core.errors import UserError, suggest
from perfloom.store.paths import MODEL, Paths

if TYPE_CHECKING:
    import pandas as pd

    from perfloom.analysis.models.saved import Predictor


@click.command("predict", cls=Command, short_help="Predict new rows with a trained model.")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("rows", nargs=-1, required=True, metavar="ROWS.csv|NAME=VALUE...")
@click.option(
    "--csv",
    "csv_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the rows with their predictions to this file, in place of the text.",
)
@json_option
def command(
    model: Path, rows: tuple[str, ...], csv_file: Path | None, json_file: IO[str] | None
) -> None:
    """Prints predictions with their 95% intervals, and says if a row is unlike what was seen.

    MODEL is a model's folder, or its name under results/models. The rows are a CSV file with a
    column for each feature, or one row as NAME=VALUE pairs.

    \b
    Examples:
      perfloom predict cg-time size=256
      perfloom predict results/models/power counters.csv --csv predicted.csv
    """
    from perfloom.analysis.models import advice, saved, wording
    from perfloom.analysis.spreadsheet import write_csv

    if csv_file:
        check_csv(csv_file, _are_predictions)
        if csv_file.resolve() in (Path(each).resolve() for each in rows):
            raise UserError(f"--csv: {csv_file} holds the rows to predict. Give another name.")
    predictors = saved.load(model if model.exists() else _named(str(model)))
    found = advice.predict_rows(_table(rows, predictors), predictors)
    if csv_file:
        write_csv(csv_file, found)
        warned = int((found["warning"] != "").sum())
        text = f"Wrote {csv_file}. {warned:,} of its {len(found):,} rows carry a warning."
    else:
        text = "\n".join(wording.predicted_lines(found, predictors))
    records = json.loads(found.to_json(orient="records", double_precision=15)) if json_file else []
    answer(text, {"predictions": records}, json_file)


def _are_predictions(headings: list[str]) -> bool:
    return headings[-1:] == ["warning"] and any(each.endswith("_predicted") for each in headings)


def _named(name: str) -> Path:
    known = Paths().models(MODEL)
    if name not in known:
        raise UserError(
            f'"{name}" is neither a model\'s folder nor a name under {Paths().model("")}. '
            + suggest(name, known, "models")
        )
    return Paths().model(name)


def _table(words: tuple[str, ...], predictors: "dict[str, Predictor]") -> "pd.DataFrame":
    import pandas as pd

    from perfloom.analysis.models.columns import find, matches
    from perfloom.importers.delimited import read_cells, read_table

    encoders = [each.encoder for each in predictors.values()]
    known = {f.name: f for each in encoders for f in (*each.features, *each.constants)}
    needed = list(dict.fromkeys(f.name for each in encoders for f in each.features))
    if len(words) == 1 and ("=" not in words[0] or Path(words[0]).is_file()):
        columns = [*read_cells(Path(words[0]))[0].columns]
        # Only what the model reads as numbers has to be numbers.
        numbers = [c for name, f in known.items() if not f.seen for c in matches(name, columns)]
        table = read_table(Path(words[0]), text=[c for c in columns if c not in numbers])
    else:
        pairs = [word.partition("=") for word in words]
        if wrong := [name for name, sign, _ in pairs if not sign]:
            raise UserError(f'"{wrong[0]}" is not NAME=VALUE. Give one CSV file, or only pairs.')
        row = {find(name, known, "predict"): value or None for name, _, value in pairs}
        if len(row) < len(pairs):
            raise UserError("A name is given twice. For several rows, use a CSV file.")
        table = pd.DataFrame([row])
    if lacking := [name for name in needed if not matches(name, table.columns)]:
        raise UserError(f"The model reads {', '.join(lacking)} too. Give a value for each.")
    return table
