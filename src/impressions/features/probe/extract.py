"""The facts about a clip's file that need no picture decoded."""

import numpy as np

from impressions.features.inputs import Inputs
from impressions.media.audio import is_silent, read_sound
from impressions.media.video import Video
from impressions.runtime.sections import NoSettings
from impressions.storage.layout import Arrays, Field

LAYOUT = {
    "duration": Field((), "s"),
    "frame_rate": Field((), "Hz, on average"),
    "audio": Field((), "present, silent or none"),
    "damage": Field((), "text; empty for a sound file"),
}


def extract(inputs: Inputs, settings: NoSettings) -> Arrays:
    video = Video(inputs.files["video"])
    sound = read_sound(video)
    audio = "none" if not sound.recorded.any() else "silent" if is_silent(sound.samples) else "present"
    facts = (video.duration, video.frame_rate, audio, video.damage or sound.damage)
    return {name: np.array(fact) for name, fact in zip(LAYOUT, facts, strict=True)}
