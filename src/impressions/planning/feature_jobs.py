"""The jobs from the user's files to stored features."""

import json
from pathlib import Path
from typing import Any

from impressions.dataset.clips import Clip
from impressions.features.stages import STAGES, files_read
from impressions.files import digest, stamp
from impressions.planning import paths
from impressions.planning.code_digest import code_digest
from impressions.planning.plans import Job, rows
from impressions.planning.project import Project
from impressions.weights import Weights


def videos_ready(project: Project) -> list[str]:
    return [paths.VIDEOS_READY] if project.data is None or project.dataset.archives else []


def skip_list(project: Project) -> str | None:
    return paths.VIDEOS_READY if project.dataset.archives else None


def film_demo(project: Project) -> Job:
    arguments = {
        "clips": rows(project.clips, "video"),
        "seed": project.settings.demo.seed,
        "output": paths.VIDEOS_READY,
    }
    videos = [str(clip.video) for clip in project.clips]
    watch = code_digest("dataset.demo_video")
    return Job("dataset.demo_video:film_demo", arguments, [paths.VIDEOS_READY], watch=watch, also_made=videos)


def _archives(project: Project) -> dict[str, Path]:
    return {digest(str(path.relative_to(project.data or "")))[:8]: path for path in project.dataset.archives}


def unpack(project: Project, archive: str) -> Job:
    path, output = _archives(project)[archive], paths.unpacked(archive)
    progress = f"{output}-{digest(stamp(path)[:2])}"
    arguments = {"archive": path, "folder": paths.VIDEOS, "progress": progress, "output": output}
    names = json.loads(Path(output).read_bytes()) if Path(output).exists() else []
    lost = not all(Path(paths.VIDEOS, name).exists() for name in names)
    return Job("dataset.archives:unpack", arguments, [output], lost=lost)


def check_unpacked(project: Project) -> Job:
    arguments = {
        "clips": rows(project.clips, "video", "split"),
        "policy": project.settings.missing,
        "output": paths.VIDEOS_READY,
    }
    needs = [paths.unpacked(archive) for archive in _archives(project)]
    return Job("dataset.discover:check_unpacked", arguments | {"listings": needs}, [paths.VIDEOS_READY], needs)


def fetch(project: Project, name: str) -> Job:
    source, output = project.source_of(name), paths.weights(name)
    own = Path(source)
    files = (sorted(own.iterdir()) if own.is_dir() else [own]) if own.is_absolute() and own.exists() else []
    fetched = [str(Weights.read(Path(output)).path)] if Path(output).exists() else []
    arguments = {"name": name, "source": source, "folder": project.weights_folder, "output": output}
    return Job("weights:fetch", arguments, [output], watch=[stamp(file) for file in files], also_made=fetched)


def weights_record(project: Project, stage: str, owner: str) -> str | None:
    name = project.weights_of(stage)
    return paths.segment_weights(owner) if stage == "segments" else name and paths.weights(name)


def recipe(project: Project, stage: str, owner: str) -> dict[str, Any]:
    return {
        "stage": stage,
        "settings": project.stage_settings(stage).model_dump(mode="json"),
        "code_digest": digest(
            code_digest(STAGES[stage].module, *["features.precision"] * STAGES[stage].fast_formats),
            project.command_of(paths.shard(stage, 0, owner)),
        ),
        "weights": weights_record(project, stage, owner),
    }


def _shards_holding(project: Project, stage: str, clips: list[Clip], owner: str) -> list[str]:
    ids = {clip.id for clip in clips}
    shards = project.shards(stage).items()
    return [paths.shard(stage, number, owner) for number, held in shards if not ids.isdisjoint(c.id for c in held)]


def extract(project: Project, stage: str, shard: str, owner: str = paths.DEFAULT_OWNER) -> Job:
    if STAGES[stage].video:
        project.require_videos(stage)
    clips, reads = project.shards(stage)[int(shard)], STAGES[stage].reads
    made_by = recipe(project, stage, owner)
    needs = [marker for name in reads for marker in _shards_holding(project, name, clips, owner)]
    needs += [made_by["weights"]] if made_by["weights"] else []
    settings = project.stage_settings(stage)
    files = [path for clip in clips for path in files_read(stage, clip, settings).values()]
    needs += videos_ready(project) if files or project.dataset.archives else []
    stored = [f"{paths.features(stage, owner)}/{clip.id}.h5" for clip in clips]
    arguments = {
        "recipe": made_by,
        "clips": rows(clips, "video", *["transcript"] * (stage == "transcript")),
        "folders": {name: paths.features(name, owner) for name in (stage, *reads)},
        "device": project.settings.device if made_by["weights"] else "cpu",
        "announce": True,
    }
    # Videos that a rule makes have relative paths, and are watched through that rule.
    watch = digest([stamp(path) for path in files if path.is_absolute() and path.exists()])
    outputs, decided = [paths.shard(stage, shard, owner)], [f"{paths.features(stage, owner)}/precision-*.json"]
    return Job(
        "features.runner:extract", arguments, outputs, needs, watch, stored + decided, skip_list(project), stored
    )


def index(project: Project, stage: str, owner: str = paths.DEFAULT_OWNER) -> Job:
    output = paths.index(stage, owner)
    arguments = {
        "recipe": recipe(project, stage, owner),
        "clips": rows(project.clips, *["video"] * (stage == "face")),
        "keep": project.dataset.set_aside + [clip.id for clip in project.clips] * bool(project.dataset.archives),
        "folder": paths.features(stage, owner),
        "data": str(project.data or "demo"),
        "output": output,
    }
    needs = [paths.shard(stage, number, owner) for number in project.shards(stage)]
    return Job("features.runner:index", arguments, [output], needs, skip=skip_list(project))


def _quality(project: Project, function: str, stages: list[str], arguments: dict[str, Any], output: str) -> Job:
    folders = {stage: paths.features(stage) for stage in stages if stage in project.stages}
    needs, watch = [paths.index(stage) for stage in folders], code_digest("evaluation.quality")
    arguments = {"folders": folders, **arguments}
    return Job(f"evaluation.quality:{function}", arguments, [output], needs, watch, skip=skip_list(project))


def qc(project: Project) -> Job:
    arguments = {"clips": rows(project.clips, "split"), "output": paths.QC}
    return _quality(project, "write_qc", ["probe", "face", "transcript"], arguments, paths.QC)


def check_qc(project: Project) -> Job:
    arguments = {"clips": rows(project.clips), "most_broken": project.settings.most_broken}
    return _quality(project, "check", ["probe", "face"], arguments, paths.QC_PASSED)
