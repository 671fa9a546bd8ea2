"""A config file's text: its limits, and the slips that pasting leaves in it."""

import json
import re
from collections import Counter
from pathlib import Path

import yaml

from perfloom.core.errors import UserError

MOST_BYTES = 8 * 2**20
MOST_VALUES = 100_000
MOST_LEVELS = 50
# libyaml's loader is some ten times as fast.
Loader = yaml.CSafeLoader

# Each measure of a config's size goes by the words that name its limit.
_VALUES = f"{MOST_VALUES:,} values and keys"
_TEXT = f"{MOST_BYTES // 2**20} MiB"
_LEVELS = f"{MOST_LEVELS} levels of nesting"
_LIMITS = {_VALUES: MOST_VALUES, _TEXT: MOST_BYTES, _LEVELS: MOST_LEVELS}
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u3000]")
_ODD_SPACE_CAUSE = (
    "it has a no-break space or another unusual space, which YAML takes for a letter. Type a "
    "plain space in its place, or put the value in quotation marks if it belongs there."
)
_SURROGATES = re.compile(r"\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}")
_PROSE = ("description", "credit")


class PastLimit(UserError):
    """A config that would cost any reader too much."""


def checked_text(file: Path) -> str:
    """Text that is valid YAML, and that can be loaded within the limits."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > MOST_BYTES:
        raise _past(_TEXT, str(file))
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


def _at(file: Path, index: int, cause: str) -> UserError:
    return UserError(f"{file}, line {index + 1}: {cause}")


def _past(limit: str, place: str) -> PastLimit:
    return PastLimit(
        f"{place}: the config is past the limit of {limit}, with each alias counted in full. Check "
        "its brackets and aliases, or split it up and keep data in files of its own."
    )


def _walk(text: str, file: Path) -> None:
    """Sizes up the parser's events, since aliases can make a small file stand for a vast one."""
    total, previous = Counter[str](), ""
    sizes: dict[str | None, Counter[str]] = {}
    unclosed: list[tuple[str | None, Counter[str]]] = []
    for event in yaml.parse(text, Loader):
        line = event.start_mark.line if event.start_mark else 0
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and previous not in _PROSE and _ODD_SPACE.search(event.value):
                lines = enumerate(text.splitlines()[line:], line)
                odd = next(index for index, each in lines if _ODD_SPACE.search(each))
                raise _at(file, odd, _ODD_SPACE_CAUSE)
            sizes[event.anchor] = Counter({_VALUES: 1, _TEXT: len(event.value)})
            total.update(sizes[event.anchor])
            previous = event.value
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, total.copy()))
            total.update([_VALUES, _LEVELS])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            total[_LEVELS] -= 1
            sizes[anchor] = total - before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor in dict(unclosed):
                cause = f"*{event.anchor} stands inside what it names"
                raise _past(_VALUES, f"{file}, line {line + 1}: {cause}")
            total.update(sizes.get(event.anchor, [_VALUES]))
        for limit, most in _LIMITS.items():
            if total[limit] > most:
                raise _past(limit, f"{file}, line {line + 1}")


def explained(error: yaml.YAMLError, text: str, file: Path) -> UserError:
    """The parser says what it expected. This says what was typed."""
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        index = text.encode().count(b"\n", 0, getattr(error, "position", 0))
        return _at(file, index, "it has a control character. Save the file as plain UTF-8 text.")
    lines = text.splitlines()
    last = min(error.problem_mark.line, len(lines) - 1)
    # libyaml reads ahead, and may reach its own limit before ours is checked.
    if "nesting" in str(error.problem):
        return _past(_LEVELS, f"{file}, line {last + 1}")
    for index, line in enumerate(lines[: last + 1]):
        if line.startswith(("```", "~~~")) or (index == last and "```" in line):
            cause = "it is a code fence, which is no part of YAML. Delete it, and its partner."
            return _at(file, index, cause)
        if index == last and re.match(r" *(- *)?\t", line):
            return _at(file, index, "it is indented with a tab, which YAML forbids. Use spaces.")
        # This slip often shows only on the line after it.
        if index >= last - 1 and _ODD_SPACE.search(line.partition("#")[0]):
            return _at(file, index, _ODD_SPACE_CAUSE)
    first = error.context_mark.line if error.context_mark else last
    begun = f" in what starts at line {first + 1}" * (first < last)
    return _at(
        file,
        last,
        f"not valid YAML ({error.problem}{begun}). Check the indentation and the brackets, and "
        'put a value that holds ": " or starts with a sign in quotation marks.',
    )
