"""How a run differs from the paper whose figure stands beside it."""

from collections.abc import Iterator, Mapping
from typing import Any

from impressions.config import CrossAttentionSettings, Settings, load_settings
from impressions.planning.project import Project

CHALEARN_CLIPS = 10_000


def departures(project: Project, name: str, paper: Settings) -> list[str]:
    settings, ours = project.settings, project.roster[name].settings
    found = project.notes(name) + [f"{len(project.clips)} clips, not ChaLearn's 10,000"] * (
        len(project.clips) != CHALEARN_CLIPS
    )
    if isinstance(ours, CrossAttentionSettings):
        tools = "LCR-Net" if settings.behaviour.openface else "OpenFace and LCR-Net"
        found += [f"MediaPipe in place of {tools}"]
        found += ["the data has no demographics"] * (
            ours.demographics and not any(c.demographics for c in project.clips)
        )
        found += _changed("r2plus1d.", settings.r2plus1d.model_dump(), paper.r2plus1d.model_dump())
    else:
        found += ["MediaPipe in place of OpenFace", "our widths and loss weights"]
    if name in paper.definitions:
        found += _changed("", ours.model_dump(), paper.definitions[name][1].model_dump())
    return found


def paper_settings() -> Settings:
    return load_settings({"preset": "paper", "data": "ChaLearn"})


def _changed(prefix: str, ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[str]:
    for key, value in ours.items():
        if isinstance(value, Mapping):
            yield from _changed(f"{prefix}{key}.", value, theirs[key])
        elif value != theirs[key]:
            yield f"{prefix}{key} is {value}, not {theirs[key]}"
