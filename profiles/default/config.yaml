# Snakemake applies this profile to every run of the workflow.

# Jobs keep what they finish, so going on after a kill is always safe.
rerun-incomplete: true
# A third of the default scheduler's cost.
scheduler: greedy
