"""`perfloom export`: a study's winner, for the project's own build."""

from pathlib import Path
from typing import IO, Any

import click

from perfloom.cli.common import Workflow, answer, json_option
from perfloom.core.errors import UserError
from perfloom.store.paths import ANSWER, WINNER, Paths


@click.command("export", cls=Workflow, short_help="Put a winner into the project's own build.")
@click.argument("study", type=click.Path(path_type=Path))
@click.option("--to", "system", required=True, type=click.Choice(["make", "cmake", "meson"]))
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder to keep. Default: perfloom-export/NAME.",
)
@json_option
def command(study: Path, system: Any, output: Path | None, json_file: IO[str] | None) -> None:
    """Writes what a project's own build needs to make the winner of STUDY, and prints the command.

    STUDY is a study's folder, or its name under results/studies. The folder can be committed:
    `with COMMAND` in it runs any build command so that it makes the winner, without perfloom.

    \b
    Examples:
      perfloom export results/studies/lua --to make
      perfloom export lua --to cmake --output tuning
    """
    from perfloom.builds.export.scripts import export
    from perfloom.builds.folders import EXPORTS
    from perfloom.builds.winner import PROCEDURE
    from perfloom.store.answers import read_answer

    if not (study / ANSWER).exists() and (named := Paths().study(str(study))).is_dir():
        study = named
    found = read_answer(study) if (study / ANSWER).exists() else None
    if found and found.kind == "flags" and found.verdict in ("likely", "unclear"):
        raise UserError(
            f"{study} has no confirmed winner, so there is nothing safe to export. Its answer:\n"
            f"{found.answer}\nRun it again with a larger budget, which goes on from there."
        )
    folder = output or Path(EXPORTS, study.resolve().name)
    winners = sorted(path.parent for path in study.glob(f"{WINNER}/*/{PROCEDURE}"))
    if winners and not (study / WINNER / PROCEDURE).exists():
        lines = (
            f"# {at.name}\n{export(study, system, folder / at.name, at.name)}" for at in winners
        )
        line, source = "\n".join(lines), "each program's source, run its line"
    else:
        line, source = export(study, system, folder), "the source, run"
    text = f"Wrote {folder}. At the top of a clean copy of {source}:\n\n{line}"
    if found and found.verdict == "no_gain":
        text = f"The study found no gain, so this is its baseline.\n{text}"
    answer(text, {"folder": str(folder), "command": line}, json_file)
