"""Trains and applies any model.

A family's module has `train(lesson, card, folder)`, and `predictor(card, folder, device)`, which returns a function
from clips and their feature folders to scores.
"""

import importlib
import shutil
from pathlib import Path
from types import ModuleType

import numpy as np

from impressions import store
from impressions.dataset.clips import Clip
from impressions.features.inputs import Precision
from impressions.features.runner import Recipe
from impressions.files import copy
from impressions.models.folder import ACTION_UNITS, SEGMENTS, Card, StageCard
from impressions.models.lesson import Lesson
from impressions.models.predictions import write_predictions
from impressions.progress import track
from impressions.weights import Weights

CLIPS_AT_ONCE = 200


def _family(card: Card) -> ModuleType:
    return importlib.import_module(f"impressions.models.{card.family}")


def train(lesson: Lesson, card: Card, recipes: list[Recipe], folder: Path) -> None:
    """The folder gets all that is needed to make the same features from a new video."""
    for earlier in folder.glob("precision-*"):
        earlier.unlink()
    for recipe in recipes:
        weights = Weights.read(recipe.weights) if recipe.weights else None
        decided = recipe.precision_file(lesson.folders[recipe.stage])
        precision = Precision.read(decided) if decided.exists() else None
        card.stages[recipe.stage] = StageCard(settings=recipe.settings, weights=weights, precision=precision)
        for file in precision.files() if precision else ():
            copy(file, folder / file.name)
        if recipe.stage == "segments" and weights and weights.path != folder / SEGMENTS:
            shutil.copytree(weights.path, folder / SEGMENTS, dirs_exist_ok=True)
        if own := recipe.settings.get("action_units"):
            copy(Path(own), folder / ACTION_UNITS)
    _family(card).train(lesson, card, folder)
    card.write(folder)


def scores(folder: Path, clips: list[Clip], folders: store.Folders, device: str) -> np.ndarray:
    """[clip, target], on 0-1."""
    card = Card.read(folder)
    predict = _family(card).predictor(card, folder, device)
    groups = [clips[first : first + CLIPS_AT_ONCE] for first in range(0, len(clips), CLIPS_AT_ONCE)]
    result = np.concatenate([predict(group, folders) for group in track(groups, f"{card.name} predictions")]).astype(
        float
    )
    if not (finite := np.isfinite(result).all(axis=1)).all():
        raise FloatingPointError(f"{card.name} gives no finite score for {clips[finite.argmin()].id}")
    return result.clip(0, 1)


def predict(folder: Path, clips: list[Clip], folders: dict[str, Path], device: str, output: Path) -> None:
    write_predictions(output, clips, scores(folder, clips, folders, device), Card.read(folder).targets)
