"""`python -m perfloom.reproduce FOLDER POINT`: the command line of `study.reproduction`."""

import argparse
import sys
from pathlib import Path

from perfloom.errors import UserError
from perfloom.study.reproduction import reproduce


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m perfloom.reproduce",
        description="Rebuilds a point, measures it afresh, and compares it with what is stored. "
        "Exits with 1 if they disagree. Run it in the folder that the study was run in.",
    )
    parser.add_argument("folder", type=Path, help="the study's folder, results/studies/NAME")
    parser.add_argument("point", help="an id from the `point` column of points.csv")
    parser.add_argument("--samples", type=int, default=20, choices=range(3, 1001), metavar="N")
    arguments = parser.parse_args()
    try:
        findings = reproduce(arguments.folder, arguments.point, arguments.samples)
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    for finding in findings:
        print(finding)
    return int(any(finding.agrees is False for finding in findings))


if __name__ == "__main__":
    sys.exit(main())
