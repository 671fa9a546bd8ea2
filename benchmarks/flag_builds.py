"""Counts the proposed flag sets that fail to build a real program.

The proposals are random ones for time and size, so that nothing is learnt from a failure.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from perfloom.config.search import FlagChoices
from perfloom.core.records import Objective
from perfloom.search.flags.probe import probe_flags
from perfloom.search.flags.propose import propose_flags

SOURCES = Path(__file__).resolve().parents[1] / "workflow" / "programs" / "compress"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compilers", nargs="*", default=["gcc", "clang"])
    parser.add_argument("--sources", type=Path, default=SOURCES, help="a folder of C files")
    parser.add_argument("--sets", type=int, default=100)
    arguments = parser.parse_args()
    sources = sorted(map(str, arguments.sources.glob("*.c")))
    objectives = [Objective(metric="time"), Objective(metric="binary_size")]
    for compiler in arguments.compilers:
        known = probe_flags([compiler], "c", "", jobs=2)
        sets = propose_flags(
            known, FlagChoices(), "-O2", objectives, [], arguments.sets, 1, "random"
        )
        failed = 0
        with tempfile.TemporaryDirectory() as scratch:
            for flags in sets:
                command = [compiler, *flags.split(), *sources, "-lm", "-o", f"{scratch}/program"]
                if subprocess.run(command, stderr=subprocess.DEVNULL).returncode:
                    failed += 1
                    print(f"failed: {compiler} {flags}")
        print(f"{compiler}: {failed} of {len(sets)} sets failed to build", flush=True)


if __name__ == "__main__":
    main()
