"""`perfloom retry`: another try at what failed, and at nothing else."""

from functools import reduce
from pathlib import Path
from typing import Any

import click

from perfloom.cli import run
from perfloom.cli.common import Workflow

_FAILURES = {"builds": "build", "profiles": "training run", "samples": "run", "tests": "test run"}


@click.command(
    "retry",
    cls=Workflow,
    short_help="Try the points that failed again, and keep the rest.",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", nargs=-1, type=click.Path(), metavar="[CONFIG] [SNAKEMAKE'S ARGUMENTS]...")
@click.option("--study", "studies", multiple=True, metavar="NAME", help="Only this study.")
@click.option("-n", "--dry-run", is_flag=True, help="Count the failures, and change nothing.")
@click.pass_context
def command(
    ctx: click.Context, words: tuple[str, ...], studies: tuple[str, ...], dry_run: bool
) -> None:
    """Forgets a config's failed builds and runs, and then runs it as `perfloom run` does.

    A failure is stored like any other result. Use this after mending a cause that perfloom cannot
    see, such as a missing header or too little memory. Points that worked keep their samples.

    \b
    Examples:
      perfloom retry
      perfloom retry my.yaml --study tiles
      perfloom retry my.yaml --dry-run
    """
    from perfloom import ROOT
    from perfloom.config.load import read_file
    from perfloom.engine.preflight import checked_config
    from perfloom.engine.retrying import forget_failures
    from perfloom.store.upkeep import require_known

    files = run.split(words)[1] or [str(ROOT / "config/config.yaml")]
    config = checked_config(reduce(_merged, (read_file(Path(file)) for file in files)), files)
    require_known(studies, config.studies)
    failed = forget_failures(Path(config.results), studies or config.plans, dry_run)
    counts = [
        f"{failed[shelf]} failed {name}{'s' * (failed[shelf] > 1)}"
        for shelf, name in _FAILURES.items()
        if shelf in failed
    ]
    if not failed:
        click.echo("No failure is stored.", err=True)
    else:
        what = ", ".join(counts) or "the points that failed"
        click.echo(f"{'Would try' if dry_run else 'Trying'} again: {what}.", err=True)
    if not dry_run:
        ctx.invoke(run.command, words=words)


def _merged(first: Any, second: Any) -> Any:
    """As Snakemake merges config files."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    return first | {key: _merged(first.get(key), value) for key, value in second.items()}
