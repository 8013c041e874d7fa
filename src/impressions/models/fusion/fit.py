"""The `fusion` model and its one-modality variants: kernel regression on frozen encoders."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from impressions.dataset.clips import Clip
from impressions.models.card import ARRAYS, Card, load_arrays, save_arrays
from impressions.models.fusion import FusionSettings, kernels
from impressions.models.fusion.kernels import Points
from impressions.models.fusion.views import view_named
from impressions.models.training_set import TrainingSet
from impressions.runtime.errors import UserError
from impressions.runtime.progress import say, track
from impressions.storage import hdf5


def _table(
    name: str, clips: list[Clip], folders: hdf5.Folders, settings: FusionSettings
) -> tuple[np.ndarray, np.ndarray]:
    view = view_named(name)
    stored = (hdf5.read(folders[view.stage], clip.id, *view.datasets) for clip in track(clips, f"reading {name}"))
    rows = [view.summary(arrays, settings) for arrays in stored]
    blank = np.zeros_like(next((row for row in rows if row is not None), np.zeros(1)))
    if any(row is not None and row.shape != (blank.size,) for row in rows):
        raise UserError(f"The view {name} does not give vectors of one length. Declare a View that sums up its stage.")
    table = np.array([blank if row is None else row for row in rows], np.float32)
    return table, np.array([row is not None for row in rows])


def train(data: TrainingSet, card: Card, folder: Path) -> None:
    settings, count = FusionSettings.model_validate(card.settings), len(data.train)
    clips = data.train + data.validation
    labels = np.array([clip.labels for clip in clips], np.float32)
    arrays = {"mean": labels[:count].mean(axis=0)}
    grams: dict[str, np.ndarray] = {}
    for name in settings.views:
        features, present = _table(name, clips, data.folders, settings)
        if present[:count].sum() < 2:
            say(f"{card.name}: the training clips have no {name}, so it is left out")
            continue
        view = Points.of(features[:count], present[:count])
        arrays |= {f"{name}.{field}": values for field, values in view._asdict().items()}
        arrays[f"{name}.points"] = view.points.astype(np.float16)
        distances = view.distances(features)
        for sharpness in settings.sharpness:
            arrays[f"{name} {sharpness}"] = centre = kernels.centre_of(distances[:count][view.present], sharpness)
            grams[f"{name} {sharpness}"] = view.kernel(distances, present, sharpness, centre)
    weights = np.zeros(0)
    if grams:
        own, held = [gram[:count] for gram in grams.values()], [gram[count:] for gram in grams.values()]
        centred = labels - arrays["mean"]
        weights = kernels.choose_weights(own, centred[:count], held, centred[count:])
        arrays["dual"] = kernels.solve(own, weights, centred[:count])
    else:
        card.notes.append(f"no {' or '.join(settings.views)} in the training clips")
    card.fitted = {"weights": dict(zip(grams, weights.tolist(), strict=True))}
    save_arrays(folder / ARRAYS, arrays)


def predictor(card: Card, folder: Path, device: str) -> Callable[[list[Clip], hdf5.Folders], np.ndarray]:
    settings, arrays = FusionSettings.model_validate(card.settings), load_arrays(folder / ARRAYS)
    views = {
        name: Points(*(arrays[f"{name}.{field}"] for field in Points._fields))._replace(
            points=arrays[f"{name}.points"].astype(np.float32)
        )
        for name in settings.views
        if f"{name}.points" in arrays
    }

    def parts(clips: list[Clip], folders: hdf5.Folders) -> Iterator[np.ndarray]:
        for name, view in views.items():
            features, present = _table(name, clips, folders, settings)
            distances = view.distances(features)
            for sharpness in settings.sharpness:
                key = f"{name} {sharpness}"
                yield card.fitted["weights"][key] * (
                    view.kernel(distances, present, sharpness, arrays[key]) @ arrays["dual"]
                )

    return lambda clips, folders: sum(parts(clips, folders), np.tile(arrays["mean"], (len(clips), 1)))
