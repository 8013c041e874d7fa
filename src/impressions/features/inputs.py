"""What the runner hands a stage for one clip."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from impressions.storage.layout import Arrays


class Precision(BaseModel):
    """The number format that every clip of a stage is computed in, whatever the machine."""

    format: str = "fp32"
    cosines: dict[str, float] = {}  # to fp32, of each format that was tried
    calibration: str | None = None  # for int8, the name of a file in `folder`
    folder: Path = Field(default=Path(), exclude=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes()).model_copy(update={"folder": path.parent})

    def files(self) -> list[Path]:
        return [self.folder / self.calibration] if self.calibration else []


@dataclass(frozen=True)
class Inputs:
    files: Mapping[str, Path] = field(default_factory=dict)
    stored: Mapping[str, Arrays] = field(default_factory=dict)  # by earlier stages
    given: str | None = None  # what the data itself says, for a stage that can take that
    weights: Path = Path()
    device: str = "auto"
    precision: Precision = field(default_factory=Precision)
