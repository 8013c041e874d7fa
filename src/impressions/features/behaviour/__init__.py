"""The 13 behaviours."""

from impressions.features.stage import Cost, Stage
from impressions.runtime.sections import Positive, Section, Share, UserPath

BEHAVIOURS = (
    *("head_tilt", "thrust", "bob"),
    *("lips_in", "mouth_corner", "frown", "small_mouth", "wrinkle"),
    *("crouch", "lean_forward", "fold_arms", "hand_to_face", "hand_to_mouth"),
)


class Sigmoid(Section):
    centre: float
    slope: float


class GatedSigmoid(Sigmoid):
    gate: Positive


class ThrustSigmoid(GatedSigmoid):
    skull: bool


class MouthSigmoid(Sigmoid):
    drop: float


class LeanSigmoid(Sigmoid):
    shortest_shot: float
    farthest: Positive


class BehaviourSettings(Section):
    openface: UserPath | None
    least_visibility: Share
    hand_depth_weight: Share
    head_tilt: Sigmoid
    thrust: ThrustSigmoid
    bob: GatedSigmoid
    mouth_corner: Sigmoid
    frown: Sigmoid
    small_mouth: Sigmoid
    wrinkle: Sigmoid
    crouch: Sigmoid
    lean_forward: LeanSigmoid
    fold_arms: GatedSigmoid
    hand_to_face: Sigmoid
    hand_to_mouth: MouthSigmoid


STAGE = Stage(
    "behaviour",
    f"{__name__}.extract",
    BehaviourSettings,
    reads={"face": ("time", "head_pose", "skull_depth", "action_units"), "pose": ("time", "keypoints", "visibility")},
    side_files={"openface": "{}/{clip}.csv"},
    cost=Cost(0.02, start_up=1),
)
