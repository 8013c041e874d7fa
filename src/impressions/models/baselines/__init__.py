"""What can be scored without looking."""

from impressions.models.family import Family

BASELINES = ("mean", "same_source")
FAMILY = Family("baselines", f"{__name__}.fit", models=BASELINES)
