"""The `fusion` model and its one-modality variants: kernel regression on frozen encoders."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from impressions import store
from impressions.config import VIEW_STAGES, FusionSettings
from impressions.dataset.clips import Clip
from impressions.errors import UserError
from impressions.models import kernels
from impressions.models.folder import ARRAYS, Card, load_arrays, save_arrays
from impressions.models.kernels import View
from impressions.models.lesson import Lesson
from impressions.progress import say, track

MOST_CLIPS = 20_000  # memory grows with their square
DATASETS = {"face": "faces", "scene": "frames", "voice": "embedding"}


def read_view(view: str, clip: Clip, folders: store.Folders, settings: FusionSettings) -> np.ndarray | None:
    folder = folders[VIEW_STAGES[view]]
    if view == "text":
        text = store.read(folder, clip.id, "layers", "present")
        if max(settings.text_layers) >= len(text["layers"]):
            raise UserError(
                f"Setting text_layers goes to {max(settings.text_layers)}, and BERT has {len(text['layers']) - 1}."
            )
        return text["layers"][settings.text_layers].mean(axis=0) if text["present"] else None
    if view == "behaviour":
        confidence, observed = store.read(folder, clip.id, "confidence", "observed").values()
        # Roots, because most behaviours are rare and a few clips would otherwise set the scale.
        return (
            np.sqrt([confidence.mean(0), confidence.std(0), observed.mean(0)], dtype=np.float32).ravel()
            if observed.any()
            else None
        )
    parts = store.read(folder, clip.id, DATASETS[view])[DATASETS[view]]
    return parts.mean(axis=0).ravel() if len(parts) else None


def _table(
    view: str, clips: list[Clip], folders: store.Folders, settings: FusionSettings
) -> tuple[np.ndarray, np.ndarray]:
    rows = [read_view(view, clip, folders, settings) for clip in track(clips, f"reading {view}")]
    blank = np.zeros_like(next((row for row in rows if row is not None), np.zeros(1, np.float32)))
    return np.stack([blank if row is None else row for row in rows]), np.array([row is not None for row in rows])


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    settings, count = FusionSettings.model_validate(card.settings), len(lesson.train)
    if count > MOST_CLIPS:
        raise UserError(f"{card.name} takes at most {MOST_CLIPS} training clips, and there are {count}.")
    clips = lesson.train + lesson.validation
    labels = np.array([clip.labels for clip in clips], np.float32)
    arrays = {"mean": labels[:count].mean(axis=0)}
    grams: dict[str, np.ndarray] = {}
    for name in settings.views:
        features, present = _table(name, clips, lesson.folders, settings)
        if present[:count].sum() < 2:
            say(f"{card.name}: the training clips have no {name}, so it is left out")
            continue
        view = View.of(features[:count], present[:count])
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


def predictor(card: Card, folder: Path, device: str) -> Callable[[list[Clip], store.Folders], np.ndarray]:
    settings, arrays = FusionSettings.model_validate(card.settings), load_arrays(folder / ARRAYS)
    views = {
        name: View(*(arrays[f"{name}.{field}"] for field in View._fields))._replace(
            points=arrays[f"{name}.points"].astype(np.float32)
        )
        for name in settings.views
        if f"{name}.points" in arrays
    }

    def parts(clips: list[Clip], folders: store.Folders) -> Iterator[np.ndarray]:
        for name, view in views.items():
            features, present = _table(name, clips, folders, settings)
            distances = view.distances(features)
            for sharpness in settings.sharpness:
                key = f"{name} {sharpness}"
                yield card.fitted["weights"][key] * (
                    view.kernel(distances, present, sharpness, arrays[key]) @ arrays["dual"]
                )

    return lambda clips, folders: sum(parts(clips, folders), np.tile(arrays["mean"], (len(clips), 1)))
