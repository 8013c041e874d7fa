"""Pictures and pages of what the pipeline saw."""
