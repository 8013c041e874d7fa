"""A video's sound as 16 kHz mono, on the clock of its frames."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import av
import numpy as np

from impressions.media.container import noting_damage, opened
from impressions.media.timeline import SAMPLE_RATE
from impressions.media.video import Video

# Timestamps are rounded to a millisecond or worse, so only a larger jump is a gap.
GAP_SAMPLES = SAMPLE_RATE // 25


class Sound(NamedTuple):
    samples: np.ndarray  # as long as the video; zero where nothing was recorded
    recorded: np.ndarray
    damage: str


def read_sound(video: Video) -> Sound:
    samples = np.zeros(round(video.duration * SAMPLE_RATE), np.float32)
    recorded = np.zeros(len(samples), bool)
    causes: list[str] = []
    position = None
    for piece in _resampled(_decoded(video, causes)) if video.has_audio else ():
        stamped = (position or 0) if piece.time is None else round((piece.time - video.start) * SAMPLE_RATE)
        if position is None or abs(stamped - position) > GAP_SAMPLES:
            position = stamped
        # The plain mean, as VGGish takes it. FFmpeg's own downmix is 3 dB louder.
        mono = piece.to_ndarray().reshape(piece.samples, -1).mean(axis=1)
        first, last = np.clip([position, position + len(mono)], 0, len(samples))
        if last > first:
            samples[first:last] = mono[first - position : last - position]
            recorded[first:last] = True
        position += len(mono)
    return Sound(np.nan_to_num(samples, posinf=0, neginf=0), recorded, f"damaged audio: {causes[0]}" if causes else "")


def _decoded(video: Video, causes: list[str]) -> Iterator[av.AudioFrame]:
    with noting_damage(causes.append), opened(video.path) as container:
        for packet in container.demux(container.streams.audio[0]):
            with noting_damage(causes.append):
                yield from packet.decode()


def _resampled(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    # A resampler takes one kind of input, and joined recordings change kind midway.
    for _, run in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)
        for frame in run:
            yield from resampler.resample(frame)
        yield from resampler.resample(None)


def is_silent(samples: np.ndarray) -> bool:
    """Whether no tenth of a second is louder than -60 dB."""
    block = SAMPLE_RATE // 10
    blocks = samples[: len(samples) // block * block].reshape(-1, block)
    return not (blocks.std(axis=1) > 1e-3).any()
