"""The speaker's face in every frame, and the crops that the networks read. The video is decoded once for all."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import median_filter

from impressions.features.face import FaceSettings, action_units, gaze, geometry, head_pose
from impressions.features.face.face_mesh import POINTS
from impressions.features.face.speaker import Casting
from impressions.features.face.tracking import Track, Tracker
from impressions.features.inputs import Inputs
from impressions.features.landmarks.alignment import Square, portrait, scene, shrunk
from impressions.media import jpeg
from impressions.media.timeline import CHUNK_STRIDE, GRID_HZ, SCENE_HZ, Sampler, grid, nearest
from impressions.media.video import Video
from impressions.storage.layout import Arrays, Field
from impressions.storage.rows import Spool, blocks

FIVE = tuple(action_units.COLUMNS[unit] for unit in action_units.PAPERS)
LAYOUT = {
    "time": Field(("frame",), "s"),
    "found": Field(("frame",), "boolean"),
    "head_pose": Field(("frame", "coordinate"), "cm and degrees; NaN where not found", head_pose.COLUMNS),
    "skull_depth": Field(("frame",), "cm, unmoved by the jaw; NaN where not found"),
    "action_units": Field(("frame", "unit"), "intensity 0-5, AU28 0-1; NaN where not seen", FIVE),
    "all_units": Field(("frame", "unit"), "the same, for the expression stage", action_units.COLUMNS),
    "gaze": Field(("frame", "angle"), "degrees; NaN where not found", gaze.COLUMNS),
    "mesh": Field(("found frame", "point", "axis"), "frame widths; none unless face.mesh is set", ("x", "y", "z")),
    "geometry": Field(("frame", "distance"), "eye spans; NaN where not found", tuple(geometry.DISTANCES)),
    "crops": Field(("tick",), "JPEG, 112x112, at 30 Hz; where not found, the nearest face"),
    "crop_found": Field(("tick",), "boolean"),
    "context": Field(("tick",), "JPEG of the whole frame, 112x112, at 15 Hz"),
    "portraits": Field(("portrait",), "JPEG of the aligned head, 224x224, about every 2 s"),
    "scenes": Field(("scene",), "JPEG of the whole frame, in its own shape, at 5 Hz"),
    "scene_time": Field(("scene",), "s"),
    "speaker": Field(("scene", "property"), "frame widths and radians; NaN where not found", Square._fields),
    "bystanders": Field(("sighting", "property"), "s and frame widths", ("time", "x", "y", "side")),
    "faces": Field((), "the most that are in view at one time"),
    "flaws": Field((), "text: what could not be made right"),
    "damage": Field((), "text; empty for a file with no fault"),
}
SCENE_QUALITY = 75
PORTRAIT_HZ = 0.5
MESH = (POINTS, 3)


@dataclass
class Footage:
    time: np.ndarray
    sizes: np.ndarray  # of each frame: width, height
    found: np.ndarray
    casting: Casting
    meshes: np.ndarray  # of the frames where found, as are the next two
    crops: np.ndarray
    covered: np.ndarray  # whether the mouth is
    pictures: Arrays  # as they are stored


def watch(video: Video, quality: int) -> Footage:
    cv2.setNumThreads(1)
    rates = (GRID_HZ / CHUNK_STRIDE, SCENE_HZ, PORTRAIT_HZ)
    for_context, for_scene, for_portrait = (Sampler(rate, video.frame_rate) for rate in rates)
    tracker = Tracker()
    times, sizes, context_times, scene_times = [], [], [], []
    meshes, crops, portraits, context, scenes = Spool(MESH, np.float32), Spool(), Spool(), Spool(), Spool()
    face_rows, portrait_rows = defaultdict[Track, list[int]](list), defaultdict[Track, list[int]](list)
    extra = set()  # portraits out of turn, for a speaker who is never there when one is due
    for frame in video.frames():
        times.append(frame.time)
        sizes.append(frame.rgb.shape[1::-1])
        portrait_due = for_portrait.due(frame.time)
        for track, mesh, crop in (sightings := tracker.update(frame.time, frame.rgb)):
            face_rows[track].append(meshes.add(mesh))
            crops.add(jpeg.encode(crop, quality))
            if portrait_due or len(track.times) == 1:
                portrait_rows[track].append(portraits.add(jpeg.encode(portrait(frame.rgb, mesh), quality)))
                extra.update([] if portrait_due else portrait_rows[track])
        if for_context.due(frame.time):
            context_times.append(frame.time)
            context.add(jpeg.encode(shrunk(frame.rgb, jpeg.SIDE, jpeg.SIDE), quality))
        if for_scene.due(frame.time):
            scene_times.append(frame.time)
            sides = [seen.track.squares[-1].side for seen in sightings if not seen.track.frozen]
            scenes.add(jpeg.encode(scene(frame.rgb, max(sides, default=max(sizes[-1]) / 5)), SCENE_QUALITY))
    time, casting = np.array(times), Casting(tracker)
    found = np.zeros(len(time), bool)
    found[[frame for track in casting.speaker for frame in track.frames]] = True
    rows = np.array([row for track in casting.speaker for row in face_rows[track]], int)
    ticks = grid(video.shown[1] if len(time) else 0)
    if found.any():
        crop_rows = rows[nearest(time[found], ticks)]
    else:
        crop_rows = np.full(len(ticks), crops.add(jpeg.encode(np.zeros((jpeg.SIDE, jpeg.SIDE, 3), np.uint8), 1)))
    heads = [row for track in casting.speaker for row in portrait_rows[track]]
    pictures = {
        "crops": crops.rows(crop_rows),
        "crop_found": found[nearest(time, ticks)] & (ticks >= video.shown[0] - 1 / GRID_HZ),
        "context": context.rows(nearest(np.array(context_times), ticks[::CHUNK_STRIDE])),
        "portraits": portraits.rows([row for row in heads if row not in extra] or heads[:1]),
        "scenes": scenes.rows(),
        "scene_time": np.array(scene_times),
    }
    covered = _covered(casting.speaker, time[found])
    return Footage(time, np.array(sizes), found, casting, meshes.rows(rows), crops.rows(rows), covered, pictures)


def _covered(speaker: list[Track], time: np.ndarray) -> np.ndarray:
    if not (looks := {at: look.covered for track in speaker for at, look in track.looks.items()}):
        return np.zeros(0, bool)
    return median_filter(list(looks.values()), 7, mode="reflect")[nearest(np.array(list(looks)), time)] > 0


def extract(inputs: Inputs, settings: FaceSettings) -> Arrays:
    video = Video(inputs.files["video"])
    return measure(video, watch(video, settings.jpeg_quality), inputs, settings)


def measure(video: Video, footage: Footage, inputs: Inputs, settings: FaceSettings) -> Arrays:
    coefficients = action_units.read_coefficients(inputs.files.get("action_units", action_units.SHIPPED))
    time, found, casting = footage.time, footage.found, footage.casting
    pose, units, angles, distances, squares = (
        np.full((len(time), len(LAYOUT[name].columns)), np.nan, np.float32)
        for name in ("head_pose", "all_units", "gaze", "geometry", "speaker")
    )
    depth = np.full(len(time), np.nan, np.float32)
    frames, kept = np.flatnonzero(found), Spool(MESH, np.float32)
    for part, meshes in blocks(footage.meshes):
        distances[frames[part]] = geometry.geometry(meshes)
        pose[frames[part]] = head_pose.head_pose(meshes, footage.sizes[frames[part]])
        depth[frames[part]] = head_pose.skull_depth(meshes, footage.sizes[frames[part]])
        for mesh in meshes / footage.sizes[frames[part], :1, None] if settings.mesh else ():
            kept.add(mesh)
    if found.any():
        angles[found] = gaze.gaze(footage.meshes, pose[found, :3])
        units[found] = action_units.estimate(time[found], footage.crops, footage.meshes, coefficients)
        units[frames[footage.covered], action_units.OF_THE_MOUTH] = np.nan
        squares[found] = [square.scaled(1 / track.size[0]) for track in casting.speaker for square in track.squares]
    flaws = {
        "the mouth is covered": footage.covered.sum() > found.sum() / 2,
        f"{video.misplaced} frames have a wrong timestamp": video.misplaced > 0.1 * len(time) + 2,
    }
    return {
        "time": time,
        "found": found,
        "head_pose": pose,
        "skull_depth": depth,
        "action_units": units[:, action_units.PAPERS],
        "all_units": units,
        "gaze": angles,
        "mesh": kept.rows(),
        "geometry": distances,
        **footage.pictures,
        "speaker": squares[nearest(time, footage.pictures["scene_time"])],
        "bystanders": np.array([(time[frame], *square[:3]) for frame, square in casting.bystanders]).reshape(-1, 4),
        "faces": np.array(casting.faces()),
        "flaws": np.array("; ".join([*casting.flaws(), *(flaw for flaw, true in flaws.items() if true)])),
        "damage": np.array(video.damage),
    }
