"""R(2+1)D maps of each chunk, for the aligned face and for the whole frame."""

from functools import cache
from pathlib import Path

import numpy as np
import torch

from impressions import hardware
from impressions.config import R2Plus1DSettings
from impressions.features.checkpoints import checkpoint
from impressions.features.inputs import Inputs
from impressions.features.r2plus1d_network import R2Plus1D, pooled
from impressions.layout import Arrays, Field
from impressions.media import jpeg
from impressions.timeline import CHUNK_FRAMES, CHUNK_STRIDE, CHUNK_TICKS, chunk_starts

MAP_AXES = ("chunk", "step", "height", "width", "channel")
LAYOUT = {
    "time": Field(("chunk",), "s, at the start"),
    "face": Field(MAP_AXES, "activation, max-pooled by 2"),
    "context": Field(MAP_AXES, "activation, averaged down to context_side"),
    "face_share": Field(("chunk",), "share of frames with a face"),
}
STEPS, FACE_SIDE, CHANNELS = CHUNK_FRAMES // 2, 14, 128


@cache
def load(weights: Path, depth: int, device: torch.device) -> R2Plus1D:
    with checkpoint(weights, f"R(2+1)D-{depth}") as state:
        network = R2Plus1D(state, depth)
    return network.to(device, hardware.fast_dtype(device))


def chunk_frames(face: Arrays, chunk: int) -> tuple[np.ndarray, np.ndarray, float]:
    """A chunk's faces and whole frames, and its share of frames with a face. A short clip holds its last frame."""
    ticks = (chunk * CHUNK_TICKS + np.arange(0, CHUNK_TICKS, CHUNK_STRIDE)).clip(max=len(face["crops"]) - 1)
    faces, contexts = jpeg.decode(face["crops"][ticks]), jpeg.decode(face["context"][ticks // CHUNK_STRIDE])
    return faces, contexts, float(face["crop_found"][ticks].mean())


@torch.inference_mode()
def extract(inputs: Inputs, settings: R2Plus1DSettings) -> Arrays:
    device = hardware.choose_device(inputs.device)
    network = load(inputs.weights, settings.depth, device)
    time = chunk_starts(len(inputs.stored["face"]["crops"]))
    side = settings.context_side
    result = {
        "time": time,
        "face": np.zeros((len(time), STEPS, FACE_SIDE, FACE_SIDE, CHANNELS), np.float16),
        "context": np.zeros((len(time), STEPS, side, side, CHANNELS), np.float16),
        "face_share": np.zeros(len(time), np.float32),
    }
    for chunk in range(len(time)):
        *streams, result["face_share"][chunk] = chunk_frames(inputs.stored["face"], chunk)
        face, context = (network(torch.from_numpy(frames).to(device)).float() for frames in streams)
        for name, maps in zip(("face", "context"), pooled(face, context, side), strict=True):
            result[name][chunk] = maps.half().cpu().numpy()
    return result
