"""Trains and applies any model. A family's module has `train(lesson, card, folder)` and `predictor(card, ...)`."""

import importlib
from pathlib import Path
from types import ModuleType

import numpy as np

from impressions.dataset.clips import Clip
from impressions.models.folder import Card
from impressions.models.lesson import Lesson
from impressions.progress import track
from impressions.tables import write_csv


def _family(card: Card) -> ModuleType:
    return importlib.import_module(f"impressions.models.{card.family}")


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    _family(card).train(lesson, card, folder)
    card.write(folder)


def scores(folder: Path, clips: list[Clip], folders: dict[str, Path], device: str) -> np.ndarray:
    """[clip, target], on the labels' own scale."""
    card = Card.read(folder)
    predict = _family(card).predictor(card, folder, device)
    unit = np.array([predict(clip, folders) for clip in track(clips, f"{card.name} predictions")], float)
    if not np.isfinite(unit).all():
        raise FloatingPointError(f"{card.name} gives no finite score for {clips[np.isfinite(unit).all(1).argmin()].id}")
    low, high = np.array(list(card.targets.values())).T
    return low + unit.clip(0, 1) * (high - low)


def predict(folder: Path, clips: list[Clip], folders: dict[str, Path], device: str, output: Path) -> None:
    targets = Card.read(folder).targets
    rows = zip(clips, scores(folder, clips, folders, device).tolist(), strict=True)
    write_csv(
        output, [{"clip": clip.id, "split": clip.split, **dict(zip(targets, row, strict=True))} for clip, row in rows]
    )
