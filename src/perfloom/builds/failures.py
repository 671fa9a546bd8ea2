"""Makes a failed build explain itself: its cause, its log, and a script that repeats it."""

import os
import re
import shlex
import shutil
from pathlib import Path

from perfloom.builds.steps import BuildSteps
from perfloom.core.errors import UserError
from perfloom.core.records import Build
from perfloom.store.entries import Store
from perfloom.system.commands import without_environment
from perfloom.system.temporary import prefix

# What compilers, linkers, shells and build systems say of a fault, and what they say after one.
_CAUSE = re.compile(
    r"(?i)\berror: |^CMake Error|undefined reference|multiple definition|: (command )?not found"
    r"|ld(\.\w+)?: (cannot|unrecogni)|No rule to make|Segmentation fault|Illegal instruction"
)
_SEQUEL = re.compile(r"\*\*\* |No such file|Permission denied")
_HARMLESS = re.compile(r"\bwarning: |\bnote: |^ +\d* \||^checking |\(ignored\)")
_LONGEST = 400
_REPEAT = """\
#!/bin/sh
# Repeats the build in a new copy of the source, and leaves that for you to look at.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
echo "Building in $PWD" >&2
cp -pRP "$here/../{source}/." .
exec sh "$here/build.sh"
"""


def cause_in(log: str) -> str:
    """The first line that tells of an error, as the later ones follow from it."""
    lines = [line.strip() for line in log.splitlines() if not _HARMLESS.search(line)]
    lines = [*filter(None, lines)]
    for kind in (_CAUSE, _SEQUEL):
        for line, after in zip(lines, [*lines[1:], ""], strict=False):
            if kind.search(line[:_LONGEST]):
                # CMake says where on one line, and what on the next.
                return (f"{line} {after}" if line.endswith(":") else line)[:_LONGEST]
    return "".join(lines[-1:])[-_LONGEST:]


def explained(log: str, end: str) -> str:
    """The cause, and then the log's end."""
    cause = cause_in(log)
    return end if end.startswith(cause) else f"{cause}\n{end}"


def keep(log: str, steps: BuildSteps, source: Path, store: Store) -> str:
    with store.staging() as staged:
        (staged / "build.log").write_text(without_environment(log), encoding="utf-8")
        (staged / "build.sh").write_text(steps.script(), encoding="utf-8")
        (staged / "repeat.sh").write_text(_REPEAT.format(source=source.name))
        for name, tree in steps.stored_folders.items():
            shutil.copytree(store.path(tree), staged / name)
        return store.add_tree(staged)


def directions(build: Build, store: Store) -> str:
    """Lines to follow its error. A temporary store is gone before anyone could follow them."""
    if not build.log or store.root.parent.name.startswith(prefix()):
        return ""
    folder = os.path.relpath(store.path(build.log))
    return f"\nIts log: {folder}/build.log\nTo repeat it: sh {shlex.quote(folder)}/repeat.sh"


def of_baseline(build: Build, store: Store) -> UserError:
    return UserError(f"the baseline does not build:\n{build.error}{directions(build, store)}")


def kind_of(reason: str) -> str:
    """Equal for failures of one cause, whatever file, address or number each names."""
    line = reason.partition("\n")[0]
    return re.sub(r"\S*[/\d]\S*", "", line.rpartition("error: ")[2])
