"""Models from stored features to scores."""
