"""Finds the parameters of a space that change neither the build nor the run."""

import re
import shutil
from collections import defaultdict
from pathlib import Path

from perfloom.config.counters import SPREAD
from perfloom.study.rows import Row
from perfloom.study.workspace import Workspace

# Larger files are data.
_MOST_BYTES = 64 * 2**20


def unused_parameters(workspace: Workspace, measured: list[Row]) -> list[str]:
    """Every parameter is in the run's environment, so only those that nothing names count.

    A name in capitals, such as OMP_SCHEDULE, may be read by a library that we cannot see.
    """
    plan, built = workspace.plan, [row for row in measured if not row.build.error]
    commands = f"{plan.program.run_commands} {plan.check} {getattr(plan.study, 'launcher', '')}"
    names = [
        name
        for name, values in plan.study.choices.items()
        if len(values) > 1 and name not in (*SPREAD, "frequency") and not name.isupper()
        if not re.search(rf"\b{name}\b", commands) and not _changes_build(name, measured)
    ]
    if not (names and built):
        return []
    files = [Path(each) for each in map(_file, re.findall(r"[\w/.+-]+", commands)) if each]
    for path in (*files, *(workspace.store.path(built[0].build.tree)).rglob("*")):
        if path.is_file() and path.stat().st_size < _MOST_BYTES:
            content = path.read_bytes()
            if not content.startswith(b"\x7fELF"):
                names = [n for n in names if not re.search(rf"\b{n}\b".encode(), content)]
            elif re.search(rb"(?i)get_?env", content):
                names = [name for name in names if f"{name}\0".encode() not in content]
    return names


def _file(word: str) -> str | None:
    return word if word.startswith("/") else shutil.which(word)


def _changes_build(name: str, measured: list[Row]) -> bool:
    """A search may have met no two points that differ in it alone, which shows nothing."""
    binaries, tried = defaultdict(set), defaultdict(set)
    for row in measured:
        rest = str({k: v for k, v in row.parameters.items() if k != name})
        binaries[rest].add(row.build.binary)
        tried[rest].add(row.parameters[name])
    alone = [binaries[rest] for rest, values in tried.items() if len(values) > 1]
    return not alone or any(len(each) > 1 for each in alone)


def unused_warning(name: str) -> str:
    return (
        f'The parameter "{name}" changes neither the build nor the run, so points that differ only '
        f"in it are the same run, and tie. Use ${name} in `run`, or in `build` and list it under "
        "`build_parameters`."
    )
