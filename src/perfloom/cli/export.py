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
@click.option("--point", metavar="ID", help="Another recipe of points.csv than the winner.")
@json_option
def command(
    study: Path, system: Any, output: Path | None, point: str | None, json_file: IO[str] | None
) -> None:
    """Writes what a project's own build needs to make the winner of STUDY, and prints the command.

    STUDY is a study's folder, or its name under results/studies. The folder can be committed:
    `with COMMAND` in it runs any build command so that it makes the winner, without perfloom.

    \b
    Examples:
      perfloom export results/studies/lua --to make
      perfloom export lua --to cmake --output tuning
      perfloom export lua --to make --point p3f9c01a77be
    """
    from perfloom.builds.export.scripts import export
    from perfloom.builds.folders import EXPORTS
    from perfloom.builds.winner import PROCEDURE
    from perfloom.store.answers import read_answer
    from perfloom.system.temporary import temporary_folder

    if not (study / ANSWER).exists() and (named := Paths().study(str(study))).is_dir():
        study = named
    found = read_answer(study) if (study / ANSWER).exists() else None
    if not point and found and found.kind == "flags" and found.verdict in ("likely", "unclear"):
        raise UserError(
            f"{study} has no confirmed winner, so there is nothing safe to export. Its answer:\n"
            f"{found.answer}\nKeep your own build, or export that point unconfirmed with --point."
        )
    folder = output or Path(EXPORTS, study.resolve().name)
    with temporary_folder() as scratch:
        caveat, top = "", scratch if point else study
        if point:
            from perfloom.engine.exporting import lay_out

            if not lay_out(study, point, top):
                caveat = f"The gain of {point} is not confirmed, and it ran on no held-out input.\n"
        elif found and found.verdict == "no_gain":
            caveat = "The study found no gain, so this is its baseline.\n"
        members = sorted(path.parent.name for path in top.glob(f"{WINNER}/*/{PROCEDURE}"))
        if members and not (top / WINNER / PROCEDURE).exists():
            lines = (f"# {n}\n{export(study, system, folder / n, n, top)}" for n in members)
            line, source = "\n".join(lines), "each program's source, run its line"
        else:
            line, source = export(study, system, folder, top=top), "the source, run"
    text = f"{caveat}Wrote {folder}. At the top of a clean copy of {source}:\n\n{line}"
    answer(text, {"folder": str(folder), "command": line}, json_file)
