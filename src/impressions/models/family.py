"""How a family of models, and a view for `fusion`, declare themselves. Such a module must not import torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from impressions.features.stage import Cost
from impressions.runtime.sections import NoSettings, Section
from impressions.storage.layout import Arrays

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Family:
    """The functions take a model's own settings."""

    name: str
    code: str  # a module with `train(data, card, folder)` and `predictor(card, folder, device)`, and maybe `parts`
    settings: type[Section] = NoSettings
    reads: Callable[[Any], Sequence[str]] = lambda settings: ()  # stages
    views: Callable[[Any], Sequence[str]] = lambda settings: ()  # whose code counts as the model's
    demographics: Callable[[Any], bool] = lambda settings: False  # whether it is given them
    shares: Callable[[Any], object] = lambda settings: None  # models that agree on this share their trained stages
    models: Sequence[str] = ()  # if not one model with the family's name
    seeded: bool = False  # whether `seeds` trains it again
    mixes: bool = False  # whether it is given the other models' predictions
    most_clips: int | None = None  # for training
    departures: Callable[[Any], Sequence[str]] | None = None  # from its paper, given all the run's settings
    # From its settings, the run's and the number of clips. The seconds are for a clip over all epochs.
    cost: Callable[[Any, Any, int], Cost] = lambda settings, run, clips: Cost(0.1)


@dataclass(frozen=True)
class View:
    name: str
    stage: str
    summary: "Callable[[Arrays, Any], np.ndarray | None]"  # from a clip's datasets and the model's settings to a vector
    datasets: tuple[str, ...] = ()  # unset: all
    timed: bool = False  # whether all their rows go by time, so that a long clip can be taken in windows


AVERAGE = "average"  # the part of a score that every clip has
FAMILIES: dict[str, Family] = {}
VIEWS: dict[str, View] = {}
