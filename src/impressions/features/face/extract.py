"""The speaker's face in every frame, and the crops that the networks read. The video is decoded once for all."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from impressions.features.face import FaceSettings, action_units, geometry, head_pose
from impressions.features.face.tracking import Track, Tracker
from impressions.features.inputs import Inputs
from impressions.features.landmarks.alignment import aligned_face, portrait, scene, shrunk
from impressions.media import jpeg
from impressions.media.timeline import CHUNK_STRIDE, GRID_HZ, SCENE_HZ, Sampler, grid, nearest
from impressions.media.video import Video
from impressions.storage.layout import Arrays, Field

LAYOUT = {
    "time": Field(("frame",), "s"),
    "found": Field(("frame",), "boolean"),
    "head_pose": Field(("frame", "coordinate"), "cm and degrees; NaN where not found", head_pose.COLUMNS),
    "action_units": Field(("frame", "unit"), "intensity 0-5, AU28 0-1; NaN where not found", action_units.COLUMNS),
    "geometry": Field(("frame", "distance"), "eye spans; NaN where not found", tuple(geometry.DISTANCES)),
    "crops": Field(("tick",), "JPEG, 112x112, at 30 Hz; where not found, the nearest face"),
    "crop_found": Field(("tick",), "boolean"),
    "context": Field(("tick",), "JPEG of the whole frame, 112x112, at 15 Hz"),
    "portraits": Field(("portrait",), "JPEG of the aligned head, 224x224, about every 2 s"),
    "scenes": Field(("scene",), "JPEG of the whole frame, in its own shape, at 5 Hz"),
    "scene_time": Field(("scene",), "s"),
    "bystanders": Field(("sighting", "property"), "s and frame widths", ("time", "x", "y", "side")),
    "damage": Field((), "text; empty for a sound file"),
}
SCENE_QUALITY = 75
PORTRAIT_HZ = 0.5


@dataclass
class Footage:
    time: np.ndarray
    size: tuple[int, int]  # width, height
    found: np.ndarray
    meshes: np.ndarray  # of the frames where found, as are the crops
    crops: np.ndarray
    portraits: np.ndarray
    context: dict[float, np.ndarray]  # by time, as are the scenes
    scenes: dict[float, np.ndarray]
    bystanders: np.ndarray


def watch(video: Video, quality: int) -> Footage:
    cv2.setNumThreads(1)
    rates = (GRID_HZ / CHUNK_STRIDE, SCENE_HZ, PORTRAIT_HZ)
    for_context, for_scene, for_portrait = (Sampler(rate, video.frame_rate) for rate in rates)
    tracker = Tracker()
    times, size = [], (0, 0)
    crops: dict[Track, list[np.ndarray]] = defaultdict(list)
    portraits: dict[Track, list[np.ndarray]] = defaultdict(list)
    context, scenes = {}, {}
    for frame in video.frames():
        times.append(frame.time)
        size = frame.rgb.shape[1], frame.rgb.shape[0]
        portrait_due = for_portrait.due(frame.time)
        for track in (tracks := tracker.update(frame.time, frame.rgb)):
            crops[track].append(jpeg.encode(aligned_face(frame.rgb, track.meshes[-1], jpeg.SIDE), quality))
            if portrait_due or track not in portraits:
                portraits[track].append(jpeg.encode(portrait(frame.rgb, track.meshes[-1]), quality))
        if for_context.due(frame.time):
            context[frame.time] = jpeg.encode(shrunk(frame.rgb, jpeg.SIDE, jpeg.SIDE), quality)
        if for_scene.due(frame.time):
            face_side = max((track.squares[-1].side for track in tracks), default=max(size) / 5)
            scenes[frame.time] = jpeg.encode(scene(frame.rgb, face_side), SCENE_QUALITY)
    speaker = sorted(tracker.speaker(), key=lambda track: track.first)
    found = np.zeros(len(times), bool)
    found[[frame for track in speaker for frame in track.frames]] = True
    others = [(times[frame], *np.divide(square[:3], size[0])) for frame, square in tracker.others(speaker)]
    return Footage(
        time=np.array(times),
        size=size,
        found=found,
        meshes=np.array([mesh for track in speaker for mesh in track.meshes]),
        crops=jpeg.pack([crop for track in speaker for crop in crops[track]]),
        portraits=jpeg.pack([image for track in speaker for image in portraits[track]]),
        context=context,
        scenes=scenes,
        bystanders=np.array(others).reshape(-1, 4),
    )


def extract(inputs: Inputs, settings: FaceSettings) -> Arrays:
    video = Video(inputs.files["video"])
    return measure(video, watch(video, settings.jpeg_quality), inputs)


def measure(video: Video, footage: Footage, inputs: Inputs) -> Arrays:
    coefficients = action_units.read_coefficients(inputs.files.get("action_units", action_units.SHIPPED))
    time, found = footage.time, footage.found
    ticks = grid(video.duration if len(time) else 0)
    pose = np.full((len(time), len(head_pose.COLUMNS)), np.nan, np.float32)
    units = np.full((len(time), len(action_units.COLUMNS)), np.nan, np.float32)
    distances = np.full((len(time), len(geometry.DISTANCES)), np.nan, np.float32)
    if found.any():
        distances[found] = geometry.geometry(footage.meshes)
        pose[found] = head_pose.head_pose(footage.meshes, *footage.size)
        units[found] = action_units.estimate(time[found], footage.crops, footage.meshes, coefficients)
        crops = footage.crops[nearest(time[found], ticks)]
    else:
        crops = jpeg.pack([jpeg.encode(np.zeros((jpeg.SIDE, jpeg.SIDE, 3), np.uint8), 1)] * len(ticks))
    context_rows = nearest(np.array(list(footage.context)), ticks[::CHUNK_STRIDE])
    return {
        "time": time,
        "found": found,
        "head_pose": pose,
        "action_units": units,
        "geometry": distances,
        "crops": crops,
        "crop_found": found[nearest(time, ticks)],
        "context": jpeg.pack(list(footage.context.values()))[context_rows],
        "portraits": footage.portraits,
        "scenes": jpeg.pack(list(footage.scenes.values())),
        "scene_time": np.array(list(footage.scenes)),
        "bystanders": footage.bystanders,
        "damage": np.array(video.damage),
    }
