"""`perfloom show`: the answers of a finished run."""

from pathlib import Path
from typing import IO

import click

from perfloom.cli.common import Command, answer, json_option, markdown_option
from perfloom.store.paths import ANSWER, DEFAULT, Paths


@click.command("show", cls=Command, short_help="Print the answers of a finished run.")
@click.argument("results", type=click.Path(path_type=Path), default=DEFAULT)
@markdown_option
@json_option
def command(results: Path, markdown: bool, json_file: IO[str] | None) -> None:
    """Prints the answers in a results folder, or in one study's folder.

    \b
    Examples:
      perfloom show
      perfloom show results/studies/lua --markdown
      perfloom show --json | jq .studies.lua.gain
    """
    from perfloom.cli.markdown import as_markdown
    from perfloom.engine import outcome

    if (results / ANSWER).exists():
        found = outcome.gather(Paths.around(results), [results.resolve().name], [])
    else:
        found = outcome.gather(Paths(results), *outcome.finished(Paths(results)))
    answer(as_markdown(found) if markdown else found.text(), found.as_json(), json_file)
