"""The measures that dictionary.py describes. What was not observed is NaN."""

from collections.abc import Callable, Iterator

import numpy as np

from impressions.features.behaviour import BEHAVIOURS, motion
from impressions.features.face import UNITS
from impressions.features.inputs import Inputs
from impressions.features.measures.dictionary import AVERTED_DEGREES, MEASURES, threshold
from impressions.runtime.sections import NoSettings
from impressions.storage.layout import Arrays, Field

LAYOUT = {"values": Field(("measure",), "see summary_dictionary.csv; NaN where not observed", tuple(MEASURES))}
SHORTEST_SECONDS = 1  # of observation, for a deviation or a rate
Measures = Iterator[tuple[str, float]]


def extract(inputs: Inputs, settings: NoSettings) -> Arrays:
    stored = inputs.stored
    found = dict(_seen(stored["face"], stored["behaviour"], stored["expression"])) | dict(_heard(stored["prosody"]))
    return {"values": np.array([found.get(name, np.nan) for name in MEASURES], np.float32)}


def _of(summary: Callable[[np.ndarray], float], values: np.ndarray) -> float:
    return float(summary(known)) if len(known := values[~np.isnan(values)]) else np.nan


def episodes(values: np.ndarray, level: float) -> int:
    """How often they reach the level. They must fall to half of it between, so that a flicker counts once."""
    states = (values >= level)[(values >= level) | (values < level / 2)]
    return int((np.diff(states.astype(int), prepend=0) > 0).sum())


def _seen(face: Arrays, behaviour: Arrays, expression: Arrays) -> Measures:
    time, pose = face["time"], face["head_pose"]
    step = float(np.median(np.diff(time))) if len(time) > 1 else 0

    def course(name: str, values: np.ndarray, level: float) -> Measures:
        yield f"{name}_mean", _of(np.mean, values)
        yield f"{name}_share", _of(lambda known: (known >= level).mean(), values)
        if (seconds := step * (~np.isnan(values)).sum()) >= SHORTEST_SECONDS:
            yield f"{name}_sd", _of(np.std, values)
            yield f"{name}_rate", 60 * episodes(values, level) / seconds

    series = dict(zip(BEHAVIOURS, np.where(behaviour["observed"], behaviour["confidence"], np.nan).T, strict=True))
    series |= dict(zip(UNITS, expression["action_units"].T, strict=True))
    for name, values in series.items():
        yield from course(name, values, threshold(name))
    yield from course("smile", series["AU12"], threshold("AU12"))
    yield from course("blink", series["AU45"], threshold("AU45"))
    if step * (~np.isnan(gaze := expression["gaze"])[:, 0]).sum() >= SHORTEST_SECONDS:
        yield from course("gaze_aversion", np.linalg.norm(gaze - np.nanmedian(gaze, axis=0), axis=1), AVERTED_DEGREES)
        yield from ((f"gaze_{axis}_sd", _of(np.std, own)) for axis, own in zip("xy", gaze.T, strict=True))
    if step * (~np.isnan(pose[:, 0])).sum() >= SHORTEST_SECONDS:
        speeds = motion.velocity(time, pose, motion.unbroken_runs(time, pose))
        yield "head_speed", _of(np.mean, np.linalg.norm(speeds[:, 3:], axis=1))
        angles = zip(("pitch", "yaw", "roll"), pose[:, 3:].T, strict=True)
        yield from ((f"head_{name}_sd", _of(np.std, own)) for name, own in angles)


def _heard(prosody: Arrays) -> Measures:
    speech, time, recorded = prosody["speech"], prosody["time"], ~np.isnan(prosody["loudness"])
    if recorded.any():
        yield "speech_share", float(speech[recorded].mean())
    if not speech.any():
        return
    semitones, loudness = 12 * np.log2(prosody["pitch"]), prosody["loudness"][speech]
    yield "pitch_median", _of(np.median, prosody["pitch"])
    yield "pitch_sd", _of(np.std, semitones)
    yield "pitch_range", _of(lambda known: np.ptp(np.percentile(known, [5, 95])), semitones)
    yield "loudness_mean", _of(np.mean, loudness)
    yield "loudness_sd", _of(np.std, loudness)
    yield "harmonicity_mean", _of(np.mean, prosody["harmonicity"])
    yield from zip(("jitter", "shimmer"), (_of(np.mean, own) for own in prosody["perturbation"].T), strict=True)
    step, spoken = time[1] - time[0], np.flatnonzero(speech)
    pauses = step * (gaps := np.diff(spoken) - 1)[gaps > 0]
    span = step * (spoken[-1] + 1 - spoken[0])  # the silence before and after is not the speaker's
    yield "speech_rate", len(prosody["syllables"]) / span
    yield "articulation_rate", len(prosody["syllables"]) / (step * len(spoken))
    yield "pause_rate", 60 * len(pauses) / span
    yield "pause_share", pauses.sum() / span
    yield "pause_mean", _of(np.mean, pauses)
