"""Prediction tables. They are on the labels' own scale, and everything else is on 0-1."""

from pathlib import Path

import numpy as np

from impressions.dataset.clips import Clip
from impressions.storage.tables import as_text, read_by_clip, write_csv

Targets = dict[str, tuple[float, float]]


def on_label_scale(scores: np.ndarray, targets: Targets) -> list[dict[str, float]]:
    low, high = np.array(list(targets.values())).T
    return [dict(zip(targets, row, strict=True)) for row in (low + scores.clip(0, 1) * (high - low)).tolist()]


def write_predictions(path: Path, clips: list[Clip], scores: np.ndarray, targets: Targets) -> None:
    rows = zip(clips, on_label_scale(scores, targets), strict=True)
    write_csv(path, [{"clip": clip.id, "split": clip.split, **row} for clip, row in rows])


def read_predictions(path: Path, clips: list[Clip], targets: Targets) -> np.ndarray:
    low, high = np.array(list(targets.values())).T
    rows = read_by_clip(path, [clip.id for clip in clips])
    return (np.array([[float(row[as_text(name)]) for name in targets] for row in rows]) - low) / (high - low)
