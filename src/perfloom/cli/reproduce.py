"""`perfloom reproduce`: whether a point's result holds when it is measured again."""

from dataclasses import asdict
from pathlib import Path
from typing import IO

import click

from perfloom.cli.common import Command, answer, json_option


@click.command("reproduce", cls=Command, short_help="Build and measure one point again.")
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("point")
@click.option("--samples", type=click.IntRange(3, 1000), default=20, help="Default: 20.")
@json_option
def command(folder: Path, point: str, samples: int, json_file: IO[str] | None) -> None:
    """Rebuilds a point, measures it afresh, and compares it with what is stored.

    FOLDER is the study's, and POINT an id from the `point` column of its points.csv. Run it in the
    folder that the study was run in. The exit status is 1 if the two disagree.

    \b
    Example:
      perfloom reproduce results/studies/lua p3f9c01a77be
    """
    from perfloom.engine.reproduction import reproduce

    findings = reproduce(folder, point, samples)
    answer("\n".join(map(str, findings)), {"findings": [*map(asdict, findings)]}, json_file)
    click.get_current_context().exit(int(any(each.agrees is False for each in findings)))
