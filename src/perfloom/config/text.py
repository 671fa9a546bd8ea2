"""A config file's text: its limits, and the slips that pasting leaves in it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from perfloom.core.errors import UserError

MOST_BYTES = 8 * 2**20
MOST_VALUES = 100_000
MOST_LEVELS = 50
# libyaml's loader is some ten times as fast.
Loader = yaml.CSafeLoader

_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u3000]")
_ODD_SPACE_CAUSE = (
    "it has a no-break space or another unusual space, which YAML takes for a letter. Type a "
    "plain space in its place, or put the value in quotation marks if it belongs there."
)
_TOO_DEEP = f"{MOST_LEVELS} levels of nesting. Check its brackets"
_SURROGATES = re.compile(r"\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}")
_PROSE = ("description", "credit")


class PastLimit(UserError):
    """A config that would cost any reader too much."""


@dataclass
class _Size:
    """What a node stands for, once its aliases are written out."""

    values: int = 0
    characters: int = 0


def checked_text(file: Path) -> str:
    """Text that is valid YAML, and that can be loaded within the limits."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > MOST_BYTES:
        raise PastLimit(
            f"{file} is larger than the limit of {MOST_BYTES // 2**20} MiB for a config. Split it "
            "up, and keep data in files of its own."
        )
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start)
        raise _at(file, line, "it is not UTF-8 text. Save the file as UTF-8.") from None
    if text.lstrip().startswith("{"):
        # JSON writes an emoji as two escapes, which libyaml refuses.
        text = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        _walk(text, file)
    except yaml.YAMLError as error:
        raise explained(error, text, file) from None
    return text


def _at(file: Path, index: int, cause: str, kind: type[UserError] = UserError) -> UserError:
    return kind(f"{file}, line {index + 1}: {cause}")


def _walk(text: str, file: Path) -> None:
    """Sizes up the parser's events, since aliases can make a small file stand for a vast one."""
    total, previous = _Size(), ""
    anchors: dict[str, _Size] = {}
    unclosed: list[tuple[str | None, _Size]] = []
    for event in yaml.parse(text, Loader):
        line, added = event.start_mark.line if event.start_mark else 0, _Size()
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and previous not in _PROSE and _ODD_SPACE.search(event.value):
                lines = enumerate(text.splitlines()[line:], line)
                odd = next((index for index, each in lines if _ODD_SPACE.search(each)), line)
                raise _at(file, odd, _ODD_SPACE_CAUSE)
            added, previous = _Size(1, len(event.value)), event.value
            if event.anchor:
                anchors[event.anchor] = added
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, _Size(total.values, total.characters)))
            added = _Size(1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            if anchor:
                anchors[anchor] = _Size(
                    total.values - before.values, total.characters - before.characters
                )
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                cause = (
                    f"*{event.anchor} stands inside what it names, so the config never ends, and "
                    f"is past the limit of {MOST_VALUES:,} values. Remove the alias."
                )
                raise _at(file, line, cause, PastLimit)
            added = anchors.get(str(event.anchor), _Size(1))
        total.values += added.values
        total.characters += added.characters
        if limit := _passed_limit(total, len(unclosed)):
            raise _at(file, line, f"the config is past the limit of {limit}.", PastLimit)


def _passed_limit(total: _Size, levels: int) -> str:
    way_out = "with each alias counted in full. Split it up"
    if levels > MOST_LEVELS:
        return _TOO_DEEP
    if total.values > MOST_VALUES:
        return f"{MOST_VALUES:,} values and keys, {way_out}"
    return f"{MOST_BYTES // 2**20} MiB, {way_out}" if total.characters > MOST_BYTES else ""


def explained(error: yaml.YAMLError, text: str, file: Path) -> UserError:
    """The parser says what it expected. This says what was typed."""
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        found = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]", text)
        index = text.count("\n", 0, found.start()) if found else 0
        return _at(file, index, "it has a control character. Save the file as plain UTF-8 text.")
    lines, last = text.splitlines(), error.problem_mark.line
    # libyaml reads ahead, and may reach its own limit before ours is checked.
    if "nesting" in str(error.problem):
        return _at(file, last, f"the config is past the limit of {_TOO_DEEP}.", PastLimit)
    first = error.context_mark.line if error.context_mark else last
    for index, line in enumerate(lines):
        if re.match(r"(```|~~~)\w*\s*$", line) or (index == last and "```" in line):
            cause = "it is a code fence, which is no part of YAML. Delete it, and its partner."
            return _at(file, index, cause)
    # A slip often shows only on the line after it.
    for index, line in enumerate(lines[: last + 1]):
        if index == last and re.match(r" *(- *)?\t", line):
            return _at(file, index, "it is indented with a tab, which YAML forbids. Use spaces.")
        if index >= last - 1 and _ODD_SPACE.search(line.partition("#")[0]):
            return _at(file, index, _ODD_SPACE_CAUSE)
    begun = f" in what starts at line {first + 1}" * (first != last)
    return _at(
        file,
        min(last, len(lines) - 1),
        f"not valid YAML ({error.problem}{begun}). Check the indentation and the brackets, and "
        'put a value that holds ": " or starts with a sign in quotation marks.',
    )
