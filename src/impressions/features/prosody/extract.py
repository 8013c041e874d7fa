"""The voice as Praat measures it, every 10 ms."""

import numpy as np
import parselmouth
from parselmouth.praat import call
from scipy import ndimage, signal

from impressions.features.inputs import Inputs
from impressions.features.prosody import ProsodySettings
from impressions.media.audio import Sound, sound_parts
from impressions.media.loudness import is_silent
from impressions.media.timeline import SAMPLE_RATE
from impressions.media.video import Video
from impressions.storage.layout import Arrays, Field

LAYOUT = {
    "time": Field(("step",), "s"),
    "pitch": Field(("step",), "Hz; NaN where unvoiced"),
    "loudness": Field(("step",), "dB, with full scale at 94; NaN where nothing was recorded"),
    "speech": Field(("step",), "boolean"),
    "harmonicity": Field(("step",), "dB of harmonics over noise; NaN where unvoiced"),
    "syllables": Field(("syllable",), "s, at the peak of each"),
    "perturbation": Field(("part", "measure"), "local, in each 320 s that has a voice", ("jitter", "shimmer")),
}
STEP, STEP_SAMPLES = 0.01, SAMPLE_RATE // 100
SHORTEST_STEPS = 20  # Praat's windows do not fit in less
SPEECH_DB, OVER_NOISE_DB = (
    25,
    6,
)  # speech is at most this far under the loudest, and at least this far over the quietest
LEAST_VOICED_STEPS, DIP_DB = 5, 2
PERIODS = (0, 0, 0.0001, 0.02, 1.3)  # Praat's defaults for jitter and shimmer


def extract(inputs: Inputs, settings: ProsodySettings) -> Arrays:
    parts = [measured(sound, settings) for sound in sound_parts(Video(inputs.files["video"]))]
    return {name: np.concatenate([part[name] for part in parts]) for name in LAYOUT}


def measured(sound: Sound, settings: ProsodySettings) -> Arrays:
    time = (np.arange(len(sound.samples) // STEP_SAMPLES) + 0.5) * STEP
    pitch, loudness, harmonicity = np.full((3, len(time)), np.nan, np.float32)
    speech, syllables, perturbation = np.zeros(len(time), bool), np.zeros(0), np.zeros((0, 2))
    if len(time) >= SHORTEST_STEPS and sound.recorded.any():
        voice = parselmouth.Sound(sound.samples.astype(float), SAMPLE_RATE)
        intensity = voice.to_intensity(100, STEP)
        loudness[:] = np.interp(time, intensity.xs(), intensity.values[0].clip(0))
        loudness[~sound.recorded[STEP_SAMPLES // 2 :: STEP_SAMPLES][: len(time)]] = np.nan
        if not is_silent(sound.samples) and (track := _pitch(voice, settings)):
            rows = np.round((time - track.x1) / track.dx).astype(int).clip(0, track.nx - 1)
            found = track.selected_array[rows]
            speech = _speech(loudness, found["frequency"] > 0, settings)
            voiced = speech & (found["frequency"] > 0)
            periodic = found["strength"][voiced].clip(1e-6, 1 - 1e-6)
            pitch[voiced], harmonicity[voiced] = found["frequency"][voiced], 10 * np.log10(periodic / (1 - periodic))
            # De Jong and Wempe's (2009) syllable nuclei: voiced peaks of loudness, with a dip between them.
            peaks, _ = signal.find_peaks(np.nan_to_num(loudness), prominence=DIP_DB, distance=8, wlen=101)
            syllables = time[peaks[ndimage.binary_dilation(voiced)[peaks]]]
            pulses = call([voice, track], "To PointProcess (cc)")
            jitter = call(pulses, "Get jitter (local)", *PERIODS)
            perturbation = np.array([[jitter, call([voice, pulses], "Get shimmer (local)", *PERIODS, 1.6)]])
    series = {"pitch": pitch, "loudness": loudness, "speech": speech, "harmonicity": harmonicity}
    return {"time": sound.start + time, **series, "syllables": sound.start + syllables, "perturbation": perturbation}


def _pitch(voice: parselmouth.Sound, settings: ProsodySettings) -> parselmouth.Pitch | None:
    """Twice, the second time around this voice's own range, which spares most slips by an octave (Hirst 2011)."""
    lowest, highest = settings.pitch_range
    hertz = voice.to_pitch_ac(2 * STEP, lowest, pitch_ceiling=highest).selected_array["frequency"]
    if not hertz.any():
        return None
    low, high = np.percentile(hertz[hertz > 0], [25, 75])
    return voice.to_pitch_ac(STEP, max(lowest, 0.6 * low), pitch_ceiling=min(highest, 2 * high))


def _speech(loudness: np.ndarray, voiced: np.ndarray, settings: ProsodySettings) -> np.ndarray:
    """Loud stretches that have a voice in them, with the gaps between their words filled."""
    quietest, loudest = np.nanpercentile(loudness, [5, 99])
    loud = loudness > max(loudest - SPEECH_DB, min(quietest + OVER_NOISE_DB, loudest - 2 * OVER_NOISE_DB))
    gaps, _ = ndimage.label(~loud)
    brief = np.bincount(gaps) < settings.shortest_pause / STEP
    brief[gaps[[0, -1]]] = False
    stretches, _ = ndimage.label(loud | brief[gaps])
    return (stretches > 0) & (np.bincount(stretches, voiced) >= LEAST_VOICED_STEPS)[stretches]
