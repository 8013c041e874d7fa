"""Every call to MediaPipe."""

from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import mediapipe
import numpy as np
from mediapipe.framework.formats.rect_pb2 import NormalizedRect
from mediapipe.python import packet_creator, packet_getter, resource_util
from mediapipe.python.solutions import face_detection, face_mesh_connections, pose

MESH_SIDE = 192
FACE_CONTOURS, BONES = face_mesh_connections.FACEMESH_CONTOURS, pose.POSE_CONNECTIONS

# The mesh model alone, without MediaPipe's tracker: we choose whom to follow.
MESH_GRAPH = """
input_stream: "image"
input_stream: "roi"
input_side_packet: "with_attention"
output_stream: "landmarks"
executor { type: "ApplicationThreadExecutor" }
node {
  calculator: "FaceLandmarkCpu"
  input_stream: "IMAGE:image"
  input_stream: "ROI:roi"
  input_side_packet: "WITH_ATTENTION:with_attention"
  output_stream: "LANDMARKS:landmarks"
}
"""
WHOLE_IMAGE = NormalizedRect(x_center=0.5, y_center=0.5, width=1, height=1)
# A landmark on the wire: a tag and a length, then three tagged floats. Reading them one by one costs 20 times more.
WIRE_LANDMARK = np.dtype([("header", "u2"), ("axes", [("tag", "u1"), ("value", "<f4")], 3)])


@cache
def _detector(close_up: bool) -> Any:
    return face_detection.FaceDetection(model_selection=0 if close_up else 1)


class _Mesh:
    """Drives the graph itself: MediaPipe's wrapper builds a class for every frame."""

    def __init__(self) -> None:
        resource_util.set_resource_dir(str(Path(mediapipe.__file__).parents[1]))
        self.graph = mediapipe.CalculatorGraph(graph_config=MESH_GRAPH)
        self.packets: list[Any] = []
        self.graph.observe_output_stream("landmarks", lambda _, packet: self.packets.append(packet))
        self.graph.start_run({"with_attention": packet_creator.create_bool(True)})
        self.roi = packet_creator.create_proto(WHOLE_IMAGE)
        self.clock = count()

    def __call__(self, patch: np.ndarray) -> Any:
        now = next(self.clock)
        image = packet_creator.create_image_frame(patch, image_format=mediapipe.ImageFormat.SRGB)
        self.graph.add_packet_to_input_stream("image", image.at(now))
        self.graph.add_packet_to_input_stream("roi", self.roi.at(now))
        self.graph.wait_until_idle()
        return packet_getter.get_proto(self.packets.pop()) if self.packets else None


_mesh = cache(_Mesh)


@cache
def _pose() -> Any:
    # Its smoothing assumes 30 frames a second, and we give it fewer.
    return pose.Pose(model_complexity=1, smooth_landmarks=False)


def detect_faces(rgb: np.ndarray, close_up: bool = False) -> list[np.ndarray]:
    """For each face, in pixels: the top left and bottom right of its box, its right eye and its left eye."""
    faces = []
    for detection in _detector(close_up).process(np.ascontiguousarray(rgb)).detections or ():
        box, eyes = detection.location_data.relative_bounding_box, detection.location_data.relative_keypoints[:2]
        corners = [(box.xmin, box.ymin), (box.xmin + box.width, box.ymin + box.height)]
        faces.append(np.array(corners + [(eye.x, eye.y) for eye in eyes]) * rgb.shape[1::-1])
    return faces


def face_mesh(patch: np.ndarray) -> np.ndarray | None:
    """[478, xyz] in the pixels of an upright MESH_SIDE square around a face, or None if it holds none."""
    landmarks = _mesh()(patch)
    if landmarks is None:
        return None
    return np.frombuffer(landmarks.SerializeToString(), WIRE_LANDMARK)["axes"]["value"] * np.float32(MESH_SIDE)


def forget_body() -> None:
    """Make the tracker lose whom it follows. A blank frame does that in a fifth of the time of `reset`."""
    blank = np.zeros((16, 16, 3), np.uint8)
    if _pose().process(blank).pose_landmarks is not None:
        _pose().reset()


def track_body(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Joints in cm from the hips, the same in pixels, and their visibility; None if nobody is there."""
    result = _pose().process(rgb)
    if result.pose_landmarks is None:
        return None
    world = np.array([(joint.x, joint.y, joint.z) for joint in result.pose_world_landmarks.landmark])
    image = np.array([(joint.x, joint.y, joint.visibility) for joint in result.pose_landmarks.landmark])
    return world * 100, image[:, :2] * rgb.shape[1::-1], image[:, 2]
