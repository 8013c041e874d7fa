"""The label-free stages, and the runner that stores what they return."""
