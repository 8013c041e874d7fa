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
PICTURES = ("portraits", "scenes")
WINDOW_SECONDS = 15  # `pictures` are taken of each


@cached_while_unchanged()
def _load(weights: Path, device: str, format_: str) -> tuple[Any, np.ndarray]:
    network = read_encoder(weights, hardware.DTYPES[format_])
    colours = json.loads((weights / "preprocessor_config.json").read_bytes())
    scale = 255 * np.array([colours["image_mean"], colours["image_std"]], np.float32)
    return hardware.in_format(getattr(network, "vision_model", network), format_, device), scale


def _spread(images: np.ndarray, count: int) -> np.ndarray:
    return images[np.unique(((np.arange(count) + 0.5) * len(images) / count).astype(int))] if len(images) else images


def _resized(images: np.ndarray) -> list[np.ndarray]:
    return [cv2.resize(jpeg.decode([image])[0], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) for image in images]


@torch.inference_mode()
def _encoded(faces: np.ndarray, frames: np.ndarray, inputs: Inputs, settings: ImageSettings) -> Arrays:
    network, (mean, deviation) = _load(inputs.weights, inputs.device, inputs.precision.format)
    pooled = np.zeros((0, len(settings.layers), len(POOLS), network.config.hidden_size), np.float32)
    heads = _resized(faces)
    if pictures := [*heads, *(head[:, ::-1] for head in heads), *_resized(frames)]:
        pixels = torch.from_numpy((np.stack(pictures) - mean) / deviation).permute(0, 3, 1, 2)
        states = network(pixels.to(next(network.parameters())), output_hidden_states=True).hidden_states
        tokens = torch.stack(chosen_layers(states, settings.layers, "image"), dim=1).float()
        pooled = torch.stack([tokens[:, :, 0], tokens[:, :, 1:].mean(dim=2)], dim=2).cpu().numpy()
    plain, mirrored, whole = np.split(pooled, [len(faces), 2 * len(faces)])
    return {"faces": (plain + mirrored) / 2, "frames": whole}


def extract(inputs: Inputs, settings: ImageSettings) -> Arrays:
    face = inputs.stored["face"]
    windows = max(1, round(face["scene_time"].max(initial=0) / WINDOW_SECONDS))
    chosen = (np.array_split(_spread(face[name], windows * settings.pictures), windows) for name in PICTURES)
    parts = [_encoded(faces, frames, inputs, settings) for faces, frames in zip(*chosen, strict=True)]
    return {name: np.concatenate([part[name] for part in parts]) for name in LAYOUT}


def sample(inputs: Inputs, settings: ImageSettings) -> list[np.ndarray]:
    face, frame = (_spread(inputs.stored["face"][name], 1) for name in PICTURES)
    return [part for part in _encoded(face, frame, inputs, settings).values() if len(part)]
