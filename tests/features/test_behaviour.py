import math

import numpy as np
import pytest

from impressions.features.behaviour import extract as behaviour
from impressions.features.behaviour.extract import BEHAVIOURS
from impressions.features.inputs import Inputs
from impressions.features.pose.skeleton import JOINTS

TIME = np.arange(31) / 30
MIDDLE = 15
# Standing, arms down: cm from the hips, y down, z away from the camera.
AT_REST = {"nose": (0, -65, -10)} | {
    f"{side}_{part}": (sign * x, y, z)
    for side, sign in (("left", 1), ("right", -1))
    for part, (x, y, z) in {
        "ear": (8, -67, 0), "shoulder": (18, -48, 0), "elbow": (22, -22, 0), "wrist": (24, 2, 0),
        "hip": (10, 0, 0), "knee": (10, 42, 0),
    }.items()
}  # fmt: skip


def logistic(value, centre, slope):
    return 1 / (1 + math.exp(-slope * (value - centre)))


@pytest.fixture
def encode(settings):
    def run(time=TIME, units=(0, 0, 0, 0, 0), joints=None, hidden=(), head=None):
        head_pose = np.tile([0.0, 0, 60, 0, 0, 0], (len(time), 1))
        for name, values in (head or {}).items():
            head_pose[:, ("x", "y", "z", "pitch", "yaw", "roll").index(name)] += values
        skeleton = [(AT_REST | (joints or {})).get(name, (0, 0, 0)) for name in JOINTS]
        visibility = [0.1 if name.endswith(hidden) else 1.0 for name in JOINTS]
        stored = {
            "face": {
                "time": time,
                "head_pose": head_pose,
                "skull_depth": head_pose[:, 2],
                "action_units": np.tile(np.float32(units), (len(time), 1)),
            },
            "pose": {
                "time": time[[0, -1]],
                "keypoints": np.float32([skeleton] * 2),
                "visibility": np.float32([visibility] * 2),
            },
        }
        result = behaviour.extract(Inputs(stored=stored), settings.behaviour)
        return tuple(dict(zip(BEHAVIOURS, result[name].T, strict=True)) for name in ("confidence", "observed"))

    return run


def test_the_order_is_that_of_table_2():
    assert " ".join(BEHAVIOURS) == (
        "head_tilt thrust bob lips_in mouth_corner frown small_mouth wrinkle "
        "crouch lean_forward fold_arms hand_to_face hand_to_mouth"
    )


def test_a_person_at_rest_shows_none(encode):
    confidence, observed = encode()
    assert max(values.max() for values in confidence.values()) < 0.001
    assert all(values[MIDDLE] for values in observed.values())


FORWARD = {"left_shoulder": (18, -46, -10.3), "right_shoulder": (-18, -46, -10.3)}
FOLDED = {"left_wrist": (-4, -22, 0), "right_wrist": (4, -22, 0)}
WORKED_OUT = [
    ("head_tilt", {"head": {"roll": 11}}, logistic(11, 10, 1)),
    ("head_tilt", {"head": {"roll": -8}}, logistic(8, 10, 1)),
    ("thrust", {"head": {"z": -26 * TIME}}, logistic(-26, -25, -1)),
    ("thrust", {"head": {"z": 40 * TIME}}, 0),
    ("thrust", {"head": {"z": -40 * TIME, "x": 9 * TIME}}, 1),
    ("thrust", {"head": {"z": -40 * TIME, "y": -11 * TIME}}, 0),
    ("bob", {"head": {"pitch": -49 * TIME}}, logistic(-49, -50, -1)),
    ("bob", {"head": {"pitch": -70 * TIME, "yaw": 19 * TIME}}, 1),
    ("bob", {"head": {"pitch": -70 * TIME, "yaw": -21 * TIME}}, 0),
    ("frown", {"units": (1.5, 0, 0, 0, 0)}, logistic(1.5, 1.2, 6)),
    ("wrinkle", {"units": (0, 1.4, 0, 0, 0)}, logistic(1.4, 1.2, 6)),
    ("mouth_corner", {"units": (0, 0, 1.3, 0, 0)}, logistic(1.3, 1.2, 6)),
    ("small_mouth", {"units": (0, 0, 0, 1.1, 0)}, logistic(1.1, 1.2, 6)),
    ("lips_in", {"units": (0, 0, 0, 0, 0.7)}, 0.7),
    ("crouch", {"joints": {"left_knee": (0, -41, -17)}}, logistic(25, 30, -0.35)),
    ("lean_forward", {"joints": FORWARD}, logistic(10.3, 10, 4)),
    ("fold_arms", {"joints": FOLDED}, logistic(18, 20, -0.5)),
    ("fold_arms", {"joints": FOLDED | {"left_elbow": (14, -33, 0)}}, 0),
    ("hand_to_face", {"joints": {"right_wrist": (0, -33, -10)}}, logistic(32, 35, -0.5)),
    ("hand_to_face", {"joints": {"right_wrist": (0, -41, -46)}}, logistic(30, 35, -0.5)),
    ("hand_to_mouth", {"joints": {"left_wrist": (0, -33, -10)}}, logistic(22, 25, -0.5)),
]


@pytest.mark.parametrize(("name", "scene", "expected"), WORKED_OUT)
def test_each_rule_gives_what_its_formula_does(encode, name, scene, expected):
    confidence, observed = encode(**scene)
    assert observed[name][MIDDLE]
    assert confidence[name][MIDDLE] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "joints", "hidden"),
    [
        ("crouch", {"left_knee": (0, -50, -10)}, ("knee",)),
        ("lean_forward", FORWARD, ("shoulder",)),
        ("fold_arms", FOLDED, ("left_elbow",)),
        ("hand_to_face", {"left_wrist": (0, -50, -10)}, ("wrist",)),
    ],
)
def test_an_invented_joint_is_not_used(encode, name, joints, hidden):
    assert encode(joints=joints)[0][name].min() > 0.5
    confidence, observed = encode(joints=joints, hidden=hidden)
    assert not observed[name].any()
    assert not confidence[name].any()


def test_one_visible_hand_is_enough(encode):
    confidence, _ = encode(joints={"left_wrist": (0, -50, -10)}, hidden=("right_wrist",))
    assert confidence["hand_to_face"].min() > 0.99


@pytest.mark.parametrize("time", [np.arange(13) / 12.5, np.arange(60) / 60, np.cumsum([0.02, 0.05, 0.03] * 10)])
def test_speed_comes_from_timestamps(encode, time):
    confidence, _ = encode(time=time, head={"z": -26 * time})
    assert confidence["thrust"][len(time) // 2] == pytest.approx(logistic(-26, -25, -1), abs=1e-4)


def test_a_jump_cut_is_not_a_movement(encode):
    after = np.arange(len(TIME)) > MIDDLE
    confidence, observed = encode(head={"z": -12 * after - TIME, "pitch": -20 * after - TIME})
    assert max(confidence["thrust"].max(), confidence["bob"].max()) < 0.001
    assert not observed["thrust"][MIDDLE]


def test_a_face_found_again_elsewhere_is_not_a_movement(encode):
    depth = np.where(np.arange(len(TIME)) < MIDDLE, 0, -12.0) - TIME
    depth[MIDDLE - 1 : MIDDLE + 1] = np.nan
    confidence, observed = encode(head={"z": depth})
    assert confidence["thrust"].max() < 0.001
    assert not observed["thrust"][MIDDLE - 2 : MIDDLE + 2].any()


def test_jitter_is_not_a_movement(encode):
    noise = np.random.default_rng(0).normal(size=(2, len(TIME)))
    confidence, _ = encode(head={"z": 0.5 * noise[0], "pitch": noise[1]})
    assert max(confidence["thrust"].max(), confidence["bob"].max()) < 0.01
