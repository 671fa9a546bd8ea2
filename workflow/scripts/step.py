# ruff: noqa: E402
import gc

# Most jobs are little more than their imports, a quarter of whose time went on looking for garbage.
gc.set_threshold(200_000)

from perfloom.cli.progress import drawing
from perfloom.engine.snakemake.jobs import job
from perfloom.study.loop import Step

wildcards = snakemake.wildcards
name = wildcards.get("study") or wildcards.get("model", "")
step = Step(snakemake.params.step, name, int(wildcards.get("round", 0)))
jobs = snakemake.resources.get("builders", snakemake.threads)
job(snakemake.config, step, snakemake.log[0], jobs, drawing(name))
# Nor need Python look for any as it ends.
gc.freeze()
