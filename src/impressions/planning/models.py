"""The models that a run can train, and what each one reads."""

from dataclasses import dataclass
from functools import cached_property

from impressions.config import Settings
from impressions.features.registry import with_upstream
from impressions.models.baselines import BASELINES
from impressions.models.family import Family
from impressions.runtime.sections import Section
from impressions.storage.paths import DEFAULT_OWNER


@dataclass(frozen=True)
class Model:
    name: str  # with a suffix for each seed after the first
    base: str  # without it
    family: Family
    settings: Section
    seed: int

    @property
    def stages(self) -> list[str]:
        """Those that it reads, and those before them."""
        return with_upstream(self.family.reads(self.settings))


class Models(dict[str, Model]):
    def __init__(self, settings: Settings) -> None:
        self.chosen = list(dict.fromkeys([*BASELINES, *settings.models]))
        for base, (family, own) in settings.definitions.items():
            for index, seed in enumerate(settings.seeds if family.seeded else [0]):
                name = f"{base}.seed{seed}" if index else base
                self[name] = Model(name, base, family, own, seed)

    def repeats(self, *bases: str) -> list[str]:
        return [model.name for base in bases for model in self.values() if model.base == base]

    @cached_property
    def members(self) -> list[str]:
        """Of the ensemble. `same_source` is not one: it would add nothing but the leak."""
        return [name for name in self.chosen if name not in BASELINES and not self[name].family.mixes]

    def twin(self, name: str) -> str:
        """The first model of its family with the same settings, which need not be trained twice."""
        own = self[name]
        alike = (model.name for model in self.values() if (model.family, model.settings) == (own.family, own.settings))
        return name if own.family.models else next(alike)

    def owner(self, name: str) -> str:
        """The first model with the same trained stages. The others share its features."""
        shared = {model.name: (model.family.shares(model.settings), model.seed) for model in self.values()}
        return next(other for other in self if shared[other] == shared[name]) if shared[name][0] else DEFAULT_OWNER
