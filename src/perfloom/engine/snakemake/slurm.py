"""Gives a Slurm job back the description of its nodes, which Snakemake's job step drops."""

import os
from contextlib import suppress
from pathlib import Path

# What perfloom, Open MPI and MPICH find the nodes by. Requests, such as SLURM_NTASKS, stay
# dropped: srun would take them for its own options.
_ALLOCATION = (
    *("SLURM_JOB_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NODELIST", "SLURM_NODELIST"),
    *("SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"),
)


def restore_allocation() -> None:
    """Takes them from the nearest process above this one that has them: the batch script's."""
    pid = os.getppid()
    with suppress(OSError):
        while "SLURM_JOB_ID" in os.environ and _ALLOCATION[0] not in os.environ:
            settings = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
            found = dict(each.partition("=")[::2] for each in settings)
            if found.get("SLURM_JOB_ID") == os.environ["SLURM_JOB_ID"]:
                os.environ.update({name: found[name] for name in _ALLOCATION if name in found})
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[1])
