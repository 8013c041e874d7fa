"""MediaPipe's body model, less its segmentation mask, and the tracking around it."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from impressions.features.landmarks import detectors, litert
from impressions.features.landmarks.alignment import Square, cut
from impressions.features.pose.skeleton import JOINTS

SIDE, HEATMAP_SIDE = 256, 64
MARGIN = 1.25
# The square follows the body this slowly. Hips out of frame are a guess, and a square that chased it would wander.
SETTLING_SECONDS = 1
HIPS_BELOW_FACE, TOP_ABOVE_FACE = 2.1, 0.6  # in sides of the square around the face
REACH = np.arange(-3, 4)  # heatmap cells around a joint


class Body(NamedTuple):
    world: np.ndarray  # cm from the hips
    pixels: np.ndarray
    visibility: np.ndarray
    heat: np.ndarray  # the peak of each joint's heatmap, 0-1
    anchors: np.ndarray  # where to look next: the hips and a point above the head. In frame widths, as sizes vary


@cache
def _load() -> litert.Part:
    model = litert.read_model("pose_landmark/pose_landmark_full.tflite")
    return litert.Part(model, ["input_1"], ["Identity", "Identity_1", "Identity_3", "Identity_4"])


def find_body(rgb: np.ndarray, before: Body | None = None, seconds: float = 0) -> Body | None:
    """Where it was some seconds before or, failing that, wherever the detector sees someone."""
    width = rgb.shape[1]
    if before and (body := _body_in(rgb, square := _square_around(*before.anchors * width))):
        if not square.holds(_square_around(*body.anchors * width)):
            return body
        kept = math.exp(-seconds / SETTLING_SECONDS)
        return body._replace(anchors=kept * before.anchors + (1 - kept) * body.anchors)
    detected = detectors.detect_body(rgb)
    return None if detected is None else _body_in(rgb, _square_around(*detected))


def body_under(rgb: np.ndarray, face: Square) -> Body | None:
    """For a person whom the detector misses, or passes over for another."""
    hips, top = (np.array([face.x, face.y + down * face.side]) for down in (HIPS_BELOW_FACE, -TOP_ABOVE_FACE))
    return _body_in(rgb, _square_around(hips, top))


def _body_in(rgb: np.ndarray, square: Square) -> Body | None:
    landmarks, presence, heatmaps, world = _load()(litert.unit_range(cut(rgb, square, SIDE, cv2.BORDER_REPLICATE)))
    if presence.item() <= 0.5:
        return None
    landmarks, to_image, count = landmarks.reshape(-1, 5), square.to_image(1), len(JOINTS)
    pixels = _refined(landmarks[:, :2] / SIDE, heatmaps) @ to_image[:, :2].T + to_image[:, 2]
    world = 100 * world.reshape(-1, 3)[:count]
    world[:, :2] = world[:, :2] @ to_image[:, :2].T / square.side
    visibility, heat = expit(landmarks[:count, 3]), expit(heatmaps.reshape(-1, heatmaps.shape[-1]).max(axis=0)[:count])
    return Body(world, pixels[:count], visibility, heat, pixels[count : count + 2] / rgb.shape[1])


def _refined(points: np.ndarray, heatmaps: np.ndarray) -> np.ndarray:
    """Each point moves to the centre of the heat around it, if there is any to speak of."""
    cells = (points * HEATMAP_SIDE).astype(int)
    around = cells[:, None] + np.dstack(np.meshgrid(REACH, REACH)).reshape(-1, 2)
    held = around.clip(0, HEATMAP_SIDE - 1)
    inside = (around == held).all(axis=-1)
    heat = expit(heatmaps[held[..., 1], held[..., 0], np.arange(len(points))[:, None]]) * inside
    sure = (heat.max(axis=1) >= 0.5) & inside[:, len(REACH) ** 2 // 2]
    centres = np.einsum("pc,pca->pa", heat, around) / heat.sum(axis=1, keepdims=True).clip(1e-9) / HEATMAP_SIDE
    return np.where(sure[:, None], centres, points)


def _square_around(hips: np.ndarray, top: np.ndarray) -> Square:
    x, y = top - hips
    return Square(float(hips[0]), float(hips[1]), max(1, MARGIN * 2 * math.hypot(x, y)), math.atan2(x, -y))
