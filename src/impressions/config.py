"""The shape of config.yaml. The defaults are in that file alone."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from impressions.errors import UserError, unknown

BASELINES = ("mean", "same_source")
LONGEST_HOP = 6  # in frames: the spectrum goes to 2.15 Hz, and 5 segments a second hold up to 2.5
VIEW_STAGES = {"face": "image", "scene": "image", "voice": "speech", "text": "bert", "behaviour": "behaviour"}


def _as_list(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _as_seeds(value: object) -> object:
    return list(range(int(value))) if isinstance(value, int | str) else value


Count = Annotated[int, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Range = tuple[float, float]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt(cls, values: Any) -> Any:
        for name in values if isinstance(values, Mapping) else ():
            if name not in cls.model_fields:
                raise ValueError(unknown("setting", str(name), cls.model_fields))
        return values


class NoSettings(Section):
    pass


class DemoSettings(Section):
    clips: Annotated[int, Field(ge=6)]
    seed: int


class Sources(Section):
    r2plus1d_18: str
    r2plus1d_34: str
    vggish: str
    whisper: str
    bert: str
    image: str
    speech: str


class FaceSettings(Section):
    jpeg_quality: Annotated[int, Field(ge=1, le=100)]
    action_units: str | None


class PoseSettings(Section):
    rate: Positive


class Sigmoid(Section):
    centre: float
    slope: float


class GatedSigmoid(Sigmoid):
    gate: Positive


class MouthSigmoid(Sigmoid):
    drop: float


class BehaviourSettings(Section):
    openface: str | None
    least_visibility: Share
    hand_depth_weight: Share
    head_tilt: Sigmoid
    thrust: GatedSigmoid
    bob: GatedSigmoid
    mouth_corner: Sigmoid
    frown: Sigmoid
    small_mouth: Sigmoid
    wrinkle: Sigmoid
    crouch: Sigmoid
    lean_forward: Sigmoid
    fold_arms: GatedSigmoid
    hand_to_face: Sigmoid
    hand_to_mouth: MouthSigmoid


class R2Plus1DSettings(Section):
    depth: Annotated[Literal[18, 34], BeforeValidator(int)]
    context_side: Annotated[Literal[1, 2, 4, 7, 14, 28], BeforeValidator(int)]


class TranscriptSettings(Section):
    language: str | None


class SpeechSettings(Section):
    layers: Annotated[list[Index], Field(min_length=1)]


class ImageSettings(SpeechSettings):
    pictures: Count


class Schedule(Section):
    optimiser: Literal["adamw", "adam", "sgd"]
    rate: Positive
    weight_decay: Annotated[float, Field(ge=0)]
    batch: Count
    epoch_steps: Index
    least_steps: Index
    epochs: Index
    patience: Count
    halve_after: Count
    averaging: Annotated[float, Field(ge=0, lt=1)]
    balanced: bool


class LossWeights(Section):
    prediction: float
    orthogonality: float
    reconstruction: float


class Attention(Section):
    width: Count
    heads: Count
    layers: Count
    dropout: Share

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a width of {self.width}")
        return self


class SegmentSettings(Attention):
    network: Literal["c3d_transformer", "c3d", "tpn"]
    pretrained: bool
    augment: bool
    domain_specific: bool
    each_scale: bool
    frames: Count
    hop: Count
    window: Count
    channels: tuple[Count, Count, Count]
    rates: list[Count]
    loss_weights: LossWeights
    samples_per_clip: Count
    pretraining: Schedule
    training: Schedule


class RegressorSettings(Section):
    width: Count
    dropout: Share
    weigh_phase: bool
    residual: bool
    multi_task: bool
    domain_specific: bool
    loss_weights: LossWeights
    training: Schedule


class SpectralSettings(Section):
    segments: SegmentSettings
    video_level: Literal["features", "predictions", "average"]
    regressor: RegressorSettings


class CrossAttentionSettings(Attention):
    window: Count
    geometry: bool
    behaviour: bool
    transcript: bool
    demographics: bool
    lstm: bool
    training: Schedule
    fine_tuning: Schedule


class FusionSettings(Section):
    views: Annotated[list[Literal["face", "scene", "voice", "text", "behaviour"]], Field(min_length=1)]
    text_layers: Annotated[list[Index], Field(min_length=1)]
    sharpness: Annotated[list[Positive], Field(min_length=1)]


class Settings(Section):
    data: str
    models: Names
    weights: Literal["pretrained", "untrained"] | None
    targets: Names | None
    label_range: Range | dict[str, Range]
    split: Literal["official", "by_source"]
    split_seed: int
    preset: str | None
    seeds: Annotated[list[int], BeforeValidator(_as_seeds), Field(min_length=1)]
    device: Literal["auto", "cpu", "cuda"]
    missing: Literal["stop", "skip"]
    most_broken: Share
    report_faces: bool
    sources: Sources
    weights_folder: str
    demo: DemoSettings
    face: FaceSettings
    pose: PoseSettings
    behaviour: BehaviourSettings
    r2plus1d: R2Plus1DSettings
    transcript: TranscriptSettings
    image: ImageSettings
    speech: SpeechSettings
    spectral: SpectralSettings
    cross_attention: CrossAttentionSettings
    fusion: FusionSettings
    variants: dict[str, dict[str, Any]]
    ablations: dict[str, float | None]
    presets: dict[str, dict[str, Any]]

    @cached_property
    def definitions(self) -> dict[str, tuple[str, Section]]:
        """Every model that can be named, with its family and its settings."""
        families = {"spectral": self.spectral, "cross_attention": self.cross_attention, "fusion": self.fusion}
        known: dict[str, tuple[str, Section]] = dict.fromkeys(BASELINES, ("baselines", NoSettings()))
        known |= {family: (family, settings) for family, settings in families.items()}
        known["ensemble"] = ("ensemble", NoSettings())
        for name, changes in self.variants.items():
            if name in known or not re.fullmatch(r"\w+", name):
                raise UserError(f"The variant '{name}' needs a name of its own, in letters, digits and underscores.")
            if (like := str(changes.get("like"))) not in known:
                raise UserError(f"Setting variants.{name}.like: {unknown('model', like, known)}")
            family, base = known[like]
            own = merged(base.model_dump(), {key: value for key, value in changes.items() if key != "like"})
            with _explained("variants", name):
                known[name] = (family, base.model_validate(own))
        for name, (_, settings) in known.items():
            _refuse_aliasing(name, settings)
        return known

    @property
    def untrained(self) -> bool:
        return self.weights == "untrained" if self.weights else self.data == "demo"


def _refuse_aliasing(model: str, settings: Section) -> None:
    spectral = isinstance(settings, SpectralSettings) and settings.video_level != "average" and settings.segments
    if spectral and spectral.hop > LONGEST_HOP:
        raise UserError(
            f"Settings of {model}: segments.hop is {spectral.hop}, which would alias the spectrum. "
            f"Its frequencies need a hop of {LONGEST_HOP} or less. A variant with video_level: average takes any."
        )


def workflow_folder() -> Path:
    """Where the Snakefile and config.yaml are: inside an installed package, or at the top of a checkout."""
    package = Path(__file__).parent
    return package / "pipeline" if (package / "pipeline").is_dir() else package.parents[1]


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if nested else value
    return result


def load_settings(overrides: Mapping[str, Any]) -> Settings:
    """The defaults, then any preset, then the user's own."""
    defaults = yaml.load(
        (workflow_folder() / "config.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )
    asked = merged(defaults, overrides)
    presets = asked["presets"]
    for preset in filter(None, ["demo" if asked["data"] == "demo" else None, asked["preset"]]):
        if str(preset) not in presets:
            raise UserError(f"Settings: {unknown('preset', str(preset), presets)}")
        defaults = merged(defaults, presets[preset])
    with _explained():
        settings = Settings.model_validate(merged(defaults, overrides))
    for name in (*settings.models, *settings.ablations):
        if name not in settings.definitions:
            raise UserError(f"Settings: {unknown('model', name, settings.definitions)}")
    return settings


@contextmanager
def _explained(*under: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(part for part in map(str, (*under, *fault["loc"])) if part.isidentifier())
        if fault["type"] == "value_error":
            raise UserError(f"Settings{place and ', under ' + place}: {fault['ctx']['error']}") from None
        raise UserError(f"Setting {place} is {fault['input']!r}. {fault['msg']}.") from None
