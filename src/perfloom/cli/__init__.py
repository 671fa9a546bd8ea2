"""The `perfloom` command: one of its own commands, a file for each, or else Snakemake."""

import os
import sys
from importlib import import_module

import click

from perfloom import __version__
from perfloom.cli import run, snakemake

# Each command's module, which loads its libraries only when it runs. None is named like a rule.
COMMANDS = {
    "tune": "tune",
    "bench": "bench",
    "bisect": "bisect",
    "init": "init",
    "run": "run",
    "show": "show",
    "import": "importing",
    "export": "export",
    "suggest": "suggest",
    "predict": "predict",
    "compare": "compare",
    "reproduce": "reproduce",
    "retry": "retry",
    "prune": "prune",
    "completion": "completion",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = COMMANDS.get(cmd_name)
        return import_module(f"perfloom.cli.{module}").command if module else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="perfloom %(version)s")
def perfloom() -> None:
    """Makes programs faster, with figures that hold when they are measured again.

    \b
    Examples:
      perfloom tune --build make --binary app --run '$PROGRAM $DATASET' --dataset in.txt
      perfloom bench './old in.txt' './new in.txt'
      perfloom bisect v1.2 HEAD --build make './app in.txt'
      perfloom init && perfloom run

    Answers go to standard output, and progress to standard error. `--json` and `--csv` replace only
    an empty file, or an earlier answer. Ctrl-C gives the exit status 130.

    `perfloom COMMAND --help` says more. Any other arguments go to Snakemake as they are, as in
    `perfloom --cores all --configfile my.yaml`.
    """


def main() -> None:
    words = sys.argv[1:]
    if words and words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        run.refuse_vast_configs(words)
        os.execv(sys.executable, snakemake.command_line(words))
    perfloom(prog_name="perfloom")
