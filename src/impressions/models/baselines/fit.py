"""The training mean, and the training mean of the same source video."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from impressions.dataset.clips import TRAIN, Clip
from impressions.models.card import Card
from impressions.models.training_set import TrainingSet
from impressions.storage import hdf5


def train(data: TrainingSet, card: Card, folder: Path) -> None:
    card.fitted = {"mean": np.nanmean(np.array([clip.labels for clip in data.train]), axis=0).tolist()}


def predictor(card: Card, folder: Path, device: str) -> Callable[[list[Clip], hdf5.Folders], np.ndarray]:
    """A new video has no known source, unless the folder is of format 1, which lists them."""
    known = card.fitted.get("sources", {})
    return lambda clips, _: np.array([known.get(clip.source, card.fitted["mean"]) for clip in clips])


def predict_in_run(card: Card, clips: list[Clip], labelled: list[Clip], members: dict[str, Path]) -> np.ndarray:
    by_source: dict[str, list[Any]] = defaultdict(list)
    for clip in labelled:
        if clip.split == TRAIN and card.name == "same_source":
            by_source[clip.source].append(clip.labels)
    blank = [np.full(len(card.targets), np.nan)]
    means = np.ma.array([np.ma.masked_invalid(by_source.get(clip.source, blank)).mean(axis=0) for clip in clips])
    return np.where(np.ma.getmaskarray(means), card.fitted["mean"], means)
