"""One made-up clip goes through each stage beside the user's. A model keeps it, with a sketch of what it gave.

When a stage's code is no longer what a model was trained with, that tells whether its values have changed too.
"""

import platform
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from impressions.features.registry import stage_code
from impressions.storage import hdf5
from impressions.storage.files import digest
from impressions.storage.layout import REFERENCE

# Relative. On another machine or library, rounding alone moves a tracker by a little.
SAME_MACHINE, ANY_MACHINE = 0.005, 0.05
NAMED_COLUMNS, WIDEST = 40, 256


def machine(stage: str, device: str) -> str:
    return digest(platform.node(), device, stage_code(stage).libraries)


def sketches(folder: Path, stage: str) -> dict[str, np.ndarray]:
    """Of each dataset, [3, column]: the mean, deviation and trend along all but its last axis."""
    return {f"{stage}/{name}": _sketch(values) for name, values in hdf5.read(folder, REFERENCE).items()}


def agrees(folder: Path, stage: str, recorded: Mapping[str, np.ndarray], same_machine: bool) -> bool:
    """A dataset that has been added since does not count."""
    now = sketches(folder, stage)
    return all(
        _close(own, now.get(name), same_machine) for name, own in recorded.items() if name.startswith(f"{stage}/")
    )


def _sketch(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "U":
        values = np.frombuffer(values.item().encode(), np.uint8)
    elif values.dtype == object:
        values = np.array([len(picture) for picture in values])
    rows = np.nan_to_num(values.astype(float)).reshape(-1, max(1, values.shape[-1]) if values.ndim > 1 else 1)
    rows = rows[:, :: 1 + rows.shape[1] // (WIDEST + 1)] if len(rows) else np.zeros((1, 1))
    ramp = np.linspace(-1, 1, len(rows))[:, None]
    return np.array([rows.mean(axis=0), rows.std(axis=0), (rows * ramp).mean(axis=0)], np.float32)


def _close(recorded: np.ndarray, now: np.ndarray | None, same_machine: bool) -> bool:
    if now is None or recorded.shape != now.shape:
        return False
    axis = 0 if recorded.shape[1] <= NAMED_COLUMNS else None  # few columns are measures, each on its own scale
    error, size = np.linalg.norm(now - recorded, axis=axis), np.linalg.norm(recorded, axis=axis)
    return bool(np.all(error <= (SAME_MACHINE * size + 1e-5 if same_machine else ANY_MACHINE * size + 0.01)))
