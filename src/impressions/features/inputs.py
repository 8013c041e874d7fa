"""What the runner hands a stage for one clip."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from impressions.layout import Arrays


class Precision(BaseModel):
    """The number formats that may stand in for fp32."""

    allowed: list[str] = []
    calibration: dict[str, list[float]] = {}  # for int8
    cosines: dict[str, float] = {}  # to fp32, as measured

    def __hash__(self) -> int:
        return hash(tuple(self.allowed))  # so that a loaded network can be cached by it

    def best(self, available: list[str]) -> str:
        return next((name for name in available if name in self.allowed), "fp32")


@dataclass(frozen=True)
class Inputs:
    files: Mapping[str, Path] = field(default_factory=dict)
    stored: Mapping[str, Arrays] = field(default_factory=dict)  # by earlier stages
    transcript: str | None = None
    weights: Path = Path()
    device: str = "auto"
    precision: Precision = field(default_factory=Precision)
