"""What the commands share: how they fail, their common options, and how they print answers."""

import json
import math
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

import click

from perfloom.cli.outputs import JsonFile, check_json
from perfloom.core.errors import UserError
from perfloom.store.paths import Paths

if TYPE_CHECKING:
    from perfloom.engine.outcome import Answers

CONFIG = Path("perfloom.yaml")
INTERRUPTED = 130
Function = TypeVar("Function", bound=Callable[..., Any])


class Command(click.Command):
    """Ends a user's mistake with its message and the status 2, as 1 may be an answer."""

    failure = 2

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            click.echo(error, err=True)
            ctx.exit(self.failure)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


class Workflow(Command):
    """Fails with 1, as Snakemake does."""

    failure = 1


def _percentage(text: str) -> float:
    value = float(str(text).strip().removesuffix("%"))
    if not 0 <= value < math.inf:
        raise ValueError(f"{text} is not a percentage of 0 or more.")
    return value


def seconds(text: str) -> float:
    from perfloom.config.studies import seconds_of

    return float(text) if text.replace(".", "", 1).isdigit() else seconds_of(text)


def checked_command(text: str) -> str:
    read = subprocess.run(["sh", "-nc", text], capture_output=True, text=True)
    if read.returncode:
        raise click.BadParameter(f"a shell cannot read it: {read.stderr.strip()}")
    return text


def threshold_option(default: str | None, text: str) -> Callable[[Function], Function]:
    return click.option(
        "--threshold", type=_percentage, default=default, metavar="PERCENT", help=text
    )


prepare_option = click.option("--prepare", metavar="CMD", help="Runs untimed before each run.")
exit_codes_option = click.option(
    "--exit-code",
    "exit_codes",
    type=click.IntRange(0, 255),
    multiple=True,
    metavar="N",
    help="An exit status that is no failure, besides 0. May be repeated.",
)
json_option = click.option(
    "--json",
    "json_file",
    type=JsonFile(),
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write the answer as JSON: to this file, or else in place of the text.",
)


def server_options(multiple: bool = False) -> Callable[[Function], Function]:
    options = {
        "serve": "Starts a server on $PORT, in single quotes. The other command is then its load, "
        "and the server's CPU time during the load is what counts.",
        "ready": "Succeeds once the server is ready. Default: wait until it listens.",
        "stop": "Makes the server end. Default: SIGTERM.",
    }

    def add(function: Function) -> Function:
        for name, text in reversed(options.items()):
            many = multiple and name == "serve"
            function = click.option(f"--{name}", metavar="CMD", multiple=many, help=text)(function)
        return function

    return add


markdown_option = click.option("--markdown", is_flag=True, help="Print it for a pull request.")


def answer(text: str, content: object, json_file: IO[str] | None) -> None:
    if not (json_file and json_file.name in ("-", "<stdout>")):
        click.echo(text)
        if json_file:
            # The work itself may have made a file of that name.
            check_json(Path(json_file.name))
    if json_file:
        click.echo(json.dumps(content, indent=2, ensure_ascii=False), json_file)


def print_answers(
    results: Paths,
    studies: Iterable[str],
    models: Iterable[str] = (),
    json_file: IO[str] | None = None,
    since: float = 0,
) -> "Answers":
    from perfloom.engine import outcome

    found = outcome.gather(results, studies, models, since)
    if (text := found.text()) or json_file:
        answer(text, found.as_json(), json_file)
    return found


def cores() -> int:
    return len(os.sched_getaffinity(0))
