"""Prediction tables. They are on the labels' own scale, and everything else is on 0-1."""

from pathlib import Path

import numpy as np

from impressions.dataset.clips import TEST, Clip
from impressions.dataset.listing import Listed
from impressions.dataset.targets import Targets
from impressions.storage.tables import as_text, read_by_clip, write_csv


def on_label_scale(scores: np.ndarray, targets: Targets) -> list[dict[str, float | str]]:
    """The ratings; then, for each target with classes, the likeliest and the probability of each."""
    names, (low, high) = list(targets.ranges), np.array(list(targets.ranges.values())).T
    scaled = low + scores.clip(0, 1) * (high - low)
    table = {name: scaled[:, column].tolist() for name, column in targets.rated.items()}
    for target, classes in targets.classes.items():
        columns = targets.columns(target)
        # Rounded as they are written, so that it is the class that a reader of the table would find.
        table[target] = [classes[own] for own in scaled[:, columns].round(6).argmax(axis=1)]
        table |= {names[column]: scaled[:, column].tolist() for column in columns}
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def write_predictions(path: Path, clips: list[Clip], scores: np.ndarray, targets: Targets, folds: bool = False) -> None:
    rows = zip(clips, on_label_scale(scores, targets), strict=True)
    write_csv(path, [{"clip": c.id, "split": c.split, **({"fold": c.fold} if folds else {}), **row} for c, row in rows])


def read_predictions(path: Path, clips: list[Clip], targets: Targets) -> np.ndarray:
    low, high = np.array(list(targets.ranges.values())).T
    rows = read_by_clip(path, [clip.id for clip in clips])
    scaled = np.array([[float(row[as_text(name)]) for name in targets.ranges] for row in rows])
    return (scaled.reshape(len(clips), len(low)) - low) / (high - low)


def pool(labels: Listed, folds: list[str], predictions: list[Path], targets: Targets, output: Path) -> None:
    """Each labelled clip's prediction by the model that was fitted without its fold."""
    clips = [clip._replace(split=TEST) for clip in labels if clip.labels]
    scores = np.zeros((len(clips), len(targets.ranges)))
    for fold, table in zip(folds, predictions, strict=True):
        rows = [row for row, clip in enumerate(clips) if clip.fold == fold]
        scores[rows] = read_predictions(table, [clips[row] for row in rows], targets)
    write_predictions(output, clips, scores, targets, folds=True)
