"""What is known about a clip before its video is opened."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os import walk
from pathlib import Path
from typing import NamedTuple

from impressions.runtime.errors import UserError

BIG_FIVE = ("openness", "conscientiousness", "extraversion", "agreeableness", "emotional_stability")
DEMOGRAPHICS = ("ethnicity", "gender", "age", "attractiveness")
TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
MEDIA_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".flv", ".3gp"}
)
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png"})
CHALEARN_NAME = re.compile(r"([\w-]{11})\.\d{3}")


class Clip(NamedTuple):
    id: str
    video: str | None = None
    split: str | None = None
    source: str = ""
    transcript: str | None = None  # None: Whisper listens. Empty: nothing was said.
    labels: tuple[float, ...] | None = None  # scaled to 0-1
    demographics: dict[str, str] | None = None


@dataclass
class Dataset:
    clips: list[Clip]
    targets: dict[str, tuple[float, float]] = field(default_factory=dict)  # with the range of each
    archives: list[Path] = field(default_factory=list)  # to be unpacked before the videos exist
    split_by_source: bool = False
    missing: list[Clip] = field(default_factory=list)  # skipped, as their video is not there
    listed: set[str] = field(default_factory=set)  # the ids of all in the data, whether or not this run uses them


def source_of(clip: str) -> str:
    """The video that a clip was cut from, where its name tells; otherwise the clip itself."""
    match = CHALEARN_NAME.fullmatch(clip)
    return match[1] if match else clip


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def files_under(folder: Path) -> Iterator[Path]:
    """Files at any depth, less hidden ones and the results of any run kept there."""
    for parent, folders, names in walk(folder, followlinks=True):
        ours = "results" if Path(parent, "results", ".jobs").is_dir() else None
        folders[:] = sorted(name for name in folders if not is_hidden(name) and name != ours)
        yield from (Path(parent, name) for name in sorted(names) if not is_hidden(name))


def by_id(videos: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for video in videos:
        if found.setdefault(video.stem, video) != video:
            raise UserError(f"{found[video.stem]} and {video} have the same id, '{video.stem}'. Rename or remove one.")
    return found
