"""Runs any stage over clips: reuses what is current, computes the rest, and stores it."""

import importlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from impressions import store
from impressions.dataset.clips import Clip
from impressions.features.inputs import Inputs, Precision
from impressions.features.precision import decided
from impressions.features.stages import STAGES, files_read
from impressions.files import digest, file_digest, remove_scratch, write_text
from impressions.layout import clip_file
from impressions.progress import say, track
from impressions.weights import Weights


class Recipe(BaseModel):
    """Everything besides the clip that decides a stage's result."""

    stage: str
    settings: dict[str, Any]
    code_digest: str
    weights: Path | None  # the record that the fetching or training rule wrote

    def provenance(self) -> dict[str, str]:
        return {
            "stage": self.stage,
            "settings": json.dumps(self.settings, sort_keys=True),
            "code_digest": self.code_digest,
            "weights": Weights.read(self.weights).model_dump_json(exclude={"path"}) if self.weights else "none",
        }

    def precision_file(self, folder: Path) -> Path:
        weights = self.weights and Weights.read(self.weights).digest
        return folder / f"precision-{digest(self.code_digest, self.settings, weights)}.json"


def extract(
    recipe: Recipe, clips: list[Clip], folders: Mapping[str, Path], device: str, announce: bool = False
) -> None:
    stage = STAGES[recipe.stage]
    settings = stage.settings.model_validate(recipe.settings)
    weights = Weights.read(recipe.weights) if recipe.weights else None
    provenance = recipe.provenance()
    paths = {clip.id: clip_file(folders[recipe.stage], clip.id) for clip in clips}
    remove_scratch(*paths.values())

    def inputs_of(clip: Clip) -> Inputs:
        return Inputs(
            files=files_read(recipe.stage, clip, settings),
            stored={name: store.read(folders[name], clip.id, *datasets) for name, datasets in stage.reads.items()},
            transcript=clip.transcript if recipe.stage == "transcript" else None,
            weights=weights.path if weights else Path(),
            device=device,
        )

    precision = Precision()
    if stage.fast_formats:
        path = recipe.precision_file(folders[recipe.stage])
        precision = decided(path, stage.module, map(inputs_of, clips), settings)
        provenance["precision"] = precision.model_dump_json(exclude={"calibration"})
    computed = 0
    for clip in track(clips, recipe.stage):
        inputs = replace(inputs_of(clip), precision=precision)
        key = _key(recipe, inputs, weights)
        if _stored_key(paths[clip.id]) == key:
            continue
        # Imported late, so that a job with nothing to do does not wait for torch.
        module = importlib.import_module(f"impressions.{stage.module}")
        try:
            arrays = module.extract(inputs, settings)
        except Exception as error:
            error.add_note(f"while making {recipe.stage} for {clip.video or clip.id}")
            raise
        store.write_clip(paths[clip.id], arrays, module.LAYOUT, {**provenance, "key": key})
        computed += 1
    if announce:
        say(f"{recipe.stage}: computed {computed}, reused {len(clips) - computed}")


def _key(recipe: Recipe, inputs: Inputs, weights: Weights | None) -> str:
    """Made from content, not names or times, so that a touched or moved file costs one read."""
    return digest(
        recipe.code_digest,
        [inputs.precision.format, inputs.precision.calibration],
        [recipe.settings, weights and weights.digest] if inputs.transcript is None else inputs.transcript,
        {name: file_digest(path) for name, path in inputs.files.items()},
        {name: store.content_digest(arrays) for name, arrays in inputs.stored.items()},
    )


def _stored_key(path: Path) -> str | None:
    try:
        return store.attributes(path).get("key")
    except OSError:  # absent, or cut short by a power failure: either way it is made again
        return None


def index(recipe: Recipe, clips: list[Clip], keep: list[str], folder: Path, data: str, output: Path) -> None:
    ids = [clip.id for clip in clips]
    videos = {clip.id: clip.video for clip in clips if clip.video}
    store.write_index(output, folder, ids, recipe.provenance() | ({"videos": json.dumps(videos)} if videos else {}))
    _remove_unlisted(folder, {*ids, *keep}, data)
    current = recipe.precision_file(folder)
    in_use = [current, *Precision.read(current).files()] if current.exists() else []
    for path in set(folder.glob("precision-*")).difference(in_use):
        path.unlink()


def _remove_unlisted(folder: Path, listed: set[str], data: str) -> None:
    """Free the disk of removed clips, but keep days of work from a run on other data or on a small trial subset."""
    record = folder / "listed.json"
    before = json.loads(record.read_bytes()) if record.exists() else {}
    removed = set(before.get(data, ())) - listed
    if len(removed) <= len(listed):
        for clip in removed:
            clip_file(folder, clip).unlink(missing_ok=True)
    write_text(record, json.dumps({data: sorted(listed)}))
