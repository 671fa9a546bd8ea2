# ruff: noqa: E402
import gc

# Most jobs are little more than their imports, a quarter of whose time went on looking for garbage.
gc.set_threshold(200_000)

from perfloom.cli.progress import drawing
from perfloom.engine.snakemake.jobs import job, step_of

step = step_of(snakemake.params.step, snakemake.wildcards)
jobs = snakemake.resources.get("builders", snakemake.threads)
job(snakemake.config, step, snakemake.log[0], jobs, drawing(step.name))
# Nor need Python look for any as it ends.
gc.freeze()
