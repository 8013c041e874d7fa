"""The `cross_attention` model: feeds the network from stored features."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from impressions import hardware, store
from impressions.config import CrossAttentionSettings
from impressions.dataset.clips import Clip
from impressions.layout import Arrays
from impressions.models.attention import BEHAVIOUR_CHANNELS, STEPS, CrossAttention, Sizes
from impressions.models.folder import ARRAYS, Card
from impressions.models.lesson import Lesson
from impressions.models.network import Batch, Scale, moved, restored, save_network
from impressions.models.training import Examples, Run, fit
from impressions.timeline import CHUNK_SECONDS, nearest, windows

SCALE_SAMPLE = 256  # training windows that the inputs' means and deviations are taken from


def chunk_count(clip: Clip, folders: store.Folders) -> int:
    return len(store.read(folders["r2plus1d"], clip.id, "time")["time"])


def behaviour_steps(behaviour: Arrays, starts: np.ndarray) -> np.ndarray:
    """[chunk, step, channel]: confidence and `observed`, averaged over each step of the R(2+1)D maps."""
    per_step = 4
    times = starts[:, None] + np.arange(STEPS * per_step) * CHUNK_SECONDS / (STEPS * per_step)
    frames = np.concatenate([behaviour["confidence"], behaviour["observed"]], axis=1, dtype=np.float32)
    if not len(frames):
        frames = np.zeros((1, BEHAVIOUR_CHANNELS), np.float32)
    return frames[nearest(behaviour["time"], times)].reshape(-1, STEPS, per_step, BEHAVIOUR_CHANNELS).mean(axis=2)


def read_window(clip: Clip, rows: slice, folders: store.Folders) -> Batch:
    maps = store.read(folders["r2plus1d"], clip.id, "time", "face", "context", "face_share", rows=rows)
    audio = store.read(folders["vggish"], clip.id, "embedding", "present", rows=rows)
    behaviour = store.read(folders["behaviour"], clip.id, "time", "confidence", "observed")
    text = store.read(folders["bert"], clip.id, "embedding", "present")
    by_chunk = {
        "face": maps["face"],
        "face_present": maps["face_share"] > 0,
        "context": maps["context"],
        "context_present": np.ones(len(maps["time"]), bool),
        "behaviour": behaviour_steps(behaviour, maps["time"]),
        "audio": audio["embedding"],
        "audio_present": audio["present"],
    }
    # A clip with no picture is one blank chunk, with its sound and words.
    count = max(1, len(maps["time"]))
    arrays = {name: _resized(values, count) for name, values in by_chunk.items()}
    arrays |= {"chunks": np.array([count]), "text": text["embedding"][None], "text_present": text["present"][None]}
    if clip.labels:
        arrays["labels"] = np.array([clip.labels], np.float32)
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


def _resized(values: np.ndarray, count: int) -> np.ndarray:
    if len(values) >= count:
        return values[:count]
    return np.concatenate([values, np.zeros((count - len(values), *values.shape[1:]), values.dtype)])


def examples(clips: list[Clip], folders: store.Folders, window: int) -> Examples:
    names = [(clip, rows) for clip in clips for rows in windows(chunk_count(clip, folders), window)]
    return Examples(lambda _: names, lambda name: read_window(name[0], name[1], folders))


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    settings = CrossAttentionSettings.model_validate(card.settings)
    run = Run.start(lesson, settings)
    window = min(settings.window, max(1, *(chunk_count(clip, lesson.folders) for clip in lesson.train)))
    training, validation = (examples(clips, lesson.folders, window) for clips in (lesson.train, lesson.validation))
    names = training.draw(np.random.default_rng(0))
    first = training.load(names[0])
    sizes = Sizes(len(card.targets), first["context"].shape[2], first["text"].shape[1])
    network = CrossAttention(settings, sizes)
    network.label_scale.fit([torch.tensor([clip.labels for clip in lesson.train])])
    for name, scale in network.scales.items():
        assert isinstance(scale, Scale)
        sample = map(training.load, names[:: 1 + len(names) // SCALE_SAMPLE])
        scale.fit(example[name][example[f"{name}_present"]] for example in sample)
    card.history["cross_attention"] = fit(network, training, validation, settings.training, run, "network")
    card.fitted = {"window": window, "sizes": sizes._asdict()}
    save_network(folder / ARRAYS, network)


def predictor(card: Card, folder: Path, device: str) -> Callable[[Clip, store.Folders], np.ndarray]:
    place = hardware.choose_device(device)
    network = CrossAttention(CrossAttentionSettings.model_validate(card.settings), Sizes(**card.fitted["sizes"]))
    network = restored(network, folder / ARRAYS, place)

    @torch.no_grad()
    def predict(clip: Clip, folders: store.Folders) -> np.ndarray:
        parts = windows(chunk_count(clip, folders), card.fitted["window"])
        scores = [network(moved(read_window(clip, rows, folders), place)) for rows in parts]
        return torch.cat(scores).mean(dim=0).cpu().numpy()

    return predict
