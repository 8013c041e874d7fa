"""The speaker's skeleton, at a reduced rate: no body rule uses a derivative."""

from collections.abc import Iterator

import numpy as np

from impressions.features.inputs import Inputs
from impressions.features.pose import PoseSettings
from impressions.features.pose.body import Body, find_body
from impressions.features.pose.skeleton import HIPS, JOINTS, SHOULDERS
from impressions.media import jpeg
from impressions.media.timeline import SCENE_HZ, Sampler
from impressions.media.video import Video
from impressions.storage.layout import Arrays, Field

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
    times: list[float] = []
    joints, body = [], None
    for time, rgb in _frames(inputs, settings.rate):
        body = _speaker(rgb, body, time - times[-1] if times else 0, _near(bystanders, time) * rgb.shape[1])
        times.append(time)
        joints.append(_skeleton(body, rgb.shape[1::-1]))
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


def _speaker(rgb: np.ndarray, before: Body | None, seconds: float, bystanders: np.ndarray) -> Body | None:
    """MediaPipe finds a body by its face, so the other faces are painted over."""
    rgb = rgb.copy() if len(bystanders) else rgb
    for x, y, side in bystanders:
        left, top, right, bottom = np.maximum(0, np.array([x, y, x, y]) + side * np.array([-0.4, -0.5, 0.4, 0.4]))
        rgb[int(top) : int(bottom), int(left) : int(right)] = 128
    body = find_body(rgb, before, seconds)
    if body and any(np.hypot(*(body.pixels[0] - (x, y))) < side / 2 for x, y, side in bystanders):
        return None
    return body


def _skeleton(body: Body | None, size: tuple[int, ...]) -> np.ndarray:
    """A row a joint, as in LAYOUT."""
    if body is None:
        return np.tile([*[np.nan] * 5, 0], (len(JOINTS), 1))
    world, pixels, visibility, _ = body
    inside = ((pixels >= 0) & (pixels <= size)).all(axis=1)
    # MediaPipe's own x and y pull the hands towards the body. The picture's do not; the shoulders give their scale.
    width = float(np.linalg.norm(np.subtract(*pixels[SHOULDERS])))
    scale = np.linalg.norm(np.subtract(*world[SHOULDERS, :2])) / max(width, 1)
    world[:, :2] = (pixels - pixels[HIPS].mean(axis=0)) * scale
    return np.column_stack([world, pixels / size[0], visibility * inside])
