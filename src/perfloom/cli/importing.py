"""`perfloom import`: the answer and the report for another tool's file, with no config."""

import re
from pathlib import Path
from typing import IO, Any

import click

from perfloom.cli.common import Command, answer, json_option
from perfloom.core.errors import ConfigMistakes, UserError
from perfloom.store.paths import DEFAULT, Paths

_SUFFIXES = re.compile(r"(?i)(?<=.)(\.(csv|tsv|jsonl?|txt|log|out|gz))+$")
_KEYS = "format|minimize|maximize|per|parameters|ignore|decimal|encoding"


@click.command("import", cls=Command, short_help="Analyse the results of another tool.")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--format", metavar="NAME", help="What wrote it. Default: told from the file.")
@click.option("--minimize", multiple=True, metavar="METRIC", help="Less of this is better.")
@click.option("--maximize", multiple=True, metavar="METRIC", help="More of this is better.")
@click.option(
    "--per",
    multiple=True,
    metavar="PARAMETER",
    help="A best point for each value; '' for just one.",
)
@click.option("--parameters", multiple=True, metavar="COLUMN", help="csv: a column that was set.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="csv: a column to leave out.")
@click.option("--decimal", type=click.Choice([".", ","]), help="Where a CSV leaves it open.")
@click.option("--encoding", metavar="NAME", help="Such as cp1252. Default: utf-8.")
@click.option("--name", help="The study's name. Default: the file's.")
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT,
    help="The folder to write into. Default: results.",
)
@json_option
def command(
    file: Path, name: str | None, results: Path, json_file: IO[str] | None, **keys: Any
) -> None:
    """Reads what another tool measured, prints the answer and writes the report.

    The formats are hyperfine, google_benchmark, pytest_benchmark, nsight, likwid, reframe, perf,
    papi, kernel_tuner, t4, ck, mummi, mlups, and csv for a table of your own. The import becomes
    results/studies/NAME, and the report covers every study in that folder. The options that name a
    metric or a column may be repeated.

    \b
    Examples:
      perfloom import hyperfine.json
      perfloom import runs.txt --format csv --maximize score --per size
      perfloom import old.json && perfloom import new.json
      perfloom compare results/studies/old results/studies/new
    """
    from perfloom.builds.projects import study_name
    from perfloom.engine.importing import add_import
    from perfloom.engine.outcome import gather

    name = name or study_name(_SUFFIXES.sub("", file.absolute().name))
    study: dict[str, Any] = {"kind": "import", "path": str(file)}
    study |= {k: [*filter(None, v)] if isinstance(v, tuple) else v for k, v in keys.items() if v}
    try:
        replaced = add_import({"results": str(results), "studies": {name: study}})
    except ConfigMistakes as error:
        raise UserError(_with_options("\n  ".join(error.mistakes), name)) from None
    except UserError as error:
        raise UserError(_with_options(str(error), name)) from None
    if replaced:
        click.echo(f"{name}: replaces the import of {replaced}. --name keeps both.", err=True)
    found = gather(Paths(results), [name], [])
    lines = found.text().split("\n")
    groups = [f"    {group.answer}" for group in found.studies[name].groups if group.answer]
    headline = f"{name}: {len(groups)} groups" if groups else lines[0]
    text = _with_options("\n".join([headline, *groups, *lines[1:]]), name)
    answer(text, found.as_json(), json_file)


def _with_options(text: str, name: str) -> str:
    """The library's messages name the keys of a config, which are options here."""
    text = re.sub(rf"studies\.{re.escape(name)}\.({_KEYS})\b", r"--\1", text)
    text = text.replace(f"studies.{name}: ", "")
    return re.sub(rf"(?:the study's )?`({_KEYS})(?::( \w+))?`", r"--\1\2", text)
