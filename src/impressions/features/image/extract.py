"""A frozen vision transformer's view of a few aligned faces and whole frames."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from impressions.features.image import ImageSettings
from impressions.features.inputs import Inputs
from impressions.features.pretrained.encoders import chosen_layers, read_encoder
from impressions.media import jpeg
from impressions.runtime import hardware
from impressions.runtime.hardware import formats as formats
from impressions.storage.files import cached_while_unchanged
from impressions.storage.layout import Arrays, Field

AXES, POOLS = ("picture", "layer", "pool", "channel"), ("class token", "patch mean")
LAYOUT = {
    "faces": Field(AXES, "activation, averaged with that of the mirror image", POOLS),
    "frames": Field(AXES, "activation", POOLS),
}
SIDE = 224


@cached_while_unchanged()
def _load(weights: Path, device: str, format_: str) -> tuple[Any, np.ndarray]:
    network = read_encoder(weights, hardware.DTYPES[format_])
    colours = json.loads((weights / "preprocessor_config.json").read_bytes())
    scale = 255 * np.array([colours["image_mean"], colours["image_std"]], np.float32)
    return hardware.in_format(getattr(network, "vision_model", network), format_, device), scale


def _spread(images: np.ndarray, count: int) -> list[np.ndarray]:
    rows = np.unique(((np.arange(count) + 0.5) * len(images) / count).astype(int)) if len(images) else []
    return [cv2.resize(jpeg.decode([images[row]])[0], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) for row in rows]


@torch.inference_mode()
def extract(inputs: Inputs, settings: ImageSettings) -> Arrays:
    network, (mean, deviation) = _load(inputs.weights, inputs.device, inputs.precision.format)
    faces, frames = (_spread(inputs.stored["face"][name], settings.pictures) for name in ("portraits", "scenes"))
    pooled = np.zeros((0, len(settings.layers), len(POOLS), network.config.hidden_size), np.float32)
    if pictures := [*faces, *(face[:, ::-1] for face in faces), *frames]:
        pixels = torch.from_numpy((np.stack(pictures) - mean) / deviation).permute(0, 3, 1, 2)
        states = network(pixels.to(next(network.parameters())), output_hidden_states=True).hidden_states
        tokens = torch.stack(chosen_layers(states, settings.layers, "image"), dim=1).float()
        pooled = torch.stack([tokens[:, :, 0], tokens[:, :, 1:].mean(dim=2)], dim=2).cpu().numpy()
    plain, mirrored, whole = np.split(pooled, [len(faces), 2 * len(faces)])
    return {"faces": (plain + mirrored) / 2, "frames": whole}


def sample(inputs: Inputs, settings: ImageSettings) -> list[np.ndarray]:
    return [part for part in extract(inputs, settings.model_copy(update={"pictures": 1})).values() if len(part)]
