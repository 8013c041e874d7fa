"""The given transcript or, where there is none, Whisper's."""

from itertools import chain

import numpy as np

from impressions.features.inputs import Inputs
from impressions.features.transcript import USUAL_LANGUAGE, TranscriptSettings
from impressions.storage.layout import Arrays, Field

LAYOUT = {
    "text": Field((), "text"),
    "origin": Field((), "given, whisper or none"),
    "language": Field((), "Whisper's code for it; empty if it heard no words"),
}


def extract(inputs: Inputs, settings: TranscriptSettings) -> Arrays:
    text, origin, language = inputs.given, "given", ""
    if text is None:
        text, language = _heard(inputs, settings) if inputs.files else ("", "")
        origin = "whisper" if text else "none"
    return {"text": np.array(text), "origin": np.array(origin), "language": np.array(language)}


def _heard(inputs: Inputs, settings: TranscriptSettings) -> tuple[str, str]:
    # Imported here: most data come with transcripts, and then none of this is needed.
    from impressions.media.audio import sound_parts
    from impressions.media.loudness import is_silent
    from impressions.media.video import Video

    parts = (sound.samples for sound in sound_parts(Video(inputs.files["video"])) if not is_silent(sound.samples))
    if (first := next(parts, None)) is None:
        return "", ""
    from impressions.features.transcript.speech_to_text import transcribe

    likely = settings.likely or [USUAL_LANGUAGE]
    return transcribe(chain([first], parts), inputs.weights, inputs.device, settings.language, likely)
