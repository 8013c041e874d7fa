"""`impressions predict`."""

import os
from collections import Counter
from pathlib import Path

from impressions.dataset.table import read_table
from impressions.inference import find_clips, predict
from impressions.models.baselines import BASELINES
from impressions.runtime.errors import UserError, unknown
from impressions.runtime.progress import say
from impressions.storage import paths
from impressions.storage.recipes import is_out_of_date
from impressions.storage.tables import Row, csv_text, read_csv


def _validated(table: Path, column: str) -> dict[str, float]:
    rows = read_csv(table) if table.exists() else []
    return {row["model"]: float(row[column]) for row in rows if row["split"] == "validation" and row[column]}


def model_folder(work: Path, name: str | None) -> Path:
    trained = {card.parent.name: card.parent for card in work.glob(paths.card("*"))}
    if name and (name not in trained and Path(name).is_dir()):
        return Path(name)
    if not trained:
        raise UserError(
            f"{work.absolute()} has no trained models. Give the run's folder with -d, or a model's with --model."
        )
    if name is None:
        scores = _validated(work / paths.ACC, "mean") or _validated(work / paths.SCORES["classes"], "balanced_accuracy")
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
    if given.lower().endswith((".csv", ".tsv", ".xlsx")):
        rows = read_table(Path(given), "video")
        if "transcript" not in rows[0].cells:
            raise UserError(f"{given} has no column 'transcript'.")
        said = {Path(row.cells["video"].replace("\\", "/")): row.cells["transcript"] for row in rows}
        by_path = {(Path(given).parent / video).resolve(): words for video, words in said.items()}
        names = Counter(video.stem for video in said)
        by_name = {video.stem: words for video, words in said.items() if names[video.stem] == 1}
        paired = ((clip.id, Path(str(clip.video))) for clip in find_clips(videos))
        return {name: words for name, own in paired if (words := by_path.get(own.resolve(), by_name.get(own.stem)))}
    if given.lower().endswith(".txt") and not os.path.isfile(given):  # noqa: PTH113
        raise UserError(f"{given} does not exist.")
    if len(clips := find_clips(videos)) > 1:
        raise UserError("--transcript gives the words of one video. For several, give a manifest that has them.")
    return {clips[0].id: Path(given).read_text("utf-8-sig") if os.path.isfile(given) else given}  # noqa: PTH113


def print_predictions(
    videos: list[str],
    work: Path,
    model: str | None,
    transcript: str | None,
    device: str,
    extensions: list[str],
    explain: bool,
) -> None:
    folder = model_folder(work, model)
    predictions = predict(
        videos,
        folder,
        transcripts(transcript, videos),
        device=device,
        parallel=(os.cpu_count() or 1) > 1,
        extensions=extensions,
        explain=explain,
    )
    for prediction in predictions:
        if prediction.notes:
            say(f"Note on {prediction.clip}: {'; '.join(prediction.notes)}.")
    rows: list[Row] = [{"clip": prediction.clip, **prediction.scores} for prediction in predictions]
    if explain:
        say("These parts describe the model, and the raters whom it learned from. They do not describe the person.")
        rows = [
            {"clip": own.clip, "target": target, "score": own.scores[target], "part": part, "value": value}
            for own in predictions
            for target, parts in own.parts.items()
            for part, value in parts.items()
        ]
    print(csv_text(rows), end="")
