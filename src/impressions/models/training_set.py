"""What a model is fitted on."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from impressions.dataset.clips import TRAIN, VALIDATION, Clip
from impressions.storage import hdf5


@dataclass(frozen=True)
class TrainingSet:
    """Holds the training and validation clips alone, so nothing that is fitted can see a test label."""

    name: str
    seed: int
    device: str
    clips: list[Clip]
    folders: hdf5.Folders  # of the stages that the model reads, and of those before them
    checkpoints: Path = Path()  # a folder of this fit's own, which is still there after a kill
    members: dict[str, Path] = field(default_factory=dict)  # for an ensemble: each one's predictions
    refit: bool = False  # whether a model that can should end by learning from the validation clips too

    @property
    def train(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == TRAIN]

    @property
    def filled_labels(self) -> np.ndarray:
        """Of the training clips, with the mean for a blank."""
        labels = np.array([clip.labels for clip in self.train])
        return np.where(np.isnan(labels), np.nanmean(labels, axis=0), labels)

    @property
    def validation(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == VALIDATION]
