"""Tells from a failed build's output what its user can do about it."""

import re
from pathlib import Path

from perfloom.builds.folders import ignored_paths
from perfloom.config.programs import Program

_MISSING_HEADER = re.compile(r"fatal error: '?([^\s':]+)(?:: No such file|' file not found)")


def hint(program: Program, message: str, folder: Path) -> str:
    """A line to follow the message of a command that failed in this folder, or nothing."""
    if hint := left_out_hint(program, message):
        return hint
    if not (missing := _MISSING_HEADER.search(message)):
        return ""
    header = missing[1]
    own = next((path for path in folder.rglob("*") if str(path).endswith(f"/{header}")), None)
    if own is None:
        return f"\nThe source has no {header}. Install the package that has it."
    if not re.search(r"make.*FLAGS=", program.build or ""):
        return ""
    return (
        f"\nThe header is {own.relative_to(folder)}. Flags on make's command line replace the "
        "Makefile's own -I and -D flags. Leave them out: plain `make` gets ours added."
    )


def left_out_hint(program: Program, message: str) -> str:
    """A line for a failure that misses a file which git ignores."""
    if not (program.source and program.source.folder):
        return ""
    root = Path(program.source.folder)
    lines = re.findall(r".*(?:No such file|not found|No rule to make).*", message)
    missed = {
        part for word in re.findall(r"[\w./+-]+", " ".join(lines)) for part in Path(word).parts
    }
    for path in sorted(ignored_paths(program, root) - {root / program.binary}):
        if path.name in missed and path.suffix not in (".o", ".lo"):
            return (
                f"\ngit ignores {path.relative_to(root)}, so the copy lacks it. If the build needs "
                "it, add `ignored: true` beside the source's `folder`."
            )
    return ""
