"""Writes the reference of the commands and of the import formats. `make reference` runs it."""

import inspect
from importlib import import_module
from typing import get_args

import click

from perfloom import ROOT
from perfloom.cli import COMMANDS, perfloom
from perfloom.config.imports import Format
from perfloom.system.files import write_text

FOLDER = ROOT / "docs/reference"
_MARK = "<!-- `make reference` writes this page from the code. -->"


def commands() -> str:
    settings = {"terminal_width": 96, "max_content_width": 96, **perfloom.context_settings}
    top = click.Context(perfloom, info_name="perfloom", **settings)
    parts = ["# Commands", _MARK, f"```text\n{perfloom.get_help(top)}\n```"]
    for name in COMMANDS:
        command = perfloom.get_command(top, name)
        assert command
        own = command.get_help(click.Context(command, top, name))
        statuses = "An error gives the exit status 2."
        if getattr(command, "failure", 2) == 1:
            statuses = "Wrong arguments give the exit status 2, and any other error gives 1."
        parts += [f"## {name}", f"```text\n{own}\n```", statuses]
    return "\n\n".join(parts) + "\n"


def formats() -> str:
    modules = {"What holds for every format": "read", "Whether more or less is better": "direction"}
    modules |= {name: "csv_study" if name == "csv" else name for name in get_args(Format)}
    parts = ["# Formats that perfloom imports", _MARK]
    for title, module in modules.items():
        text = inspect.getdoc(import_module(f"perfloom.importers.{module}"))
        parts += [f"## {title}", str(text)]
    return "\n\n".join(parts) + "\n"


PAGES = {FOLDER / "commands.md": commands, FOLDER / "formats.md": formats}

if __name__ == "__main__":
    for path, page in PAGES.items():
        write_text(path, page())
