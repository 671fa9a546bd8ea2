"""Finds the command that runs a project's tests, by reading its build files."""

import re
import shlex
from pathlib import Path

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "Makefile.in")
_WORD = r"""("[^"]*"|'[^']*'|[^\s;&|]+)"""


def find_tests(folder: Path, setup: str | None, build: str) -> str | None:
    commands = f"{setup or ''}\n{build}"
    # CMake's, Meson's, Ninja's and make's words for the folder that is built.
    named = re.search(rf"(?:--build|\s-C)\s*{_WORD}", build)
    there = named[1] if named else "."
    if re.search(r"\bcmake\b", commands):
        has_tests = _mentions(folder, "CMakeLists.txt", r"(?i)\b(enable_testing|add_test|CTest)\b")
        return f"ctest --test-dir {there} --output-on-failure" if has_tests else None
    if re.search(r"\bmeson\b", commands):
        has_tests = _mentions(folder, "meson.build", r"(?m)^\s*test\s*\(")
        return f"meson test -C {there}" if has_tests else None
    make = f"make -C {there}" if named else "make"
    if _mentions(folder, "Makefile.am", ""):
        # automake gives every project the target, with or without tests.
        has_tests = _mentions(folder, "Makefile.am", r"(?m)^(TESTS\s*\+?=|check(-local)?:)")
        return f"{make} check" if has_tests else None
    files = (folder / there.strip("\"'") / name for name in _MAKEFILES)
    text = "\n".join(path.read_text(errors="replace") for path in files if path.is_file())
    targets = {
        word for line in re.findall(r"(?m)^([\w -]+)::?(?!=)", text) for word in line.split()
    }
    return next((f"{make} {name}" for name in ("check", "test", "tests") if name in targets), None)


def offer_of_tests(command: str) -> str:
    return f"The project has tests. With --test {shlex.quote(command)}, a winner must pass them."


def _mentions(folder: Path, name: str, pattern: str) -> bool:
    """In the top folder, or one or two below."""
    files = (path for level in ("", "*/", "*/*/") for path in folder.glob(level + name))
    return any(re.search(pattern, path.read_text(errors="replace")) for path in files)
