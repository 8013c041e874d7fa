"""The models that a run can train, and what each one reads."""

from dataclasses import dataclass
from functools import cached_property

from impressions.config import (
    BASELINES,
    VIEW_STAGES,
    CrossAttentionSettings,
    FusionSettings,
    NoSettings,
    Section,
    Settings,
    SpectralSettings,
)

NETWORKS = ("spectral", "cross_attention")  # the other families have no randomness


@dataclass(frozen=True)
class Model:
    name: str  # with a suffix for each seed after the first
    base: str  # without it
    family: str
    settings: Section
    seed: int


class Roster:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.known: dict[str, Model] = {}
        for base, (family, own) in settings.definitions.items():
            for index, seed in enumerate(settings.seeds if family in NETWORKS else [0]):
                name = f"{base}.seed{seed}" if index else base
                self.known[name] = Model(name, base, family, own, seed)

    def __getitem__(self, name: str) -> Model:
        return self.known[name]

    @cached_property
    def chosen(self) -> list[str]:
        return list(dict.fromkeys([*BASELINES, *self.settings.models]))

    def repeats(self, base: str) -> list[str]:
        return [model.name for model in self.known.values() if model.base == base]

    @cached_property
    def members(self) -> list[str]:
        """Of the ensemble. `same_source` is not one: it would add nothing but the leak."""
        return [name for name in self.chosen if self[name].family not in ("baselines", "ensemble")]

    def twin(self, name: str) -> str:
        """The first model with the same settings, which need not be trained twice. One with none has no twin."""
        if isinstance(settings := self[name].settings, NoSettings):
            return name
        return next(model.name for model in self.known.values() if model.settings == settings)

    def owner(self, name: str) -> str:
        """The first model with the same segment network. The others share its features."""
        segments = getattr(self[name].settings, "segments", None)
        alike = (
            m.name
            for m in self.known.values()
            if getattr(m.settings, "segments", None) == segments and m.seed == self[name].seed
        )
        return next(alike)

    def reads(self, name: str) -> list[str]:
        settings = self[name].settings
        if isinstance(settings, SpectralSettings):
            return ["segments"] if settings.video_level == "average" else ["spectral"]
        if isinstance(settings, CrossAttentionSettings):
            optional = {"face": settings.geometry, "behaviour": settings.behaviour, "bert": settings.transcript}
            return ["r2plus1d", "vggish", *(stage for stage, read in optional.items() if read)]
        if isinstance(settings, FusionSettings):
            return list(dict.fromkeys(VIEW_STAGES[view] for view in settings.views))
        return []
