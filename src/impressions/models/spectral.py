"""The `spectral` model: the regressor over heatmaps of the trained segment network's embeddings."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from impressions import hardware, store
from impressions.config import SpectralSettings
from impressions.dataset.clips import Clip
from impressions.models.c3d import EMBEDDING
from impressions.models.folder import ARRAYS, Card
from impressions.models.lesson import Lesson
from impressions.models.network import Batch, restored, save_network
from impressions.models.regressor import Regressor
from impressions.models.training import Examples, Run, fit


def _heatmaps(clip: Clip, folders: store.Folders) -> torch.Tensor:
    return torch.from_numpy(store.read(folders["spectral"], clip.id, "window_heatmaps")["window_heatmaps"])


def examples(clips: list[Clip], folders: store.Folders) -> Examples:
    names = [(clip, window) for clip in clips for window in range(len(_heatmaps(clip, folders)))]

    def load(name: tuple[Clip, int]) -> Batch:
        clip, window = name
        return {"heatmap": _heatmaps(clip, folders)[window, None], "labels": torch.tensor([clip.labels])}

    return Examples(lambda _: names, load)


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    settings = SpectralSettings.model_validate(card.settings).regressor
    run = Run.start(lesson, settings)
    network = Regressor(settings, EMBEDDING, len(card.targets))
    network.label_scale.fit([torch.tensor([clip.labels for clip in lesson.train])])
    network.fit_scales(heatmap for clip in lesson.train for heatmap in _heatmaps(clip, lesson.folders))
    training, validation = (examples(clips, lesson.folders) for clips in (lesson.train, lesson.validation))
    card.history["regressor"] = fit(network, training, validation, settings.training, run, "network")
    save_network(folder / ARRAYS, network)


def predictor(card: Card, folder: Path, device: str) -> Callable[[Clip, store.Folders], np.ndarray]:
    settings = SpectralSettings.model_validate(card.settings).regressor
    place = hardware.choose_device(device)
    network = restored(Regressor(settings, EMBEDDING, len(card.targets)), folder / ARRAYS, place)

    @torch.no_grad()
    def predict(clip: Clip, folders: store.Folders) -> np.ndarray:
        heatmaps = _heatmaps(clip, folders).to(place)
        scores = network({"heatmap": heatmaps}).mean(dim=0) if len(heatmaps) else network.label_scale.mean
        return scores.cpu().numpy()

    return predict
