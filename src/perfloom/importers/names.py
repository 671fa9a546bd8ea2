"""The names of an imported file's columns: as a config spells them, and beside our own."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from perfloom.core.errors import UserError, suggest
from perfloom.core.records import Value
from perfloom.store.tables import POINT_COLUMNS

SET_ASIDE = "_imported"


def resolve(name: str, known: Iterable[str], key: str, noun: str) -> str:
    """The known name that `name` means, whatever its letter case and spacing."""
    names = list(known)
    if name in names:
        return name
    alike = [other for other in names if _plain(other) == _plain(name)]
    if len(alike) != 1:
        raise UserError(f'`{key}`: no {noun} named "{name}". {suggest(name, names, noun + "s")}')
    return alike[0]


def free_name(name: str, taken: Iterable[str] = ()) -> str:
    """`name`, unless the table of points uses it for something else."""
    return name + SET_ASIDE if name in [*POINT_COLUMNS, "samples", *taken] else name


def typed(text: str) -> Value:
    if re.fullmatch(r"-?\d{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d{1,18}(\.\d+)?([eE][-+]?\d\d?)?", text) else text


def settings(written: Mapping[str, str], taken: Iterable[str] = ()) -> dict[str, Value]:
    """Parameters that a tool wrote as text, beside the columns that its reader has `taken`."""
    own = ["machine", "time", *taken]
    return {free_name(name, own): typed(text) for name, text in written.items()}


def configuration(values: Mapping[str, Any]) -> dict[str, Value | None]:
    """Parameters that a tuner wrote as JSON."""
    return {
        free_name(name): (json.dumps(value) if isinstance(value, list | dict) else value)
        for name, value in values.items()
    }


def _plain(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())
