"""The speaker's skeleton, at a reduced rate: no body rule uses a derivative."""

from collections.abc import Iterator

import numpy as np

from impressions.config import PoseSettings
from impressions.features import landmarkers
from impressions.features.inputs import Inputs
from impressions.features.skeleton import HIPS, JOINTS, SHOULDERS
from impressions.layout import Arrays, Field
from impressions.media import jpeg
from impressions.media.video import Video
from impressions.timeline import SCENE_HZ, Sampler

LAYOUT = {
    "time": Field(("sample",), "s"),
    "keypoints": Field(("sample", "joint", "axis"), "cm from the hips; NaN where nobody is found", ("x", "y", "z")),
    "picture": Field(("sample", "joint", "axis"), "frame widths from the top left", ("x", "y")),
    "visibility": Field(("sample", "joint"), "0-1; 0 outside the frame", JOINTS),
}
# A face that is too small to follow is noted only twice a second.
BYSTANDER_SECONDS = 0.35


def extract(inputs: Inputs, settings: PoseSettings) -> Arrays:
    bystanders = inputs.stored["face"]["bystanders"]
    landmarkers.forget_body()
    times, joints = [], []
    for time, rgb in _frames(inputs, settings.rate):
        times.append(time)
        joints.append(skeleton(rgb, _near(bystanders, time) * rgb.shape[1]))
    table = np.array(joints, np.float32).reshape(len(times), len(JOINTS), 6)
    return {
        "time": np.array(times),
        "keypoints": table[..., :3],
        "picture": table[..., 3:5],
        "visibility": table[..., 5],
    }


def _frames(inputs: Inputs, rate: float) -> Iterator[tuple[float, np.ndarray]]:
    """From the scenes that the face stage kept, unless more are wanted: decoding costs as much as tracking."""
    if rate > SCENE_HZ:
        video = Video(inputs.files["video"])
        sampler = Sampler(rate, video.frame_rate)
        return ((frame.time, frame.rgb) for frame in video.frames() if sampler.due(frame.time))
    face, sampler = inputs.stored["face"], Sampler(rate, SCENE_HZ)
    scenes = zip(face["scene_time"], face["scenes"], strict=True)
    return ((time, jpeg.decode([image])[0]) for time, image in scenes if sampler.due(time))


def _near(bystanders: np.ndarray, time: float) -> np.ndarray:
    gaps = np.abs(bystanders[:, 0] - time)
    return bystanders[gaps <= min(BYSTANDER_SECONDS, gaps.min(initial=np.inf) + 0.05), 1:]


def skeleton(rgb: np.ndarray, bystanders: np.ndarray) -> np.ndarray:
    """A row a joint, as in LAYOUT. MediaPipe finds a body by its face, so the other faces are painted over."""
    rgb = rgb.copy() if len(bystanders) else rgb
    for x, y, side in bystanders:
        left, top, right, bottom = np.maximum(0, np.array([x, y, x, y]) + side * np.array([-0.4, -0.5, 0.4, 0.4]))
        rgb[int(top) : int(bottom), int(left) : int(right)] = 128
    body = landmarkers.track_body(rgb)
    if body is not None and any(np.hypot(*(body[1][0] - (x, y))) < side / 2 for x, y, side in bystanders):
        landmarkers.forget_body()
        body = None
    if body is None:
        return np.tile([*[np.nan] * 5, 0], (len(JOINTS), 1))
    world, pixels, visibility = body
    inside = ((pixels >= 0) & (pixels <= rgb.shape[1::-1])).all(axis=1)
    # MediaPipe's own x and y pull the hands towards the body. The picture's do not; the shoulders give their scale.
    width = float(np.linalg.norm(np.subtract(*pixels[SHOULDERS])))
    scale = np.linalg.norm(np.subtract(*world[SHOULDERS, :2])) / max(width, 1)
    world[:, :2] = (pixels - pixels[HIPS].mean(axis=0)) * scale
    return np.column_stack([world, pixels / rgb.shape[1], visibility * inside])
