"""The files that `--json` and `--csv` name. Each replaces only what such an option wrote."""

import csv
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from perfloom.core.errors import UserError

# The keys by which each command's JSON is known.
_ANSWERS = (
    {"studies", "unfinished", "models"},
    {"comparisons", "warnings"},
    {"culprits", "levels", "warnings"},
    {"sets", "reason", "confirmed"},
)
# Or its one key, and one that each item of that list has.
_LISTS = {"predictions": "warning", "findings": "agrees"}


class JsonFile(click.File):
    """Refuses a file at once, and opens it only when there is an answer."""

    def __init__(self) -> None:
        super().__init__("w", encoding="utf-8", lazy=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            if isinstance(value, str) and value != "-":
                check_json(Path(value))
        except UserError as error:
            self.fail(str(error), param, ctx)
        return super().convert(value, param, ctx)


def check_json(path: Path) -> None:
    hint = " To print the JSON, put --json last."
    if path.suffix.lower() in (".yaml", ".yml"):
        raise UserError(f"{path} is named like a config. Give another name.{hint}")
    _check(path, _is_answer, hint)
    if not path.parent.is_dir():
        raise UserError(f"there is no folder {path.parent}. Make it first.")


def check_csv(path: Path, is_ours: Callable[[list[str]], bool]) -> None:
    """`is_ours` knows the command's table by its headings."""

    def has_headings(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            try:
                return is_ours(next(csv.reader(file), []))
            except csv.Error:
                return False

    _check(path, has_headings)


def _check(path: Path, is_ours: Callable[[Path], bool], hint: str = "") -> None:
    # /dev/stdout is whatever the shell has opened for us.
    if path.parent in (Path("/dev"), Path("/dev/fd")):
        return
    if path.is_dir() or (path.is_file() and path.stat().st_size and not is_ours(path)):
        raise UserError(
            f"{path} exists, and is not an earlier answer of perfloom's. Give another name, or "
            f"remove it.{hint}"
        )
    if not os.access(next(at for at in (path, *path.parents) if at.exists()), os.W_OK):
        raise UserError(f"you may not write {path}. Give another name.")


def _is_answer(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            found = json.loads(b"{" + file.read()) if file.read(2) == b"{\n" else {}
        except (ValueError, RecursionError):
            return False
    return any(keys <= found.keys() for keys in _ANSWERS) or any(
        found.keys() == {name}
        and isinstance(found[name], list)
        and all(isinstance(item, dict) and key in item for item in found[name])
        for name, key in _LISTS.items()
    )
