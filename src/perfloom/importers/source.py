"""Reading another tool's file as text or JSON, within the size limits. Free of pandas."""

import gzip
import io
import json
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from perfloom.core.errors import UserError

MIB = 2**20
MAX_FILE_BYTES = 256 * MIB
MAX_DECOMPRESSED_BYTES = 512 * MIB
_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SPELLED_OUT = {"seconds": "s", "milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
# As published T4 files have it.
_SPELLED_OUT["miliseconds"] = "ms"

Entry = TypeVar("Entry")
Read = TypeVar("Read")


class Unreadable(UserError):
    """A fault in a file's text. `reading` adds the file's name, which a parser need not know."""

    def __init__(self, problem: str, place: int | str = ""):
        super().__init__(problem)
        self.place = f"line {place}" if isinstance(place, int) else place


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        where = f"{path}, {error.place}" if error.place else path
        raise UserError(f"{where}: {error}") from None


def quote(text: str) -> str:
    """A piece of a file, short enough for a message."""
    return f'"{text[:80]}…"' if len(text) > 80 else f'"{text}"'


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """The file's text, with every line ended by a plain newline."""
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}. Paths are relative to the working directory.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES // MIB} MiB for an imported "
            "file. Split it into several studies."
        )
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            # Seeking keeps nothing of what it decompresses, so a refusal costs no memory.
            file.seek(MAX_DECOMPRESSED_BYTES)
            if file.read(1):
                raise UserError(
                    f"{path} decompresses to more than the limit of {MAX_DECOMPRESSED_BYTES // MIB}"
                    " MiB for an imported file. Split it into several studies."
                )
            file.seek(0)
            text = io.TextIOWrapper(file, encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(
            f"{path} is not {encoding} text. Save it as UTF-8 text, or set the study's "
            "`encoding` (Excel often writes cp1252). A gzipped file's name must end in .gz."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}. Get a sound copy of it.") from None
    # Text that looks the same must be the same value, though it came from a Mac or a web page.
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with the numbers that an editor shows."""
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def is_json(text: str) -> bool:
    """Whether it starts as a JSON document does, whatever follows."""
    return bool(
        re.match(r'\s*(\{\s*["}]|\[\s*[\[\]{]|\[\s*("[^"\n]*"|[-+.\deE]+)\s*(,|\]\s*$))', text)
    )


def unwrapped(text: str) -> str:
    """An indented JSON document without what was printed or pasted around it, on the same lines."""
    start, end = re.search(r'(?m)^\{ *\n\s*"', text), text.rfind("\n}")
    if not start or end < start.start() or is_json(text):
        return text
    return "\n" * text.count("\n", 0, start.start()) + text[start.start() : end + 2]


def parse_json(text: str) -> Any:
    try:
        return json.loads(unwrapped(text))
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}). Mend the line, or get a whole copy of the file."
        raise Unreadable(problem, error.lineno) from None
    except (RecursionError, ValueError):
        raise Unreadable("it is nested too deeply, or holds an endless number.") from None


def read_json(path: Path, encoding: str = "utf-8") -> Any:
    with reading(path):
        return parse_json(read_text(path, encoding))


@contextmanager
def expecting(what: str, place: int | str = "") -> Iterator[None]:
    """Turns a missing key or a value of the wrong type into an error that names the place."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        problem = f"not {what} ({cause}). Mend it, or check the study's `format`."
        raise Unreadable(problem, place) from None


def read_each(
    read: Callable[[Entry], Read], entries: Iterable[Entry], tool: str, noun: str = "result"
) -> list[Read]:
    """A JSON list's entries, of which one that cannot be read is named by its number."""
    found = []
    for number, entry in enumerate(entries, 1):
        with expecting(f"a {noun} of {tool}", f"{noun} {number}"):
            found.append(read(entry))
    return found


def finite(value: object) -> float:
    """A JSON or text value as a number. Raises ValueError for anything that is not one."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"{value!r:.60} is not a number")
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{value} is not a finite number")
    return number


def is_figure(value: object) -> bool:
    """Whether an extra measurement is one that a table can hold: tools add any kind."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def seconds(time: object, unit: str) -> float:
    if (short := _SPELLED_OUT.get(unit.lower(), unit.lower())) not in _IN_A_SECOND:
        raise ValueError(f'"{unit}" is none of the time units {", ".join(_IN_A_SECOND)}')
    return finite(time) / _IN_A_SECOND[short]
