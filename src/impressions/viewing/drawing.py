"""Draws what is tracked onto a frame."""

import cv2
import numpy as np

from impressions.features.behaviour import BEHAVIOURS
from impressions.features.face.head_pose import about
from impressions.features.landmarks.detectors import BONES, FACE_CONTOURS

HEIGHT, PANEL = 540, 240
MESH, BONE, BAR, DIM, LIGHT = (120, 255, 220), (255, 200, 60), (70, 170, 255), (110, 110, 110), (240, 240, 240)
AXES = ((255, 70, 70), (70, 255, 70), (90, 130, 255))
NOSE_TIP, FIRST_BODY_JOINT = 1, 11


def _line(picture: np.ndarray, ends: np.ndarray, colour: tuple[int, ...], width: int) -> None:
    start, end = np.round(ends * 4).astype(int).tolist()
    cv2.line(picture, start, end, colour, width, cv2.LINE_AA, shift=2)


def draw_face(picture: np.ndarray, mesh: np.ndarray, head_pose: np.ndarray) -> None:
    for x, y in mesh.round().astype(int).clip(0, np.subtract(picture.shape[1::-1], 1)):
        picture[y, x] = MESH
    for pair in FACE_CONTOURS:
        _line(picture, mesh[list(pair)], MESH, 1)
    pitch, yaw, roll = np.radians(head_pose[3:, None])
    turn = (about(0, pitch) @ about(1, yaw) @ about(2, roll))[0]
    # Drawn towards the head's left, up, and out of the face.
    for axis, colour in zip(turn.T * np.array([[1], [-1], [-1.5]]), AXES, strict=True):
        _line(picture, mesh[NOSE_TIP] + np.outer([0, 0.6 * np.ptp(mesh[:, 0])], axis[:2]), colour, 2)


def draw_body(picture: np.ndarray, joints: np.ndarray) -> None:
    for pair in BONES:
        if min(pair) >= FIRST_BODY_JOINT and np.isfinite(ends := joints[list(pair)]).all():
            _line(picture, ends, BONE, 2)


def bars(confidence: np.ndarray, observed: np.ndarray) -> np.ndarray:
    panel = np.full((HEIGHT, PANEL, 3), 25, np.uint8)
    for row, (name, value, seen) in enumerate(zip(BEHAVIOURS, confidence, observed, strict=True)):
        top = 8 + row * (HEIGHT - 8) // len(BEHAVIOURS)
        label = name.replace("_", " ") + ("" if seen else " (not seen)")
        cv2.putText(
            panel, label, (10, top + 14), cv2.FONT_HERSHEY_SIMPLEX, 0.48, LIGHT if seen else DIM, 1, cv2.LINE_AA
        )
        cv2.rectangle(panel, (10, top + 20), (PANEL - 10, top + 31), (55, 55, 55), cv2.FILLED)
        if width := round(value * (PANEL - 20)):
            cv2.rectangle(panel, (10, top + 20), (10 + width, top + 31), BAR, cv2.FILLED)
    return panel
