"""What the Snakefile needs at parse time. Nothing here imports a heavy library."""
