"""What a training job is given."""

from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from impressions import store
from impressions.dataset.clips import TRAIN, VALIDATION, Clip
from impressions.files import digest
from impressions.layout import clip_file


class Lesson(BaseModel):
    """Holds the training and validation clips alone, so nothing that is fitted can see a test label."""

    name: str
    seed: int
    device: str
    code_digest: str
    reads: list[str]  # stages
    folders: dict[str, Path]  # of those, and of the stages before them
    checkpoints: Path
    clips: list[Clip]
    members: dict[str, tuple[Path, Path]] = {}  # for an ensemble: each one's folder and predictions

    @cached_property
    def train(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == TRAIN]

    @cached_property
    def validation(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == VALIDATION]

    def key(self, settings: BaseModel, *more: Any) -> str:
        features = [
            store.attributes(clip_file(self.folders[stage], clip.id))["digest"]
            for stage in self.reads
            for clip in self.clips
        ]
        return digest(self.seed, self.code_digest, settings.model_dump(), self.clips, features, *more)
