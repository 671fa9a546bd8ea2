"""What a flags study's runs take over from the user's own: the locale, names and places."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from perfloom.config.model import Plan
from perfloom.core.records import Input
from perfloom.measure.checks import tolerance_of

_CATEGORIES = ("LC_CTYPE", "LC_COLLATE", "LC_NUMERIC", "LC_TIME", "LC_MONETARY")
_PLAIN_LOCALE = re.compile(r"POSIX|C(\..*)?")
_VARIABLE = r"\$\w+|\$\{\w+(?::?-[\w/.]*)?\}"
# A path from the root, the home folder or a variable, also after an option's name.
_PLACE = re.compile(rf"(?:[\w-]+=|-\w)?((?:/|~/|(?:{_VARIABLE})/)(?:[^$`\"\\\n]|{_VARIABLE})+)")


def locale_of(plan: Plan) -> dict[str, str]:
    """The variables that give a run the user's locale. This machine's says nothing of a board's."""
    if not plan.study.tunes_flags or plan.target.ssh:
        return {}
    given = os.environ.get
    found = {name: given("LC_ALL") or given(name) or given("LANG") or "C" for name in _CATEGORIES}
    if all(map(_PLAIN_LOCALE.fullmatch, found.values())):
        return {}
    # We read the numbers and the system's messages.
    if plan.program.metrics or tolerance_of(plan):
        found["LC_NUMERIC"] = "C"
    return found | {"LC_ALL": "", "LC_MESSAGES": "C", "LANG": found["LC_CTYPE"]}


def neutral_name(dataset: Input) -> str:
    """Some programs go by the suffix."""
    suffix = re.search(r"(\.[A-Za-z0-9]+)*$", dataset.path.name if dataset.path else "")
    return f"dataset{suffix[0] if suffix else ''}"


def own_name(plan: Plan, dataset: Input, tree: Path) -> str:
    """Its path in the project, or else its name. Empty where a run cannot have it by that."""
    program = plan.program
    commands = f"{program.run_commands} {plan.check} {program.keep}"
    if not dataset.path or re.search(r"\bdataset\b", commands):
        return ""
    # The dataset itself may be a link, whose own name is the one that the user gave.
    path = dataset.path.parent.resolve() / dataset.path.name
    folder = (
        Path(program.source.folder).resolve() if program.source and program.source.folder else None
    )
    is_inside = folder in path.parents
    name = path.relative_to(folder if folder and is_inside else path.parent)
    # `$DATASET` works without quotes, and must replace nothing else, least of all through a link.
    if (
        not re.fullmatch(r"\w[\w.+@/-]*", str(name))
        or ".." in name.parts
        or str(name) == neutral_name(dataset)
    ):
        return ""
    binary = Path(program.binary_name)
    if name in (binary, *binary.parents) or (not is_inside and os.path.lexists(tree / name)):
        return ""
    above = [tree / each for each in name.parents]
    return "" if any(each.is_symlink() or each.is_file() for each in above) else str(name)


def places_named(command: str) -> tuple[str, ...]:
    """Shell words for the paths in a command that may lie outside the folder that it runs in."""
    lexer, found = shlex.shlex(command, posix=True, punctuation_chars=True), []
    lexer.whitespace_split = True
    # Not all that a shell reads can be split so.
    with suppress(ValueError):
        for word in lexer:
            if place := _PLACE.fullmatch(word):
                found.append('"' + re.sub("^~", "$HOME", place[1]) + '"')
    return tuple(dict.fromkeys(found))
