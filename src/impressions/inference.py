"""Scores new videos with a trained model, through the workflow's own stages."""

import multiprocessing
import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from impressions import process
from impressions.config import load_settings
from impressions.dataset.clips import Clip, by_id, files_under, source_of
from impressions.dataset.discover import unlabelled
from impressions.errors import UserError
from impressions.evaluation import quality
from impressions.features import runner as features
from impressions.features.stages import STAGES, TRAINED
from impressions.files import copy, write_text
from impressions.media.video import Video
from impressions.models import runner as models
from impressions.models.folder import ACTION_UNITS, CARD, SEGMENTS, Card, StageCard
from impressions.models.predictions import on_label_scale
from impressions.weights import UNTRAINED, Weights, fetch

PathLike = str | os.PathLike[str]
INDEPENDENT_CHAINS = (("vggish", "speech"), ("probe", "face", "pose", "behaviour"), ("transcript",))


@dataclass(frozen=True)
class Prediction:
    clip: str
    scores: dict[str, float]
    notes: list[str]  # what to know before trusting them


def predict(
    videos: PathLike | Sequence[PathLike],
    model: PathLike,
    transcripts: Mapping[str, str] | None = None,
    demographics: Mapping[str, str] | None = None,
    device: str = "auto",
    parallel: bool = False,
) -> list[Prediction]:
    """`videos` are files or folders, and `model` is a trained model's folder. Clips with no transcript get Whisper's.

    `parallel` tracks and transcribes in further processes. A script that uses it needs the usual `__main__` guard.
    """
    folder = Path(model).absolute()
    if not (folder / CARD).is_file():
        raise UserError(f"{folder} is not a trained model: it has no {CARD}.")
    card, clips = Card.read(folder), find_clips([videos] if isinstance(videos, str | os.PathLike) else videos)
    for video in (Video(Path(str(clip.video))) for clip in clips):  # before any long work
        if not video.duration:
            raise UserError(f"{video.path}: {video.damage}")
    person = {name: value.casefold() for name, value in (demographics or {}).items()}
    clips = [clip._replace(transcript=(transcripts or {}).get(clip.id), demographics=person) for clip in clips]
    with tempfile.TemporaryDirectory() as scratch:
        work = _Extraction(Path(scratch), clips, device)
        work.run(folder, card, parallel)
        checks = [quality.describe(clip, work.folders) for clip in clips]
        scores = on_label_scale(models.scores(folder, clips, work.folders, device), card.targets)
    trained = [f"trained with {note}" for note in card.notes if note != "split by source"]
    lacking = ["this model reads demographics, and none were given"] * bool(
        card.settings.get("demographics") and not person
    )
    return [
        Prediction(clip.id, row, trained + lacking + [str(check["cause"])] * bool(check["cause"]))
        for clip, row, check in zip(clips, scores, checks, strict=True)
    ]


def find_clips(places: Sequence[PathLike]) -> list[Clip]:
    videos = []
    for place in map(Path, places):
        if not place.exists():
            raise UserError(f"{place} does not exist.")
        videos += (
            [Path(str(c.video)) for c in unlabelled(place, list(files_under(place)))] if place.is_dir() else [place]
        )
    return [Clip(name, str(video), source=source_of(name)) for name, video in by_id(videos).items()]


class _Extraction:
    """Makes, in a scratch folder, the features that a model and any members of it read."""

    def __init__(self, scratch: Path, clips: list[Clip], device: str) -> None:
        self.scratch, self.clips, self.device = scratch, clips, device
        self.folders: dict[str, Path] = {}
        self.cache = Path(load_settings({}).weights_folder).expanduser()

    def run(self, folder: Path, card: Card, parallel: bool) -> None:
        members = {f"{name}/": folder / "members" / name for name in card.fitted.get("members", ())}
        cards = {prefix: Card.read(place) for prefix, place in members.items()} or {"": card}
        stages = {"probe": StageCard(settings={}, weights=None, precision=None)}
        for prefix, own in cards.items():
            stages |= {name: stage for name, stage in own.stages.items() if name not in TRAINED}
            if "face" in own.stages and own.stages["face"].settings["action_units"]:
                own.stages["face"].settings["action_units"] = str(members.get(prefix, folder) / ACTION_UNITS)
        self.folders = {name: self.scratch / name for name in stages}
        whisper = next((own.whisper for own in cards.values() if own.whisper), None)
        recipes = {name: self._recipe(name, stages[name], whisper) for name in STAGES if name in stages}
        chains = [[recipes.pop(name) for name in chain if name in recipes] for chain in INDEPENDENT_CHAINS]
        if parallel:
            self._extract_side_by_side(chains)
        else:
            self._extract([recipe for chain in chains for recipe in chain])
        self._extract(list(recipes.values()))
        for prefix, own in cards.items():
            self._extract_trained(prefix, members.get(prefix, folder), own)

    def _extract(self, recipes: list[features.Recipe], folders: Mapping[str, Path] | None = None) -> None:
        for recipe in recipes:
            features.extract(recipe, self.clips, folders or self.folders, self.device)

    def _extract_side_by_side(self, chains: list[list[features.Recipe]]) -> None:
        """The first chain runs here, so that torch is loaded by the time that the others are done."""
        # Torch's threads wait for each other, so one that shares a core with another process stalls them all.
        share = max(1, (os.cpu_count() or 1) // len(chains))
        with ProcessPoolExecutor(
            len(chains) - 1, multiprocessing.get_context("spawn"), process.prepare, (share,)
        ) as pool:
            others = [pool.submit(self._extract, chain) for chain in chains[1:]]
            if chains[0]:
                import torch

                threads = torch.get_num_threads()
                torch.set_num_threads(share)
                self._extract(chains[0])
                torch.set_num_threads(threads)
            for other in others:
                other.result()

    def _extract_trained(self, prefix: str, folder: Path, card: Card) -> None:
        own = {name: self.scratch / f"{prefix}{name}" for name in card.stages if name in TRAINED}
        record = self.scratch / f"{prefix}segments.json"
        Weights(name="segments", source="trained", digest="", path=folder / SEGMENTS).write(record)
        recipes = [features.Recipe(stage=name, settings={}, code_digest="", weights=record) for name in own]
        self._extract(recipes, self.folders | own)
        self.folders |= {prefix + name: place for name, place in own.items()}

    def _recipe(self, name: str, stage: StageCard, whisper: str | None) -> features.Recipe:
        record = None
        if name == "transcript":
            if whisper and any(clip.transcript is None for clip in self.clips):
                fetch("whisper", whisper, self.cache, record := self.scratch / "whisper.json")
        elif stage.weights:
            record = self._same_weights(stage.weights)
        if stage.settings.get("openface"):
            raise UserError("This model was trained on OpenFace's values, which `predict` cannot make for a new video.")
        recipe = features.Recipe(stage=name, settings=stage.settings, code_digest="", weights=record)
        if stage.precision:
            write_text(recipe.precision_file(self.folders[name]), stage.precision.model_dump_json())
            for file in stage.precision.files():
                copy(file, self.folders[name] / file.name)
        return recipe

    def _same_weights(self, trained_with: Weights) -> Path:
        record, source = self.scratch / f"{trained_with.name}.json", trained_with.source
        if trained_with.revision and trained_with.path.exists():  # a hub's folder is named after its content
            trained_with.write(record)
            return record
        if Path(source).is_absolute() and not Path(source).exists():  # the user's own file, on another machine
            if not (moved := self.cache / Path(source).name).exists():
                raise UserError(f"This model was trained with {source}, which is not here. Put a copy at {moved}.")
            source = str(moved)
        if source != UNTRAINED and trained_with.path.exists():
            source = str(trained_with.path)
        fetch(trained_with.name, source, self.cache, record, trained_with.revision)
        if (found := Weights.read(record)).digest != trained_with.digest:
            raise UserError(f"{found.path} is not the {trained_with.name} that this model was trained with.")
        return record
