executor: slurm
jobs: 20
# The cores of one build job.
cores: 4
local-cores: 1
latency-wait: 60
# A job that was cancelled, or whose node failed, goes on from what it had stored.
retries: 1

default-resources:
  # Set these two here, or with --set-resources, unless the cluster's defaults will do.
  # slurm_account: my-account
  # slurm_partition: my-partition
  runtime: 120
  mem_mb: 4000

set-resources:
  measure:
    slurm_extra: "'--exclusive'"
    # No limit of ours, which would turn a large point into a crash.
    mem_mb: 0
  confirm:
    slurm_extra: "'--exclusive'"
    mem_mb: 0
