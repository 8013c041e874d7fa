"""What a model is fitted on."""

from dataclasses import dataclass, field
from pathlib import Path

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

    @property
    def train(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == TRAIN]

    @property
    def validation(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == VALIDATION]
