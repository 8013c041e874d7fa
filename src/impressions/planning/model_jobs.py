"""The jobs from stored features to scores."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from impressions.dataset.clips import TEST
from impressions.features.stages import with_upstream
from impressions.files import digest
from impressions.planning import paths
from impressions.planning.code_digest import code_digest
from impressions.planning.feature_jobs import skip_list, videos_ready
from impressions.planning.plans import Job, rows
from impressions.planning.project import Project


def _lesson(project: Project, model: str, module: str, stages: Iterable[str], output: str) -> dict[str, Any]:
    project.require_labels()
    return {
        "name": model,
        "seed": project.settings.seeds[0],
        "device": project.settings.device,
        "code_digest": digest(code_digest(module), project.command_of(output)),
        "folders": _folders(stages),
        "checkpoints": paths.checkpoints(model),
        "clips": rows((clip for clip in project.clips if clip.split != TEST), "split", "source", "labels"),
    }


def _folders(stages: Iterable[str]) -> dict[str, str]:
    return {stage: paths.features(stage) for stage in stages}


def _features(project: Project, stages: Iterable[str]) -> list[str]:
    return [paths.index(stage) for stage in with_upstream(stages)] + videos_ready(project) * bool(skip_list(project))


def train_segments(project: Project, model: str) -> Job:
    output = paths.segment_weights(model)
    folder = Path(output).parent
    arguments = {
        "lesson": _lesson(project, model, "models.segments", ["face"], output),
        "settings": project.settings.spectral.segments.model_dump(mode="json"),
        "folder": folder,
        "output": output,
    }
    stored = [f"{paths.checkpoints(model)}/{phase}.pt" for phase in ("c3d", "segments")]
    made = [f"{folder}/network.{kind}" for kind in ("json", "safetensors")]
    needs = _features(project, ["face"])
    return Job("models.segments:train", arguments, [output], needs, None, stored, skip_list(project), made)


def train(project: Project, model: str) -> Job:
    family, stages, output = project.family(model), project.reads(model), paths.card(model)
    lesson = _lesson(project, model, f"models.{family}", stages, output)
    card = {
        "name": model,
        "family": family,
        "settings": project.model_settings(model).model_dump(mode="json"),
        "targets": project.dataset.targets,
        "notes": project.notes(model),
        "stages": {stage: project.stage_settings(stage).model_dump(mode="json") for stage in with_upstream(stages)},
        "code_digest": lesson["code_digest"],
    }
    arguments = {"lesson": lesson, "card": card, "folder": paths.model(model)}
    stored = [f"{paths.checkpoints(model)}/network.pt"]
    made = [f"{paths.model(model)}/model.safetensors"] if stages else []
    return Job(
        "models.runner:train", arguments, [output], _features(project, stages), None, stored, skip_list(project), made
    )


def predict(project: Project, model: str) -> Job:
    output, stages = paths.predictions(model), project.reads(model)
    arguments = {
        "folder": paths.model(model),
        "clips": rows(project.clips, "split", "source"),
        "folders": _folders(stages),
        "device": project.settings.device,
        "output": output,
    }
    needs = [paths.card(model), *_features(project, stages)]
    return Job(
        "models.runner:predict", arguments, [output], needs, code_digest("models.runner"), skip=skip_list(project)
    )


def score(project: Project) -> Job:
    project.require_labels()
    predictions = {model: paths.predictions(model) for model in project.models}
    arguments = {
        "clips": rows(project.clips, "split", "source", "labels"),
        "targets": project.dataset.targets,
        "predictions": predictions,
        "notes": {model: project.notes(model) for model in project.models},
        "qc": paths.QC,
        "acc": paths.ACC,
        "metrics": paths.METRICS,
    }
    needs, watch = [paths.QC, paths.QC_PASSED, *predictions.values()], code_digest("evaluation.scores")
    return Job("evaluation.scores:score", arguments, [paths.ACC, paths.METRICS], needs, watch, skip=skip_list(project))
