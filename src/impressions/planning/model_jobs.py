"""The jobs from stored features to scores."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from impressions.config import CrossAttentionSettings, SpectralSettings
from impressions.dataset.clips import TEST
from impressions.errors import UserError
from impressions.features.stages import with_upstream
from impressions.files import digest
from impressions.planning import paths
from impressions.planning.code_digest import code_digest
from impressions.planning.departures import departures, paper_settings
from impressions.planning.feature_jobs import recipe, skip_list, videos_ready
from impressions.planning.plans import Job, rows
from impressions.planning.project import Project


def _personal(project: Project, model: str) -> list[str]:
    """Demographics reach a model only if its settings ask for them."""
    return ["demographics"] * getattr(project.roster[model].settings, "demographics", False)


def _lesson(project: Project, model: str, module: str, stages: list[str], output: str) -> dict[str, Any]:
    project.require_labels()
    fitted_on = (clip for clip in project.clips if clip.split != TEST)
    return {
        "name": model,
        "seed": project.roster[model].seed,
        "device": project.settings.device,
        "code_digest": digest(code_digest(module), project.command_of(output)),
        "folders": _folders(project, model, stages),
        "reads": stages,
        "checkpoints": paths.checkpoints(model),
        "clips": rows(fitted_on, "split", "source", "labels", *_personal(project, model)),
    }


def _folders(project: Project, model: str, stages: Iterable[str]) -> dict[str, str]:
    return {stage: paths.features(stage, project.roster.owner(model)) for stage in with_upstream(stages)}


def _features(project: Project, model: str, stages: Iterable[str]) -> list[str]:
    indices = [f"{folder}.h5" for folder in _folders(project, model, stages).values()]
    # Not `ancient`: Snakemake then overlooks changes to every job downstream.
    return indices + [paths.QC_PASSED] * bool(indices) + videos_ready(project) * bool(skip_list(project))


def train_segments(project: Project, model: str) -> Job:
    output, settings = paths.segment_weights(model), project.roster[model].settings
    assert isinstance(settings, SpectralSettings)
    folder = Path(output).parent
    arguments = {
        "lesson": _lesson(project, model, "models.segments", ["face"], output),
        "settings": settings.segments.model_dump(mode="json"),
        "folder": folder,
        "output": output,
    }
    stored = [f"{paths.checkpoints(model)}/{phase}.pt" for phase in ("c3d", "segments")]
    made = [f"{folder}/network.{kind}" for kind in ("json", "safetensors")]
    needs = _features(project, model, ["face"])
    return Job("models.segments:train", arguments, [output], needs, None, stored, skip_list(project), made)


def _members(project: Project) -> list[str]:
    if not project.roster.members:
        raise UserError("`ensemble` mixes the other models in `models`, and there are none.")
    return project.roster.members


def train(project: Project, model: str) -> Job:
    own, stages, output = project.roster[model], project.roster.reads(model), paths.card(model)
    lesson, needs = _lesson(project, model, f"models.{own.family}", stages, output), _features(project, model, stages)
    recipes = [recipe(project, stage, project.roster.owner(model)) for stage in with_upstream(stages)]
    if own.family == "ensemble":
        lesson["members"] = {name: (paths.model(name), paths.predictions(name)) for name in _members(project)}
        needs += [paths.predictions(name) for name in _members(project)]
    card = {
        "name": own.base,
        "family": own.family,
        "settings": own.settings.model_dump(mode="json"),
        "targets": project.dataset.targets,
        "notes": project.notes(model),
        "whisper": project.source_of("whisper") if "bert" in stages else None,
        "code_digest": lesson["code_digest"],
    }
    arguments = {"lesson": lesson, "card": card, "recipes": recipes, "folder": paths.model(model)}
    phases = ["network", *["unfrozen"] * isinstance(own.settings, CrossAttentionSettings)]
    stored = [f"{paths.checkpoints(model)}/{phase}.pt" for phase in phases]
    made = [f"{paths.model(model)}/model.safetensors"] if stages else []
    watch = code_digest("models.runner")
    return Job("models.runner:train", arguments, [output], needs, watch, stored, skip_list(project), made)


def predict(project: Project, model: str) -> Job:
    output, stages = paths.predictions(model), project.roster.reads(model)
    clips = rows(project.clips, "split", "source", *_personal(project, model))
    arguments: dict[str, Any] = {"folder": paths.model(model), "clips": clips, "output": output}
    if project.roster[model].family == "ensemble":
        function = "models.ensemble:predict_from_tables"
        arguments["tables"] = {name: paths.predictions(name) for name in _members(project)}
    else:
        function = "models.runner:predict"
        arguments |= {"folders": _folders(project, model, stages), "device": project.settings.device}
    needs = [paths.card(model), *_features(project, model, stages)]
    return Job(function, arguments, [output], needs, code_digest(function.partition(":")[0]), skip=skip_list(project))


def _scoring(project: Project, function: str, arguments: dict[str, Any], outputs: list[str], needs: list[str]) -> Job:
    project.require_labels()
    clips = rows(project.clips, "split", "source", "labels", "demographics")
    arguments = {"clips": clips, "targets": project.dataset.targets, **arguments}
    watch = code_digest(function.partition(":")[0])
    return Job(function, arguments, outputs, [paths.QC_PASSED, *needs], watch, skip=skip_list(project))


def score(project: Project) -> Job:
    roster = project.roster
    tables = {
        model: {roster[run].seed: paths.predictions(run) for run in roster.repeats(model)} for model in roster.chosen
    }
    models = {model: {"folder": paths.model(model), "predictions": by_seed} for model, by_seed in tables.items()}
    arguments = {"models": models, "qc": paths.QC, "outputs": paths.SCORES}
    needs = [paths.QC, *(table for by_seed in tables.values() for table in by_seed.values())]
    return _scoring(project, "evaluation.scores:score", arguments, list(paths.SCORES.values()), needs)


def compare_with_papers(project: Project) -> Job:
    paper, published = paper_settings(), project.settings.ablations
    predictions = {model: paths.predictions(project.roster.twin(model)) for model in published}
    facts = {
        model: {"published": figure, "differences": "; ".join(departures(project, model, paper))}
        for model, figure in published.items()
    }
    arguments = {"predictions": predictions, "facts": facts, "output": paths.ABLATIONS}
    needs = sorted(set(predictions.values()))
    return _scoring(project, "evaluation.scores:compare_with_papers", arguments, [paths.ABLATIONS], needs)


def write_report(project: Project, with_ablations: Callable[[], bool]) -> Job:
    tables = {**paths.SCORES, "qc": paths.QC} | ({"ablations": paths.ABLATIONS} if with_ablations() else {})
    arguments = {
        "models": {model: (paths.model(model), paths.predictions(model)) for model in project.roster.chosen},
        "tables": tables,
        "benchmarks": paths.BENCHMARKS,
        "faces": paths.features("face") if project.settings.report_faces and "face" in project.stages else None,
        "output": paths.REPORT,
    }
    return _scoring(project, "viewing.report:write_report", arguments, [paths.REPORT], list(tables.values()))
