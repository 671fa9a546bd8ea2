"""The `perfloom` command: `export`, or else Snakemake, pointed at this workflow."""

import argparse
import os
import sys
from pathlib import Path
from typing import get_args

from perfloom import ROOT


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["export"]:
        _export(arguments[1:])
        return
    for index, argument in enumerate(arguments[:-1]):
        bundled = ROOT / "profiles" / Path(arguments[index + 1]).name
        if argument == "--profile" and bundled.is_dir() and not Path(arguments[index + 1]).exists():
            arguments[index + 1] = str(bundled)
    snakemake = [sys.executable, "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}"]
    os.execv(sys.executable, [*snakemake, *arguments])


def _export(words: list[str]) -> None:
    # Here, so that a start of Snakemake does not wait for them.
    from perfloom.builds.export import System, export
    from perfloom.builds.folders import EXPORTS
    from perfloom.errors import UserError

    parser = argparse.ArgumentParser(
        "perfloom export", description="Writes what a project's own build needs to make the winner."
    )
    parser.add_argument("study", type=Path, help="a study's folder, such as results/studies/NAME")
    parser.add_argument("--to", required=True, choices=get_args(System))
    parser.add_argument("--output", type=Path, help=f"a folder to keep. Default: {EXPORTS}/NAME")
    given = parser.parse_args(words)
    folder = given.output or Path(EXPORTS, given.study.resolve().name)
    try:
        command = export(given.study, given.to, folder)
    except (UserError, OSError) as error:
        sys.exit(str(error))
    print(f"Wrote {folder}. At the top of a clean copy of the source, run:\n\n{command}")
