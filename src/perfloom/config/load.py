"""Turns the raw config into the model, and words every mistake by its key."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from perfloom import ROOT
from perfloom.config.imports import ImportStudy
from perfloom.config.machines import TARGETS, TOOLCHAINS
from perfloom.config.model import Config
from perfloom.config.names import locate
from perfloom.config.programs import Program
from perfloom.config.text import MOST_VALUES, Loader, checked_text, explained
from perfloom.core.errors import UserError, suggest

SECTIONS = ("toolchains", "targets", "programs", "studies", "models")
KINDS = ("flags", "sweep", "counters", "bench", "bisect", "import")


def bundled_programs() -> dict[str, Program]:
    return {
        name: Program(source=str(path.parent), **entry)
        for path in sorted(ROOT.glob("workflow/programs/*/programs.yaml"))
        for name, entry in yaml.load(path.read_bytes(), yaml.SafeLoader).items()
    }


def load(raw: Mapping[str, Any]) -> tuple[Config, list[str]]:
    """The entries that are valid, built-in ones included, and the mistakes of the others."""
    _refuse_if_huge(raw)
    # A heading with nothing under it is YAML's null.
    raw = {key: value for key, value in raw.items() if value is not None}
    entries: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS} | {
        "toolchains": dict(TOOLCHAINS),
        "targets": dict(TARGETS),
        "programs": bundled_programs(),
    }
    given = {
        section: raw.pop(section) for section in SECTIONS if isinstance(raw.get(section), dict)
    }
    context = {name: [*entries[name], *map(str, given.get(name, {}))] for name in SECTIONS}
    mistakes: list[str] = []

    def validate(part: dict[str, Any]) -> Config:
        try:
            return Config.model_validate(part, context=context)
        except ValidationError as error:
            mistakes.extend(_word(error.errors(), part))
            return Config()

    # One entry at a time, so that the valid ones can still be checked against each other.
    top = validate(raw)
    for section, items in given.items():
        for name, item in items.items():
            entries[section].pop(name, None)
            if isinstance(item, dict):
                words = [key for key in ("kind", "format", "collector") if item.get(key)]
                item = item | {key: str(item[key]).lower() for key in words}
            entries[section] |= getattr(validate({section: {str(name): item}}), section)
    for name, study in entries["studies"].items():
        if isinstance(study, ImportStudy):
            path = str(locate(study.path))
            entries["studies"][name] = study.model_copy(update={"path": path})
    return top.model_copy(update=entries), mistakes


def read_file(file: Path) -> dict[str, Any]:
    """A config as it was written. One that is too large or is no YAML is a UserError."""
    text = checked_text(file)
    try:
        raw = _parse(text)
    except yaml.YAMLError as error:
        raise explained(error, text, file) from None
    except ValueError as error:
        raise UserError(
            f"{file} holds a date or a number that cannot be ({error!s:.80}). Put it in quotation "
            "marks."
        ) from None
    if not isinstance(raw, dict):
        cause = "is empty" if raw is None else "holds no keys with values"
        raise UserError(f"{file} {cause}. A config needs `studies`; config/README.md has the keys.")
    return raw


def _parse(text: str) -> Any:
    """In Snakemake's order, as the two languages disagree on such numbers as 1e-6."""
    try:
        return json.loads(text)
    except ValueError:
        return yaml.load(text, Loader)


def repeated_keys(file: Path) -> Iterator[str]:
    """YAML keeps the last of two equal keys, which would lose a whole study without a word."""
    pending = [("", yaml.compose(checked_text(file), Loader))]
    for place, node in pending:
        lines: dict[str, int] = {}
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            name, line = f"{place}{key.value}", key.start_mark.line + 1
            if name in lines:
                yield f"{name}: it stands twice in {file.name}, at lines {lines[name]} and {line}."
            lines[name] = line
            pending.append((f"{name}.", value))


def _refuse_if_huge(raw: Mapping[str, Any]) -> None:
    """Counts as it walks, since YAML's aliases can make a small file stand for a vast one."""
    pending: list[Any] = [raw]
    for count, value in enumerate(pending):
        if isinstance(value, Mapping | list):
            pending += value.values() if isinstance(value, Mapping) else value
        if max(count, len(pending)) > MOST_VALUES:
            raise UserError(f"The config holds more than {MOST_VALUES:,} values. Split it up.")


def _word(errors: list[ErrorDetails], raw: Mapping[str, Any]) -> Iterator[str]:
    # A value that fits no member of a union fails once for each. The deepest says the most.
    worded: dict[str, list[str]] = {}
    for error in sorted(errors, key=lambda each: each["type"] != "value_error"):
        worded.setdefault(_key(error, raw), []).append(_cause(error))
    for key, causes in worded.items():
        if not any(other.startswith(f"{key}.") for other in worded):
            yield f"{key}: {causes[0]}"


def _key(error: ErrorDetails, raw: Any) -> str:
    """The error's place as the user wrote it, without the labels that pydantic adds."""
    parts = []
    for part in error["loc"]:
        if isinstance(raw, dict) and part in raw and part != raw.get("kind"):
            raw = raw[part]
            parts.append(f".{part}")
        elif isinstance(raw, list) and isinstance(part, int):
            raw = raw[part]
            parts.append(f"[{part}]")
        elif isinstance(raw, dict) and part == raw.get("kind"):
            # Only the first is the label: a sweep may have a key that is named like its kind.
            raw = {key: value for key, value in raw.items() if key != "kind"}
    if error["type"] == "missing":
        parts.append(f".{error['loc'][-1]}")
    elif error["type"].startswith("union_tag"):
        parts.append(".kind")
    return "".join(parts).removeprefix(".")


def _cause(error: ErrorDetails) -> str:
    match error["type"]:
        case "extra_forbidden":
            keys = _keys_at(Config, error["loc"][:-1])
            return f"unknown key. {suggest(str(error['loc'][-1]), keys, 'keys')}"
        case "missing":
            return "this key is required."
        case "union_tag_not_found" | "union_tag_invalid":
            return f"must be one of {', '.join(KINDS)}."
        case "value_error":
            return str(error["ctx"]["error"]).rstrip(".") + "."
        case "model_type" | "dict_type" | "model_attributes_type":
            wanted = "should be keys with values"
        case "bool_type":
            wanted = "should be a number, text, true or false"
        case _:
            wanted = re.sub(r"^(Input|String) ", "", error["msg"])
    return f"{wanted}, not {error['input']!s:.60}."


def _keys_at(model: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    """The keys of the section that an error's place leads to."""
    for index, part in enumerate(place):
        if isinstance(part, str) and part in model.model_fields:
            annotation = model.model_fields[part].annotation
            rest = place[index + 1 + _is_mapping(annotation) :]
            sections = list(sections_in(annotation))
            by_kind = [each for each in sections if rest and kind_of(each) == rest[0]]
            return _keys_at(by_kind[0], rest[1:]) if by_kind else _keys_at(sections[0], rest)
    return list(model.model_fields)


def _is_mapping(annotation: Any) -> bool:
    return getattr(annotation, "__origin__", None) is dict


def kind_of(section: type[BaseModel]) -> str | None:
    field = section.model_fields.get("kind")
    return str(get_args(field.annotation)[0]) if field else None


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)
