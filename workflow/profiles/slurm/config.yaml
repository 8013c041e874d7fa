# snakemake --profile workflow/profiles/slurm results/acc.csv --config data=...
# Each rule states its own memory, time and GPU. With no GPUs on the cluster, add device=cpu to --config.
executor: slurm
jobs: 200
# Each retry is a new Slurm job with twice the memory and time.
retries: 2
latency-wait: 60
max-jobs-per-timespan: 200/10s
# Do not hold the login node's cores for the few rules that run there.
local-cores: 2

default-resources:
  # >>> Your account and partition go here. Without them, Slurm's defaults apply. <<<
  # slurm_account: my_account
  # slurm_partition: my_partition
  # If GPUs have a partition of their own, list both: `cpu_partition,gpu_partition`.
  mem_mb: 2000
  runtime: 30

# Works on clusters without job accounting too.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
