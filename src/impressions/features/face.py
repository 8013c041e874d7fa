"""The speaker's face in every frame, and the crops that the networks read. The video is decoded once for all."""

from dataclasses import dataclass

import cv2
import numpy as np

from impressions.config import FaceSettings
from impressions.features import action_units, head_pose
from impressions.features.alignment import aligned_face, whole_frame
from impressions.features.inputs import Inputs
from impressions.features.tracking import Track, Tracker
from impressions.layout import Arrays, Field
from impressions.media import jpeg
from impressions.media.video import Video
from impressions.timeline import CHUNK_STRIDE, GRID_HZ, Sampler, grid, nearest

LAYOUT = {
    "time": Field(("frame",), "s"),
    "found": Field(("frame",), "boolean"),
    "head_pose": Field(("frame", "coordinate"), "cm and degrees; NaN where not found", head_pose.COLUMNS),
    "action_units": Field(("frame", "unit"), "intensity 0-5, AU28 0-1; NaN where not found", action_units.COLUMNS),
    "crops": Field(("tick",), "JPEG, 112x112, at 30 Hz; where not found, the nearest face"),
    "crop_found": Field(("tick",), "boolean"),
    "context": Field(("tick",), "JPEG of the whole frame, 112x112, at 15 Hz"),
    "bystanders": Field(("sighting", "property"), "s and pixels", ("time", "x", "y", "side")),
    "damage": Field((), "text; empty for a sound file"),
}


@dataclass
class Footage:
    time: np.ndarray
    size: tuple[int, int]  # width, height
    found: np.ndarray
    meshes: np.ndarray  # of the frames where found, as are the crops
    crops: np.ndarray
    context_time: np.ndarray
    context: np.ndarray
    bystanders: np.ndarray


def watch(video: Video, quality: int) -> Footage:
    cv2.setNumThreads(1)
    tracker, sampler = Tracker(), Sampler(GRID_HZ / CHUNK_STRIDE, video.frame_rate)
    times, size = [], (0, 0)
    crops: dict[Track, list[np.ndarray]] = {}
    context: dict[float, np.ndarray] = {}
    for frame in video.frames():
        times.append(frame.time)
        size = frame.rgb.shape[1], frame.rgb.shape[0]
        for track in tracker.update(frame.time, frame.rgb):
            crops.setdefault(track, []).append(
                jpeg.encode(aligned_face(frame.rgb, track.meshes[-1], jpeg.SIDE), quality)
            )
        if sampler.due(frame.time):
            context[frame.time] = jpeg.encode(whole_frame(frame.rgb, jpeg.SIDE), quality)
    speaker = sorted(tracker.speaker(), key=lambda track: track.first)
    found = np.zeros(len(times), bool)
    found[[frame for track in speaker for frame in track.frames]] = True
    return Footage(
        time=np.array(times),
        size=size,
        found=found,
        meshes=np.array([mesh for track in speaker for mesh in track.meshes]),
        crops=jpeg.pack([crop for track in speaker for crop in crops[track]]),
        context_time=np.array(list(context)),
        context=jpeg.pack(list(context.values())),
        bystanders=np.array([(times[frame], *square[:3]) for frame, square in tracker.others(speaker)]).reshape(-1, 4),
    )


def extract(inputs: Inputs, settings: FaceSettings) -> Arrays:
    video = Video(inputs.files["video"])
    footage = watch(video, settings.jpeg_quality)
    time, found = footage.time, footage.found
    ticks = grid(video.duration if len(time) else 0)
    pose = np.full((len(time), len(head_pose.COLUMNS)), np.nan, np.float32)
    units = np.full((len(time), len(action_units.COLUMNS)), np.nan, np.float32)
    if found.any():
        pose[found] = head_pose.head_pose(footage.meshes, *footage.size)
        units[found] = action_units.estimate(footage.meshes)
        crops = footage.crops[nearest(time[found], ticks)]
    else:
        crops = jpeg.pack([jpeg.encode(np.zeros((jpeg.SIDE, jpeg.SIDE, 3), np.uint8), 1)] * len(ticks))
    return {
        "time": time,
        "found": found,
        "head_pose": pose,
        "action_units": units,
        "crops": crops,
        "crop_found": found[nearest(time, ticks)],
        "context": footage.context[nearest(footage.context_time, ticks[::CHUNK_STRIDE])],
        "bystanders": footage.bystanders,
        "damage": np.array(video.damage),
    }
