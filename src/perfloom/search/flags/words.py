"""Reads flag strings: where one flag ends, and which flags override each other."""

import re
from fnmatch import fnmatchcase
from functools import cache

LEVEL = "-O"
# Their argument is the next word even though it starts with a dash.
_PASS_ON = re.compile(r"-mllvm|-X[a-z][\w-]*|--(compiler|linker|ptxas|nvlink|archive)-options")


def split_flags(text: str) -> list[str]:
    """Splits as the shell splits an unquoted $CFLAGS, but keeps an option with its argument."""
    flags: list[str] = []
    for word in text.split():
        if flags and flags[-1] == "--param":
            flags[-1] += f"={word}"
        elif flags and (_PASS_ON.fullmatch(flags[-1]) or not word.startswith(("-", "@"))):
            flags[-1] += f" {word}"
        else:
            flags.append(word)
    return flags


@cache
def knob(flag: str) -> str:
    """What a flag sets. Of two flags with one knob, the later wins."""
    if flag.startswith(LEVEL):
        return LEVEL
    if flag.startswith("--param="):
        return "=".join(flag.split("=")[:2])
    return re.sub(r"^-([fm])no-", r"-\1", flag).split("=")[0]


def settings(text: str, level: str = "-O0") -> dict[str, str]:
    """The flag in effect for each knob. `level` holds where the text names none."""
    return {LEVEL: level} | {knob(flag): flag for flag in split_flags(text)}


def matches(flag: str, pattern: str) -> bool:
    """Whether a name or glob covers a flag: as written, by its knob, or by its bare name."""
    bare = re.sub(r"^(--param=|-[fm]|-)", "", knob(flag))
    wanted = re.sub(r"^--param\s+", "--param=", pattern.strip())
    return any(fnmatchcase(form, wanted) for form in (flag, flag.lstrip("-"), knob(flag), bare))


def with_one_level(text: str) -> str:
    """Without the -O levels that a later one overrides."""
    flags = split_flags(text)
    overridden = [index for index, flag in enumerate(flags) if knob(flag) == LEVEL][:-1]
    return (
        " ".join(flag for index, flag in enumerate(flags) if index not in overridden)
        if overridden
        else text
    )


def builds_on(text: str, base: str) -> bool:
    """Whether it has all of another set's flags, but perhaps for the level."""
    return all(flag in split_flags(text) or knob(flag) == LEVEL for flag in split_flags(base))
