"""The `fusion` model and its one-modality variants: kernel regression on frozen encoders."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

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


class Table(NamedTuple):
    """A view of some clips, with a row a window."""

    features: np.ndarray
    present: np.ndarray
    clips: np.ndarray  # the number of each one's clip
    lengths: list[int]  # of each clip, in its stage's rows


def _table(name: str, clips: list[Clip], folders: hdf5.Folders, settings: FusionSettings, longest: int = 0) -> Table:
    """A clip that is much longer than the `longest` in training is taken in windows of about that length."""
    view, rows, owners, lengths = view_named(name), list[Any](), list[int](), list[int]()
    for number, clip in enumerate(track(clips, f"reading {name}")):
        stored = hdf5.read(folders[view.stage], clip.id, *view.datasets)
        lengths.append(len(next(iter(stored.values()))) if view.timed else 0)
        windows = [stored]
        if longest and (count := round(lengths[-1] / longest)) > 1:
            parts = zip(*(np.array_split(values, count) for values in stored.values()), strict=True)
            windows = [dict(zip(stored, part, strict=True)) for part in parts]
        own: list[Any] = [row for window in windows if (row := view.summary(window, settings)) is not None] or [None]
        rows += own
        owners += [number] * len(own)
    blank = np.zeros_like(next((row for row in rows if row is not None), np.zeros(1)))
    if any(row is not None and row.shape != (blank.size,) for row in rows):
        raise UserError(f"The view {name} does not give vectors of one length. Declare a View that sums up its stage.")
    table = np.array([blank if row is None else row for row in rows], np.float32)
    return Table(table, np.array([row is not None for row in rows]), np.array(owners), lengths)


def train(data: TrainingSet, card: Card, folder: Path) -> None:
    settings, count = FusionSettings.model_validate(card.settings), len(data.train)
    clips = data.train + data.validation
    labels = np.array([clip.labels for clip in clips], np.float32)
    arrays = {"mean": labels[:count].mean(axis=0)}
    grams, longest = dict[str, np.ndarray](), dict[str, int]()
    for name in settings.views:
        features, present, _, lengths = _table(name, clips, data.folders, settings)
        longest[name] = max(lengths[:count])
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
    card.fitted = {"weights": dict(zip(grams, weights.tolist(), strict=True)), "longest": longest}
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
            features, present, owners, _ = _table(name, clips, folders, settings, card.fitted["longest"][name])
            distances, firsts = view.distances(features), np.searchsorted(owners, range(len(clips)))
            for sharpness in settings.sharpness:
                key = f"{name} {sharpness}"
                windows = view.kernel(distances, present, sharpness, arrays[key]) @ arrays["dual"]
                yield card.fitted["weights"][key] * np.add.reduceat(windows, firsts) / np.bincount(owners)[:, None]

    return lambda clips, folders: sum(parts(clips, folders), np.tile(arrays["mean"], (len(clips), 1)))
