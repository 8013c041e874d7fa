"""Trains the segment network, and is the stage that embeds each clip's segments with it."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from pydantic import BaseModel

from impressions import hardware, store
from impressions.config import NoSettings, SegmentSettings
from impressions.dataset.clips import Clip
from impressions.errors import UserError
from impressions.features.inputs import Inputs
from impressions.files import digest, file_digest, write_text
from impressions.layout import Arrays, Field
from impressions.media import jpeg
from impressions.models.c3d import EMBEDDING, MARGIN, is_pretrained
from impressions.models.folder import FORMAT_VERSION
from impressions.models.lesson import Lesson
from impressions.models.network import Batch, restored, save_network, set_noise
from impressions.models.segment_network import SegmentNetwork
from impressions.models.training import Examples, History, Run, fit
from impressions.models.upgrades import upgraded_segments
from impressions.progress import say
from impressions.timeline import GRID_HZ
from impressions.weights import Weights

LAYOUT = {
    "time": Field(("segment",), "s, at the middle"),
    "embedding": Field(("segment", "channel"), "activation; interpolated where not observed"),
    "prediction": Field(("segment", "target"), "0-1; interpolated where not observed"),
    "observed": Field(("segment",), "boolean: at least half of its frames have a face"),
    "rate": Field((), "segments a second"),
    "window": Field((), "segments in the longest training clip, up to the setting"),
}
NETWORK, DESCRIPTION = "network.safetensors", "network.json"
SEGMENTS_AT_ONCE = 80
SHIFT = 2  # pixels, at most, in augmentation


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    settings: SegmentSettings
    targets: int
    window: int
    history: dict[str, History]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate(upgraded_segments(json.loads((folder / DESCRIPTION).read_bytes())))


def segment_starts(found: np.ndarray, settings: SegmentSettings) -> tuple[np.ndarray, np.ndarray]:
    """The first tick of each segment, and whether it shows a face. A clip shorter than a segment has one."""
    starts = np.arange(0, max(1, len(found) - settings.frames + 1) if len(found) else 0, settings.hop)
    return starts, found[(starts[:, None] + np.arange(settings.frames)).clip(max=len(found) - 1)].mean(axis=1) >= 0.5


def _ticks(first: int, count: int, length: int) -> np.ndarray:
    return np.arange(first - MARGIN, first + count + MARGIN).clip(0, length - 1)


class Segment(NamedTuple):
    clip: Clip
    ticks: np.ndarray
    view: np.ndarray  # whether it is mirrored, and how far it is shifted down and right


def examples(clips: list[Clip], folder: Path, settings: SegmentSettings, augment: bool = False) -> tuple[Examples, int]:
    """A few random segments from each clip, and the most segments that any clip has."""
    usable, longest = [], 0
    for clip in clips:
        found = store.read(folder, clip.id, "crop_found")["crop_found"]
        starts, observed = segment_starts(found, settings)
        longest = max(longest, len(starts))
        if observed.any():
            usable.append((clip, starts[observed], len(found)))
    if not usable:
        raise UserError(f"No {clips[0].split} clip shows a face, so the spectral model cannot be trained.")
    lowest, highest = ([0, -SHIFT, -SHIFT], [1, SHIFT, SHIFT]) if augment else ([0, 0, 0], [0, 0, 0])

    def draw(generator: np.random.Generator) -> list[Segment]:
        return [
            Segment(clip, _ticks(start, settings.frames, length), generator.integers(lowest, highest, endpoint=True))
            for clip, starts, length in usable
            for start in generator.choice(starts, settings.samples_per_clip)
        ]

    def load(segment: Segment) -> Batch:
        clip, ticks, view = segment
        crops = store.read(folder, clip.id, "crops", rows=slice(ticks[0], ticks[-1] + 1))["crops"]
        frames = _viewed(jpeg.decode(crops[ticks - ticks[0]]), *view)
        return {"frames": torch.from_numpy(frames[None]), "labels": torch.tensor([clip.labels])}

    return Examples(draw, load), longest


def _viewed(frames: np.ndarray, mirrored: int, down: int, right: int) -> np.ndarray:
    """All frames alike, so that their motion stays. What is shifted out comes in on the other side."""
    if mirrored:
        frames = cv2.flip(frames.reshape(-1, *frames.shape[2:]), 1).reshape(frames.shape)
    return np.roll(frames, (down, right), axis=(1, 2)) if down or right else frames


def train(lesson: Lesson, settings: SegmentSettings, folder: Path, output: Path) -> None:
    run = Run.start(lesson, settings)
    training, longest = examples(lesson.train, lesson.folders["face"], settings, settings.augment)
    validation, _ = examples(lesson.validation, lesson.folders["face"], settings)
    labels = torch.tensor([clip.labels for clip in lesson.train])
    c3d, network = (SegmentNetwork(settings, labels.shape[1], plain) for plain in (True, False))
    network.c3d = c3d.c3d
    network.start()
    set_noise(network, len(labels))
    if settings.pretrained and not is_pretrained(settings):
        say(f"{lesson.name}: the pretrained C3D has other channels, so this one starts at random")
    history = {}
    for phase, model, schedule in (("c3d", c3d, settings.pretraining), ("segments", network, settings.training)):
        model.label_scale.fit([labels])
        if schedule.epochs:
            history[phase] = fit(model, training, validation, schedule, run, phase)
    described = Description(
        settings=settings, targets=labels.shape[1], window=min(longest, settings.window), history=history
    )
    save_network(folder / NETWORK, network)
    write_text(folder / DESCRIPTION, described.model_dump_json(indent=1))
    content = digest([file_digest(folder / name) for name in (NETWORK, DESCRIPTION)])
    Weights(name="segments", source="trained", digest=content, path=folder).write(output)


@cache
def load(folder: Path, device: torch.device) -> tuple[SegmentNetwork, int]:
    described = Description.read(folder)
    return restored(SegmentNetwork(described.settings, described.targets), folder / NETWORK, device), described.window


@torch.no_grad()
def extract(inputs: Inputs, settings: NoSettings) -> Arrays:
    device = hardware.choose_device(inputs.device)
    network, window = load(inputs.weights, device)
    crops, frames = inputs.stored["face"]["crops"], network.settings.frames
    starts, observed = segment_starts(inputs.stored["face"]["crop_found"], network.settings)
    embedding = np.zeros((len(starts), EMBEDDING), np.float32)
    if observed.any():
        for first in range(0, len(starts), SEGMENTS_AT_ONCE):
            rows = slice(first, first + SEGMENTS_AT_ONCE)
            ticks = _ticks(starts[first], starts[rows][-1] - starts[first] + frames, len(crops))
            stretch = torch.from_numpy(jpeg.decode(crops[ticks])[None]).to(device)
            embedding[rows] = network.embeddings(stretch).cpu().numpy()
        for channel in embedding.T:
            channel[:] = np.interp(starts, starts[observed], channel[observed])
    return {
        "time": (starts + frames / 2) / GRID_HZ,
        "embedding": embedding,
        "prediction": network.score(torch.from_numpy(embedding).to(device)).clamp(0, 1).cpu().numpy(),
        "observed": observed,
        "rate": np.array(GRID_HZ / network.settings.hop),
        "window": np.array(window),
    }
