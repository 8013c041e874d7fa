"""Duration, frame rate, sound and damage."""

from impressions.features.stage import Cost, Stage

STAGE = Stage("probe", f"{__name__}.extract", video=True, cost=Cost(0.05, start_up=1))
