"""How a run differs from the paper whose figure stands beside it."""

from typing import Any

from impressions.dataset.clips import Clip
from impressions.features.registry import STAGES
from impressions.runtime.sections import flattened

CHALEARN_CLIPS = 10_000


def differences(model: str, settings: Any, paper: Any, clips: list[Clip]) -> list[str]:
    """`settings` are all of the run's, and `paper` those of the paper preset."""
    family, ours = settings.definitions[model]
    if not family.departures:
        return ["in neither paper"]
    found = [] if len(clips) == CHALEARN_CLIPS else [f"{len(clips)} clips, not ChaLearn's 10,000"]
    found += family.departures(settings)
    if family.demographics(ours) and not any(clip.demographics for clip in clips):
        found.append("the data has no demographics")
    stages = (STAGES[name] for name in family.reads(ours) if STAGES[name].weights)
    compared = [(f"{stage.name}.", settings.of(stage), paper.of(stage)) for stage in stages]
    if model in paper.definitions:
        compared.append(("", ours, paper.definitions[model][1]))
    for prefix, *sections in compared:
        own, theirs = (flattened(section.model_dump(), prefix) for section in sections)
        found += [f"{name} is {value}, not {theirs[name]}" for name, value in own.items() if value != theirs[name]]
    return found
