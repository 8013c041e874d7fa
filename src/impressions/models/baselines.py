"""What can be scored without looking: the training mean, and the training mean of the same source video."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from impressions import store
from impressions.dataset.clips import Clip
from impressions.models.folder import Card
from impressions.models.lesson import Lesson


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    by_source = defaultdict(list)
    for clip in lesson.train if card.name == "same_source" else ():
        by_source[clip.source].append(clip.labels)
    card.fitted = {
        "mean": np.array([clip.labels for clip in lesson.train]).mean(axis=0).tolist(),
        "sources": {source: np.array(labels).mean(axis=0).tolist() for source, labels in by_source.items()},
    }


def predictor(card: Card, folder: Path, device: str) -> Callable[[list[Clip], store.Folders], np.ndarray]:
    return lambda clips, _: np.array([card.fitted["sources"].get(clip.source, card.fitted["mean"]) for clip in clips])
