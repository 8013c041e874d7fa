"""Scores new videos with a trained model, through the workflow's own stages."""

import multiprocessing
import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from impressions.config import load_settings
from impressions.dataset.clips import DESIGN_NOTES, Clip, by_id, files_under, ids_of, source_of
from impressions.dataset.demo import REFERENCE_WORDS
from impressions.dataset.discover import unlabelled
from impressions.evaluation import quality
from impressions.features import reference
from impressions.features.inputs import Precision
from impressions.features.pretrained.weights import OWN, TRAINED, Weights, found_again, obtained
from impressions.features.registry import STAGES, stage_code, with_upstream
from impressions.features.runner import Extraction
from impressions.media.video import Video
from impressions.models.card import CARD, MEMBERS, REFERENCE_ARRAYS, Card, StageCard, load_arrays
from impressions.models.family import FAMILIES, VIEWS
from impressions.models.predictions import on_label_scale
from impressions.models.registry import EXTENSIONS, extend
from impressions.models.scoring import explained, scores
from impressions.runtime import process
from impressions.runtime.errors import UserError
from impressions.storage import paths
from impressions.storage.layout import REFERENCE
from impressions.storage.recipes import is_out_of_date
from impressions.storage.run_record import RunRecord
from impressions.version import VERSION

PathLike = str | os.PathLike[str]
Step = tuple[Extraction, Precision]


@dataclass(frozen=True)
class Prediction:
    clip: str
    scores: dict[str, float | str]
    notes: list[str]  # what to know before trusting them
    parts: dict[str, dict[str, float]]  # of each target's score, if they were asked for


def predict(
    videos: PathLike | Sequence[PathLike],
    model: PathLike,
    transcripts: Mapping[str, str] | None = None,
    demographics: Mapping[str, str] | None = None,
    device: str = "auto",
    parallel: bool = False,
    extensions: Sequence[PathLike] = (),
    explain: bool = False,
) -> list[Prediction]:
    """`videos` are files or folders, and `model` is a trained model's folder. Clips with no transcript get Whisper's.

    `parallel` tracks and transcribes in further processes. A script that uses it needs the usual `__main__` guard.
    `extensions` are for a model that was trained with some, and has been taken out of its run.
    """
    trained = TrainedModel(Path(model).absolute(), list(map(str, extensions)), device)
    clips = find_clips([videos] if isinstance(videos, str | os.PathLike) else videos)
    for video in (Video(Path(str(clip.video))) for clip in clips):  # before any long work
        if not video.duration:
            raise UserError(f"{video.path}: {video.damage}")
    person = {name: value.casefold() for name, value in (demographics or {}).items()}
    clips = [clip._replace(transcript=(transcripts or {}).get(clip.id), demographics=person) for clip in clips]
    with tempfile.TemporaryDirectory() as scratch:
        notes = trained.notes(bool(person)) + trained.check_stages(Path(scratch))
        folders = trained.features(clips, Path(scratch), parallel)
        causes = [str(quality.describe(clip, folders)["cause"]) for clip in clips]
        predicted = on_label_scale(scores(trained.folder, clips, folders, device), trained.card.predicts)
        parts = explained(trained.folder, clips, folders, device) if explain else [{} for _ in clips]
    trained.check_parts()  # a run may have replaced it meanwhile
    return [
        Prediction(clip.id, row, [*notes, cause] if cause else notes, own)
        for clip, row, cause, own in zip(clips, predicted, causes, parts, strict=True)
    ]


def find_clips(places: Sequence[PathLike]) -> list[Clip]:
    videos = []
    for place in map(Path, places):
        if not place.exists():
            raise UserError(f"{place} does not exist.")
        folder = unlabelled(place, list(files_under(place))) if place.is_dir() else None
        videos += [Path(str(clip.video)) for clip in folder.clips] if folder else [place]
    return [Clip(name, str(video), source=source_of(name)) for name, video in by_id(videos, ids_of(videos)).items()]


class TrainedModel:
    """A model's folder, with any members in it, and the features that they read."""

    def __init__(self, folder: Path, extensions: list[str], device: str) -> None:
        if not (folder / CARD).is_file():
            raise UserError(f"{folder} is not a trained model: it has no {CARD}.")
        self.folder, self.card, self.device = folder, Card.read(folder), device
        members = {f"{name}/": folder / MEMBERS / name for name in self.card.members}
        self.readers = {prefix: (place, Card.read(place)) for prefix, place in members.items()} or {
            "": (folder, self.card)
        }
        self.check_parts()
        # The folder never says what code to load. The run that it lies in may.
        self.work = next((up for up in folder.parents if up / paths.model(folder.name) == folder), None)
        self.run = RunRecord.read(self.work) if self.work else None
        self.defaults = load_settings({"extensions": extensions or (self.run.extensions if self.run else [])})
        for _, card in self.readers.values():
            needed = (
                {card.family} - FAMILIES.keys() | card.stages.keys() - STAGES.keys() | set(card.views) - VIEWS.keys()
            )
            if needed:
                raise UserError(f"{folder} needs the extension that declares {needed.pop()}. Name it with --extension.")

    def check_parts(self) -> None:
        for place, card in [(self.folder, self.card), *self.readers.values()]:
            card.check_parts(place)

    def notes(self, has_demographics: bool) -> list[str]:
        notes = [f"trained with {note}" for note in self.card.notes if note not in DESIGN_NOTES]
        if self.work and is_out_of_date(paths.card(self.folder.name), self.work):
            notes.append("its run's data or features have changed since it was trained")
        families = ((FAMILIES[card.family], card.settings) for _, card in self.readers.values())
        if not has_demographics and any(own.demographics(own.settings.model_validate(s)) for own, s in families):
            notes.append("this model reads demographics, and none were given")
        return notes

    def check_stages(self, scratch: Path) -> list[str]:
        """Refuse if a stage has been edited so that it gives other values. A later release only gets a note."""
        notes = set()
        for prefix, (place, card) in self.readers.items():
            edited = [n for n, s in card.stages.items() if s.code_digest and s.code_digest != stage_code(n).digest]
            if not edited:
                continue
            recorded = load_arrays(place / REFERENCE_ARRAYS)
            recorded["video"].tofile(video := scratch / "reference.mp4")
            clip, folders = Clip(REFERENCE, str(video), transcript=REFERENCE_WORDS), self._folders(scratch, prefix)
            _extract([self._extraction(name, prefix, folders, [clip]) for name in with_upstream(edited)], [clip])
            for name in edited:
                same = card.stages[name].machine == reference.machine(name, self._device(name))
                if reference.agrees(folders[name], name, recorded, same):
                    continue
                if card.version == VERSION:
                    raise UserError(
                        f"The code of the {name} stage has been edited since {self.folder} was trained, and gives "
                        "other values. Undo the edit, or train the model again."
                    )
                notes.add(f"the {name} stage gives other values than in {card.version}, which trained this model")
        return sorted(notes)

    def features(self, clips: list[Clip], scratch: Path, parallel: bool) -> dict[str, Path]:
        """Each member's trained stages are under its own name."""
        planned: dict[str, Step] = {}
        for prefix, (_, card) in self.readers.items():
            folders = self._folders(scratch, prefix)
            for name in with_upstream(["probe", *card.stages]):
                if (key := prefix + name if STAGES[name].trained else name) not in planned:
                    planned[key] = self._extraction(name, prefix, folders, clips)
        (_extract_side_by_side if parallel else _extract)(list(planned.values()), clips)
        return {key: work.folder for key, (work, _) in planned.items()}

    def _folders(self, scratch: Path, prefix: str) -> dict[str, Path]:
        return {name: scratch / (prefix if stage.trained else "") / name for name, stage in STAGES.items()}

    def _device(self, stage: str) -> str:
        return self.device if STAGES[stage].cost.gpu else "cpu"

    def _extraction(self, name: str, prefix: str, folders: dict[str, Path], clips: list[Clip]) -> Step:
        (place, card), declared = self.readers[prefix], STAGES[name]
        stage = card.stages.get(name, StageCard())
        if per_clip := declared.per_clip_files(stage.settings):
            raise UserError(f"This model was trained on the files of {name}.{per_clip[0]}, which a new video lacks.")
        settings = stage.settings | {
            own: str(place / stage.settings[own]) for own in declared.side_files if stage.settings[own]
        }
        needed = not declared.given or any(declared.given(clip) is None for clip in clips)
        weights = self._weights(name, stage, place, card) if needed else None
        return Extraction(name, settings, weights, folders, self._device(name)), stage.precision or Precision()

    def _weights(self, name: str, stage: StageCard, place: Path, card: Card) -> Weights | None:
        cache, declared = Path(self.defaults.weights_folder).expanduser(), STAGES[name].weights
        if stage.weights and stage.weights.source == TRAINED:
            return stage.weights.model_copy(update={"path": place / name})
        if stage.weights and declared:
            return stage.weights.model_copy(update={"path": found_again(stage.weights, cache, declared.untrained)})
        if not declared or not (source := card.sources.get(declared.name)):
            return None
        if source.startswith(OWN):  # the user's own, which no training clip needed
            source = self.run.sources[name] if self.run else str(cache / source.removeprefix(OWN))
        path = obtained(declared.name, source, cache, self.defaults.revisions.get(source))
        return Weights(name=declared.name, source=source, digest="", path=path)


def _extract(steps: list[Step], clips: list[Clip]) -> None:
    for work, precision in steps:
        work.run({clip.id: work.declared.entry(clip, work.section) for clip in clips}, precision)


def _prepare_worker(threads: int, extensions: list[str]) -> None:
    process.prepare(threads)
    extend(extensions)


def _extract_side_by_side(steps: list[Step], clips: list[Clip]) -> None:
    """Stages that need no torch, and any that listens for words, run in further processes while torch loads here."""
    here, chains, rest = list[Step](), dict[str, list[Step]](), list[Step]()
    for step in steps:
        lineage = [STAGES[name] for name in with_upstream([step[0].stage])]
        roots = [stage.name for stage in lineage if not stage.reads]
        if len(lineage) == 1 and lineage[0].cost.gpu and not lineage[0].given:
            here.append(step)
        elif len(lineage) == 1 or (len(roots) == 1 and not any(stage.cost.gpu for stage in lineage)):
            chains.setdefault(roots[0], []).append(step)
        else:
            rest.append(step)
    # Torch's threads wait for each other, so one that shares a core with another process stalls them all.
    share = max(1, (os.cpu_count() or 1) // len(chains))
    options = (multiprocessing.get_context("spawn"), _prepare_worker, (share, list(EXTENSIONS.values())))
    with ProcessPoolExecutor(len(chains), *options) as pool:
        others = [pool.submit(_extract, chain, clips) for chain in chains.values()]
        if here:
            import torch

            threads = torch.get_num_threads()
            torch.set_num_threads(share)
            _extract(here, clips)
            torch.set_num_threads(threads)
        for other in others:
            other.result()
    _extract(rest, clips)
