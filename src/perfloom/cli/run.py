"""`perfloom run`: Snakemake, with progress and answers in place of its log."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import click

from perfloom.cli import snakemake
from perfloom.cli.common import CONFIG, INTERRUPTED, Workflow, json_option, print_answers
from perfloom.core.errors import UserError
from perfloom.store.paths import Paths

_LINES_OF_A_CAUSE = 8


@click.command(
    "run",
    cls=Workflow,
    short_help="Run a config, and print its answers.",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", nargs=-1, type=click.Path(), metavar="[CONFIG] [SNAKEMAKE'S ARGUMENTS]...")
@json_option
def command(words: tuple[str, ...], json_file: IO[str] | None) -> None:
    """Runs a config through Snakemake, on all cores, and prints its answers.

    Without CONFIG it runs perfloom.yaml or, where there is none, the bundled examples. It does only
    what is not done yet, so the same command resumes an interrupted run. The exit status
    is 1 after a failure, or if a bench study finds a variant worse or failing.

    \b
    Examples:
      perfloom run
      perfloom run my.yaml --cores 4
      perfloom run my.yaml --profile slurm
      perfloom run my.yaml --dry-run
    """
    from perfloom.engine.outcome import is_regression
    from perfloom.engine.snakemake import memory

    arguments, began = _arguments(words), time.time()
    log = memory.FOLDER / "log" / time.strftime(f"%Y-%m-%dT%H%M%S.{os.getpid()}.perfloom.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    memory.ignore_snakemake()
    with log.open("wb") as file:
        status, told = _follow(arguments, file, file if json_file else None)
    said = log.read_text(errors="replace")
    if not (status or "started" in told or "Nothing to be done" in said):
        # It was asked for something else than a run, such as a graph.
        click.echo(said, err=True, nl=False)
        return
    regressed = False
    if "results" in told and (not status or "started" in told):
        since = began if status and "finished" not in told else 0
        results = Paths(Path(told["results"]))
        found = print_answers(results, told["studies"], told["models"], json_file, since)
        regressed = any(map(is_regression, found.studies.values()))
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    if status:
        cause = told.get("error", "").strip() or _last_words(said, status)
        raise UserError(f"{cause}\nThe log is {log.absolute()}")
    click.get_current_context().exit(int(regressed))


def split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Snakemake's other arguments, and the configs."""
    arguments, files, takes_files = list[str](), list[str](), False
    for index, word in enumerate(words):
        option, _, value = word.partition("=")
        # An option's value, such as that of --report, may look like a config.
        is_config = word.lower().endswith((".yaml", ".yml")) and "=" not in word
        is_config |= not index and Path(word).is_file() and "results" not in Path(word).parts
        if option in ("--configfile", "--configfiles"):
            files, takes_files = files + [value] * bool(value), not value
        elif not word.startswith("-") and (takes_files or is_config):
            files.append(word)
        else:
            arguments, takes_files = [*arguments, word], False
    return arguments, files or [str(CONFIG)] * CONFIG.exists()


def refuse_vast_configs(arguments: Sequence[str]) -> None:
    """Snakemake reads a config before the workflow can, and has no limits of its own."""
    from perfloom.config.text import PastLimit, checked_text

    if not any(word.startswith("--configfile") for word in arguments):
        return
    # Reading a pipe would empty it.
    for file in filter(Path.is_file, map(Path, split(arguments)[1])):
        try:
            checked_text(file)
        except PastLimit as error:
            sys.exit(str(error))
        except UserError:
            # Snakemake may be able to read it, and says so if not.
            continue


def _arguments(words: Sequence[str]) -> list[str]:
    """Reads the configs first, as Snakemake would end a mistake in one with a traceback."""
    from perfloom.config.load import read_file

    arguments, files = split(words)
    for file in files:
        read_file(Path(file))
    if not files:
        click.echo(f"There is no {CONFIG} here, so this runs the bundled examples.", err=True)
    has_profile = "SNAKEMAKE_PROFILE" in os.environ or any(w.startswith("--profile") for w in words)
    return [
        *["--cores=all"] * (not has_profile),
        *arguments,
        *["--configfile", *files] * bool(files),
    ]


def _follow(
    arguments: list[str], log: IO[bytes], stdout: IO[bytes] | None
) -> tuple[int, dict[str, Any]]:
    """Snakemake's exit status, and what the workflow told of its run."""
    from perfloom.cli.progress import Progress
    from perfloom.engine.readers import Follower
    from perfloom.engine.snakemake.messenger import LISTENER
    from perfloom.system.temporary import prefix

    told: dict[str, Any] = {}
    with tempfile.NamedTemporaryFile("r", prefix=prefix()) as notes, Progress() as progress:
        variables = os.environ | {LISTENER: f"{os.getpid()}:{notes.name}"}
        follower, interrupted = Follower(time.time()), False
        line = snakemake.command_line(arguments)
        process = subprocess.Popen(line, stdout=stdout, stderr=log, env=variables)
        while True:
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.25)
                for note in Path(notes.name).read_text().split("\n")[:-1]:
                    told |= json.loads(note)
                for study, budget in told["studies"].items() if "started" in told else ():
                    for event in follower.news(Paths(Path(told["results"])), study):
                        progress.reader(study, budget)(event)
                progress.draw()
                if process.returncode is not None:
                    return INTERRUPTED if interrupted else process.returncode, told
            except KeyboardInterrupt:
                # A terminal sends it to Snakemake too, and `kill` to this process alone.
                if not sys.stdin.isatty() or interrupted:
                    process.send_signal(signal.SIGINT)
                interrupted = True


def _last_words(log: str, status: int) -> str:
    """Without a traceback's frames, or the usage that comes before a mistake in the arguments."""
    if crash := re.findall(r"(?m)^Traceback \(.*\n(?: +.*\n)*(.+)", log):
        return str(crash[0])
    text = re.sub(r"(?m)^usage: .*\n(?: +.*\n)*", "", log)
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("Using ")]
    return "\n".join(lines[-_LINES_OF_A_CAUSE:]) or f"Snakemake ended with the status {status}."
