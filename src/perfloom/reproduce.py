"""`python -m perfloom.reproduce`, which is `perfloom reproduce`."""

import sys

from perfloom.cli.common import status_of
from perfloom.cli.reproduce import command


def main(arguments: list[str] | None = None) -> int:
    return status_of(command, arguments)


if __name__ == "__main__":
    sys.exit(main())
