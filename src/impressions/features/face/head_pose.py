"""Head position and rotation from the mesh, in OpenFace's frame: x right, y down, z away from the camera."""

import numpy as np

COLUMNS = ("x", "y", "z", "pitch", "yaw", "roll")
# Mirror pairs along the eyes, temples and cheeks; then the forehead, the chin, and points around the face's centre.
RIGHT, LEFT = [33, 133, 127, 234, 116, 70, 21, 54, 93], [263, 362, 356, 454, 345, 300, 251, 284, 323]
FOREHEAD, CHIN = [10, 151, 9], [152, 175]
CENTRE = [1, 234, 454, 168, 2, 61, 291]
# Width plus height, between those points, of the one average face that OpenFace takes everyone to have.
FACE_CM = 27.1
# A face off the optical axis looks turned, and OpenFace's angles take out about half of that.
PERSPECTIVE = 0.5


def face_axes(meshes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rotations [frame, 3, 3] whose columns are the head's axes, and its width and height in pixels."""
    across = (meshes[:, LEFT] - meshes[:, RIGHT]).mean(axis=1)
    width = np.linalg.norm(across, axis=1, keepdims=True)
    across = across / width
    down = meshes[:, CHIN].mean(axis=1) - meshes[:, FOREHEAD].mean(axis=1)
    down = down - across * (across * down).sum(axis=1, keepdims=True)
    height = np.linalg.norm(down, axis=1, keepdims=True)
    down = down / height
    return np.stack([across, down, np.cross(across, down)], axis=-1), width[:, 0], height[:, 0]


def head_pose(meshes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[frame, COLUMNS] in cm and degrees, from meshes in the pixels of frames of these widths and heights."""
    width, height = sizes.T
    focal = (500 * width / 640 + 500 * height / 480) / 2  # OpenFace's guess
    axes, face_width, face_height = face_axes(meshes)
    ray = (meshes[:, CENTRE, :2].mean(axis=1) - sizes / 2) / focal[:, None]
    depth = FACE_CM * focal / (face_width + face_height)
    sideways, downwards = PERSPECTIVE * np.arctan(ray.T)
    turn = about(0, -downwards) @ about(1, sideways) @ axes
    # The angles for which turn = Rx(pitch) Ry(yaw) Rz(roll).
    pitch = np.arctan2(-turn[:, 1, 2], turn[:, 2, 2])
    yaw = np.arcsin(turn[:, 0, 2].clip(-1, 1))
    roll = np.arctan2(-turn[:, 0, 1], turn[:, 0, 0])
    return np.column_stack([ray * depth[:, None], depth, *np.degrees([pitch, yaw, roll])]).astype(np.float32)


def about(axis: int, angles: np.ndarray) -> np.ndarray:
    turns = np.tile(np.eye(3), (len(angles), 1, 1))
    first, second = (axis + 1) % 3, (axis + 2) % 3
    turns[:, first, first] = turns[:, second, second] = np.cos(angles)
    turns[:, second, first], turns[:, first, second] = np.sin(angles), -np.sin(angles)
    return turns
