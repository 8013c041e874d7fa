"""What is known about a clip before its video is opened."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from impressions.runtime.errors import UserError

BIG_FIVE = ("openness", "conscientiousness", "extraversion", "agreeableness", "emotional_stability")
DEMOGRAPHICS = ("ethnicity", "gender", "age", "attractiveness")
TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".flv", ".3gp"}
    | {".mts", ".m2ts", ".m2t", ".ts", ".mxf", ".ogv", ".vob", ".dv", ".asf"}
)
SOUND_SUFFIXES = frozenset({".wav", ".mp3", ".m4a", ".flac", ".opus", ".ogg", ".oga", ".aac", ".wma", ".aiff", ".aif"})
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png"})
MEDIA_SUFFIXES = VIDEO_SUFFIXES | SOUND_SUFFIXES | IMAGE_SUFFIXES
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
    passed_over: list[Path] = field(default_factory=list)  # the files of a folder that are not clips
    listed: set[str] = field(default_factory=set)  # the ids of all in the data, whether or not this run uses them


def source_of(clip: str) -> str:
    """The video that a clip was cut from, where its name tells; otherwise the clip itself."""
    match = CHALEARN_NAME.fullmatch(clip)
    return match[1] if match else clip


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def files_under(folder: Path) -> Iterator[Path]:
    """Files at any depth, less hidden ones and the results of any run kept there."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        ours = "results" if Path(parent, "results", ".jobs").is_dir() else None
        folders[:] = sorted(name for name in folders if not is_hidden(name) and name != ours)
        yield from (Path(parent, name) for name in sorted(names) if not is_hidden(name))


def legible(path: Path) -> Path:
    try:
        str(path).encode()
    except UnicodeEncodeError:
        shown = os.fsencode(path).decode(errors="backslashreplace")
        raise UserError(f"The name of {shown} is not UTF-8, so it cannot go into tables. Rename it.") from None
    return path


def as_on_disk(path: Path) -> Path:
    """macOS stores é as e and an accent, and a spreadsheet as one letter."""
    if str(path).isascii() or path.exists():
        return path
    folder, name = as_on_disk(path.parent), normalize("NFC", path.name)
    spellings = (folder / normalize(form, name) for form in ("NFC", "NFD"))
    return next(filter(Path.exists, spellings), path)


def by_id(videos: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for video in map(legible, videos):
        if found.setdefault(video.stem, video) != video:
            raise UserError(f"{found[video.stem]} and {video} have the same id, '{video.stem}'. Rename or remove one.")
    return found
