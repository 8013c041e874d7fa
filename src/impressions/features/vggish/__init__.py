"""VGGish embeddings of the sound."""

from impressions.features.stage import Cost, Pretrained, Stage

PATCHES, CHANNELS = 2, 128  # of a chunk: the whole patches that fit in it

STAGE = Stage(
    "vggish",
    f"{__name__}.extract",
    video=True,
    weights=Pretrained("vggish", untrained=f"{__name__}.untrained:state_dict"),
    fast_formats=True,
    cost=Cost(0.15, gpu=True),
)
