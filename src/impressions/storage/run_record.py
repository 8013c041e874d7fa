"""What the commands need to know of the latest run in a folder."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from impressions.storage import paths
from impressions.storage.files import write_text


class RunRecord(BaseModel):
    data: dict[str, Any]  # the settings that list its clips
    extensions: list[str]
    sources: dict[str, str]  # of each stage's weights

    @classmethod
    def read(cls, work: Path) -> Self | None:
        return cls.model_validate_json(path.read_bytes()) if (path := work / paths.RUN_RECORD).exists() else None

    def write(self) -> None:
        write_text(Path(paths.RUN_RECORD), self.model_dump_json(indent=1))


def unlisted_files(work: Path, listed: Collection[str]) -> list[Path]:
    """The stored features, and the unpacked or generated videos, of all other clips."""
    patterns = (f"{paths.features('*')}/*.h5", f"{paths.features('*', '*')}/*.h5", f"{paths.VIDEOS}/*.mp4")
    return [file for pattern in patterns for file in work.glob(pattern) if file.stem not in listed]
