"""The stages, and what each one reads. A stage's module has a `LAYOUT` and an `extract(inputs, settings)`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from impressions import config
from impressions.dataset.clips import Clip


@dataclass(frozen=True)
class Stage:
    module: str
    seconds: float  # on one core, for a 15-second clip
    start_up: float  # seconds, for each job
    settings: type[config.Section] = config.NoSettings
    video: bool = False
    reads: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    memory_mb: int = 2000
    fast_formats: bool = False  # see precision.py


STAGES = {
    "probe": Stage("features.probe", 0.05, 1, video=True),
    "face": Stage("features.face", 3, 2, config.FaceSettings, video=True),
    "pose": Stage(
        "features.pose",
        0.7,
        1.5,
        config.PoseSettings,
        video=True,
        reads={"face": ("scenes", "scene_time", "bystanders")},
    ),
    "behaviour": Stage(
        "features.behaviour",
        0.02,
        1,
        config.BehaviourSettings,
        reads={"face": ("time", "head_pose", "action_units"), "pose": ("time", "keypoints", "visibility")},
    ),
    "r2plus1d": Stage(
        "features.r2plus1d",
        3,
        3,
        config.R2Plus1DSettings,
        reads={"face": ("crops", "crop_found", "context")},
        fast_formats=True,
    ),
    "vggish": Stage("features.vggish", 0.15, 3, video=True, fast_formats=True),
    "transcript": Stage("features.transcript", 0.01, 1, config.TranscriptSettings),
    "bert": Stage("features.bert", 0.05, 5, reads={"transcript": ("text",)}, fast_formats=True),
    "image": Stage(
        "features.image", 0.4, 5, config.ImageSettings, reads={"face": ("portraits", "scenes")}, fast_formats=True
    ),
    "speech": Stage("features.speech", 0.4, 5, config.SpeechSettings, video=True, fast_formats=True),
    "segments": Stage("models.segments", 0.15, 3, reads={"face": ("crops", "crop_found")}),
    "spectral": Stage(
        "models.spectrum", 0.01, 1, reads={"segments": ("embedding", "prediction", "observed", "rate", "window")}
    ),
}
TRAINED = ("segments", "spectral")
LABEL_FREE = tuple(name for name in STAGES if name not in TRAINED)


def with_upstream(stages: Iterable[str]) -> list[str]:
    """The stages and all that they read, in an order in which they can run."""
    needed = set(stages)
    for name in reversed(STAGES):
        if name in needed:
            needed.update(STAGES[name].reads)
    return [name for name in STAGES if name in needed]


def files_read(stage: str, clip: Clip, settings: config.Section) -> dict[str, Path]:
    """The user's files that a stage opens for a clip."""
    listens = stage == "transcript" and clip.transcript is None
    files = {"video": Path(clip.video)} if clip.video and (STAGES[stage].video or listens) else {}
    if isinstance(settings, config.FaceSettings) and settings.action_units:
        files["action_units"] = Path(settings.action_units)
    if isinstance(settings, config.BehaviourSettings) and settings.openface:
        files["openface"] = Path(settings.openface, f"{clip.id}.csv")
    return files
