"""A frozen vision encoder on a few faces and whole frames."""

from impressions.features.stage import Cost, Pretrained, Stage
from impressions.runtime.sections import Count, Layers, Section


class ImageSettings(Section):
    layers: Layers
    pictures: Count


STAGE = Stage(
    "image",
    f"{__name__}.extract",
    ImageSettings,
    reads={"face": ("portraits", "scenes", "scene_time")},
    weights=Pretrained("image"),
    fast_formats=True,
    cost=Cost(0.4, start_up=5, gpu=True),
)
