"""Fills in what `perfloom tune` was not told, from the project in this folder."""

import re
import shlex
from pathlib import Path
from typing import Any

import click

from perfloom.builds import projects
from perfloom.builds.project_tests import find_tests
from perfloom.cli.common import checked_command
from perfloom.core.errors import UserError

_MOST_LISTED = 8


def completed(options: dict[str, Any]) -> dict[str, Any]:
    found, others = dict(options), list[str]()
    if not found["build"]:
        system, setup, found["build"] = projects.find(Path())
        found["setup"] = found["setup"] or setup
        if found["test"] is None:
            found["test"] = find_tests(Path(), found["setup"], found["build"])
        click.echo(f"This project is built with {system}.", err=True)
    if not found["binary"]:
        click.echo("Building a copy, to see what it makes.", err=True)
        found["binary"], *others = projects.survey(Path(), found["setup"], found["build"]).binaries
    for name in ("setup", "build", "binary", "test"):
        if found[name] and not options[name]:
            click.echo(f"  --{name} {shlex.quote(found[name])}", err=True)
    if others:
        click.echo(f"It also makes {', '.join(others[:_MOST_LISTED])}.", err=True)
    if not any(found[name] for name in ("run", "train", "dataset", "hold_out")):
        found["run"] = _ask(found)
    key = "serve" if found["serve"] else "run"
    for binary in [found["binary"], *others] if found[key] else []:
        # The command may start any of them, by its path or by its bare name.
        start = rf"(^|[;|&]\s*)(\./)?({re.escape(binary)}|{re.escape(Path(binary).name)})(?!\S)"
        if re.search(start, found[key]):
            return found | {"binary": binary, key: re.sub(start, r"\1$PROGRAM", found[key])}
    return found


def _ask(found: dict[str, Any]) -> str:
    question = (
        "Which command runs it on real work, for 0.1 s to a few seconds? "
        f"Such as: {Path(found['binary']).name} input.txt\n"
    )
    try:
        return str(click.prompt(question, prompt_suffix="> ", value_proc=checked_command, err=True))
    except click.Abort:
        raise UserError(
            "\nThere was no answer. Give the command with --run, as in: "
            "perfloom tune --run '$PROGRAM input.txt'"
        ) from None
