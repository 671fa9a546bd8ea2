"""Writes the JSON schema and config/README.md from the config model. `make reference` runs it."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from perfloom import ROOT
from perfloom.config.base import Section
from perfloom.config.load import bundled_programs, kind_of, sections_in
from perfloom.config.model import Config
from perfloom.system.files import write_text

SCHEMA = ROOT / "workflow/schemas/config.schema.yaml"
README = ROOT / "config/README.md"
# What stands above this line in the README is written by hand.
MARK = "<!-- `make reference` writes the rest from the config model. -->"


def schema() -> str:
    return yaml.safe_dump(Config.model_json_schema(), sort_keys=False, allow_unicode=True)


def readme() -> str:
    introduction = README.read_text(encoding="utf-8").partition(MARK)[0]
    lines = [introduction + MARK]
    for place, section in _sections(Config, "", set()):
        kind = f" with `kind: {kind_of(section)}`" if kind_of(section) else ""
        lines += ["", f"## `{place}`{kind}" if place else "## Top level", ""]
        if section.__doc__:
            lines += [inspect.cleandoc(section.__doc__), ""]
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        fields = sorted(section.model_fields.items(), key=lambda item: not item[1].is_required())
        lines += (_row(key, field) for key, field in fields if key != "kind")
    lines += ["", "## Bundled programs", "", "| Name | What it is | Parameters |", "|---|---|---|"]
    for name, program in bundled_programs().items():
        defaults = ", ".join(f"`{key}: {_shown(value)}`" for key, value in program.defaults.items())
        lines.append(f"| `{name}` | {program.description.strip()} | {defaults} |")
    return "\n".join(lines) + "\n"


def _sections(
    section: type[BaseModel], place: str, seen: set[type[BaseModel]]
) -> Iterator[tuple[str, type[BaseModel]]]:
    if section not in seen:
        seen.add(section)
        yield place, section
        for key, field in section.model_fields.items():
            inner = f"{place}.{key}" + (".NAME" if get_origin(field.annotation) is dict else "")
            for each in sections_in(field.annotation):
                yield from _sections(each, inner.removeprefix("."), seen)


def _row(key: str, field: FieldInfo) -> str:
    default = field.get_default(call_default_factory=True)
    shown = "" if default in (None, "", [], {}) or isinstance(default, Section) else default
    shown = "required" if field.is_required() else shown if shown == "" else f"`{_shown(shown)}`"
    meaning = " ".join(str(field.description).split())
    if get_origin(field.annotation) is Literal:
        choices = [f"`{choice}`" for choice in get_args(field.annotation)]
        if not all(choice in meaning for choice in choices):
            meaning += f" One of {', '.join(choices)}."
    return f"| `{key}` | {shown} | {meaning.replace('|', '&#124;')} |"


def _shown(value: Any) -> str:
    return json.dumps(value).replace('"', "")


if __name__ == "__main__":
    write_text(SCHEMA, schema())
    write_text(README, readme())
