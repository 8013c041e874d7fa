"""A linear model on the named measures, which can be read."""

from impressions.models.family import Family

FAMILY = Family("cues", f"{__name__}.fit", reads=lambda settings: ["measures"])
