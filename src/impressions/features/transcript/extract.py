"""The given transcript or, where there is none, Whisper's."""

import numpy as np

from impressions.features.inputs import Inputs
from impressions.features.transcript import TranscriptSettings
from impressions.storage.layout import Arrays, Field

LAYOUT = {"text": Field((), "text"), "origin": Field((), "given, whisper or none")}


def extract(inputs: Inputs, settings: TranscriptSettings) -> Arrays:
    text, origin = inputs.given, "given"
    if text is None:
        text = _heard(inputs, settings) if inputs.files else ""
        origin = "whisper" if text else "none"
    return {"text": np.array(text), "origin": np.array(origin)}


def _heard(inputs: Inputs, settings: TranscriptSettings) -> str:
    # Imported here: most data come with transcripts, and then none of this is needed.
    from impressions.media.audio import is_silent, read_sound
    from impressions.media.video import Video

    samples = read_sound(Video(inputs.files["video"])).samples
    if is_silent(samples):
        return ""
    from impressions.features.transcript.speech_to_text import transcribe

    return transcribe(samples, inputs.weights, inputs.device, settings.language)
