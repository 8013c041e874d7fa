"""A trained model on disk: a card in JSON and arrays in safetensors, neither of which can run code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file, save

from impressions.errors import UserError
from impressions.features.inputs import Precision
from impressions.files import atomic, write_text
from impressions.models.upgrades import upgraded_card
from impressions.weights import Weights

FORMAT_VERSION = 2
CARD, ARRAYS, SEGMENTS = "model.json", "model.safetensors", "segments"
ACTION_UNITS = "action_units.json"  # the user's own coefficients, if the features were made with them


class StageCard(BaseModel):
    settings: dict[str, Any]
    weights: Weights | None
    precision: Precision | None


class Card(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    family: str
    settings: dict[str, Any]
    targets: dict[str, tuple[float, float]]  # with the range of each
    notes: list[str]  # what anyone who reads its scores must know
    whisper: str | None  # for a new video with no transcript
    code_digest: str
    stages: dict[str, StageCard] = {}  # how its features were made
    fitted: dict[str, Any] = {}  # what training found that is not an array
    history: dict[str, list[dict[str, float]]] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = json.loads((folder / CARD).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} was written by a later version of Impressions. Upgrade to read it.")
        card = cls.model_validate(upgraded_card(stored))
        for stage in card.stages.values():
            if stage.precision:
                stage.precision.folder = folder
        return card

    def write(self, folder: Path) -> None:
        write_text(folder / CARD, self.model_dump_json(indent=1))


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    content = save({name: np.array(values, order="C") for name, values in arrays.items()})
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    return load_file(path)
