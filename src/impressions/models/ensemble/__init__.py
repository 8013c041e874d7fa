"""A mix of the other models."""

from impressions.models.family import Family

FAMILY = Family("ensemble", f"{__name__}.fit", mixes=True)
