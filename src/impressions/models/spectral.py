"""The `spectral` model: the regressor over heatmaps of the trained segment network's embeddings."""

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
from impressions.models.network import Batch, moved, restored, save_network
from impressions.models.regressor import Regressor
from impressions.models.segments import Description
from impressions.models.training import Examples, Run, fit

HEATMAPS = {"features": "window_heatmaps", "predictions": "prediction_heatmaps"}


def _windows(clip: Clip, folders: store.Folders, settings: SpectralSettings) -> Batch:
    """Each window's heatmap, and the mean of its segments' predictions, which is their amplitude at 0 Hz."""
    stored = store.read(folders["spectral"], clip.id, *HEATMAPS.values())
    heatmaps, average = stored[HEATMAPS[settings.video_level]], stored[HEATMAPS["predictions"]][:, 0, :, 0]
    return {"heatmap": torch.from_numpy(heatmaps), "average": torch.from_numpy(average.copy())}


def _regressor(settings: SpectralSettings, targets: int) -> Regressor:
    return Regressor(settings.regressor, EMBEDDING if settings.video_level == "features" else targets, targets)


def examples(clips: list[Clip], folders: store.Folders, settings: SpectralSettings) -> Examples:
    """Held in memory: a window takes 16 kB, and opening its file costs as much as learning from it."""
    held = []
    for clip in clips:
        windows = _windows(clip, folders, settings)
        for row in range(len(windows["heatmap"])):
            held.append(
                {name: part[row : row + 1] for name, part in windows.items()} | {"labels": torch.tensor([clip.labels])}
            )
    return Examples(lambda _: held, lambda example: example)


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    settings, labels = SpectralSettings.model_validate(card.settings), torch.tensor([c.labels for c in lesson.train])
    card.history = Description.read(folder / SEGMENTS).history
    if settings.video_level == "average":
        save_arrays(folder / ARRAYS, {"mean": labels.mean(dim=0).numpy()})
        return
    run = Run.start(lesson, settings.regressor, settings.video_level)
    network = _regressor(settings, len(card.targets))
    network.label_scale.fit([labels])
    training, validation = (examples(clips, lesson.folders, settings) for clips in (lesson.train, lesson.validation))
    network.fit_scales(example["heatmap"][0] for example in training.draw(np.random.default_rng(0)))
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
            windows = moved(_windows(clip, folders, settings), place)
            scores = network(windows).mean(dim=0) if len(windows["heatmap"]) else network.label_scale.mean
            return scores.cpu().numpy()

    return lambda clips, folders: np.array([predict(clip, folders) for clip in clips])
