"""`perfloom prune`: frees the disk of what no study uses."""

from pathlib import Path

import click

from perfloom.cli.common import Command
from perfloom.store.paths import DEFAULT


@click.command("prune", cls=Command, short_help="Remove from the store what no study uses.")
@click.argument("results", type=click.Path(path_type=Path), default=DEFAULT)
@click.option("--drop", multiple=True, metavar="STUDY", help="Give up this study's entries too.")
@click.option("-n", "--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
def command(results: Path, drop: tuple[str, ...], dry_run: bool) -> None:
    """Removes the builds and samples of old sources and configs from a results folder's store.

    It keeps all that each study used when it was last run, so the same configs then build and
    measure nothing again. The studies' folders and the report stay as they are.

    \b
    Examples:
      perfloom prune --dry-run
      perfloom prune
      perfloom prune other/results --drop old-study
    """
    from tqdm import tqdm

    from perfloom.store import upkeep
    from perfloom.store.migration import EARLIER

    pruned = upkeep.prune(results, drop, dry_run)
    if pruned.entries:
        size = tqdm.format_sizeof(pruned.bytes, "B")
        shelves = ", ".join(f"{shelf} {count}" for shelf, count in sorted(pruned.entries.items()))
        click.echo(f"{'Would remove' if dry_run else 'Removed'} {size}: {shelves}.")
    else:
        click.echo("Every entry is in use.")
    if studies := [name for name in pruned.kept if name != EARLIER]:
        click.echo(f"Kept what these studies use: {', '.join(studies)}.")
    if EARLIER in pruned.kept:
        click.echo(
            "Kept all that an older perfloom stored, as it did not record which study uses what. "
            f"`--drop {EARLIER}` gives it up. A study that you have run since keeps its answer, "
            "but measures again if its config changes."
        )
