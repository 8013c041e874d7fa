"""A stage: how bright and how warm the speaker's face is, over time."""

import numpy as np

from impressions.features.inputs import Inputs
from impressions.features.stage import Cost, Stage
from impressions.media import jpeg
from impressions.media.timeline import GRID_HZ
from impressions.runtime.sections import Count, Section
from impressions.storage.layout import Arrays, Field

LAYOUT = {
    "time": Field(("sample",), "s"),
    "light": Field(("sample", "measure"), "0-255", ("brightness", "warmth")),
}


class LightSettings(Section):
    every: Count = 5  # frames


def extract(inputs: Inputs, settings: LightSettings) -> Arrays:
    face = inputs.stored["face"]
    ticks = np.flatnonzero(face["crop_found"])[:: settings.every]
    rgb = np.array([jpeg.decode([crop]).mean(axis=(0, 1, 2)) for crop in face["crops"][ticks]]).reshape(-1, 3)
    return {"time": ticks / GRID_HZ, "light": np.column_stack([rgb.mean(axis=1), rgb[:, 0] - rgb[:, 2]])}


STAGE = Stage("light", __name__, LightSettings, reads={"face": ("crops", "crop_found")}, cost=Cost(seconds=0.02))
