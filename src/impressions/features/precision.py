"""Fast number formats are used only after they have matched fp32 on the user's own weights and clips.

A stage that has them offers `formats(device)`, `calibrate(inputs, settings)` if it needs to, and
`sample(inputs, settings)`: a few arrays, cheap to compute, that stand for a clip's result.
"""

import importlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from impressions.config import Section
from impressions.features.inputs import Inputs, Precision
from impressions.files import atomic
from impressions.progress import say

# A little over 0.999, so that machines that use different formats still agree to that.
LEAST_COSINE = 0.9991
CLIPS = 3


def decided(path: Path, module: str, clips: Iterable[Inputs], settings: Section) -> Precision:
    """Measured by whichever job comes first and then kept, so that all clips get the same treatment."""
    if not path.exists():
        precision = _measured(module, clips, settings)
        with atomic(path, unless_exists=True) as scratch:
            scratch.write_text(precision.model_dump_json())
    return Precision.model_validate_json(path.read_bytes())


def _measured(name: str, clips: Iterable[Inputs], settings: Section) -> Precision:
    module = importlib.import_module(f"impressions.{name}")
    cosines: dict[str, float] = {}
    calibration: dict[str, list[float]] = {}
    compared = 0
    for inputs in clips:
        formats = module.formats(inputs.device)
        if not formats or compared == CLIPS:
            break
        if not (expected := module.sample(inputs, settings)):
            continue  # nothing to see or hear in this clip
        compared += 1
        if "int8" in formats and not calibration:
            calibration = module.calibrate(inputs, settings)
        for format_ in formats:
            trial = replace(inputs, precision=Precision(allowed=[format_], calibration=calibration))
            worst = min(map(_cosine, expected, module.sample(trial, settings)))
            cosines[format_] = min(cosines.get(format_, 1.0), worst)
    allowed = [format_ for format_, cosine in cosines.items() if cosine >= LEAST_COSINE]
    if not cosines:
        say(f"{name}: no faster format could be checked here, so fp32 is used")
    for format_, cosine in cosines.items():
        say(
            f"{name}: {format_} has a cosine of {cosine:.5f} to fp32, and is {'' if format_ in allowed else 'not '}used"
        )
    return Precision(allowed=allowed, calibration=calibration if "int8" in allowed else {}, cosines=cosines)


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first.astype(float).ravel(), second.astype(float).ravel()
    return float(np.nan_to_num(first @ second / max(1e-30, float(np.linalg.norm(first) * np.linalg.norm(second)))))
