"""All of OpenFace's action units, and gaze."""

from impressions.features.stage import Cost, Stage

STAGE = Stage(
    "expression",
    f"{__name__}.extract",
    reads={"face": ("time", "all_units", "gaze")},
    cost=Cost(0.01, start_up=1),
)
