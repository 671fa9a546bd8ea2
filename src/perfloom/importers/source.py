"""Reading another tool's file as text or JSON, within the size limits. Free of pandas."""

import gzip
import itertools
import json
import math
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perfloom.core.errors import UserError

MIB = 2**20
MAX_FILE_BYTES = 256 * MIB
MAX_DECOMPRESSED_BYTES = 512 * MIB


def error_at(path: Path, line: int, problem: str) -> UserError:
    return UserError(f"{path}, line {line}: {problem}")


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
        if opener is gzip.open:
            _check_decompressed_size(path)
        with opener(path, "rt", encoding=encoding) as file:
            text = file.read().removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(
            f"{path} is not {encoding} text. Save it as UTF-8 text, or set the study's "
            "`encoding` (Excel often writes cp1252). A gzipped file's name must end in .gz."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}. Get a sound copy of it.") from None
    # Text that looks the same must be the same value, though it came from a Mac or a web page.
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _check_decompressed_size(path: Path) -> None:
    with gzip.open(path) as file:
        # A mebibyte at a time, so that a refusal costs no memory.
        sizes = map(len, iter(lambda: file.read(MIB), b""))
        if any(size > MAX_DECOMPRESSED_BYTES for size in itertools.accumulate(sizes)):
            raise UserError(
                f"{path} decompresses to more than the limit of {MAX_DECOMPRESSED_BYTES // MIB} "
                "MiB for an imported file. Split it into several studies."
            )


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


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}). Mend the line, or get a whole copy of the file."
        raise error_at(path, first_line + error.lineno - 1, problem) from None
    except (RecursionError, ValueError):
        raise UserError(f"{path} is nested too deeply, or holds an endless number.") from None


def read_json(path: Path, encoding: str = "utf-8") -> Any:
    return parse_json(unwrapped(read_text(path, encoding)), path)


@contextmanager
def expecting(place: object, what: str) -> Iterator[None]:
    """Turns a missing key or a value of the wrong type into an error that names the place."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise UserError(
            f"{place}: not {what} ({cause}). Mend it, or check the study's `format`."
        ) from None


def finite(value: object) -> float:
    """A JSON or text value as a number. Raises ValueError for anything that is not one."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"{value!r:.60} is not a number")
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{value} is not a finite number")
    return number
