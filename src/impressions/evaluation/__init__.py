"""Scores and data quality."""
