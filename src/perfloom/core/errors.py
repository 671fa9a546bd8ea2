"""Errors that a user can put right."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Shown without a traceback, so its text names the thing, the cause and the way out."""

    # What it is about, the widest first. They go before its text.
    subjects: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ": ".join([*self.subjects, super().__str__()])


class ConfigMistakes(UserError):
    def __init__(self, mistakes: list[str]) -> None:
        count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        super().__init__("\n  ".join([f"The config has {count}:", *mistakes]))
        self.mistakes = mistakes


class MissingTool(UserError):
    """A tool or device is absent, which skips an optional study and stops any other."""


@contextmanager
def about(name: str) -> Iterator[None]:
    """Says in any user's error which of several things it is about."""
    try:
        yield
    except UserError as error:
        if name not in error.subjects:
            error.subjects = (name, *error.subjects)
        raise


def suggest(name: str, known: Iterable[str], label: str) -> str:
    """A sentence that lists the known names, or only the nearest when there are many."""
    names = sorted(known)
    if len(names) <= 12:
        return f"Known {label}: {', '.join(names) or 'none'}."
    by_lower = {known_name.lower(): known_name for known_name in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=4, cutoff=0)
    return f"Nearest {label}: {', '.join(by_lower[match] for match in nearest)}."
