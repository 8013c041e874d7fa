"""The `ensemble` model: a non-negative mix of the other models, fitted on their validation predictions."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from scipy import optimize

from impressions import store
from impressions.dataset.clips import VALIDATION, Clip
from impressions.files import digest
from impressions.models import runner
from impressions.models.folder import Card
from impressions.models.lesson import Lesson
from impressions.models.predictions import read_predictions, write_predictions

FOLDS = 5
PULL_CLIPS = 5  # equal weights count for as much as this many validation clips


def mix(members: np.ndarray, labels: np.ndarray, spread: float) -> list[float]:
    """Weights for [member, clip, target], all less the training mean."""
    count = len(members)
    pull = np.sqrt(PULL_CLIPS * labels.shape[1]) * 0.25 * spread * np.eye(count)
    system = np.vstack([members.reshape(count, -1).T, pull])
    return optimize.nnls(system, np.concatenate([labels.ravel(), pull.sum(axis=1) / count]))[0].tolist()


def train(lesson: Lesson, card: Card, folder: Path) -> None:
    known = np.array([clip.labels for clip in lesson.train])
    mean, spread, clips = known.mean(axis=0), float(known.std()) or 1.0, lesson.validation
    members = np.array([read_predictions(table, clips, card.targets) for _, table in lesson.members.values()]) - mean
    labels = np.array([clip.labels for clip in clips]) - mean
    sources = sorted({clip.source for clip in clips}, key=digest)
    fold_of = {source: index % FOLDS for index, source in enumerate(sources)}
    folds = np.array([fold_of[clip.source] for clip in clips])
    card.fitted = {
        "members": list(lesson.members),
        "mean": mean.tolist(),
        "weights": mix(members, labels, spread),
        "fold_of": fold_of,
        "fold_weights": [mix(members[:, folds != fold], labels[folds != fold], spread) for fold in range(FOLDS)],
    }
    shutil.rmtree(folder / "members", ignore_errors=True)
    for name, (source, _) in lesson.members.items():
        shutil.copytree(source, folder / "members" / name, ignore=shutil.ignore_patterns("features"))


def combine(card: Card, clips: list[Clip], members: np.ndarray) -> np.ndarray:
    """A validation clip gets weights that were fitted without its source, so that its score is honest."""
    fitted = card.fitted
    weights = [
        fitted["fold_weights"][fitted["fold_of"][clip.source]] if clip.split == VALIDATION else fitted["weights"]
        for clip in clips
    ]
    return fitted["mean"] + np.einsum("cm,mct->ct", np.array(weights), members - fitted["mean"])


def predictor(card: Card, folder: Path, device: str) -> Callable[[list[Clip], store.Folders], np.ndarray]:
    """For new clips. Each member's trained stages are in `folders` under its own name."""

    def predict(clips: list[Clip], folders: store.Folders) -> np.ndarray:
        def own(member: str) -> store.Folders:
            return {stage.removeprefix(f"{member}/"): place for stage, place in folders.items()}

        names = card.fitted["members"]
        return combine(
            card, clips, np.array([runner.scores(folder / "members" / n, clips, own(n), device) for n in names])
        )

    return predict


def predict_from_tables(folder: Path, clips: list[Clip], tables: Mapping[str, Path], output: Path) -> None:
    """In the workflow, the members have made their predictions already."""
    card = Card.read(folder)
    members = np.array([read_predictions(tables[name], clips, card.targets) for name in card.fitted["members"]])
    write_predictions(output, clips, combine(card, clips, members), card.targets)
