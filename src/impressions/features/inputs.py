"""What the runner hands a stage for one clip."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from impressions.layout import Arrays


@dataclass(frozen=True)
class Inputs:
    files: Mapping[str, Path] = field(default_factory=dict)
    stored: Mapping[str, Arrays] = field(default_factory=dict)  # by earlier stages
    transcript: str | None = None
    weights: Path = Path()
    device: str = "auto"
