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
    folders: dict[str, Path]  # of the stages that it reads
    checkpoints: Path
    clips: list[Clip]

    @cached_property
    def train(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == TRAIN]

    @cached_property
    def validation(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == VALIDATION]

    def key(self, settings: BaseModel, *more: Any) -> str:
        features = [
            store.attributes(clip_file(folder, clip.id))["digest"]
            for _, folder in sorted(self.folders.items())
            for clip in self.clips
        ]
        return digest(self.seed, self.code_digest, settings.model_dump(), self.clips, features, *more)
