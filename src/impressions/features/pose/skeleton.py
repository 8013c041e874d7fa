"""The joints of MediaPipe's skeleton, in its order."""


def _both(*parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts for side in ("left", "right")]


JOINTS = (
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *_both("ear"),
    "mouth_left",
    "mouth_right",
    *_both("shoulder", "elbow", "wrist", "pinky", "index", "thumb", "hip", "knee", "ankle", "heel", "foot_index"),
)
NOSE = [JOINTS.index("nose")]
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES = (
    [JOINTS.index(name) for name in _both(part)] for part in ("shoulder", "elbow", "wrist", "hip", "knee")
)
