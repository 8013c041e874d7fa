"""BERT embeddings of the transcript."""

from impressions.features.stage import Cost, Pretrained, Stage

STAGE = Stage(
    "bert",
    f"{__name__}.extract",
    reads={"transcript": ("text", "language")},
    weights=Pretrained("bert"),
    fast_formats=True,
    cost=Cost(0.05, start_up=5, gpu=True),
)
