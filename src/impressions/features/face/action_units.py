"""Five action units on OpenFace's scale: linear in the gradients of two patches of the aligned face."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError

from impressions.features.landmarks.alignment import face_square
from impressions.media import jpeg
from impressions.runtime.errors import UserError, refuse_later_format
from impressions.storage.files import cached_while_unchanged

COLUMNS = ("AU04", "AU09", "AU20", "AU23", "AU28")
SHIPPED = Path(__file__).with_suffix(".json")
FORMAT_VERSION = 1

PATCH = (64, 48)  # pixels of the 112-pixel crop
# Each patch is centred on some landmarks. Lips are darker than skin, so there the sign of a gradient counts.
PATCHES = {
    "brow": ([168, 6, 8, 9], cv2.HOGDescriptor(PATCH, (16, 16), (8, 8), (8, 8), 9)),
    "mouth": ([61, 291, 0, 17, 13, 14], cv2.HOGDescriptor(PATCH, (16, 16), (8, 8), (8, 8), 12, _signedGradient=True)),
}
SMOOTHING_SECONDS = 0.05
# Faces rest more often than they act, so a clip's neutral face is somewhat below its median.
NEUTRAL_PERCENTILE = 30
FRAMES_AT_ONCE = 500


class Unit(BaseModel):
    absolute: list[float]  # weights on the face as it is
    relative: list[float]  # weights on the face less the clip's neutral one
    scores: list[float]  # with `values`, the curve from the weighted sum to OpenFace's scale
    values: list[float]


class Coefficients(BaseModel):
    format_version: int = FORMAT_VERSION
    origin: str
    units: dict[str, Unit]


@cached_while_unchanged()
def read_coefficients(path: Path) -> Coefficients:
    try:
        coefficients = Coefficients.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise UserError(f"{path} is not a file from `impressions fit-action-units`: {error}") from None
    refuse_later_format(path, coefficients.format_version, FORMAT_VERSION)
    return coefficients


def describe(crops: np.ndarray, meshes: np.ndarray, mirrored: bool = False) -> np.ndarray:
    """[frame, feature]: histograms of oriented gradients, patch after patch."""
    rows = []
    for crop, mesh in zip(crops, meshes, strict=True):
        grey = cv2.imdecode(crop, cv2.IMREAD_GRAYSCALE)
        to_crop = cv2.invertAffineTransform(face_square(mesh).to_image(jpeg.SIDE))
        parts = []
        for landmarks, gradients in PATCHES.values():
            centre = (to_crop @ (*mesh[landmarks, :2].mean(axis=0), 1)).clip(0, jpeg.SIDE - 1)
            patch = cv2.getRectSubPix(grey, PATCH, tuple(centre))
            parts.append(gradients.compute(cv2.flip(patch, 1) if mirrored else patch))
        rows.append(np.concatenate(parts))
    return np.array(rows)


def scores(absolute: np.ndarray, relative: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Join a clip's two weighted sums, [frame, unit] each, and smooth them in time."""
    total = absolute + relative - np.percentile(relative, NEUTRAL_PERCENTILE, axis=0)
    around = (np.arange(len(time))[:, None] + np.arange(-8, 9)).clip(0, len(time) - 1)
    weights = np.exp(-0.5 * ((time[around] - time[:, None]) / SMOOTHING_SECONDS) ** 2)
    return np.einsum("fk,fku->fu", weights / weights.sum(axis=1, keepdims=True), total[around])


def estimate(time: np.ndarray, crops: np.ndarray, meshes: np.ndarray, coefficients: Coefficients) -> np.ndarray:
    units = [coefficients.units[name] for name in COLUMNS]
    weights = np.array([unit.absolute for unit in units] + [unit.relative for unit in units], np.float32).T
    blocks = (slice(first, first + FRAMES_AT_ONCE) for first in range(0, len(time), FRAMES_AT_ONCE))
    sums = np.concatenate([describe(crops[rows], meshes[rows]) @ weights for rows in blocks])
    return on_scale(scores(sums[:, : len(units)], sums[:, len(units) :], time), units)


def on_scale(raw: np.ndarray, units: list[Unit]) -> np.ndarray:
    return np.column_stack(
        [np.interp(score, unit.scores, unit.values) for score, unit in zip(raw.T, units, strict=True)]
    )
