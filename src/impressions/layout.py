"""How a stage describes the datasets it returns, and where they are kept."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import numpy as np


class Field(NamedTuple):
    axes: tuple[str, ...]
    units: str
    columns: tuple[str, ...] = ()


Layout: TypeAlias = dict[str, Field]
Arrays: TypeAlias = dict[str, "np.ndarray"]


def clip_file(folder: Path, clip: str) -> Path:
    return folder / f"{clip}.h5"
