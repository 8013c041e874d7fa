"""`impressions predict`."""

import os
from pathlib import Path

from impressions.dataset.table import read_table
from impressions.inference import find_clips, predict
from impressions.models.baselines import BASELINES
from impressions.runtime.errors import UserError, unknown
from impressions.runtime.progress import say
from impressions.storage import paths
from impressions.storage.recipes import is_out_of_date
from impressions.storage.tables import csv_text, read_csv


def model_folder(work: Path, name: str | None) -> Path:
    trained = {card.parent.name: card.parent for card in work.glob(paths.card("*"))}
    if name and (name not in trained and Path(name).is_dir()):
        return Path(name)
    if not trained:
        raise UserError(
            f"{work.absolute()} has no trained models. Give the run's folder with -d, or a model's with --model."
        )
    if name is None:
        rows = read_csv(work / paths.ACC) if (work / paths.ACC).exists() else []
        scores = {row["model"]: float(row["mean"]) for row in rows if row["split"] == "validation"}
        if not (candidates := [model for model in trained if model in (scores or trained) and model not in BASELINES]):
            raise UserError(f"{work.absolute()} has only baselines. Train a model, or name one with --model.")
        name = max(sorted(candidates), key=lambda own: (not is_out_of_date(paths.card(own), work), scores.get(own, 0)))
        say(f"Using the model {name}.")
    if name not in trained and (earlier := work / paths.EARLIER / "models" / name).is_dir():
        raise UserError(f"{name} is not a model of the latest run. For the earlier one, give --model {earlier}.")
    if name not in trained:
        raise UserError(f"{work.absolute()}: {unknown('model', name, trained)}")
    return trained[name]


def transcripts(given: str | None, videos: list[str]) -> dict[str, str]:
    if given is None:
        return {}
    if given.lower().endswith((".csv", ".tsv")):
        rows = read_table(Path(given), "video")
        if "transcript" not in rows[0].cells:
            raise UserError(f"{given} has no column 'transcript'.")
        return {
            Path(row.cells["video"].replace("\\", "/")).stem: words
            for row in rows
            if (words := row.cells["transcript"])
        }
    if given.lower().endswith(".txt") and not os.path.isfile(given):  # noqa: PTH113
        raise UserError(f"{given} does not exist.")
    if len(clips := find_clips(videos)) > 1:
        raise UserError("--transcript gives the words of one video. For several, give a manifest that has them.")
    return {clips[0].id: Path(given).read_text("utf-8-sig") if os.path.isfile(given) else given}  # noqa: PTH113


def print_predictions(
    videos: list[str], work: Path, model: str | None, transcript: str | None, device: str, extensions: list[str]
) -> None:
    folder = model_folder(work, model)
    predictions = predict(
        videos,
        folder,
        transcripts(transcript, videos),
        device=device,
        parallel=(os.cpu_count() or 1) > 1,
        extensions=extensions,
    )
    for prediction in predictions:
        if prediction.notes:
            say(f"Note on {prediction.clip}: {'; '.join(prediction.notes)}.")
    print(csv_text([{"clip": prediction.clip, **prediction.scores} for prediction in predictions]), end="")
