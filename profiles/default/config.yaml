# Snakemake applies this profile to every run of the workflow.

# Jobs keep what they finish, so going on after a kill is always safe.
rerun-incomplete: true
# A plan whose job lost a file is touched. Judged by its checksum, it would look unchanged.
max-checksum-file-size: 0
# A third of the default scheduler's cost.
scheduler: greedy
# One job at a time on this machine's card. The scope keeps that limit from applying to a cluster.
resources:
  gpu: 1
set-resource-scopes:
  gpu: local
