"""The command line that starts Snakemake on this workflow."""

import sys
from collections.abc import Sequence
from pathlib import Path

from perfloom import ROOT


def command_line(arguments: Sequence[str]) -> list[str]:
    """`--profile` may also name one of the bundled profiles."""
    words = list(arguments)
    for index, word in enumerate(words[1:], 1):
        bundled = ROOT / "profiles" / Path(word).name
        if words[index - 1] == "--profile" and bundled.is_dir() and not Path(word).exists():
            words[index] = str(bundled)
    # Without -P, the project's own Python files would come before the installed ones.
    return [sys.executable, "-P", "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}", *words]
