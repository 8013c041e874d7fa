"""The `spectral` model: the regressor over heatmaps of the trained segment network's embeddings."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from impressions import hardware, store
from impressions.config import SpectralSettings
from impressions.dataset.clips import Clip
from impressions.models.c3d import EMBEDDING
from impressions.models.folder import ARRAYS, SEGMENTS, Card, load_arrays, save_arrays
from impressions.models.lesson import Lesson
from impressions.models.network import Batch, restored, save_network
from impressions.models.regressor import Regressor
from impressions.models.segments import DESCRIPTION, Description
from impressions.models.training import Examples, Run, fit

HEATMAPS = {"features": "window_heatmaps", "predictions": "prediction_heatmaps"}


def _heatmaps(clip: Clip, folders: store.Folders, settings: SpectralSettings) -> torch.Tensor:
    name = HEATMAPS[settings.video_level]
    return torch.from_numpy(store.read(folders["spectral"], clip.id, name)[name])


def _regressor(settings: SpectralSettings, targets: int) -> Regressor:
    return Regressor(settings.regressor, EMBEDDING if settings.video_level == "features" else targets, targets)


def examples(clips: list[Clip], folders: store.Folders, settings: SpectralSettings) -> Examples:
    """From one scratch file: opening a clip's own costs as much as learning from it."""
    scratch, names = tempfile.TemporaryFile(), []  # noqa: SIM115
    for clip in clips:
        for heatmap in _heatmaps(clip, folders, settings).float().numpy():
            names.append((clip, heatmap.shape, scratch.tell(), heatmap.nbytes))
            scratch.write(heatmap.tobytes())
    scratch.flush()

    def load(name: tuple[Clip, tuple[int, ...], int, int]) -> Batch:
        clip, shape, start, size = name
        heatmap = torch.frombuffer(bytearray(os.pread(scratch.fileno(), size, start)), dtype=torch.float32)
        return {"heatmap": heatmap.view(1, *shape), "labels": torch.tensor([clip.labels])}

    return Examples(lambda _: names, load)


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    settings, labels = SpectralSettings.model_validate(card.settings), torch.tensor([c.labels for c in lesson.train])
    card.history = Description.model_validate_json((folder / SEGMENTS / DESCRIPTION).read_bytes()).history
    if settings.video_level == "average":
        save_arrays(folder / ARRAYS, {"mean": labels.mean(dim=0).numpy()})
        return
    run = Run.start(lesson, settings.regressor, settings.video_level)
    network = _regressor(settings, len(card.targets))
    network.label_scale.fit([labels])
    network.fit_scales(heatmap for clip in lesson.train for heatmap in _heatmaps(clip, lesson.folders, settings))
    training, validation = (examples(clips, lesson.folders, settings) for clips in (lesson.train, lesson.validation))
    card.history["regressor"] = fit(network, training, validation, settings.regressor.training, run, "network")
    save_network(folder / ARRAYS, network)


def predictor(card: Card, folder: Path, device: str) -> Callable[[list[Clip], store.Folders], np.ndarray]:
    """A clip with no face gets the training mean."""
    settings, place = SpectralSettings.model_validate(card.settings), hardware.choose_device(device)
    if settings.video_level == "average":
        mean = load_arrays(folder / ARRAYS)["mean"]

        def predict(clip: Clip, folders: store.Folders) -> np.ndarray:
            scores, observed = store.read(folders["segments"], clip.id, "prediction", "observed").values()
            return scores[observed].mean(axis=0) if observed.any() else mean
    else:
        network = restored(_regressor(settings, len(card.targets)), folder / ARRAYS, place)

        @torch.no_grad()
        def predict(clip: Clip, folders: store.Folders) -> np.ndarray:
            heatmaps = _heatmaps(clip, folders, settings).to(place)
            scores = network({"heatmap": heatmaps}).mean(dim=0) if len(heatmaps) else network.label_scale.mean
            return scores.cpu().numpy()

    return lambda clips, folders: np.array([predict(clip, folders) for clip in clips])
