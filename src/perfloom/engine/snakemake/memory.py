"""The files by which Snakemake knows what is done. Other ways to run keep them true as well."""

import time
from pathlib import Path

from perfloom.store.owned import keep_out_of_git
from perfloom.system.files import write_json

FOLDER = Path(".snakemake")
# Lost with Snakemake's record of each job's parameters, so that all is then looked at again.
MEMORY = str(FOLDER / "perfloom")


def mark_done(path: Path) -> None:
    """Snakemake takes a small file with the same content for unchanged, so this has the time."""
    write_json(path, {"done": time.time()})


def forget() -> None:
    """Makes Snakemake look at every step again. It would not miss MEMORY for a file as target."""
    if Path(MEMORY).exists():
        mark_done(Path(MEMORY))


def ignore_snakemake() -> None:
    keep_out_of_git(FOLDER, "*")
